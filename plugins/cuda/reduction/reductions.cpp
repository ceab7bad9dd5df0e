// Reductions: how their lines are shared out among threads.
#include "cuda/reduction/reductions.hpp"

#include <limits>

#include "common/reduction/reductions.hpp"
#include "common/strides.hpp"

namespace opyard::cuda {
namespace {

namespace element = common::element;
namespace rules = common::rules;
using kernels::divide_up;
using kernels::TeamSize;
using Reduction = rules::Reduction<Tensor>;

// Long lines are folded in parts, and then the parts in the same way.
void fold(const Queue& queue, size_t reducer, const Tensor& input, common::DimSet reduced,
          int64_t divisor, const Tensor& out) {
  common::Dims<int64_t> kept_sizes(input.sizes());
  common::Dims<int64_t> reduced_sizes(input.sizes());
  for (size_t dim = 0; dim < kept_sizes.size(); ++dim) {
    (reduced[dim] ? kept_sizes : reduced_sizes)[dim] = 1;
  }
  const auto out_strides = common::contiguous_strides(kept_sizes.span());
  const kernels::Walk<2> lines(kept_sizes, {input.strides(), out_strides.span()});
  const kernels::Walk<1> along(reduced_sizes, {input.strides()});
  if (!kernels::can_fold_along(along)) {
    // The longest dimension goes first, on its own.
    const size_t dim = std::ranges::max_element(reduced_sizes) - reduced_sizes.begin();
    common::Dims<int64_t> sizes(input.sizes());
    sizes[dim] = 1;
    const Tensor rest = out.new_empty(sizes, kernels::accumulator_dtype(input.dtype()));
    fold(queue, reducer, input, common::DimSet().set(dim), 1, rest);
    return fold(queue, reducer, rest, reduced, divisor, out);
  }

  const bool side_by_side = lines.count >= static_cast<int64_t>(TeamSize::Warp) &&
                            lines.axes[0].strides.of[0] < along.axes[0].strides.of[0];
  const TeamSize team = team_for(along.count, side_by_side);
  const int64_t part_length = part_length_for(lines.count, along.count, team);
  const int64_t parts = divide_up(along.count, part_length);
  const Tensor totals =
      parts == 1 ? out
                 : out.new_empty({parts, lines.count}, kernels::accumulator_dtype(input.dtype()));
  kernels::fold(queue, {reducer, array_of(totals), array_of(input), team, part_length, lines, along,
                        parts == 1 ? divisor : 1});
  if (parts > 1) fold(queue, reducer, totals, common::DimSet().set(0), divisor, out);
}

template <class... Reducers>
Scalar identity_of(common::TypeList<Reducers...> /*list*/, size_t place) {
  return std::array{Reducers::template identity<double>()...}[place];
}

// A count of true elements would wrap in the uint8 that `any` may give.
size_t reducer_for(const Reduction& plan) {
  const bool is_any =
      plan.dtype == DType::Bool && plan.reducer == element::Reducers::index_of<element::Sum>();
  return is_any ? element::Reducers::index_of<element::Largest>() : plan.reducer;
}

}  // namespace

int64_t part_length_for(int64_t lines, int64_t length, TeamSize team) {
  const auto threads = static_cast<int64_t>(team);
  const int64_t parts_wanted = divide_up(kThreadsToFillAGpu / threads, lines);
  // Two parts would gain less than their second launch costs.
  const int64_t fewest = length <= 2 * kFewestTerms * threads ? 2 * kFewestTerms : kFewestTerms;
  const int64_t terms = std::clamp(divide_up(length, parts_wanted * threads), fewest, kMostTerms);
  return divide_up(terms * threads, kernels::Fold::kPartUnit) * kernels::Fold::kPartUnit;
}

void compute(const Context& /*context*/, const Queue& queue, const Reduction& plan,
             const Tensor& out) {
  const Tensor& input = *plan.input;
  if (input.numel() == 0) {
    const Scalar nan = std::numeric_limits<double>::quiet_NaN();
    return fill_elements(queue, out,
                         plan.averages ? nan : identity_of(element::Reducers(), plan.reducer));
  }
  const bool is_ready =
      plan.dtype == input.dtype() || plan.dtype == kernels::accumulator_dtype(input.dtype());
  fold(queue, reducer_for(plan), is_ready ? input : contiguous_copy(queue, input, plan.dtype),
       plan.reduced, plan.averages ? input.numel() / out.numel() : 1, out);
}

void register_reductions(const Registrar& kernels) { rules::plan_reductions<Tensor>(kernels); }

}  // namespace opyard::cuda
