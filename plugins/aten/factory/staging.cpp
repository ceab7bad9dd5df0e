// What a device gets for its driver's plain copy alone. Moves between devices and reads are what
// the caller asks for. Strided copies, casts and fills pass through the CPU, and so are fallbacks.
#include "aten/definer.hpp"
#include "common/factory/copy.hpp"
#include "common/strides.hpp"

namespace opyard::aten {
namespace {

bool is_on_cpu(const Tensor& tensor) { return tensor.device().type == OY_DEVICE_CPU; }
bool is_on_device(const Tensor& tensor) { return has_data(tensor) && !is_on_cpu(tensor); }

// All from its first element to its last, gaps too. It must not be empty.
Tensor span_of(const Tensor& tensor) {
  int64_t length = 1;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    length += (tensor.size(dim) - 1) * tensor.stride(dim);
  }
  return tensor.as_strided({length}, {}, tensor.storage_offset());
}

void copy_span(const Tensor& to, const Tensor& from) {
  check(to.host()->devices->copy_bytes(span_of(to).get(), span_of(from).get()));
}

bool have_same_order(const Tensor& a, const Tensor& b) {
  for (int64_t dim = 0; dim < a.dim(); ++dim) {
    if (a.size(dim) > 1 && a.stride(dim) != b.stride(dim)) return false;
  }
  return true;
}

Tensor same_layout_on_cpu(const Tensor& tensor) {
  return Tensor::create(tensor.host(),
                        Tensor::describe(tensor.sizes(), tensor.dtype(), tensor.strides()));
}

Tensor download(const Tensor& tensor) {
  if (is_on_cpu(tensor)) return tensor;
  Tensor staged = same_layout_on_cpu(tensor);
  copy_span(staged, tensor);
  return staged;
}

// `write` sets every element of a CPU tensor like this one.
template <class Write>
void write_through_cpu(const Tensor& self, const Write& write) {
  const Tensor staged = same_layout_on_cpu(self);
  write(staged);
  check(self.host()->devices->copy_bytes(self.get(), staged.get()));
}

Tensor staged_copy(const Ops& ops, const Tensor& self, const Tensor& src, bool /*non_blocking*/) {
  write_through_cpu(self, [&](const Tensor& staged) { ops.copy(staged, download(src)); });
  return self;
}

OrDecline<Tensor> move(const Ops& ops, const Tensor& self, const Tensor& src, bool non_blocking) {
  if (!has_data(self) || !has_data(src) || (is_on_cpu(self) && is_on_cpu(src))) return decline;
  rules::check_copy(self, src);
  if (self.numel() == 0) return self;
  if (self.dtype() == src.dtype() && common::same(self.sizes(), src.sizes()) &&
      have_same_order(self, src) && common::is_dense(self)) {
    copy_span(self, src);
  } else if (is_on_cpu(self)) {
    ops.copy(self, download(src));
  } else if (self.device() != src.device()) {
    staged_copy(ops, self, src, non_blocking);
  } else {
    return decline;
  }
  return self;
}

Tensor staged_fill(const Ops& ops, const Tensor& self, const Scalar& value) {
  rules::check_fill(self, value);
  if (self.numel() > 0) {
    write_through_cpu(self, [&](const Tensor& staged) { ops.fill(staged, value); });
  }
  return self;
}

OrDecline<Scalar> read_element(const Ops& ops, const Tensor& self) {
  if (!is_on_device(self)) return decline;
  rules::check_has_element(self);
  return ops.local_scalar.call<Scalar>(download(self.as_strided({}, {}, self.storage_offset())));
}

}  // namespace

void define_staging(const Definer& define) {
  define.composite("copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)",
                   move);
  define.decomposition("copy_", staged_copy, {.flags = OY_KERNEL_ON_HOST});
  define.primitive("fill_.Scalar(Tensor(a!) self, Scalar value) -> Tensor(a!)");
  define.decomposition("fill_.Scalar", staged_fill, {.flags = OY_KERNEL_ON_HOST});
  define.composite("_local_scalar_dense(Tensor self) -> Scalar", read_element, kNoGradient);
}

}  // namespace opyard::aten
