// Operators that go through each line of a tensor: choosing by rank, and running totals.
#include "cuda/lines.hpp"

#include "common/rules/lines.hpp"
#include "cuda/kernels/scan.hpp"

namespace opyard::cuda {

namespace rules = common::rules;
using kernels::Lines;
using kernels::TeamSize;

Lines lines_of(const Tensor& tensor, size_t dim) {
  if (tensor.dim() == 0) return {1, 1, 1};
  const int64_t length = tensor.sizes()[dim];
  return {tensor.numel() / length, length, common::element_count(tensor.sizes().subspan(dim + 1))};
}

TeamSize team_for(int64_t length, bool side_by_side) {
  if (side_by_side || length < 16) return TeamSize::Thread;
  return length <= 1024 ? TeamSize::Warp : TeamSize::Block;
}

TeamSize team_for_whole(const Lines& lines) {
  const bool side_by_side = lines.inner >= static_cast<int64_t>(TeamSize::Warp);
  return team_for(lines.length, side_by_side && lines.length <= kMostTerms);
}

Sorted::Sorted(const Queue& queue, const Tensor& tensor, const Lines& lines, bool descending)
    : room(tensor.new_empty({2, lines.elements(), int64_t{sizeof(kernels::Entry)}}, DType::UInt8)),
      entries(kernels::sort(queue, array_of(tensor), lines, descending,
                            static_cast<kernels::Entry*>(room.data()))) {}

// Unless there are lines enough for all threads, each is cut into parts. The totals of those are
// scanned in the same way, and each part then starts from the total before it.
void scan(const Queue& queue, const Tensor& out, const Tensor& in, const Lines& lines,
          bool multiplies) {
  const int64_t parts_wanted = kernels::divide_up(kThreadsToFillAGpu, lines.count);
  const int64_t part_length =
      std::max(kFewestTerms, kernels::divide_up(lines.length, parts_wanted));
  const Lines parts{lines.count, kernels::divide_up(lines.length, part_length), lines.inner};
  const kernels::Scan job{array_of(in), lines, parts, part_length, multiplies};
  if (parts.length == 1) return kernels::scan_parts(queue, job, {}, array_of(out));
  const Tensor totals =
      in.new_empty({parts.elements()}, is_floating(in.dtype()) ? DType::Float64 : DType::Int64);
  kernels::total_parts(queue, job, array_of(totals));
  scan(queue, totals, totals, parts, multiplies);
  kernels::scan_parts(queue, job, array_of(totals), array_of(out));
}

void compute(const Context& /*context*/, const Queue& queue, const rules::Scan& plan,
             const Tensor& out) {
  scan(queue, out, contiguous_as(queue, *plan.input, plan.dtype), lines_of(out, plan.dim),
       plan.multiplies);
}

void compute(const Context& /*context*/, const Queue& queue, const rules::Extreme& plan,
             const Tensor& values, const Tensor& indices) {
  if (values.numel() == 0) return;
  const Tensor input = contiguous_as(queue, *plan.input, values.dtype());
  const Lines lines = lines_of(input, plan.dim);
  kernels::find_extremes(queue, {array_of(values), static_cast<int64_t*>(indices.data()),
                                 array_of(input), lines, team_for_whole(lines), plan.largest});
}

void compute(const Context& /*context*/, const Queue& queue, const rules::Ranking& plan,
             const Tensor& values, const Tensor& indices) {
  if (values.numel() == 0) return;
  const Tensor input = contiguous_as(queue, *plan.input, values.dtype());
  const Lines lines = lines_of(input, plan.dim);
  const Sorted sorted(queue, input, lines, plan.descending);
  write_contiguous(queue, values, [&](const Tensor& ranked) {
    write_contiguous(queue, indices, [&](const Tensor& places) {
      kernels::take(queue, {array_of(ranked), static_cast<int64_t*>(places.data()),
                            lines_of(ranked, plan.dim), array_of(input), lines, sorted.entries});
    });
  });
}

void register_lines(const Registrar& kernels) {
  kernels.planned("max.dim", rules::max_dim);
  kernels.planned("min.dim", rules::min_dim);
  kernels.planned("sort.stable", rules::sort);
  kernels.planned("topk", rules::topk);
  kernels.planned("cumsum", rules::cumsum);
  kernels.planned("cumprod", rules::cumprod);
}

}  // namespace opyard::cuda
