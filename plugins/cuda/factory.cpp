// Operators that write elements without computing on others, or read one.
#include "common/factory/copy.hpp"
#include "common/factory/range.hpp"
#include "common/overlap.hpp"
#include "common/strides.hpp"
#include "cuda/cuda.hpp"

namespace opyard::cuda {
namespace {

namespace rules = common::rules;
using std::optional;

kernels::Walk<2> walk_over(const Tensor& to, const Tensor& from) {
  const auto strides = common::broadcast_strides(from.sizes(), from.strides(), to.sizes());
  return {to.sizes(), {to.strides(), strides.span()}};
}

// Gives what cpu gives.
void copy_overlapping(const Queue& queue, const Tensor& self, const Tensor& src) {
  if (common::are_same_elements(self, src)) return;
  rules::check_may_interleave(self, src);
  copy_elements(queue, self, contiguous_copy(queue, src, src.dtype()));
}

// Copies between devices are left to the composite, which ends in the driver's copy().
OrDecline<Tensor> copy(const Call& call, const Tensor& self, const Tensor& src,
                       bool /*non_blocking*/) {
  const bool is_number = is_on_cpu(src) && src.dim() == 0;
  if (self.device().type != OY_DEVICE_CUDA || (src.device() != self.device() && !is_number)) {
    return decline;
  }
  rules::check_copy(self, src);
  if (self.numel() == 0) return self;
  const Queue queue(call, self.device().index);
  if (is_number) {
    fill_elements(queue, self, number_at(src.data(), src.dtype()));
  } else if (common::spans_meet(self, src)) {
    copy_overlapping(queue, self, src);
  } else {
    copy_elements(queue, self, src);
  }
  return self;
}

Tensor fill(const Call& call, const Tensor& self, const Scalar& value) {
  rules::check_fill(self, value);
  if (self.numel() != 0) fill_elements(Queue(call, self.device().index), self, value);
  return self;
}

Scalar read_element(const Context& context, const Call& call, const Tensor& self) {
  rules::check_has_element(self);
  alignas(int64_t) std::byte element[sizeof(int64_t)];
  const Queue queue(call, self.device().index);
  context.waiter->read(queue, element, self.data(), element_size(self.dtype()));
  return number_at(element, self.dtype());
}

OrDecline<Tensor> arange(const Call& call, const Scalar& start, const Scalar& end,
                         const Scalar& step, optional<DType> dtype, optional<Layout> layout,
                         optional<Device> device, optional<bool> pin_memory) {
  if (!device || device->type != OY_DEVICE_CUDA) return decline;
  const rules::Range plan = rules::arange(start, end, step, dtype, layout, device, pin_memory);
  Tensor out = common::allocate(call.host(), plan.output(), *device, call.runtime().get());
  if (plan.count != 0) {
    kernels::arange(Queue(call, device->index), array_of(out), plan.count, start, step);
  }
  return out;
}

}  // namespace

Scalar number_at(const void* element, DType dtype) {
  if (dtype == DType::Bool) return *static_cast<const uint8_t*>(element) != 0;
  return common::with_element_type(dtype, [&]<class T>(T value) -> Scalar {
    std::memcpy(&value, element, sizeof value);
    if constexpr (common::ShortFloat<T>) {
      return value.to_float();
    } else {
      return value;
    }
  });
}

void copy_elements(const Queue& queue, const Tensor& to, const Tensor& from) {
  const kernels::Walk<2> walk = walk_over(to, from);
  if (to.dtype() == from.dtype() && walk.is_flat(0) && walk.is_flat(1)) {
    const size_t bytes = walk.count * element_size(to.dtype());
    return queue.copy(to.data(), from.data(), bytes, cudaMemcpyDeviceToDevice);
  }
  kernels::cast(queue, array_of(to), {.array = array_of(from)}, walk);
}

void fill_elements(const Queue& queue, const Tensor& to, const Scalar& value) {
  kernels::cast(queue, array_of(to), {.number = value}, walk_over(to, to));
}

Tensor contiguous_copy(const Queue& queue, const Tensor& tensor, DType dtype) {
  Tensor result = tensor.new_empty(tensor.sizes(), dtype);
  copy_elements(queue, result, tensor);
  return result;
}

Tensor contiguous_as(const Queue& queue, const Tensor& tensor, DType dtype) {
  const bool is_ready = tensor.dtype() == dtype && tensor.is_contiguous();
  return is_ready ? tensor : contiguous_copy(queue, tensor, dtype);
}

void register_item(const Registrar& kernels) {
  kernels.kernel("_local_scalar_dense", read_element);
}

void register_copies(const Library& library, KernelOptions options) {
  library.impl<fill>("fill_.Scalar", key::CUDA, options);
  library.impl<arange>("arange.start_step", key::CUDA, options);
  options.flags |= OY_KERNEL_HOST_SCALARS | OY_KERNEL_MIXED_DEVICES;
  library.impl<copy>("copy_", key::CUDA, options);
}

}  // namespace opyard::cuda
