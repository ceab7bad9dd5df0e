// Pooling, resizing and padding.
#include "common/reduction/reducers.hpp"
#include "cuda/kernels/images.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/packs.cuh"

namespace opyard::cuda::kernels {
namespace {

// The pixels that one result is pooled from.
struct Box {
  __device__ Box(const Pool& job, int64_t index)
      : axes(job.windows.axes), pixel(job.windows.grid.pixel_at(index)) {
    OPYARD_UNROLL
    for (int dim = 0; dim < kAxes; ++dim) {
      sides[dim] = job.is_adaptive ? common::adaptive_window(axes[dim], pixel.at[dim])
                                   : common::sliding_window(axes[dim], pixel.at[dim]);
    }
  }

  // Calls `visit(z, y, x)` in row-major order.
  template <class Visit>
  __device__ __forceinline__ void for_each_pixel(Visit visit) const {
    for (int64_t i = 0; i < sides[0].count; ++i) {
      for (int64_t j = 0; j < sides[1].count; ++j) {
        for (int64_t k = 0; k < sides[2].count; ++k) visit(place(0, i), place(1, j), place(2, k));
      }
    }
  }

  __device__ int64_t place(int dim, int64_t step) const {
    return sides[dim].first + step * axes[dim].dilation;
  }
  __device__ int64_t index_in_channel(int64_t z, int64_t y, int64_t x) const {
    return (z * axes[1].input + y) * axes[2].input + x;
  }

  const ImageAxis* axes;
  Pixel pixel;
  common::Window sides[kAxes];
};

// The index is that of the first maximum, or of the last NaN.
template <class T>
struct PoolMaxima {
  Pool job;
  int64_t* indices;
  T lowest;

  __device__ void operator()() const {
    const Images& in = job.windows.in;
    for_each_index(job.windows.grid.elements(), [&](int64_t index) {
      const Box box(job, index);
      T maximum = lowest;
      int64_t found = box.index_in_channel(box.place(0, 0), box.place(1, 0), box.place(2, 0));
      box.for_each_pixel([&](int64_t z, int64_t y, int64_t x) {
        const T value = load_like<T>(in.array, in.offset(box.pixel, z, y, x));
        if (value > maximum || value != value) {  // NOLINT(misc-redundant-expression)
          maximum = value;
          found = box.index_in_channel(z, y, x);
        }
      });
      store(job.windows.out, index, maximum);
      if (indices != nullptr) indices[index] = found;
    });
  }
};

template <class T>
struct PoolAverages {
  Pool job;
  bool counts_padding;
  int64_t divisor;

  __device__ void operator()() const {
    const Images& in = job.windows.in;
    for_each_index(job.windows.grid.elements(), [&](int64_t index) {
      const Box box(job, index);
      T sum = 0;
      box.for_each_pixel([&](int64_t z, int64_t y, int64_t x) {
        const T value = load_like<T>(in.array, in.offset(box.pixel, z, y, x));
        sum = common::element::Sum::combine(sum, value);
      });
      int64_t size = 1;
      OPYARD_UNROLL
      for (const auto& side : box.sides) size *= counts_padding ? side.padded_count : side.count;
      store(job.windows.out, index,
            common::average_of(sum, static_cast<T>(divisor != 0 ? divisor : size)));
    });
  }
};

// Pools images that have their channels last, in 32 bits. A thread makes a pack of channels.
template <class T, bool kAverages>
struct PoolChannels {
  static constexpr int kLanes = kLanesOf<T>;
  using Reducer = std::conditional_t<kAverages, common::element::Sum, common::element::Largest>;

  // The height or the width.
  struct Side {
    int input;
    int kernel;
    int stride;
    int padding;
    int dilation;
    Divisor output;
    uint32_t input_stride;
  };
  // The taps from `first` to below `end`, of which some may lie in the padding.
  struct Taps {
    int first;
    int end;
  };

