#include "common/clamp.hpp"
#include "common/reduction/reducers.hpp"
#include "cuda/kernels/access.cuh"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/scan.hpp"

namespace opyard::cuda::kernels {
namespace {

// Without an `out`, it writes `by_part` instead of reading it.
template <class T>
struct ScanParts {
  Scan job;
  Array by_part;
  Array out;

  __device__ void operator()() const {
    const bool scans = out.data != nullptr;
    const int64_t inner = job.lines.inner;
    for_each_index(job.parts.elements(), [&](int64_t part) {
      const int64_t start = job.lines.start_of(job.parts.line_of(part));
      const int64_t begin = job.parts.place_of(part) * job.part_length;
      const int64_t end = common::smaller(begin + job.part_length, job.lines.length);
      T total = job.multiplies ? 1 : 0;
      if (scans && begin > 0) total = load_like<T>(by_part, part - inner);
      for (int64_t i = begin; i < end; ++i) {
        const T value = load_like<T>(job.in, start + i * inner);
        total = job.multiplies ? common::element::Product::combine(total, value)
                               : common::element::Sum::combine(total, value);
        if (scans) store(out, start + i * inner, total);
      }
      if (!scans) store(by_part, part, total);
    });
  }
};

}  // namespace

void total_parts(const Queue& queue, const Scan& job, const Array& totals) {
  scan_parts(queue, job, totals, {});
}

void scan_parts(const Queue& queue, const Scan& job, const Array& carries, const Array& out) {
  const int64_t threads = job.parts.elements();
  if (is_floating(job.in.dtype))
    return launch(queue, threads, ScanParts<double>{job, carries, out});
  launch(queue, threads, ScanParts<int64_t>{job, carries, out});
}

}  // namespace opyard::cuda::kernels
