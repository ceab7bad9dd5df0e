// Kernels over images, which are all seen as [N, C, D, H, W]. A thread makes one pixel of a dense
// result, and neighbouring threads make neighbours in its memory.
#pragma once

#include "common/nn/stencils.hpp"
#include "common/nn/window_pixels.hpp"
#include "cuda/kernels/kernels.hpp"

namespace opyard::cuda::kernels {

inline constexpr int kAxes = common::rules::kMostAxes;
using ImageAxis = common::rules::Axis<int64_t>;

struct Pixel {
  int64_t image;
  int64_t channel;
  int64_t at[kAxes];
};

// The shape of a dense array.
struct Grid {
  int64_t images;
  int64_t channels;
  int64_t sizes[kAxes];
  bool channels_last;

  OPYARD_ELEMENT int64_t volume() const { return sizes[0] * sizes[1] * sizes[2]; }
  OPYARD_ELEMENT int64_t elements() const { return images * channels * volume(); }

  OPYARD_ELEMENT Pixel pixel_at(int64_t offset) const {
    Pixel pixel{};
    if (channels_last) pixel.channel = take_digit(offset, channels);
    for (int dim = kAxes - 1; dim >= 0; --dim) pixel.at[dim] = take_digit(offset, sizes[dim]);
    if (!channels_last) pixel.channel = take_digit(offset, channels);
    pixel.image = offset;
    return pixel;
  }

 private:
  OPYARD_ELEMENT static int64_t take_digit(int64_t& number, int64_t base) {
    if (base == 1) return 0;
    const int64_t digit = number % base;
    number /= base;
    return digit;
  }
};

// An input, with any strides.
struct Images {
  Array array;
  int64_t image_stride;
  int64_t channel_stride;
  int64_t strides[kAxes];

  // In the image and the channel of `pixel`.
  OPYARD_ELEMENT int64_t offset(const Pixel& pixel, int64_t z, int64_t y, int64_t x) const {
    return pixel.image * image_stride + pixel.channel * channel_stride + z * strides[0] +
           y * strides[1] + x * strides[2];
  }
};

// Windows that slide over `in`. The grid has a pixel for each.
struct Sliding {
  Array out;
  Grid grid;
  Images in;
  ImageAxis axes[kAxes];
};

// Writes the contiguous columns [N, C, taps, windows], with zeros for the padding.
void unfold(const Queue& queue, const Sliding& job);

// Adds up such columns where their windows overlap. `bias` is contiguous, or has no data.
struct Overlay {
  Array out;
  Grid grid;
  Array columns;
  Array bias;
  ImageAxis axes[kAxes];
};
void overlay(const Queue& queue, const Overlay& job);

// A convolution in which each channel of `in` makes `multiplier` channels on its own. `weight` and
// `bias` are contiguous, and the latter may have no data.
void convolve_depthwise(const Queue& queue, const Sliding& job, const Array& weight,
                        const Array& bias, int64_t multiplier);

struct Pool {
  Sliding windows;
  bool is_adaptive;
};
// `indices` is laid out like the result, or null. A window without pixels gives `lowest`.
void pool_maxima(const Queue& queue, const Pool& job, int64_t* indices, const Scalar& lowest);
// A `divisor` of 0 stands for the size of each window.
void pool_averages(const Queue& queue, const Pool& job, bool counts_padding, int64_t divisor);

struct Resize {
  Array out;
  Grid grid;
  Images in;
  common::ResizedAxis axes[kAxes];
};
void resize(const Queue& queue, const Resize& job);

// The axes' `padding` is that before the image, and may be negative.
void pad_edges(const Queue& queue, const Sliding& job, bool reflects);

}  // namespace opyard::cuda::kernels
