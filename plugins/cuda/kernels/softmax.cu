// Softmax and its logarithm.
#include <cmath>

#include "common/clamp.hpp"
#include "common/reduction/reducers.hpp"
#include "cuda/kernels/rows.cuh"

namespace opyard::cuda::kernels {
namespace {

// Passes over a NaN, which then spoils the sum.
struct Larger {
  template <class T>
  __device__ __forceinline__ T operator()(T a, T b) const {
    return std::fmax(a, b);
  }
};

template <class T, int kLanes>
struct SoftmaxRows {
  using Real = Arithmetic<T>;

  Rows rows;
  Softmax job;

  __device__ void operator()() const {
    HeldRow<T, kLanes> row(rows, job.in.data);
    const Real highest = row.reduce(-Real(INFINITY), Larger(), [](Real x) { return x; });
    if (job.takes_log) {
      const Real logarithm = std::log(row.sum([&](Real x) { return std::exp(x - highest); }));
      row.transform([&](Real x) { return x - highest - logarithm; });
    } else {
      row.transform([&](Real x) { return std::exp(x - highest); });
      const Real scale = 1 / row.sum([](Real weight) { return weight; });
      row.transform([&](Real weight) { return weight * scale; });
    }
    row.write(job.out.data);
  }
};

// Of some elements: the highest, and the sum of exp(x - highest).
template <class Real>
struct Weights {
  Real highest;
  Real sum;
};

// Lines of several parts take two launches: one measures each part, and the other writes it. Packs
// of more than one lane need lines that are whole, aligned packs.
template <class T, int kLanes>
struct SoftmaxLines {
  using Real = Arithmetic<T>;
  using Sum = Combine<common::element::Sum>;

  Softmax job;
  TeamSize team_size;
  int64_t parts;
  int64_t part_length;
  Weights<Real>* partials;
  bool writes;

  // Calls `visit(offset, values)` for one thread's share of a part.
  template <class Visit>
  __device__ __forceinline__ void along(const Team& team, int64_t first, int64_t length,
                                        Visit visit) const {
#pragma unroll 2
    for (int64_t index = int64_t{team.rank()} * kLanes; index < length;
         index += int64_t{team.size()} * kLanes) {
      const int64_t offset = first + index * job.lines.inner;
      visit(offset, load_as<Real, kLanes>(static_cast<const T*>(job.in.data) + offset));
    }
  }

  __device__ Weights<Real> measure(const Team& team, int64_t first, int64_t length) const {
    const auto over_part = [&](Real total, auto combine, auto term) {
      along(team, first, length, [&](int64_t /*offset*/, const Pack<Real, kLanes>& values) {
        OPYARD_UNROLL
        for (const Real x : values.lanes) total = combine(total, term(x));
      });
      return team.combined(combine, total);
    };
    const Real highest = over_part(-Real(INFINITY), Larger(), [](Real x) { return x; });
    // A part that is -inf throughout weighs nothing.
    const Real shift = highest == -Real(INFINITY) ? 0 : highest;
    return {highest, over_part(0, Sum(), [&](Real x) { return std::exp(x - shift); })};
  }

  __device__ Weights<Real> merged(const Team& team, const Weights<Real>* of_line) const {
    Real highest = -Real(INFINITY);
    for (int64_t part = team.rank(); part < parts; part += team.size()) {
      highest = Larger()(highest, of_line[part].highest);
    }
    highest = team.combined(Larger(), highest);
    Real sum = 0;
#pragma unroll 1
    for (int64_t part = team.rank(); part < parts; part += team.size()) {
      sum += of_line[part].sum * std::exp(of_line[part].highest - highest);
    }
    return {highest, team.combined(Sum(), sum)};
  }

  __device__ void operator()() const {
    const Team team(team_size);
    team.for_each_item(job.lines.count * parts, [&](int64_t item) {
      const int64_t part = item / job.lines.count;
      const int64_t line = item - part * job.lines.count;
      const int64_t first = job.lines.start_of(line) + part * part_length * job.lines.inner;
      const int64_t length = common::smaller(part_length, job.lines.length - part * part_length);
      const Weights<Real> weights = writes && parts > 1 ? merged(team, partials + line * parts)
                                                        : measure(team, first, length);
      if (!writes) {
        if (team.rank() == 0) partials[line * parts + part] = weights;
        return;
      }
      const Real logarithm = std::log(weights.sum);
      const Real scale = 1 / weights.sum;
      along(team, first, length, [&](int64_t offset, const Pack<Real, kLanes>& values) {
        store_as(static_cast<T*>(job.out.data) + offset, pack_of<kLanes>([&](int lane) {
                   const Real shifted = values.lanes[lane] - weights.highest;
                   return job.takes_log ? shifted - logarithm : std::exp(shifted) * scale;
                 }));
      });
    });
  }
};

template <class T, int kLanes>
void launch_lines(const Queue& queue, const Softmax& job, TeamSize team, int64_t part_length,
                  void* partials) {
  const int64_t parts = divide_up(job.lines.length, part_length);
  for (const bool writes : {false, true}) {
    if (parts == 1 && !writes) continue;
    launch(queue, job.lines.count * parts * static_cast<int>(team),
           SoftmaxLines<T, kLanes>{job, team, parts, part_length,
                                   static_cast<Weights<Arithmetic<T>>*>(partials), writes});
  }
}

}  // namespace

bool try_softmax_in_registers(const Queue& queue, const Softmax& job) {
  return job.lines.inner == 1 &&
         try_launch_for_rows<SoftmaxRows>(queue, job.lines.count, job.lines.length,
                                          {job.in, job.out}, job);
}

void softmax(const Queue& queue, const Softmax& job, TeamSize team, int64_t part_length,
             void* partials) {
  with_float_type(job.in.dtype, [&](auto element) {
    using T = decltype(element);
    constexpr int kLanes = kLanesOf<T>;
    if (job.lines.inner == 1 && job.lines.length % kLanes == 0 && part_length % kLanes == 0 &&
        is_aligned(job.in) && is_aligned(job.out)) {
      return launch_lines<T, kLanes>(queue, job, team, part_length, partials);
    }
    launch_lines<T, 1>(queue, job, team, part_length, partials);
  });
}

}  // namespace opyard::cuda::kernels
