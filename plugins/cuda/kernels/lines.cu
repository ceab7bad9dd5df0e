// Kernels in which a team of threads goes along a line: reductions and softmax. There are no
// atomics, so the same input always gives the same result.
#include <cmath>

#include "common/reducers.hpp"
#include "cuda/kernels/access.cuh"
#include "cuda/kernels/team.cuh"

namespace opyard::cuda::kernels {
namespace {

// Passes over a NaN in `b`.
struct Larger {
  template <class T>
  OPYARD_ELEMENT T operator()(T a, T b) const {
    return b > a ? b : a;
  }
};

template <class Reducer, class T>
struct FoldLines {
  using Total = Accumulator<T>;
  static constexpr int kLanes = kLanesOf<T>;
  static_assert(Fold::kPartUnit % kLanes == 0);

  Fold job;
  int64_t parts;
  bool packed;

  // One thread's share of the elements from `begin` to `end` of a line.
  __device__ Total share(const Stored<T>* line, int64_t begin, int64_t end, int rank,
                         int threads) const {
    auto total = Reducer::template identity<Total>();
    if (packed) {
      const int64_t packs = (end - begin) / kLanes;
      for (int64_t index = rank; index < packs; index += threads) {
        const auto pack = load_pack<kLanes>(line + begin + index * kLanes);
        OPYARD_UNROLL
        for (const auto element : pack.lanes) total = Reducer::combine(total, as<Total>(element));
      }
      begin += packs * kLanes;
    }
    for (int64_t index = begin + rank; index < end; index += threads) {
      total = Reducer::combine(total, as<Total>(line[job.along.at(index).of[0]]));
    }
    return total;
  }

  __device__ void operator()() const {
    const Team team(job.team);
    const int64_t lines = job.lines.count;
    team.for_each_item(lines * parts, [&](int64_t item) {
      const int64_t part = item / lines;
      const auto offsets = job.lines.at(item - part * lines);
      const auto* line = static_cast<const Stored<T>*>(job.in.data) + offsets.of[0];
      const int64_t begin = part * job.part_length;
      const int64_t end = part + 1 < parts ? begin + job.part_length : job.along.count;
      auto total = team.reduce<Total>(
          Combine<Reducer>(), [&](int rank) { return share(line, begin, end, rank, team.size()); });
      if constexpr (std::is_floating_point_v<Total>) total /= static_cast<Total>(job.divisor);
      team.each([&](int rank) {
        if (rank == 0) store(job.out, part * lines + offsets.of[1], total);
      });
    });
  }
};

bool has_aligned_lines(const Fold& job, int lanes) {
  for (int dim = 0; dim < job.lines.rank; ++dim) {
    const auto& axis = job.lines.axes[dim];
    if (axis.size > 1 && axis.strides.of[0] % lanes != 0) return false;
  }
  return reads_in_packs(job.in, job.along, 0);
}

// Packs of more than one lane need lines that are whole, aligned packs.
template <class Out, class In, int kLanes>
struct SoftmaxLines {
  using Real = Arithmetic<In>;

  Softmax job;

  // Calls `visit(offset, pack)` for one thread's share of the line that starts at `first`.
  template <class Visit>
  __device__ __forceinline__ void along(const Team& team, int rank, int64_t first,
                                        Visit visit) const {
    for (int64_t index = rank; index < job.lines.length / kLanes; index += team.size()) {
      const int64_t offset = first + index * kLanes * job.lines.inner;
      visit(offset, load_pack<kLanes>(static_cast<const In*>(job.in.data) + offset));
    }
  }

  template <class Combiner, class Term>
  __device__ __forceinline__ Real over_line(const Team& team, int64_t first, Real identity,
                                            Combiner combine, Term term) const {
    return team.reduce<Real>(combine, [&](int rank) {
      Real total = identity;
      along(team, rank, first, [&](int64_t /*offset*/, const Pack<In, kLanes>& pack) {
        OPYARD_UNROLL
        for (const In element : pack.lanes) total = combine(total, term(element));
      });
      return total;
    });
  }

  __device__ void operator()() const {
    const Team team(job.team);
    team.for_each_item(job.lines.count, [&](int64_t line) {
      const int64_t first = job.lines.start_of(line);
      const Real highest =
          over_line(team, first, -Real(INFINITY), Larger(), [](In x) { return as<Real>(x); });
      const auto weight = [&](In x) { return std::exp(as<Real>(x) - highest); };
      const Real scale = 1 / over_line(team, first, 0, Combine<common::element::Sum>(), weight);
      team.each([&](int rank) {
        along(team, rank, first, [&](int64_t offset, const Pack<In, kLanes>& pack) {
          Pack<Out, kLanes> result;
          OPYARD_UNROLL
          for (int lane = 0; lane < kLanes; ++lane) {
            result.lanes[lane] = as<Out>(weight(pack.lanes[lane]) * scale);
          }
          store_pack(static_cast<Out*>(job.out.data) + offset, result);
        });
      });
    });
  }
};

template <class Out, class In = Out>
void launch_softmax(const Queue& queue, const Softmax& job) {
  constexpr int kLanes = kLanesOf<In>;
  const int64_t threads = job.lines.count * static_cast<int>(job.team);
  if (job.lines.inner == 1 && job.lines.length % kLanes == 0 && is_aligned(job.in) &&
      is_aligned(job.out)) {
    return launch(queue, threads, SoftmaxLines<Out, In, kLanes>{job});
  }
  launch(queue, threads, SoftmaxLines<Out, In, 1>{job});
}

}  // namespace

void fold(const Queue& queue, const Fold& job) {
  const int64_t parts = divide_up(job.along.count, job.part_length);
  with_type_at(common::element::Reducers(), job.reducer, [&](auto reducer) {
    common::with_element_type(job.in.dtype, [&](auto element) {
      using Kernel = FoldLines<decltype(reducer), decltype(element)>;
      launch(queue, job.lines.count * parts * static_cast<int>(job.team),
             Kernel{job, parts, has_aligned_lines(job, Kernel::kLanes)});
    });
  });
}

void softmax(const Queue& queue, const Softmax& job) {
  if (job.in.dtype == DType::Float32) return launch_softmax<float>(queue, job);
  if (job.in.dtype == DType::Float64) return launch_softmax<double>(queue, job);
  if (job.in.dtype == DType::BFloat16) return launch_softmax<BFloat16>(queue, job);
  if (job.out.dtype == DType::Float16) return launch_softmax<Half>(queue, job);
  launch_softmax<float, Half>(queue, job);
}

}  // namespace opyard::cuda::kernels
