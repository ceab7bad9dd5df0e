// Operators that go through each line of a tensor: choosing by rank, and running totals.
#include "cuda/reduction/lines.hpp"

#include "common/reduction/lines.hpp"
#include "cuda/kernels/scan.hpp"

namespace opyard::cuda {

namespace rules = common::rules;
using kernels::Lines;
using kernels::TeamSize;

namespace {

Tensor room_for_entries(const Tensor& beside, int64_t count) {
  return beside.new_empty({count, int64_t{sizeof(kernels::Entry)}}, DType::UInt8);
}

kernels::Entry* entries_in(const Tensor& room) { return static_cast<kernels::Entry*>(room.data()); }

}  // namespace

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

Sorted::Sorted(const Queue& queue, const Tensor& tensor, const Lines& lines, bool descending,
               int64_t kept)
    : length(lines.length) {
  constexpr int64_t kLongestToSort = 512;
  if (kept > kernels::Shortlist::kMostKept || length <= kLongestToSort) {
    room = room_for_entries(tensor, 2 * lines.elements());
    entries = kernels::sort(queue, array_of(tensor), lines, descending, kept, entries_in(room));
    return;
  }
  for (bool is_last = false; !is_last;) {
    is_last = length <= kernels::Shortlist::kTile;
    const Lines left = entries == nullptr ? lines : Lines{lines.count, length, 1};
    kernels::Shortlist job{nullptr, array_of(tensor), entries, left, descending, kept};
    length = job.length_left();
    const Tensor earlier = std::exchange(room, room_for_entries(tensor, lines.count * length));
    entries = job.out = entries_in(room);
    kernels::shortlist(queue, job);
  }
}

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
  // Unless there are lines enough for all threads, each is cut into parts.
  constexpr int64_t kLongestPart = 1 << 30U;
  const TeamSize team = team_for(lines.length, lines.inner >= static_cast<int64_t>(TeamSize::Warp));
  const auto threads = static_cast<int64_t>(team);
  const int64_t parts_wanted = kernels::divide_up(kThreadsToFillAGpu / threads, lines.count);
  const int64_t part_length = std::clamp(kernels::divide_up(lines.length, parts_wanted),
                                         kFewestTerms * threads, kLongestPart);
  const int64_t parts = kernels::divide_up(lines.length, part_length);
  const Tensor winners = room_for_entries(input, parts > 1 ? lines.count * parts : 0);
  kernels::find_extremes(queue, {.values = array_of(values),
                                 .indices = static_cast<int64_t*>(indices.data()),
                                 .in = array_of(input),
                                 .lines = lines,
                                 .largest = plan.largest,
                                 .team = team,
                                 .part_length = part_length,
                                 .parts = parts,
                                 .winners = entries_in(winners),
                                 .final_team = team_for(parts, false)});
}

void compute(const Context& /*context*/, const Queue& queue, const rules::Ranking& plan,
             const Tensor& values, const Tensor& indices) {
  if (values.numel() == 0) return;
  const Tensor input = contiguous_as(queue, *plan.input, values.dtype());
  const Lines lines = lines_of(input, plan.dim);
  const Sorted sorted(queue, input, lines, plan.descending, lines_of(values, plan.dim).length);
  write_contiguous(queue, values, [&](const Tensor& ranked) {
    write_contiguous(queue, indices, [&](const Tensor& places) {
      kernels::take(queue, {array_of(ranked), static_cast<int64_t*>(places.data()),
                            lines_of(ranked, plan.dim), array_of(input), lines, sorted.entries,
                            sorted.length});
    });
  });
}

void register_lines(const Registrar& kernels) { rules::plan_lines(kernels); }

}  // namespace opyard::cuda
