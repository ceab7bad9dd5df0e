// How a kernel finds the elements of several strided tensors from one running index.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "common/half.hpp"

namespace opyard::cuda::kernels {

template <size_t kOperands>
struct Walk {
  struct Offsets {
    int64_t of[kOperands];  // in elements
  };
  struct Axis {
    int64_t size;
    Offsets strides;
  };

  // Puts the dimensions in the first operand's memory order, so that neighbouring threads touch
  // neighbouring elements, and joins those that can be joined: each one left costs a division.
  // No size may be 0.
  Walk(IntList sizes, const std::array<IntList, kOperands>& strides) {
    for (size_t dim = sizes.size(); dim-- > 0;) {
      if (sizes[dim] == 1) continue;
      Axis axis{sizes[dim], {}};
      for (size_t i = 0; i < kOperands; ++i) axis.strides.of[i] = strides[i][dim];
      insert(axis);
      count *= axis.size;
    }
    if (rank == 0) {
      axes[rank++].size = 1;
      for (int64_t& stride : axes[0].strides.of) stride = 1;
    }
    join();
  }

  // Whether the operand's offset is the index itself.
  bool is_flat(size_t operand) const { return rank == 1 && axes[0].strides.of[operand] == 1; }

  // The walk over `length` of the positions along one axis.
  Walk shortened(int dim, int64_t length) const {
    Walk part = *this;
    part.count = count / axes[dim].size * length;
    part.axes[dim].size = length;
    if (length == 1 && rank > 1) {
      std::copy(axes + dim + 1, axes + rank, part.axes + dim);
      --part.rank;
    }
    return part;
  }

  OPYARD_ELEMENT Offsets at(int64_t index) const {
    Offsets offsets{};
    for (int dim = 0; dim < rank; ++dim) {
      const int64_t outer = dim + 1 < rank ? index / axes[dim].size : 0;
      const int64_t position = index - outer * axes[dim].size;
      for (size_t i = 0; i < kOperands; ++i) offsets.of[i] += position * axes[dim].strides.of[i];
      index = outer;
    }
    return offsets;
  }

  int64_t count = 1;
  int rank = 0;
  Axis axes[OY_MAX_DIMS] = {};  // the innermost first

 private:
  void insert(const Axis& axis) {
    int place = rank++;
    for (; place > 0 && axes[place - 1].strides.of[0] > axis.strides.of[0]; --place) {
      axes[place] = axes[place - 1];
    }
    axes[place] = axis;
  }

  static bool continues(const Axis& inner, const Axis& outer) {
    for (size_t i = 0; i < kOperands; ++i) {
      if (outer.strides.of[i] != inner.strides.of[i] * inner.size) return false;
    }
    return true;
  }

  void join() {
    int last = 0;
    for (int dim = 1; dim < rank; ++dim) {
      if (continues(axes[last], axes[dim])) {
        axes[last].size *= axes[dim].size;
      } else {
        axes[++last] = axes[dim];
      }
    }
    rank = last + 1;
  }
};

}  // namespace opyard::cuda::kernels