  T* out;
  const T* in;
  uint32_t count;
  Divisor packs;
  uint32_t image_stride;
  Side height;
  Side width;
  bool is_adaptive;
  bool counts_padding;
  float divisor;

  __device__ __forceinline__ Taps take_taps(const Side& side, uint32_t& index) const {
    const uint32_t place = side.output.take_digit(index);
    if (is_adaptive) {
      return {static_cast<int>(side.output.quotient_of(place * side.input)),
              static_cast<int>(side.output.quotient_of((place + 1) * side.input - 1)) + 1};
    }
    const int first = static_cast<int>(place) * side.stride - side.padding;
    return {first, common::smaller(first + side.kernel * side.dilation, side.input + side.padding)};
  }

  // Averages have no dilation.
  __device__ __forceinline__ float size_of(const Side& side, Taps taps) const {
    if (counts_padding) return static_cast<float>(taps.end - taps.first);
    return static_cast<float>(common::smaller(taps.end, side.input) -
                              common::larger(taps.first, 0));
  }

  __device__ void operator()() const {
    const uint32_t thread = narrow_thread_index();
    if (thread >= count) return;
    uint32_t index = thread;
    const uint32_t channel = packs.take_digit(index) * kLanes;
    const Taps across = take_taps(width, index);
    const Taps down = take_taps(height, index);
    const T* image = in + index * image_stride + channel;
    auto totals = repeated<kLanes>(Reducer::template identity<float>());
    for (int y = down.first; y < down.end; y += height.dilation) {
      if (y < 0 || y >= height.input) continue;
      for (int x = across.first; x < across.end; x += width.dilation) {
        if (x < 0 || x >= width.input) continue;
        const auto values =
            load_as<float, kLanes>(image + (y * height.input_stride + x * width.input_stride));
        totals = pack_of<kLanes>(
            [&](int lane) { return Reducer::combine(totals.lanes[lane], values.lanes[lane]); });
      }
    }
    if constexpr (kAverages) {
      const float size = divisor != 0 ? divisor : size_of(height, down) * size_of(width, across);
      totals = pack_of<kLanes>([&](int lane) { return totals.lanes[lane] / size; });
    }
    store_as(out + thread * kLanes, totals);
  }
};

bool has_packs_of_channels(const Pool& job, int lanes) {
  const auto& [out, grid, in, axes] = job.windows;
  // Products of two such numbers fit.
  constexpr int64_t kMostPixels = 1 << 15U;
  int64_t reach = grid.channels + (grid.images - 1) * in.image_stride;
  bool fits = grid.channels_last && in.channel_stride == 1 && grid.channels % lanes == 0 &&
              in.image_stride % lanes == 0 && is_aligned(in.array) && is_aligned(out) &&
              axes[0].input == 1 && axes[0].output == 1 && axes[0].kernel == 1;
  for (int dim = 1; dim < kAxes; ++dim) {
    const ImageAxis& axis = axes[dim];
    reach += (axis.input - 1) * in.strides[dim];
    fits &= in.strides[dim] % lanes == 0 && std::max({axis.input, axis.output, axis.kernel,
                                                      axis.stride, axis.dilation}) < kMostPixels;
  }
  return fits && reach < kNarrowLimit && grid.elements() < kNarrowLimit;
}

template <bool kAverages>
bool try_pool_channels(const Queue& queue, const Pool& job, bool counts_padding, int64_t divisor) {
  const Sliding& windows = job.windows;
  bool is_launched = false;
  common::with_element_type(windows.out.dtype, [&](auto element) {
    using T = decltype(element);
    if constexpr (std::is_same_v<Arithmetic<T>, float>) {
      using Kernel = PoolChannels<T, kAverages>;
      if (!has_packs_of_channels(job, Kernel::kLanes)) return;
      const auto side = [&](int dim) -> typename Kernel::Side {
        const ImageAxis& axis = windows.axes[dim];
        return {static_cast<int>(axis.input),
                static_cast<int>(axis.kernel),
                static_cast<int>(axis.stride),
                static_cast<int>(axis.padding),
                static_cast<int>(axis.dilation),
                Divisor(axis.output),
                static_cast<uint32_t>(windows.in.strides[dim])};
      };
      const auto count = static_cast<uint32_t>(windows.grid.elements() / Kernel::kLanes);
      launch_all(
          queue, count,
          Kernel{static_cast<T*>(windows.out.data), static_cast<const T*>(windows.in.array.data),
                 count, Divisor(windows.grid.channels / Kernel::kLanes),
                 static_cast<uint32_t>(windows.in.image_stride), side(1), side(2), job.is_adaptive,
                 counts_padding, static_cast<float>(divisor)});
      is_launched = true;
    }
  });
  return is_launched;
}

template <class T>
struct ResizePixels {
  using Stencil = common::Stencil<T>;

