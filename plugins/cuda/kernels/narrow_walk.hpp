// A Walk in 32 bits, which divides by multiplying and is a small argument for a kernel. The host
// cuts a walk that is too large for that into pieces.
#pragma once

#include <bit>

#include "cuda/kernels/walk.hpp"

namespace opyard::cuda::kernels {

// Counts stay below this, and so do offsets in either direction: a flip has negative strides.
inline constexpr int64_t kNarrowLimit = int64_t{1} << 31U;

// Enough for the layouts that models use.
inline constexpr int kFewAxes = 4;
// Enough for any count below the limit, since each axis at least doubles it.
inline constexpr int kManyAxes = 30;

// Granlund and Montgomery's division. Both numbers are below kNarrowLimit.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t value)
      : value_(static_cast<uint32_t>(value)),
        shift_(std::bit_width(value_ - 1)),
        multiplier_(static_cast<uint32_t>((((uint64_t{1} << shift_) - value_) << 32U) / value_) +
                    1) {}

  OPYARD_ELEMENT uint32_t quotient_of(uint32_t number) const {
#ifdef __CUDA_ARCH__
    const uint32_t high = __umulhi(number, multiplier_);
#else
    const auto high = static_cast<uint32_t>(uint64_t{number} * multiplier_ >> 32U);
#endif
    return (high + number) >> shift_;
  }

  // Leaves the quotient in `number`, and gives the remainder.
  OPYARD_ELEMENT uint32_t take_digit(uint32_t& number) const {
    const uint32_t quotient = quotient_of(number);
    const uint32_t remainder = number - quotient * value_;
    number = quotient;
    return remainder;
  }

 private:
  uint32_t value_ = 1;
  uint32_t shift_ = 0;
  uint32_t multiplier_ = 1;
};

// The farthest that any operand, or the index, moves along an axis.
template <class Axis>
int64_t reach_along(const Axis& axis) {
  const auto [lowest, highest] = std::ranges::minmax(axis.strides.of);
  return (axis.size - 1) * std::max({int64_t{1}, -lowest, highest});
}

template <size_t kOperands>
bool is_narrow(const Walk<kOperands>& walk, int most_axes) {
  int64_t reach = 0;
  for (int dim = 0; dim < walk.rank; ++dim) reach += reach_along(walk.axes[dim]);
  return walk.rank <= most_axes && walk.count < kNarrowLimit && reach < kNarrowLimit;
}

// Calls `visit(piece, starts)` for narrow walks that make up `walk`, with the offsets at which each
// operand's piece starts.
template <size_t kOperands, class Visit>
void for_each_narrow_piece(const Walk<kOperands>& walk, int most_axes, const Visit& visit,
                           typename Walk<kOperands>::Offsets starts = {}) {
  if (is_narrow(walk, most_axes)) return visit(walk, starts);
  const auto merit = [&](const auto& axis) {
    return walk.rank > most_axes ? -axis.size : reach_along(axis);
  };
  const auto* axis = std::ranges::max_element(walk.axes, walk.axes + walk.rank, {}, merit);
  const auto dim = static_cast<int>(axis - walk.axes);
  // A cut at a power of two keeps the packs of both sides aligned.
  const auto cut = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(axis->size) / 2));
  for_each_narrow_piece(walk.shortened(dim, cut), most_axes, visit, starts);
  for (size_t i = 0; i < kOperands; ++i) starts.of[i] += cut * axis->strides.of[i];
  for_each_narrow_piece(walk.shortened(dim, axis->size - cut), most_axes, visit, starts);
}

template <size_t kOperands, int kMostAxes>
class NarrowWalk {
 public:
  struct Offsets {
    int32_t of[kOperands];  // in elements
  };

  NarrowWalk() = default;

  // Of a narrow walk. Each step takes `lanes` positions of its innermost axis.
  explicit NarrowWalk(const Walk<kOperands>& walk, int lanes = 1)
      : count_(static_cast<uint32_t>(walk.count / lanes)), inner_axes_(walk.rank - 1) {
    for (int dim = 0; dim < walk.rank; ++dim) {
      const int step = dim == 0 ? lanes : 1;
      Offsets& strides = dim < inner_axes_ ? inner_[dim].strides : outermost_;
      for (size_t i = 0; i < kOperands; ++i) {
        strides.of[i] = static_cast<int32_t>(walk.axes[dim].strides.of[i] * step);
      }
      if (dim < inner_axes_) inner_[dim].size = Divisor(walk.axes[dim].size / step);
    }
  }

  OPYARD_ELEMENT uint32_t count() const { return count_; }
  OPYARD_ELEMENT Offsets outermost_strides() const { return outermost_; }

  OPYARD_ELEMENT Offsets at(uint32_t index) const {
    Offsets offsets{};
    if constexpr (kMostAxes <= kFewAxes) {
      move_from_axis<0>(offsets, index);
    } else {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
      for (int dim = 0; dim < inner_axes_; ++dim) {
        move(offsets, inner_[dim].strides, inner_[dim].size.take_digit(index));
      }
    }
    move(offsets, outermost_, index);
    return offsets;
  }

 private:
  struct Axis {
    Divisor size;
    Offsets strides;
  };

  OPYARD_ELEMENT static void move(Offsets& offsets, const Offsets& strides, uint32_t steps) {
    for (size_t i = 0; i < kOperands; ++i) {
      offsets.of[i] += static_cast<int32_t>(steps) * strides.of[i];
    }
  }

  // The loop over the inner axes, unrolled so that it ends early, which nvcc does not do itself.
  template <int kDim>
  OPYARD_ELEMENT void move_from_axis(Offsets& offsets, uint32_t& index) const {
    if constexpr (kDim < kMostAxes - 1) {
      if (kDim == inner_axes_) return;
      move(offsets, inner_[kDim].strides, inner_[kDim].size.take_digit(index));
      move_from_axis<kDim + 1>(offsets, index);
    }
  }

  uint32_t count_ = 0;
  int inner_axes_ = 0;
  Offsets outermost_ = {};
  Axis inner_[kMostAxes - 1] = {};
};

}  // namespace opyard::cuda::kernels
