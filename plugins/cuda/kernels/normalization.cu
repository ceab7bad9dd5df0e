#include <cmath>

#include "common/clamp.hpp"
#include "common/reduction/reducers.hpp"
#include "cuda/kernels/normalization.hpp"
#include "cuda/kernels/rows.cuh"

namespace opyard::cuda::kernels {
namespace {

using Sum = Combine<common::element::Sum>;

template <class Real>
__device__ __forceinline__ void record(const Statistics& statistics, int64_t set, Real mean,
                                       Real scale) {
  if (statistics.mean.data == nullptr) return;
  store(statistics.mean, set, mean);
  store(statistics.reciprocal_deviation, set, scale);
}

template <class Real>
__device__ __forceinline__ Real finite_or_zero(Real x) {
  return std::isfinite(x) ? x : 0;
}

template <class T, int kLanes>
struct NormalizeRows {
  using Real = Arithmetic<T>;

  Rows rows;
  RowNorm job;

  // The second mean is the rounding error of the first, so a flat row becomes exactly 0.
  __device__ __forceinline__ Real centre(HeldRow<T, kLanes>& row) const {
    const auto length = static_cast<Real>(rows.length);
    const Real share = 1 / length;
    const Real mean = row.sum([&](Real x) { return x * share; });
    row.transform([&](Real x) { return x - mean; });
    const Real rest = row.sum([](Real x) { return x; }) / length;
    row.transform([&](Real x) { return x - rest; });
    return mean + finite_or_zero(rest);
  }

  __device__ void operator()() const {
    const Normalization& norm = job.norm;
    const auto plus = [](Real a, Real b) { return a + b; };
    HeldRow<T, kLanes> row(rows, norm.in.data);
    if (job.residual.data != nullptr) {
      row.join(job.residual.data, row.start(), plus);
      row.round();
      if (job.sum.data != nullptr) row.write(job.sum.data);
    }
    const Real mean = job.centres ? centre(row) : 0;
    const Real variance = row.sum([](Real x) { return x * x; }) / static_cast<Real>(rows.length);
    const Real scale = 1 / std::sqrt(variance + static_cast<Real>(norm.eps));
    row.transform([&](Real x) { return x * scale; });
    if (norm.weight.data != nullptr) {
      row.join(norm.weight.data, 0, [](Real x, Real weight) { return x * weight; });
    }
    if (norm.bias.data != nullptr) row.join(norm.bias.data, 0, plus);
    row.write(norm.out.data);
    if (row.leads()) record(job.statistics, row.index(), mean, scale);
  }
};

// The sums of a set are those of the distances from its first element, and of their squares, in
// float64. So a large mean does not drown the variance, and a flat set has none.
template <class Real>
__device__ __forceinline__ Real origin_at(const Measure& job, int64_t offset) {
  return job.centres ? finite_or_zero(load_like<Real>(job.in, offset)) : 0;
}

template <class T, int kLanes>
struct MeasureParts {
  using Real = Arithmetic<T>;

  Measure job;
  int64_t parts;

  __device__ __forceinline__ int64_t offset_of(int64_t index) const {
    const Sets& sets = job.sets;
    if (sets.pieces == 1) return index;
    const int64_t piece = sets.run == 1 ? index : index / sets.run;
    return piece * sets.piece_stride + (index - piece * sets.run);
  }

  // The median of three elements of a set from `index` on, so that no single outlier is chosen.
  __device__ __forceinline__ Real typical(int64_t start, int64_t index, int64_t last) const {
    if (!job.centres) return 0;
    const auto at = [&](int step) {
      const int64_t offset = start + offset_of(common::smaller(index + step, last));
      return as<Real>(static_cast<const T*>(job.in.data)[offset]);
    };
    const Real b = at(1);
    const Real c = at(2);
    return finite_or_zero(common::clamped(at(0), common::smaller(b, c), common::larger(b, c)));
  }

