#include "common/factory/copy.hpp"

#include <cstring>

#include "common/overlap.hpp"
#include "cpu/cpu.hpp"
#include "cpu/tiles.hpp"

namespace opyard::cpu {
namespace {

Tensor copy(const Context& context, const Tensor& self, const Tensor& src, bool /*non_blocking*/) {
  common::rules::check_copy(self, src);
  if (self.numel() == 0) return self;
  if (!common::spans_meet(self, src)) {
    copy_elements(context, self, src);
  } else if (!common::are_same_elements(self, src)) {
    common::rules::check_may_interleave(self, src);
    const Tensor snapshot = empty_like(src);
    copy_elements(context, snapshot, src);
    copy_elements(context, self, snapshot);
  }
  return self;
}

Tensor fill(const Context& context, const Tensor& self, const Scalar& value) {
  common::rules::check_fill(self, value);
  fill_elements(context, self, value);
  return self;
}

Scalar read_element(const Context& /*context*/, const Tensor& self) {
  common::rules::check_has_element(self);
  return common::with_element_type(self.dtype(), [&]<class T>(T) -> Scalar {
    if constexpr (std::is_same_v<T, bool>) {
      return *static_cast<const uint8_t*>(self.data()) != 0;
    } else {
      using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
      return common::convert<Wide>(*static_cast<const T*>(self.data()));
    }
  });
}

}  // namespace

void copy_elements(const Context& context, const Tensor& to, const Tensor& from) {
  if (to.numel() == 0) return;
  if (to.dtype() != from.dtype() || to.numel() != from.numel() || !to.is_contiguous() ||
      !from.is_contiguous()) {
    return copy_tiles(context.threads, context.loops, operand_of(to), operand_of(from));
  }
  const int64_t bytes = to.numel() * bytes_of(to.dtype());
  context.threads.split(bytes, 4 * kGrain, [&](int64_t begin, int64_t end) {
    std::memcpy(static_cast<std::byte*>(to.data()) + begin,
                static_cast<const std::byte*>(from.data()) + begin, end - begin);
  });
}

void fill_elements(const Context& context, const Tensor& to, const Scalar& value) {
  if (to.numel() == 0) return;
  common::with_element_type(to.dtype(), [&]<class T>(T element) {
    element = common::convert_scalar<T>(value);
    copy_tiles(context.threads, context.loops, operand_of(to), {&element, to.dtype(), {}, {}});
  });
}

Tensor contiguous_as(const Context& context, const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype && tensor.is_contiguous()) return tensor;
  Tensor copy = tensor.new_empty(tensor.sizes(), dtype);
  copy_elements(context, copy, tensor);
  return copy;
}

void register_copies(const Registrar& kernels) {
  kernels.kernel("copy_", copy);
  kernels.kernel("fill_.Scalar", fill);
  kernels.kernel("_local_scalar_dense", read_element);
}

}  // namespace opyard::cpu