  Resize job;

  // Calls `term(place)` for each input of a stencil, and adds up by their weights.
  template <class Term>
  __device__ __forceinline__ static T blend(const Stencil& stencil, Term term) {
    T sum = 0;
    for (int64_t i = 0; i < stencil.count; ++i) sum += stencil.weight(i) * term(stencil.first + i);
    return sum;
  }

  __device__ void operator()() const {
    using common::rules::Filter;
    const Filter filter = job.axes[kAxes - 1].filter;
    for_each_index(job.grid.elements(), [&](int64_t index) {
      const Pixel pixel = job.grid.pixel_at(index);
      const Stencil depth(job.axes[0], pixel.at[0]);
      const Stencil height(job.axes[1], pixel.at[1]);
      const Stencil width(job.axes[2], pixel.at[2]);
      if (filter == Filter::Nearest || filter == Filter::NearestExact) {
        const int64_t offset = job.in.offset(pixel, depth.first, height.first, width.first);
        return copy_element(job.out, index, job.in.array, offset);
      }
      const T value = blend(depth, [&](int64_t z) {
        return blend(height, [&](int64_t y) {
          return blend(width, [&](int64_t x) {
            return load_like<T>(job.in.array, job.in.offset(pixel, z, y, x));
          });
        });
      });
      store(job.out, index, value);
    });
  }
};

struct PadEdges {
  Sliding job;
  bool reflects;

  __device__ void operator()() const {
    for_each_index(job.grid.elements(), [&](int64_t index) {
      const Pixel pixel = job.grid.pixel_at(index);
      const auto source = [&](int dim) {
        const ImageAxis& axis = job.axes[dim];
        return common::edge_source(pixel.at[dim] - axis.padding, axis.input - 1, reflects);
      };
      copy_element(job.out, index, job.in.array,
                   job.in.offset(pixel, source(0), source(1), source(2)));
    });
  }
};

}  // namespace

void pool_maxima(const Queue& queue, const Pool& job, int64_t* indices, const Scalar& lowest) {
  if (indices == nullptr && try_pool_channels<false>(queue, job, false, 0)) return;
  with_accumulator_type(job.windows.out.dtype, [&](auto value) {
    using T = decltype(value);
    launch(queue, job.windows.grid.elements(),
           PoolMaxima<T>{job, indices, common::convert_scalar<T>(lowest)});
  });
}

void pool_averages(const Queue& queue, const Pool& job, bool counts_padding, int64_t divisor) {
  if (try_pool_channels<true>(queue, job, counts_padding, divisor)) return;
  with_accumulator_type(job.windows.out.dtype, [&](auto sum) {
    launch(queue, job.windows.grid.elements(),
           PoolAverages<decltype(sum)>{job, counts_padding, divisor});
  });
}

void resize(const Queue& queue, const Resize& job) {
  with_real_type(job.out.dtype, [&](auto real) {
    launch(queue, job.grid.elements(), ResizePixels<decltype(real)>{job});
  });
}

void pad_edges(const Queue& queue, const Sliding& job, bool reflects) {
  launch(queue, job.grid.elements(), PadEdges{job, reflects});
}

}  // namespace opyard::cuda::kernels