  __device__ void operator()() const {
    const Team team(job.team);
    team.for_each_item(job.sets.count * parts, [&](int64_t item) {
      const int64_t part = item / job.sets.count;
      const int64_t set = item - part * job.sets.count;
      const int64_t start = set * job.sets.set_stride;
      const int64_t end = common::smaller((part + 1) * job.part_length, job.sets.length());
      int64_t index = part * job.part_length + int64_t{team.rank()} * kLanes;

      // A thread measures its few elements from a typical one, which needs no float64.
      const Real own_origin = index < end ? typical(start, index, end - 1) : 0;
      Real sum = 0;
      Real squares = 0;
      int count = 0;
#pragma unroll 2
      for (; index < end; index += int64_t{team.size()} * kLanes, count += kLanes) {
        const T* first = static_cast<const T*>(job.in.data) + start + offset_of(index);
        const auto values = load_as<Real, kLanes>(first);
        OPYARD_UNROLL
        for (const Real x : values.lanes) {
          sum += x - own_origin;
          squares += (x - own_origin) * (x - own_origin);
        }
      }
      const double shift = count == 0 ? 0 : double{own_origin} - origin_at<Real>(job, start);
      const double moved_sum = sum + count * shift;
      const double all_sum = team.combined(Sum(), moved_sum);
      const double all_squares = team.combined(Sum(), squares + shift * (sum + moved_sum));
      if (team.rank() != 0) return;
      job.sums[2 * (set * parts + part)] = all_sum;
      job.sums[2 * (set * parts + part) + 1] = all_squares;
    });
  }
};

template <class Real>
struct JoinParts {
  Measure job;
  int64_t parts;
  TeamSize team_size;

  __device__ void move(const Array& running, int64_t set, double towards) const {
    if (running.data == nullptr) return;
    const auto momentum = static_cast<Real>(job.momentum);
    store(running, set,
          load_like<Real>(running, set) * (1 - momentum) + static_cast<Real>(towards) * momentum);
  }

  __device__ void operator()() const {
    const Team team(team_size);
    team.for_each_item(job.sets.count, [&](int64_t set) {
      double sum = 0;
      double squares = 0;
      for (int64_t part = team.rank(); part < parts; part += team.size()) {
        sum += job.sums[2 * (set * parts + part)];
        squares += job.sums[2 * (set * parts + part) + 1];
      }
      sum = team.combined(Sum(), sum);
      squares = team.combined(Sum(), squares);
      if (team.rank() != 0) return;

      const auto length = static_cast<double>(job.sets.length());
      const double distance = job.centres ? sum / length : 0;
      const double mean = origin_at<Real>(job, set * job.sets.set_stride) + distance;
      const double variance = common::larger(squares / length - distance * distance, 0.0);
      const bool is_flat = job.zeroes_flat_sets && variance == 0 && job.eps == 0;
      const auto scale = static_cast<Real>(is_flat ? 0 : 1 / std::sqrt(variance + job.eps));
      const auto rounded = static_cast<Real>(mean);
      static_cast<Real*>(job.scaling.mean.data)[set] = rounded;
      static_cast<Real*>(job.scaling.rest_of_mean.data)[set] = static_cast<Real>(mean - rounded);
      static_cast<Real*>(job.scaling.spread.data)[set] = scale;
      record(job.statistics, set, rounded, scale);
      move(job.running_mean, set, mean);
      move(job.running_variance, set, variance * (length / (length - 1)));
    });
  }
};

// An array that has a value for each set or each channel.
struct Coefficients {
  Array array;
  Access access;

  // Its dtype is that of the input, or the one that the input is computed in.
  template <class T, int kLanes, class Real = Arithmetic<T>>
  __device__ __forceinline__ Pack<Real, kLanes> at(int32_t offset, Real if_absent) const {
    if (array.dtype == dtype_of<T>) {
      return Loading<T, kLanes>(array.data, offset, access).values_or(if_absent);
    }
    return Loading<Real, kLanes>(array.data, offset, access).values_or(if_absent);
  }
};

template <class T, int kLanes>
struct RescaleElements {
  using Real = Arithmetic<T>;
  using Elements = NarrowWalk<4, kLanes == 1 ? kManyAxes : kFewAxes>;

  T* out;
  const T* in;
  Coefficients mean;
  Coefficients rest_of_mean;
  Coefficients spread;
  Coefficients weight;
  Coefficients bias;
  bool spread_is_variance;
  Real eps;
  Elements walk;

