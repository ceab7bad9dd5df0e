#include "common/nn/pooling.hpp"

#include "common/dtypes.hpp"

namespace opyard::common::rules {
namespace {

constexpr std::array<int64_t, 1> kNoDilation = {1};

// In 3 dimensions, PyTorch keeps the channels last for sliding maxima only.
Output<SymInt> output_of(const Pooling& plan) {
  const Tensor& self = *plan.self;
  const size_t outer = self.sym_sizes().size() - plan.rank;
  const bool keeps_format = plan.rank == 2 || (plan.pool == Pool::Max && !plan.is_adaptive);
  return image_output(self.dtype(), self.sym_sizes().first(outer),
                      sizes_along(plan.axes, plan.rank, &Axis<SymInt>::output),
                      keeps_format && outer == 2 && is_channels_last(self));
}

Pooling sliding(const Tensor& self, Pool pool, size_t rank, IntList kernel_size, WindowLists lists,
                bool ceil_mode) {
  check_image("self", self, rank, Batching::Optional);
  if (lists.stride.empty()) lists.stride = kernel_size;
  Pooling plan{&self, pool, rank, axes_of(self.sym_sizes().last(rank), kernel_size, lists)};
  for (const Axis<SymInt>& axis : plan.axes) {
    if (axis.padding > axis.kernel / 2) {
      fail(OY_INVALID_ARGUMENT, "'padding' is {}, but may be at most half of 'kernel_size', {}",
           lists.padding, kernel_size);
    }
  }
  count_windows(plan.axes, rank, ceil_mode);
  plan.result = output_of(plan);
  return plan;
}

PoolingBackward backward(const Pooling& forward, const Tensor& grad_output) {
  check_like("grad_output", grad_output, forward.result);
  return {forward, &grad_output, nullptr};
}

}  // namespace

template <size_t kRank>
Pooling max_pool(const Tensor& self, IntList kernel_size, IntList stride, IntList padding,
                 IntList dilation, bool ceil_mode) {
  check_kind(self.dtype(), kNumbers);
  return sliding(self, Pool::Max, kRank, kernel_size, {stride, padding, dilation}, ceil_mode);
}

template <size_t kRank>
Pooling avg_pool(const Tensor& self, IntList kernel_size, IntList stride, IntList padding,
                 bool ceil_mode, bool count_include_pad, std::optional<int64_t> divisor_override) {
  check_floating_or(self.dtype(), DType::Int64);
  if (divisor_override == 0) {
    fail(OY_INVALID_ARGUMENT, "'divisor_override' is 0: give another number, or None");
  }
  Pooling plan =
      sliding(self, Pool::Average, kRank, kernel_size, {stride, padding, kNoDilation}, ceil_mode);
  const auto is_too_small = [](const auto& axis) { return known_less(axis.input, axis.kernel); };
  if (kRank == 3 && std::ranges::any_of(plan.axes, is_too_small)) {
    fail(OY_INVALID_ARGUMENT, "'kernel_size' is {}, but must fit in the shape {} without padding",
         kernel_size, self.sym_sizes());
  }
  plan.counts_padding = count_include_pad;
  plan.divisor = divisor_override;
  return plan;
}

template <size_t kRank, Pool kPool>
Pooling adaptive_pool(const Tensor& self, SymIntList output_size) {
  check_rank("self", self, kRank, Batching::Optional);
  check_kind(self.dtype(), kFloats);
  check_output_size(output_size, kRank, 0);
  const SymIntList sizes = self.sym_sizes();
  const bool may_lack_channels = kRank == 2 && kPool == Pool::Average;
  if (has_no_elements(may_lack_channels ? sizes.last(kRank) : sizes.subspan(1))) {
    fail(OY_INVALID_ARGUMENT, "'self' has shape {}, which leaves nothing to pool", sizes);
  }
  Pooling plan{.self = &self, .pool = kPool, .rank = kRank, .is_adaptive = true};
  for (size_t dim = 0; dim < kRank; ++dim) {
    plan.axes[kMostAxes - kRank + dim] = {sizes.last(kRank)[dim], output_size[dim]};
  }
  plan.result = output_of(plan);
  return plan;
}

template Pooling max_pool<2>(const Tensor&, IntList, IntList, IntList, IntList, bool);
template Pooling max_pool<3>(const Tensor&, IntList, IntList, IntList, IntList, bool);
template Pooling avg_pool<2>(const Tensor&, IntList, IntList, IntList, bool, bool,
                             std::optional<int64_t>);
template Pooling avg_pool<3>(const Tensor&, IntList, IntList, IntList, bool, bool,
                             std::optional<int64_t>);
template Pooling adaptive_pool<2, Pool::Max>(const Tensor&, SymIntList);
template Pooling adaptive_pool<3, Pool::Max>(const Tensor&, SymIntList);
template Pooling adaptive_pool<2, Pool::Average>(const Tensor&, SymIntList);
template Pooling adaptive_pool<3, Pool::Average>(const Tensor&, SymIntList);

Output<SymInt> PoolingBackward::output() const {
  return image_output(grad->dtype(), forward.self->sym_sizes(), {},
                      !forward.result.strides.empty());
}

PoolingBackward max_pool2d_backward(const Tensor& grad_output, const Tensor& self,
                                    IntList kernel_size, IntList stride, IntList padding,
                                    IntList dilation, bool ceil_mode, const Tensor& indices) {
  check_kind(self.dtype(), kFloats);
  PoolingBackward plan =
      backward(max_pool<2>(self, kernel_size, stride, padding, dilation, ceil_mode), grad_output);
  check_like("indices", indices, plan.forward.indices());
  plan.indices = &indices;
  return plan;
}

PoolingBackward avg_pool2d_backward(const Tensor& grad_output, const Tensor& self,
                                    IntList kernel_size, IntList stride, IntList padding,
                                    bool ceil_mode, bool count_include_pad,
                                    std::optional<int64_t> divisor_override) {
  return backward(avg_pool<2>(self, kernel_size, stride, padding, ceil_mode, count_include_pad,
                              divisor_override),
                  grad_output);
}

PoolingBackward adaptive_avg_pool2d_backward(const Tensor& grad_output, const Tensor& self) {
  check_image("grad_output", grad_output, 2, Batching::Optional);
  return backward(adaptive_pool<2, Pool::Average>(self, grad_output.sym_sizes().last(2)),
                  grad_output);
}

}  // namespace opyard::common::rules
