#include "cuda/kernels/indexing.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/lookup.cuh"
#include "cuda/kernels/narrow_walk.hpp"

namespace opyard::cuda::kernels {
namespace {

struct ForwardReport {
  BadIndex* from;
  BadIndex* to;

  __device__ void operator()() const {
    if (thread_index() != 0 || from->call == 0) return;
    const uint64_t count = to->forwarded + 1;
    *to = {~count, from->index, from->dim, from->size, count};
    from->call = 0;
  }
};

struct ResolveIndices {
  Resolve job;

  __device__ void operator()() const {
    for_each_index(job.walk.count, [&](int64_t position) {
      const auto at = job.walk.at(position);
      const int64_t before = job.is_first ? at.of[2] : job.offsets[at.of[0]];
      job.offsets[at.of[0]] = before == kNowhere ? kNowhere : follow(job.lookup, at.of[1], before);
    });
  }
};

struct GatherUnits {
  Units units;
  Lookup lookup;
  NarrowWalk<3, kManyAxes> walk;

  __device__ void operator()() const {
    const uint32_t position = narrow_thread_index();
    if (position >= walk.count()) return;
    const auto at = walk.at(position);
    units.move(at.of[0], follow(lookup, at.of[2], at.of[1]));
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

void forward_report(const Queue& queue, BadIndex* from, BadIndex* to) {
  launch(queue, 1, ForwardReport{from, to});
}

void resolve(const Queue& queue, const Resolve& job) {
  launch(queue, job.walk.count, ResolveIndices{job});
}

void gather(const Queue& queue, const Gather& job) {
  for_each_narrow_piece(job.walk, kManyAxes, [&](const Walk<3>& piece, Walk<3>::Offsets starts) {
    const Units units(job.out.from(starts.of[0]), job.in.from(starts.of[1]), job.unit_bytes);
    Lookup lookup = job.lookup;
    lookup.indices = lookup.indices.from(starts.of[2]);
    launch_all(queue, piece.count, GatherUnits{units, lookup, NarrowWalk<3, kManyAxes>(piece)});
  });
}

void nonzero(const Queue& queue, const Nonzero& job) {
  launch(queue, job.elements, ListNonzero{job});
}

void keep_triangle(const Queue& queue, const Triangle& job) {
  launch(queue, job.elements, KeepTriangle{job});
}

}  // namespace opyard::cuda::kernels
