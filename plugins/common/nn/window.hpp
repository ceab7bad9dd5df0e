// What the operators over images share. An image is [N, C, ...] or [C, ...], and its `rank` counts
// the one to three spatial dimensions at its end.
//
// These rules cost nothing beside the work that they plan, so they are compiled once, for SymInt,
// whose arithmetic also refuses to overflow.
#pragma once

#include <array>

#include "common/output.hpp"

namespace opyard::common::rules {

inline constexpr size_t kMostAxes = 3;

// One spatial dimension. Window `o` reads `o * stride - padding + tap * dilation` for each tap.
template <class Size>
struct Axis {
  Size input = 1;
  Size output = 1;
  Size kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
};

// Depth, height and width. An image of lower rank leaves the first at size 1.
using SymAxes = std::array<Axis<SymInt>, kMostAxes>;
using Axes = std::array<Axis<int64_t>, kMostAxes>;

Axes plain_axes(const SymAxes& axes);

// The lists of a call, each with one value for all dimensions or one for each.
struct WindowLists {
  IntList stride;
  IntList padding;
  IntList dilation;
};

// Checks that `name` has 1 or `rank` values, none below `least`, and gives that for `dim`.
int64_t value_for(const char* name, IntList values, size_t dim, size_t rank, int64_t least);

// Axes with all but their `output`.
SymAxes axes_of(SymIntList input, SymIntList kernel, const WindowLists& lists);
// The same for a "kernel_size" argument.
SymAxes axes_of(SymIntList input, IntList kernel_size, const WindowLists& lists);

// Sets each `output` to the number of windows, of which there must be at least one. With
// `ceil_mode`, the last may hang over the padding.
void count_windows(SymAxes& axes, size_t rank, bool ceil_mode = false);

// One member of the last `rank` axes.
Dims<SymInt> sizes_along(const SymAxes& axes, size_t rank, SymInt Axis<SymInt>::* member);

enum class Batching { Optional, Required };

// Only the batch may be empty.
void check_image(const char* name, const Tensor& image, size_t rank, Batching batching);
void check_rank(const char* name, const Tensor& image, size_t rank, Batching batching);
void check_output_size(SymIntList output_size, size_t rank, int64_t least);
void check_like(const char* name, const Tensor& tensor, const Output<SymInt>& expected);
void check_floating_or(DType dtype, DType other);

bool is_channels_last(const Tensor& image);
Output<SymInt> image_output(DType dtype, SymIntList outer, SymIntList spatial, bool channels_last);

}  // namespace opyard::common::rules
