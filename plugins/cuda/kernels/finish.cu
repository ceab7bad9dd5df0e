#include <cmath>

#include "cuda/kernels/access.cuh"
#include "cuda/kernels/activations.cuh"
#include "cuda/kernels/finish.hpp"
#include "cuda/kernels/launch.cuh"

namespace opyard::cuda::kernels {
namespace {

namespace element = common::element;
using common::Activation;

struct PrepareTerms {
  ChannelTerms job;

  __device__ void operator()() const {
    for_each_index(job.channels, [&](int64_t channel) {
      const auto item = [channel](const Array& array, double otherwise) {
        return array.data != nullptr ? load_like<double>(array, channel) : otherwise;
      };
      const double deviation =
          job.variance.data != nullptr ? std::sqrt(item(job.variance, 1) + job.eps) : 1;
      float* terms = job.terms + channel;
      terms[kCentre * job.channels] = static_cast<float>(item(job.mean, 0) - item(job.bias, 0));
      terms[kScale * job.channels] = static_cast<float>(item(job.weight, 1) / deviation);
      terms[kShift * job.channels] = static_cast<float>(item(job.shift, 0));
    });
  }
};

// The lanes of a pack are of one channel, or of neighbouring ones where `inner` is 1.
template <class T, int kLanes>
struct FinishPacks {
  using Floats = Pack<float, kLanes>;
  // Packs are counted in 32 bits only where the caller has made sure that they fit.
  using Index = std::conditional_t<(kLanes > 1), uint32_t, int64_t>;

  Finish job;

  template <class Change>
  __device__ __forceinline__ static void each(Floats& values, Change change) {
    OPYARD_UNROLL
    for (int i = 0; i < kLanes; ++i) values.lanes[i] = change(values.lanes[i], i);
  }

  __device__ __forceinline__ void apply_terms(Floats& values, Index pack) const {
    const auto channels = static_cast<Index>(job.channels);
    if (job.inner == 1) {
      const float* first = job.terms + pack % (channels / kLanes) * kLanes;
      const Floats centre = load_pack<kLanes>(first + kCentre * job.channels);
      const Floats scale = load_pack<kLanes>(first + kScale * job.channels);
      const Floats shift = load_pack<kLanes>(first + kShift * job.channels);
      each(values,
           [&](float x, int i) { return (x - centre.lanes[i]) * scale.lanes[i] + shift.lanes[i]; });
      return;
    }
    const float* own = job.terms + pack / static_cast<Index>(job.inner / kLanes) % channels;
    const float centre = own[kCentre * job.channels];
    const float scale = own[kScale * job.channels];
    const float shift = own[kShift * job.channels];
    each(values, [&](float x, int /*i*/) { return (x - centre) * scale + shift; });
  }

  __device__ __forceinline__ void activate(Floats& values) const {
    const auto by = [&](auto function) {
      each(values, [](float x, int /*i*/) { return decltype(function)::apply(x); });
    };
    if (job.activation == Activation::Relu) return by(element::Relu());
    if (job.activation == Activation::Silu) return by(element::Silu());
    if (job.activation == Activation::Gelu) return by(ForResultsOf<T, element::Gelu>());
    if (job.activation == Activation::GeluTanh) return by(element::GeluTanh());
    if (job.activation == Activation::Relu6) {
      each(values, [](float x, int /*i*/) { return element::Clamp::apply(x, 0.0F, 6.0F); });
    }
  }

  __device__ void operator()() const {
    for_each_index(job.count / kLanes, [&](int64_t pack) {
      T* out = static_cast<T*>(job.out.data) + pack * kLanes;
      Pack<T, kLanes> stored = load_pack<kLanes>(out);
      Pack<T, kLanes> residual = {};
      if (job.residual != nullptr) {
        residual = load_pack<kLanes>(static_cast<const T*>(job.residual) + pack * kLanes);
      }
      Floats values = {};
      each(values, [&](float /*x*/, int i) { return as<float>(stored.lanes[i]); });
      if (job.terms != nullptr) apply_terms(values, static_cast<Index>(pack));
      if (job.residual != nullptr) {
        each(values, [&](float x, int i) { return x + as<float>(residual.lanes[i]); });
      }
      activate(values);
      OPYARD_UNROLL
      for (int i = 0; i < kLanes; ++i) stored.lanes[i] = as<T>(values.lanes[i]);
      store_pack(out, stored);
    });
  }
};

template <class T>
void finish_in(const Queue& queue, const Finish& job) {
  constexpr int kLanes = kLanesOf<T>;
  const int64_t run = job.terms == nullptr ? job.count : job.inner > 1 ? job.inner : job.channels;
  const auto addresses = reinterpret_cast<uintptr_t>(job.out.data) |
                         reinterpret_cast<uintptr_t>(job.residual) |
                         reinterpret_cast<uintptr_t>(job.terms);
  if (run % kLanes == 0 && addresses % kPackBytes == 0 && job.count <= INT32_MAX) {
    return launch(queue, job.count / kLanes, FinishPacks<T, kLanes>{job});
  }
  launch(queue, job.count, FinishPacks<T, 1>{job});
}

}  // namespace

void prepare_terms(const Queue& queue, const ChannelTerms& job) {
  launch(queue, job.channels, PrepareTerms{job});
}

void finish(const Queue& queue, const Finish& job) {
  if (job.terms == nullptr && job.residual == nullptr && job.activation == Activation::None) return;
  if (job.out.dtype == DType::Float16) return finish_in<Half>(queue, job);
  if (job.out.dtype == DType::BFloat16) return finish_in<BFloat16>(queue, job);
  finish_in<float>(queue, job);
}

}  // namespace opyard::cuda::kernels
