// Reductions, in which a team of threads goes along a line. There are no atomics, so the same input
// always gives the same result.
#include "common/clamp.hpp"
#include "common/reduction/reducers.hpp"
#include "cuda/kernels/packs.cuh"
#include "cuda/kernels/team.cuh"

namespace opyard::cuda::kernels {
namespace {

// The lines may have more, but then take several launches.
constexpr int kLineAxes = 2 * kFewAxes;

// A narrow piece of a job. It takes `line_lanes` lines, or `along_lanes` elements, as one.
struct Parts {
  Parts(const Fold& job, const Walk<2>& piece, Walk<2>::Offsets starts, int line_lanes,
        int along_lanes)
      : out(job.out.from(starts.of[1])),
        in(job.in.from(starts.of[0]).data),
        team(job.team),
        count(divide_up(job.along.count, job.part_length)),
        length(job.part_length / along_lanes),
        line_length(job.along.count / along_lanes),
        all_lines(job.lines.count),
        divisor(job.divisor),
        step(job.along.axes[0].strides.of[0] * along_lanes),
        is_straight(job.along.rank == 1),
        lines(piece, line_lanes) {
    if (!is_straight) along = NarrowWalk<1, kFewAxes>(job.along, along_lanes);
  }

  int64_t threads() const { return lines.count() * count * static_cast<int>(team); }

  __device__ __forceinline__ int64_t offset_of(int64_t index) const {
    return is_straight ? index * step : along.at(static_cast<uint32_t>(index)).of[0];
  }

  // Calls `visit(line, begin, end, result)` for each part, with the offsets of its line and result.
  template <class Visit>
  __device__ __forceinline__ void for_each(const Team& threads, Visit visit) const {
    threads.for_each_item(lines.count() * count, [&](int64_t item) {
      const int64_t part = count == 1 ? 0 : item / lines.count();
      const auto offsets = lines.at(static_cast<uint32_t>(item - part * lines.count()));
      const int64_t begin = part * length;
      visit(offsets.of[0], begin, common::smaller(begin + length, line_length),
            part * all_lines + offsets.of[1]);
    });
  }

  template <class Total>
  __device__ __forceinline__ void finish(int64_t result, Total total) const {
    if constexpr (std::is_floating_point_v<Total>) total /= static_cast<Total>(divisor);
    store(out, result, total);
  }

  Array out;
  const void* in;
  TeamSize team;
  int64_t count;
  int64_t length;
  int64_t line_length;
  int64_t all_lines;
  int64_t divisor;
  int64_t step;  // of a straight line, which may be of any length
  bool is_straight;
  NarrowWalk<2, kLineAxes> lines;
  NarrowWalk<1, kFewAxes> along;
};

template <class Reducer, class T>
struct FoldLines {
  using Total = Accumulator<T>;
  static constexpr int kLanes = kLanesOf<T>;
  static_assert(Fold::kPartUnit % kLanes == 0);

  Parts parts;
  bool is_packed;
  int rest;  // elements after the last pack of a straight line

  __device__ void operator()() const {
    const Team team(parts.team);
    parts.for_each(team, [&](int32_t start, int64_t begin, int64_t end, int64_t result) {
      const auto* line = static_cast<const Stored<T>*>(parts.in) + start;
      auto total = Reducer::template identity<Total>();
      const auto add = [&](Total value) { total = Reducer::combine(total, value); };
      if (is_packed) {
#pragma unroll 1
        for (int64_t index = begin + team.rank(); index < end; index += team.size()) {
          const auto pack = load_as<Total, kLanes>(line + parts.offset_of(index));
          OPYARD_UNROLL
          for (const Total value : pack.lanes) add(value);
        }
        const bool is_last = begin + parts.length >= parts.count * parts.length;
#pragma unroll 1
        for (int index = team.rank(); is_last && index < rest; index += team.size()) {
          add(as<Total>(line[end * kLanes + index]));
        }
      } else {
#pragma unroll 4
        for (int64_t index = begin + team.rank(); index < end; index += team.size()) {
          add(as<Total>(line[parts.offset_of(index)]));
        }
      }
      total = team.combined(Combine<Reducer>(), total);
      if (team.rank() == 0) parts.finish(result, total);
    });
  }
};

// Each thread takes a pack of straight lines that lie side by side, as the channels of pixels do.
template <class Reducer, class T>
struct FoldNeighbours {
  static constexpr int kLanes = kLanesOf<T>;

  Parts parts;
  int64_t result_stride;

  __device__ void operator()() const {
    const Team alone(TeamSize::Thread);
    parts.for_each(alone, [&](int32_t start, int64_t begin, int64_t end, int64_t result) {
      const T* place = static_cast<const T*>(parts.in) + start + begin * parts.step;
      auto totals = repeated<kLanes>(Reducer::template identity<float>());
#pragma unroll 4
      for (auto left = static_cast<int>(end - begin); left > 0; --left, place += parts.step) {
        const auto pack = load_as<float, kLanes>(place);
        totals = pack_of<kLanes>(
            [&](int lane) { return Reducer::combine(totals.lanes[lane], pack.lanes[lane]); });
      }
      OPYARD_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        parts.finish(result + lane * result_stride, totals.lanes[lane]);
      }
    });
  }
};

// Whether all steps of a walk over the input lead from one pack to another.
template <size_t kOperands>
bool keeps_alignment(const Walk<kOperands>& walk, int lanes) {
  return std::all_of(walk.axes, walk.axes + walk.rank, [&](const auto& axis) {
    return axis.size == 1 || axis.strides.of[0] % lanes == 0;
  });
}

template <class Reducer, class T>
void fold_piece(const Queue& queue, const Fold& job, const Walk<2>& lines,
                Walk<2>::Offsets starts) {
  constexpr int kLanes = kLanesOf<T>;
  const Array in = job.in.from(starts.of[0]);
  const bool is_straight = job.along.rank == 1;
  if constexpr (std::is_same_v<Arithmetic<T>, float>) {
    if (job.team == TeamSize::Thread && is_straight && lines.axes[0].size % kLanes == 0 &&
        access_to(in, lines, 0, kLanes) == Access::Packed && keeps_alignment(job.along, kLanes)) {
      const Parts parts(job, lines, starts, kLanes, 1);
      return launch(queue, parts.threads(),
                    FoldNeighbours<Reducer, T>{parts, lines.axes[0].strides.of[1]});
    }
  }
  const auto rest = static_cast<int>(job.along.axes[0].size % kLanes);
  const bool is_packed = (is_straight || rest == 0) && keeps_alignment(lines, kLanes) &&
                         access_to(in, job.along, 0, kLanes) == Access::Packed;
  const Parts parts(job, lines, starts, 1, is_packed ? kLanes : 1);
  launch(queue, parts.threads(), FoldLines<Reducer, T>{parts, is_packed, rest});
}

}  // namespace

bool can_fold_along(const Walk<1>& along) { return along.rank == 1 || is_narrow(along, kFewAxes); }

void fold(const Queue& queue, const Fold& job) {
  for_each_narrow_piece(job.lines, kLineAxes, [&](const Walk<2>& lines, Walk<2>::Offsets starts) {
    with_type_at(common::element::Reducers(), job.reducer, [&](auto reducer) {
      common::with_element_type(job.in.dtype, [&](auto element) {
        fold_piece<decltype(reducer), decltype(element)>(queue, job, lines, starts);
      });
    });
  });
}

}  // namespace opyard::cuda::kernels
