#include <cmath>

#include "common/reducers.hpp"
#include "cuda/kernels/access.cuh"
#include "cuda/kernels/normalization.hpp"
#include "cuda/kernels/team.cuh"

namespace opyard::cuda::kernels {
namespace {

template <class T>
__device__ __forceinline__ T weighted(const Normalization& norm, int64_t parameter, T value) {
  if (norm.weight.data != nullptr) value *= load_like<T>(norm.weight, parameter);
  if (norm.bias.data != nullptr) value += load_like<T>(norm.bias, parameter);
  return value;
}

// Two passes measure a set, so a large mean does not drown its variance.
template <class T>
struct NormalizeSets {
  Measure job;
  T eps;
  T momentum;

  __device__ int64_t length() const { return job.sets.pieces * job.sets.run; }

  // Calls `visit(offset, piece)` for one thread's share of a set.
  template <class Visit>
  __device__ __forceinline__ void along(const Team& team, int rank, int64_t set,
                                        Visit visit) const {
    const Sets& sets = job.sets;
    for (int64_t i = rank; i < length(); i += team.size()) {
      const int64_t piece = sets.run == 1 ? i : i / sets.run;
      visit(set * sets.set_stride + piece * sets.piece_stride + (i - piece * sets.run), piece);
    }
  }

  template <class Term>
  __device__ __forceinline__ T mean_of(const Team& team, int64_t set, Term term) const {
    const T sum = team.reduce<T>(Combine<common::element::Sum>(), [&](int rank) {
      T total = 0;
      along(team, rank, set, [&](int64_t offset, int64_t /*piece*/) {
        total += term(load_like<T>(job.norm.in, offset));
      });
      return total;
    });
    return sum / static_cast<T>(length());
  }

  __device__ void move(const Array& running, int64_t set, T towards) const {
    if (running.data == nullptr) return;
    store(running, set, load_like<T>(running, set) * (1 - momentum) + towards * momentum);
  }

  __device__ void operator()() const {
    const Team team(job.team);
    team.for_each_item(job.sets.count, [&](int64_t set) {
      const T mean = mean_of(team, set, [](T x) { return x; });
      const T variance = mean_of(team, set, [&](T x) { return (x - mean) * (x - mean); });
      const bool is_flat = job.zeroes_flat_sets && variance == 0 && eps == 0;
      const T scale = is_flat ? 0 : 1 / std::sqrt(variance + eps);
      const int64_t first_parameter = set % job.sets.cycle * job.sets.per_set;
      team.each([&](int rank) {
        along(team, rank, set, [&](int64_t offset, int64_t piece) {
          const T value = (load_like<T>(job.norm.in, offset) - mean) * scale;
          store(job.norm.out, offset,
                weighted(job.norm, first_parameter + piece * job.sets.per_piece, value));
        });
        if (rank != 0) return;
        store(job.mean, set, mean);
        store(job.reciprocal_deviation, set, scale);
        move(job.running_mean, set, mean);
        move(job.running_variance, set,
             variance * (static_cast<T>(length()) / static_cast<T>(length() - 1)));
      });
    });
  }
};

template <class T>
struct RescaleChannels {
  Rescale job;
  T eps;

  __device__ void operator()() const {
    for_each_index(job.walk.count, [&](int64_t index) {
      const auto at = job.walk.at(index);
      const int64_t channel = at.of[2];
      const T centred = load_like<T>(job.norm.in, at.of[1]) - load_like<T>(job.mean, channel);
      const T value = centred / std::sqrt(load_like<T>(job.variance, channel) + eps);
      store(job.norm.out, at.of[0], weighted(job.norm, channel, value));
    });
  }
};

}  // namespace

void normalize(const Queue& queue, const Measure& job) {
  with_real_type(job.norm.in.dtype, [&](auto real) {
    using T = decltype(real);
    launch(queue, job.sets.count * static_cast<int>(job.team),
           NormalizeSets<T>{job, static_cast<T>(job.norm.eps), static_cast<T>(job.momentum)});
  });
}

void normalize(const Queue& queue, const Rescale& job) {
  with_real_type(job.norm.in.dtype, [&](auto real) {
    using T = decltype(real);
    launch(queue, job.walk.count, RescaleChannels<T>{job, static_cast<T>(job.norm.eps)});
  });
}

}  // namespace opyard::cuda::kernels
