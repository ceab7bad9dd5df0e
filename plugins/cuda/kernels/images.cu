// Pooling, resizing and padding.
#include "common/reducers.hpp"
#include "cuda/kernels/access.cuh"
#include "cuda/kernels/images.hpp"
#include "cuda/kernels/launch.cuh"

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
  with_accumulator_type(job.windows.out.dtype, [&](auto value) {
    using T = decltype(value);
    launch(queue, job.windows.grid.elements(),
           PoolMaxima<T>{job, indices, common::convert_scalar<T>(lowest)});
  });
}

void pool_averages(const Queue& queue, const Pool& job, bool counts_padding, int64_t divisor) {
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
