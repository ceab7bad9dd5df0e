#include "cpu/tiles.hpp"

#include <algorithm>
#include <cstdlib>

namespace opyard::cpu {
namespace {

// Between blocks of one dtype.
void move_block(const Loops& loops, const Block& to, const Block& from, Extent extent) {
  const Loops::Move move = loops.move[common::element_index(to.dtype)];
  const bool crosses = std::abs(from.row_stride) < std::abs(from.column_stride) &&
                       from.row_stride != 0 && extent.rows > 1;
  if (!crosses || extent.is_one_run_in(to)) return move(to, from, extent);
  // Transposing touches many rows at once. Rows a power of two apart would evict each other.
  TileBuffer buffer;
  const Block buffered = Block::packed(buffer, to.dtype, extent.columns);
  move(buffered, from, extent);
  move(to, buffered, extent);
}

// The axis along which an input lies in memory, if that is not the output's.
std::optional<size_t> crossing_axis(const Axes& axes, size_t operand_count) {
  for (size_t input = 1; input < operand_count; ++input) {
    size_t nearest = 0;
    for (size_t i = 1; i < axes.size(); ++i) {
      const int64_t stride = std::abs(axes[i].strides[input]);
      if (stride != 0 && stride < std::abs(axes[nearest].strides[input])) nearest = i;
    }
    if (nearest != 0) return nearest;
  }
  return std::nullopt;
}

Axes broadcast_axes(std::span<const Operand> operands) {
  const Operand& out = operands[0];
  Axes axes;
  for (size_t back = 1; back <= out.sizes.size(); ++back) {
    Axis axis{out.sizes[out.sizes.size() - back], {}};
    for (size_t i = 0; i < operands.size(); ++i) {
      const Operand& operand = operands[i];
      if (back > operand.sizes.size() || operand.sizes[operand.sizes.size() - back] == 1) continue;
      axis.strides[i] = operand.strides[operand.sizes.size() - back] * bytes_of(operand.dtype);
    }
    if (axis.strides[0] != 0) axes.push_back(axis);  // else it only writes one place again
  }
  return axes;
}

Axis in_steps_of(Axis axis, int64_t step) {
  axis.size = divide_up(axis.size, step);
  for (int64_t& stride : axis.strides) stride *= step;
  return axis;
}

}  // namespace

void convert_block(const Loops& loops, const Block& to, const Block& from, Extent extent) {
  if (to.dtype == from.dtype && to.dtype != DType::Bool) return move_block(loops, to, from, extent);
  const auto is_direct = [&](const Block& block) {
    return extent.columns < kShortRow ? extent.is_one_run_in(block) : block.has_contiguous_rows();
  };
  TileBuffer gathered;
  TileBuffer converted;
  const Block in = is_direct(from) ? from : Block::packed(gathered, from.dtype, extent.columns);
  const Block out = is_direct(to) ? to : Block::packed(converted, to.dtype, extent.columns);
  if (in.data != from.data) move_block(loops, in, from, extent);

  const Loops::Convert convert =
      loops.convert[common::element_index(to.dtype)][common::element_index(from.dtype)];
  if (extent.is_one_run_in(in) && extent.is_one_run_in(out)) {
    convert(out.data, in.data, extent.count());
  } else {
    for (int64_t row = 0; row < extent.rows; ++row) {
      convert(out.data + row * out.row_stride, in.data + row * in.row_stride, extent.columns);
    }
  }
  if (out.data != to.data) move_block(loops, to, out, extent);
}

void simplify(Axes& axes, size_t by_operand, size_t least) {
  // A stride of 0 goes last: nothing is gained by reading one place many times in a row.
  const auto key = [&](const Axis& axis) {
    return static_cast<uint64_t>(axis.strides[by_operand] - 1);
  };
  std::sort(axes.begin(), axes.end(),
            [&](const Axis& a, const Axis& b) { return key(a) < key(b); });
  Axes joined;
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    if (!joined.empty() && in_steps_of(joined.back(), joined.back().size).strides == axis.strides) {
      joined.back().size *= axis.size;
    } else {
      joined.push_back(axis);
    }
  }
  while (joined.size() < least) joined.push_back({1, {}});
  axes = joined;
}

std::array<int64_t, kMaxOperands> offsets_at(std::span<const Axis> axes, int64_t index) {
  std::array<int64_t, kMaxOperands> offsets{};
  for (const Axis& axis : axes) {
    if (index == 0) break;
    for (size_t i = 0; i < kMaxOperands; ++i) offsets[i] += index % axis.size * axis.strides[i];
    index /= axis.size;
  }
  return offsets;
}

int64_t place_count(std::span<const Axis> axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

Tiling::Tiling(std::span<const Operand> operands, DType working_dtype)
    : operand_count_(operands.size()), grid_(broadcast_axes(operands)) {
  simplify(grid_, 0, 2);
  const std::optional<size_t> crossing = crossing_axis(grid_, operand_count_);
  if (crossing) std::swap(grid_[1], grid_[*crossing]);

  int64_t widest = bytes_of(working_dtype);
  for (size_t i = 0; i < operand_count_; ++i) {
    widest = std::max(widest, bytes_of(operands[i].dtype));
    origins_[i] = {static_cast<std::byte*>(operands[i].data), operands[i].dtype,
                   grid_[1].strides[i], grid_[0].strides[i]};
  }
  // Where an input crosses the output, a tile spans whole cache lines in both directions.
  const int64_t capacity = kTileBytes / widest;
  whole_ = {grid_[1].size, grid_[0].size};
  const int64_t least_rows = crossing ? std::min<int64_t>(whole_.rows, 32) : 1;
  full_.columns = std::min(whole_.columns, capacity / least_rows);
  full_.rows = std::min(whole_.rows, capacity / full_.columns);
  grid_[0] = in_steps_of(grid_[0], full_.columns);
  grid_[1] = in_steps_of(grid_[1], full_.rows);
}

Tiling::Tile Tiling::tile(int64_t index) const {
  const int64_t column = index % grid_[0].size * full_.columns;
  const int64_t row = index / grid_[0].size % grid_[1].size * full_.rows;
  Tile tile{
      {std::min(full_.rows, whole_.rows - row), std::min(full_.columns, whole_.columns - column)},
      {}};
  const std::array<int64_t, kMaxOperands> offsets = offsets_at(grid_, index);
  for (size_t i = 0; i < operand_count_; ++i) {
    tile.blocks[i] = origins_[i];
    tile.blocks[i].data += offsets[i];
  }
  return tile;
}

void copy_tiles(const Threads& threads, const Loops& loops, const Operand& to,
                const Operand& from) {
  const Tiling tiling(std::array{to, from}, to.dtype);
  tiling.split(threads, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const Tiling::Tile tile = tiling.tile(index);
      convert_block(loops, tile.blocks[0], tile.blocks[1], tile.extent);
    }
  });
}

}  // namespace opyard::cpu
