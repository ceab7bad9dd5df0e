// Products with weights that were not packed ahead. They come from memory in blocks of long runs,
// and each panel of a block is packed just as it is needed.
#include "cpu/fused/fused.hpp"
#include "cpu/fused/product.hpp"

namespace opyard::cpu::fused {
namespace {

constexpr int64_t kPanelDepth = 256;

struct BlockSize {
  int64_t depth;
  int64_t columns;
};

// By the side along which the weights lie in memory. Two blocks must fit in the second-level cache,
// which is half as large where there is no AVX-512.
constexpr BlockSize block_size(bool lies_in_rows, int64_t panel_width) {
  const int64_t columns = panel_width < 64 ? 32 : 64;
  return lies_in_rows ? BlockSize{kPanelDepth, 4 * columns} : BlockSize{3 * kPanelDepth, columns};
}

// The weights of some panels, in blocks.
class Blocks {
 public:
  struct Block {
    Piece depth;
    Piece panels;
  };

  Blocks(const Tensor& weight, Piece panels, int64_t width)
      : data_(floats(weight)),
        columns_(weight.size(0)),
        depth_(weight.size(1)),
        column_stride_(weight.stride(0)),
        row_stride_(weight.stride(1)),
        width_(width),
        panels_(panels),
        size_(block_size(lies_in_rows(), width)),
        down_(divide_up(depth_, size_.depth)),
        across_(divide_up(panels.count, size_.columns / width)) {}

  bool lies_in_rows() const { return column_stride_ == 1; }
  int64_t count() const { return down_ * across_; }

  Block operator[](int64_t index) const {
    const int64_t first = index % down_ * size_.depth;
    return {{first, std::min(size_.depth, depth_ - first)}, panels_.piece(index / down_, across_)};
  }

  const float* at(int64_t row, int64_t column) const {
    return data_ + row * row_stride_ + column * column_stride_;
  }

  Piece columns_of(Piece panels) const {
    const int64_t first = panels.first * width_;
    return {first, std::min(panels.count * width_, columns_ - first)};
  }

  // One of so many shares of a block's runs.
  Upcoming share_of(const Block& block, int64_t index, int64_t shares) const {
    const Piece columns = columns_of(block.panels);
    if (lies_in_rows()) {
      const Piece rows = block.depth.piece(index, shares);
      return {at(rows.first, columns.first), columns.count, rows.count, row_stride_};
    }
    const Piece some = columns.piece(index, shares);
    return {at(block.depth.first, some.first), block.depth.count, some.count, column_stride_};
  }

 private:
  const float* data_;
  int64_t columns_;
  int64_t depth_;
  int64_t column_stride_;
  int64_t row_stride_;
  int64_t width_;
  Piece panels_;
  BlockSize size_;
  int64_t down_;
  int64_t across_;
};

void multiply_rows(const PackedLoops& loops, const Windows& left, const Tensor& weight,
                   const Destination& to, Piece rows, Piece panels, float* panel) {
  std::array<int64_t, kBlockRows> offsets;
  const std::span row_list = std::span(offsets).first(rows.count);
  left.rows.list(rows.first, row_list);

  const Blocks blocks(weight, panels, loops.panel_width);
  for (int64_t index = 0; index < blocks.count(); ++index) {
    const Blocks::Block block = blocks[index];
    const Blocks::Block next = blocks[(index + 1) % blocks.count()];
    const int64_t steps = divide_up(block.depth.count, kPanelDepth) * block.panels.count;
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t k = block.depth.first + step / block.panels.count * kPanelDepth;
      const Piece depth{k, std::min(kPanelDepth, block.depth.end() - k)};
      const Piece columns = blocks.columns_of({block.panels.first + step % block.panels.count, 1});
      PanelProduct product{
          .left = left.data + k,
          .rows = row_list,
          .runs = kOneRun,
          .run_length = depth.count,
          .panel = panel,
          .columns = columns.count,
          .to = for_part_of_depth(to, depth, left.depth()).at(rows.first, columns.first),
          .next = blocks.share_of(next, step, steps)};
      const float* source = blocks.at(k, columns.first);
      if (blocks.lies_in_rows() && columns.count == loops.panel_width) {
        product.source = {source, weight.stride(1), panel};
      } else {
        loops.pack(panel, source, weight.stride(1), weight.stride(0), depth.count, columns.count);
      }
      loops.multiply(product);
    }
  }
}

}  // namespace

void multiply_in_place(const Context& context, const Windows& left, const Tensor& weight,
                       const Destination& to) {
  const PackedLoops& loops = context.loops.packed;
  const Shares shares(context, left.rows.count(), weight.size(0), left.depth(), kBlockRows);
  const Tensor room =
      weight.new_empty({shares.count(), kPanelDepth, loops.panel_width}, DType::Float32);
  shares.run([&](int64_t share, Piece rows, Piece panels) {
    multiply_rows(loops, left, weight, to, rows, panels, floats(room) + share * room.stride(0));
  });
}

}  // namespace opyard::cpu::fused