  __device__ void operator()() const {
    const uint32_t thread = narrow_thread_index();
    if (thread >= walk.count()) return;
    const auto offsets = walk.at(thread);
    const auto raw = load_raw<kLanes>(in + offsets.of[1]);
    const auto means = mean.at<T, kLanes>(offsets.of[2], Real(0));
    const auto rests = rest_of_mean.at<T, kLanes>(offsets.of[2], Real(0));
    auto scales = spread.at<T, kLanes>(offsets.of[2], Real(1));
    const auto weights = weight.at<T, kLanes>(offsets.of[3], Real(1));
    const auto biases = bias.at<T, kLanes>(offsets.of[3], Real(0));
    if (spread_is_variance) {
      scales = spread.access == Access::Repeated
                   ? repeated<kLanes>(rsqrt(scales.lanes[0] + eps))
                   : pack_of<kLanes>([&](int lane) { return rsqrt(scales.lanes[lane] + eps); });
    }
    const auto values = unpack<Real>(raw);
    store_as(out + offsets.of[0], pack_of<kLanes>([&](int lane) {
               const Real centred = values.lanes[lane] - means.lanes[lane] - rests.lanes[lane];
               return centred * scales.lanes[lane] * weights.lanes[lane] + biases.lanes[lane];
             }));
  }
};

// Gives false if the operands cannot be taken in packs of so many lanes. One lane always works.
template <class T, int kLanes>
bool try_rescale(const Queue& queue, const Rescale& job, const Walk<4>& walk,
                 Walk<4>::Offsets starts) {
  bool fits = walk.rank <= kFewAxes && walk.axes[0].size % kLanes == 0;
  const auto operand = [&](const Array& whole, size_t place) {
    const Array array = whole.from(starts.of[place]);
    const Access access = access_to(array, walk, place, kLanes);
    fits &= place < 2 ? access == Access::Packed : access != Access::Scattered;
    return Coefficients{array, access};
  };
  using Kernel = RescaleElements<T, kLanes>;
  Kernel kernel{static_cast<T*>(operand(job.norm.out, 0).array.data),
                static_cast<const T*>(operand(job.norm.in, 1).array.data),
                operand(job.scaling.mean, 2),
                operand(job.scaling.rest_of_mean, 2),
                operand(job.scaling.spread, 2),
                operand(job.norm.weight, 3),
                operand(job.norm.bias, 3),
                job.scaling.spread_is_variance,
                static_cast<Arithmetic<T>>(job.norm.eps),
                {}};
  if (kLanes > 1 && !fits) return false;
  kernel.walk = typename Kernel::Elements(walk, kLanes);
  launch_all(queue, kernel.walk.count(), kernel);
  return true;
}

}  // namespace

bool try_normalize_in_registers(const Queue& queue, const RowNorm& job, int64_t rows,
                                int64_t length) {
  const Normalization& norm = job.norm;
  for (const Array& parameter : {norm.weight, norm.bias}) {
    if (parameter.data != nullptr && parameter.dtype != norm.in.dtype) return false;
  }
  return try_launch_for_rows<NormalizeRows>(
      queue, rows, length, {norm.in, norm.out, norm.weight, norm.bias, job.residual, job.sum}, job);
}

void measure(const Queue& queue, const Measure& job) {
  const Sets& sets = job.sets;
  const int64_t parts = divide_up(sets.length(), job.part_length);
  with_float_type(job.in.dtype, [&](auto element) {
    using T = decltype(element);
    constexpr int kLanes = kLanesOf<T>;
    const int64_t threads = sets.count * parts * static_cast<int>(job.team);
    // Both strides are multiples of the run.
    if (sets.run % kLanes == 0 && is_aligned(job.in)) {
      launch(queue, threads, MeasureParts<T, kLanes>{job, parts});
    } else {
      launch(queue, threads, MeasureParts<T, 1>{job, parts});
    }
    const TeamSize team = parts < 8 ? TeamSize::Thread : TeamSize::Warp;
    launch(queue, sets.count * static_cast<int>(team), JoinParts<Arithmetic<T>>{job, parts, team});
  });
}

void rescale(const Queue& queue, const Rescale& job) {
  for_each_narrow_piece(job.walk, kManyAxes, [&](const Walk<4>& walk, Walk<4>::Offsets starts) {
    with_float_type(job.norm.in.dtype, [&](auto element) {
      using T = decltype(element);
      if (!try_rescale<T, kLanesOf<T>>(queue, job, walk, starts)) {
        try_rescale<T, 1>(queue, job, walk, starts);
      }
    });
  });
}

}  // namespace opyard::cuda::kernels
