// Convolution, pooling and resampling.
#include "common/nn/convolution.hpp"
#include "common/nn/pooling.hpp"
#include "common/nn/resampling.hpp"
#include "meta/meta.hpp"

namespace opyard::meta {
namespace {

namespace rules = common::rules;
using rules::Pool;

Tensor allocate(const Call& call, const common::Output<SymInt>& output) {
  return common::allocate(call.host(), output, Device::meta());
}

std::tuple<Tensor, Tensor, Tensor> convolution_backward(
    const Call& call, const Tensor& grad_output, const Tensor& input, const Tensor& weight,
    std::optional<SymIntList> /*bias_sizes*/, IntList stride, IntList padding, IntList dilation,
    bool transposed, IntList output_padding, int64_t groups, const std::vector<bool>& output_mask) {
  const auto forward = rules::convolution(input, weight, std::nullopt, stride, padding, dilation,
                                          transposed, output_padding, groups);
  const auto gradients = rules::convolution_backward(grad_output, forward, output_mask).gradients;
  check_devices(call);
  return {allocate(call, gradients[0]), allocate(call, gradients[1]), allocate(call, gradients[2])};
}

template <class... Args>
void add_with_indices(const Library& library, const char* name, rules::Pooling (*rule)(Args...),
                      Source source = Source()) {
  const auto kernel = [rule](const Call& call, Args... args) {
    const rules::Pooling plan = rule(args...);
    return std::tuple(allocate(call, plan.output()), allocate(call, plan.indices()));
  };
  library.impl(name, key::Meta, kernel, {.flags = OY_KERNEL_SYMBOLIC}, source);
}

}  // namespace

void register_images(const Library& library, const Registrar& kernels) {
  kernels.planned("convolution", rules::convolution);
  library.impl<convolution_backward>("convolution_backward", key::Meta,
                                     {.flags = OY_KERNEL_SYMBOLIC});
  kernels.planned("im2col", rules::im2col);
  kernels.planned("col2im", rules::col2im);

  add_with_indices(library, "max_pool2d_with_indices", rules::max_pool<2>);
  add_with_indices(library, "max_pool3d_with_indices", rules::max_pool<3>);
  add_with_indices(library, "adaptive_max_pool2d", rules::adaptive_pool<2, Pool::Max>);
  add_with_indices(library, "adaptive_max_pool3d", rules::adaptive_pool<3, Pool::Max>);
  // A backend's own kernels for these two composites prepare their results here.
  kernels.planned("max_pool2d", rules::max_pool<2>);
  kernels.planned("max_pool3d", rules::max_pool<3>);
  kernels.planned("avg_pool2d", rules::avg_pool<2>);
  kernels.planned("avg_pool3d", rules::avg_pool<3>);
  kernels.planned("_adaptive_avg_pool2d", rules::adaptive_pool<2, Pool::Average>);
  kernels.planned("_adaptive_avg_pool3d", rules::adaptive_pool<3, Pool::Average>);
  kernels.planned("max_pool2d_with_indices_backward", rules::max_pool2d_backward);
  kernels.planned("avg_pool2d_backward", rules::avg_pool2d_backward);
  kernels.planned("_adaptive_avg_pool2d_backward", rules::adaptive_avg_pool2d_backward);

  rules::plan_resampling(kernels);
}

}  // namespace opyard::meta
