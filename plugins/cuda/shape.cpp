// Copies in which an element's place says where it comes from.
#include "common/shape.hpp"

#include "cuda/kernels/indexing.hpp"
#include "cuda/nn/images.hpp"

namespace opyard::cuda {

namespace rules = common::rules;

// A copy that starts at the far end, and has negative strides.
void compute(const Context& /*context*/, const Queue& queue, const rules::Flip& plan,
             const Tensor& out) {
  common::Dims<int64_t> strides(plan.self->strides());
  auto* first = static_cast<std::byte*>(plan.self->data());
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    if (!plan.dims[dim]) continue;
    first += (out.sizes()[dim] - 1) * strides[dim] * element_size(out.dtype());
    strides[dim] = -strides[dim];
  }
  kernels::cast(queue, array_of(out), {.array = {first, out.dtype()}},
                {out.sizes(), {out.strides(), strides.span()}});
}

void compute(const Context& /*context*/, const Queue& queue, const rules::Triangle& plan,
             const Tensor& out) {
  const Tensor self = contiguous_as(queue, *plan.self, out.dtype());
  kernels::keep_triangle(queue, {array_of(out), array_of(self), out.numel(), out.size(-2),
                                 out.size(-1), plan.diagonal.value(), plan.is_upper});
}

void compute(const Context& /*context*/, const Queue& queue, const rules::EdgePad& plan,
             const Tensor& out) {
  const size_t rank = plan.padding.size() / 2;
  rules::Axes axes;
  for (size_t back = 0; back < rank; ++back) {
    axes[axes.size() - 1 - back] = {.input = plan.self->sizes()[out.sizes().size() - 1 - back],
                                    .padding = plan.padding[2 * back].value()};
  }
  const auto pad_into = [&](const Tensor& result) {
    kernels::pad_edges(queue, sliding_over(*plan.self, rank, axes, result),
                       plan.edge == rules::Edge::Reflect);
  };
  // Without a batch, the dimension that channels_last puts last is not that of the channels.
  out.sizes().size() == rank + 2 ? pad_into(out) : write_contiguous(queue, out, pad_into);
}

void register_rearrangements(const Registrar& kernels) { rules::plan_rearrangements(kernels); }

}  // namespace opyard::cuda
