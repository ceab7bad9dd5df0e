#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/packs.cuh"
#include "cuda/kernels/rotary.hpp"

namespace opyard::cuda::kernels {
namespace {

// A thread takes a pack of the first half, and its partner.
template <class T, int kLanes>
struct Rotate {
  using Real = Arithmetic<T>;
  using Pairs = NarrowWalk<4, kLanes == 1 ? kManyAxes : kFewAxes>;

  T* arrays[4];
  Walk<4>::Offsets halves;
  Pairs walk;

  __device__ void operator()() const {
    const uint32_t thread = narrow_thread_index();
    if (thread >= walk.count()) return;
    const auto offsets = walk.at(thread);
    const auto place = [&](int array, int half) {
      return arrays[array] + offsets.of[array] + half * halves.of[array];
    };
    const auto read = [&](int array, int half) {
      return load_as<Real, kLanes>(place(array, half));
    };
    const Pack<Real, kLanes> x[] = {read(1, 0), read(1, 1)};
    const Pack<Real, kLanes> cosines[] = {read(2, 0), read(2, 1)};
    const Pack<Real, kLanes> sines[] = {read(3, 0), read(3, 1)};
    OPYARD_UNROLL
    for (int half = 0; half < 2; ++half) {
      store_as(place(0, half), pack_of<kLanes>([&](int lane) {
                 const Real turned = half == 0 ? -x[1].lanes[lane] : x[0].lanes[lane];
                 return x[half].lanes[lane] * cosines[half].lanes[lane] +
                        turned * sines[half].lanes[lane];
               }));
    }
  }
};

template <class T, int kLanes>
void launch_rotation(const Queue& queue, const Rotation& job, const Walk<4>& walk,
                     Walk<4>::Offsets starts) {
  using Kernel = Rotate<T, kLanes>;
  Kernel kernel{{}, job.halves, typename Kernel::Pairs(walk, kLanes)};
  for (size_t i = 0; i < 4; ++i) {
    kernel.arrays[i] = static_cast<T*>(job.arrays[i].data) + starts.of[i];
  }
  launch_all(queue, kernel.walk.count(), kernel);
}

}  // namespace

void rotate(const Queue& queue, const Rotation& job) {
  for_each_narrow_piece(job.walk, kManyAxes, [&](const Walk<4>& walk, Walk<4>::Offsets starts) {
    with_float_type(job.arrays[0].dtype, [&](auto element) {
      using T = decltype(element);
      constexpr int kLanes = kLanesOf<T>;
      bool is_packed = walk.rank <= kFewAxes && walk.axes[0].size % kLanes == 0;
      for (size_t i = 0; i < 4; ++i) {
        is_packed &= job.halves.of[i] % kLanes == 0 &&
                     access_to(job.arrays[i].from(starts.of[i]), walk, i, kLanes) == Access::Packed;
      }
      if (is_packed) return launch_rotation<T, kLanes>(queue, job, walk, starts);
      launch_rotation<T, 1>(queue, job, walk, starts);
    });
  });
}

}  // namespace opyard::cuda::kernels
