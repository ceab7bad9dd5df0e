// What convolutions need beside matrix products.
#include "cuda/kernels/access.cuh"
#include "cuda/kernels/images.hpp"
#include "cuda/kernels/launch.cuh"

namespace opyard::cuda::kernels {
namespace {

__device__ __forceinline__ int64_t tap_count(const ImageAxis* axes) {
  return axes[0].kernel * axes[1].kernel * axes[2].kernel;
}

// Calls `visit(tap, z, y, x)` for each tap of a kernel, with the places that `along(dim, step)`
// gives for it.
template <class Along, class Visit>
__device__ __forceinline__ void for_each_tap(const ImageAxis* axes, Along along, Visit visit) {
  int64_t tap = 0;
  for (int64_t i = 0; i < axes[0].kernel; ++i) {
    const int64_t z = along(0, i);
    for (int64_t j = 0; j < axes[1].kernel; ++j) {
      const int64_t y = along(1, j);
      for (int64_t k = 0; k < axes[2].kernel; ++k) visit(tap++, z, y, along(2, k));
    }
  }
}

// Calls `visit(tap, offset)` for each tap of a window. Those in the padding are nowhere.
template <class Visit>
__device__ __forceinline__ void for_each_input(const Sliding& job, const Pixel& window,
                                               Visit visit) {
  const auto input_at = [&](int dim, int64_t step) {
    const ImageAxis& axis = job.axes[dim];
    const int64_t place = window.at[dim] * axis.stride - axis.padding + step * axis.dilation;
    return place < axis.input ? place : -1;
  };
  for_each_tap(job.axes, input_at, [&](int64_t tap, int64_t z, int64_t y, int64_t x) {
    visit(tap, z < 0 || y < 0 || x < 0 ? kNowhere : job.in.offset(window, z, y, x));
  });
}

struct UnfoldWindows {
  Sliding job;

  __device__ void operator()() const {
    const int64_t windows = job.grid.volume();
    for_each_index(job.grid.elements(), [&](int64_t index) {
      const int64_t first = index / windows * tap_count(job.axes) * windows + index % windows;
      for_each_input(job, job.grid.pixel_at(index), [&](int64_t tap, int64_t offset) {
        copy_element(job.out, first + tap * windows, job.in.array, offset);
      });
    });
  }
};

// Each pixel collects from the windows that cover it, so no two threads write to one place.
template <class T>
struct OverlayWindows {
  Overlay job;

  __device__ T total_at(const Pixel& pixel) const {
    const ImageAxis* axes = job.axes;
    const auto window_at = [&](int dim, int64_t step) {
      const int64_t start = pixel.at[dim] + axes[dim].padding - step * axes[dim].dilation;
      const int64_t window = start / axes[dim].stride;
      return window * axes[dim].stride == start && window < axes[dim].output ? window : -1;
    };
    const int64_t first_row = (pixel.image * job.grid.channels + pixel.channel) * tap_count(axes);
    T total = job.bias.data != nullptr ? load_like<T>(job.bias, pixel.channel) : 0;
    for_each_tap(axes, window_at, [&](int64_t tap, int64_t z, int64_t y, int64_t x) {
      if (z < 0 || y < 0 || x < 0) return;
      const int64_t line = ((first_row + tap) * axes[0].output + z) * axes[1].output + y;
      total += load_like<T>(job.columns, line * axes[2].output + x);
    });
    return total;
  }

  __device__ void operator()() const {
    for_each_index(job.grid.elements(), [&](int64_t index) {
      store(job.out, index, total_at(job.grid.pixel_at(index)));
    });
  }
};

template <class T>
struct ConvolveDepthwise {
  Sliding job;
  Array weight;
  Array bias;
  int64_t multiplier;

  __device__ void operator()() const {
    for_each_index(job.grid.elements(), [&](int64_t index) {
      Pixel window = job.grid.pixel_at(index);
      const int64_t first_weight = window.channel * tap_count(job.axes);
      T total = bias.data != nullptr ? load_like<T>(bias, window.channel) : 0;
      window.channel /= multiplier;
      for_each_input(job, window, [&](int64_t tap, int64_t offset) {
        if (offset == kNowhere) return;
        total += load_like<T>(job.in.array, offset) * load_like<T>(weight, first_weight + tap);
      });
      store(job.out, index, total);
    });
  }
};

}  // namespace

void unfold(const Queue& queue, const Sliding& job) {
  launch(queue, job.grid.elements(), UnfoldWindows{job});
}

void overlay(const Queue& queue, const Overlay& job) {
  with_accumulator_type(job.out.dtype, [&](auto total) {
    launch(queue, job.grid.elements(), OverlayWindows<decltype(total)>{job});
  });
}

void convolve_depthwise(const Queue& queue, const Sliding& job, const Array& weight,
                        const Array& bias, int64_t multiplier) {
  with_real_type(job.out.dtype, [&](auto real) {
    launch(queue, job.grid.elements(),
           ConvolveDepthwise<decltype(real)>{job, weight, bias, multiplier});
  });
}

}  // namespace opyard::cuda::kernels
