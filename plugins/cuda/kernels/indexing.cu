#include "common/reducers.hpp"
#include "cuda/kernels/access.cuh"
#include "cuda/kernels/indexing.hpp"
#include "cuda/kernels/launch.cuh"

namespace opyard::cuda::kernels {
namespace {

namespace element = common::element;

struct ResolveIndices {
  Resolve job;

  __device__ void operator()() const {
    for_each_index(job.walk.count, [&](int64_t position) {
      const auto at = job.walk.at(position);
      const auto index = load_like<int64_t>(job.indices, at.of[1]);
      const int64_t place = job.wraps && index < 0 ? index + job.size : index;
      const bool is_bad = place < 0 || place >= job.size;
      // One thread gets to describe its index.
      if (is_bad && atomicExch(&job.report->is_met, 1) == 0) {
        job.report->index = index;
        job.report->dim = job.dim;
        job.report->size = job.size;
      }
      const int64_t before = job.is_first ? at.of[2] : job.offsets[at.of[0]];
      job.offsets[at.of[0]] = is_bad || before < 0 ? kNowhere : before + place * job.stride;
    });
  }
};

struct GatherElements {
  Gather job;

  __device__ void operator()() const {
    for_each_index(job.walk.count, [&](int64_t position) {
      const auto at = job.walk.at(position);
      const int64_t offset = job.offsets[at.of[2]];
      copy_element(job.out, at.of[0], job.in, offset < 0 ? kNowhere : offset + at.of[1]);
    });
  }
};

// One element of the slice of one sorted offset.
struct Target {
  __device__ Target(const Scatter& scatter, int64_t position)
      : job(scatter),
        key(position / job.slice.count),
        within(job.slice.at(position - key * job.slice.count)),
        offset(job.offsets[job.sorted[key].index]) {}

  __device__ bool is_named_by(int64_t other) const {
    return other >= 0 && other < job.keys.count && job.sorted[other].rank == job.sorted[key].rank;
  }
  __device__ int64_t in_out() const { return offset + within.of[0]; }
  __device__ int64_t in_source(int64_t other) const {
    return job.keys.at(job.sorted[other].index).of[1] + within.of[1];
  }

  const Scatter& job;
  int64_t key;
  Walk<2>::Offsets within;
  int64_t offset;
};

struct ReplaceElements {
  Scatter job;

  __device__ void operator()() const {
    for_each_index(job.keys.count * job.slice.count, [&](int64_t position) {
      const Target target(job, position);
      if (target.offset < 0 || target.is_named_by(target.key + 1)) return;
      copy_element(job.out, target.in_out(), job.source, target.in_source(target.key));
    });
  }
};

// Not a variable template: GCC 14 would evaluate it below before it has instantiated index_of.
constexpr size_t kProduct = element::Reducers::index_of<element::Product>();
constexpr size_t kLargest = element::Reducers::index_of<element::Largest>();
constexpr size_t kSmallest = element::Reducers::index_of<element::Smallest>();

template <class T>
struct CombineElements {
  Scatter job;
  size_t reducer;
  bool includes_self;
  bool averages;
  T alpha;

  __device__ T combine(T a, T b) const {
    if (reducer == kProduct) return element::Product::combine(a, b);
    if (reducer == kLargest) return element::Largest::combine(a, b);
    if (reducer == kSmallest) return element::Smallest::combine(a, b);
    return element::Sum::combine(a, element::Product::combine(alpha, b));
  }

  // Integers are rounded down.
  __device__ static T mean(T sum, T count) {
    const T quotient = sum / count;
    return std::is_integral_v<T> && quotient * count > sum ? quotient - 1 : quotient;
  }

  __device__ void operator()() const {
    for_each_index(job.keys.count * job.slice.count, [&](int64_t position) {
      const Target target(job, position);
      if (target.offset < 0 || target.is_named_by(target.key - 1)) return;
      int64_t key = target.key;
      T total = includes_self ? load_like<T>(job.out, target.in_out())
                              : load_like<T>(job.source, target.in_source(key++));
      int64_t terms = 1;
      for (; target.is_named_by(key); ++key, ++terms) {
        total = combine(total, load_like<T>(job.source, target.in_source(key)));
      }
      store(job.out, target.in_out(), averages ? mean(total, static_cast<T>(terms)) : total);
    });
  }
};

struct ListNonzero {
  Nonzero job;

  __device__ void operator()() const {
    for_each_index(job.elements, [&](int64_t position) {
      const int64_t row = position == 0 ? 0 : job.counts[position - 1];
      if (job.counts[position] == row) return;
      for (int dim = job.rank - 1; dim >= 0; --dim) {
        job.out[dim * job.rows + row] = position % job.sizes[dim];
        position /= job.sizes[dim];
      }
    });
  }
};

struct KeepTriangle {
  Triangle job;

  __device__ void operator()() const {
    for_each_index(job.elements, [&](int64_t offset) {
      const int64_t diagonal = offset % job.columns - offset / job.columns % job.rows;
      const bool is_kept = job.is_upper ? diagonal >= job.diagonal : diagonal <= job.diagonal;
      copy_element(job.out, offset, job.in, is_kept ? offset : kNowhere);
    });
  }
};

}  // namespace

void resolve(const Queue& queue, const Resolve& job) {
  launch(queue, job.walk.count, ResolveIndices{job});
}

void gather(const Queue& queue, const Gather& job) {
  launch(queue, job.walk.count, GatherElements{job});
}

void scatter(const Queue& queue, const Scatter& job) {
  launch(queue, job.keys.count * job.slice.count, ReplaceElements{job});
}

void scatter(const Queue& queue, const Scatter& job, const Combination& how) {
  with_accumulator_type(job.out.dtype, [&](auto total) {
    using T = decltype(total);
    launch(queue, job.keys.count * job.slice.count,
           CombineElements<T>{job, how.reducer, how.includes_self, how.averages,
                              common::convert_scalar<T>(how.alpha)});
  });
}

void nonzero(const Queue& queue, const Nonzero& job) {
  launch(queue, job.elements, ListNonzero{job});
}

void keep_triangle(const Queue& queue, const Triangle& job) {
  launch(queue, job.elements, KeepTriangle{job});
}

}  // namespace opyard::cuda::kernels
