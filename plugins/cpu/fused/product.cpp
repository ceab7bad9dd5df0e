#include "cpu/fused/product.hpp"

#include <limits>

namespace opyard::cpu::fused {
namespace {

// A block of the left operand stays in the second-level cache, with two panels: the one that it is
// multiplied by, and the next.
constexpr int64_t kBlockDepth = 512;
constexpr int64_t kBlockRuns = 64;

constexpr double kWorthAThread = 1 << 18U;  // multiplications
// Fetching a column of weights costs as much as multiplying it by this many rows.
constexpr int64_t kColumnCost = 8;

// Cuts the depth into blocks, each of whole runs or of a part of one.
class DepthBlocks {
 public:
  struct Block {
    Piece runs;
    Piece within;    // each run
    Piece of_panel;  // its rows
  };

  explicit DepthBlocks(const Windows& left)
      : runs_(left.runs.count()),
        length_(left.run_length),
        groups_(divide_up(runs_, std::clamp<int64_t>(kBlockDepth / length_, 1, kBlockRuns))),
        cuts_(divide_up(length_, kBlockDepth)) {}

  int64_t count() const { return groups_ * cuts_; }

  Block operator[](int64_t index) const {
    const Piece runs = Piece{0, runs_}.piece(index / cuts_, groups_);
    const Piece within = Piece{0, length_}.piece(index % cuts_, cuts_);
    return {runs, within, {runs.first * length_ + within.first, runs.count * within.count}};
  }

 private:
  int64_t runs_;
  int64_t length_;
  int64_t groups_;
  int64_t cuts_;
};

void multiply_block(const PackedLoops& loops, const Windows& left, const float* weights,
                    int64_t columns, const Destination& to, Piece rows, Piece panels) {
  const int64_t width = loops.panel_width;
  const auto weights_of = [&](int64_t panel, const DepthBlocks::Block& block) {
    return Upcoming{weights + (panel * left.depth() + block.of_panel.first) * width,
                    block.of_panel.count * width};
  };
  std::array<int64_t, kBlockRows> row_offsets;
  std::array<int64_t, kBlockRuns> run_offsets;
  const std::span row_list = std::span(row_offsets).first(rows.count);
  left.rows.list(rows.first, row_list);

  const auto multiply = left.is_depthwise ? loops.multiply_depthwise : loops.multiply;
  const DepthBlocks blocks(left);
  for (int64_t index = 0; index < blocks.count(); ++index) {
    const DepthBlocks::Block block = blocks[index];
    const std::span run_list = std::span(run_offsets).first(block.runs.count);
    left.runs.list(block.runs.first, run_list);
    const Destination part = for_part_of_depth(to, block.of_panel, left.depth());
    for (int64_t panel = panels.first; panel < panels.end(); ++panel) {
      const Upcoming next = panel + 1 < panels.end()
                                ? weights_of(panel + 1, block)
                                : weights_of(panels.first, blocks[(index + 1) % blocks.count()]);
      multiply({.left = left.data + (left.is_depthwise ? panel * width : block.within.first),
                .rows = row_list,
                .runs = run_list,
                .run_length = block.within.count,
                .panel = weights_of(panel, block).data,
                .columns = std::min(width, columns - panel * width),
                .to = part.at(rows.first, panel * width),
                .next = next});
    }
  }
}

}  // namespace

void Nest::list(int64_t first, std::span<int64_t> offsets) const {
  int64_t inner = first % counts[2];
  int64_t middle = first / counts[2] % counts[1];
  int64_t outer = first / counts[2] / counts[1];
  for (int64_t& offset : offsets) {
    offset = outer * strides[0] + middle * strides[1] + inner * strides[2];
    if (++inner < counts[2]) continue;
    inner = 0;
    if (++middle < counts[1]) continue;
    middle = 0;
    ++outer;
  }
}

Shares::Shares(const Context& context, int64_t rows, int64_t columns, int64_t depth,
               int64_t block_rows, int64_t row_cost)
    : threads_(context.threads),
      rows_(rows),
      panels_(divide_up(columns, context.loops.packed.panel_width)),
      block_rows_(block_rows) {
  const double work = static_cast<double>(rows + kColumnCost) * static_cast<double>(columns) *
                      static_cast<double>(depth);
  const int64_t threads = threads_.claim(
      static_cast<int64_t>(std::min<double>(work / kWorthAThread, threads_.count())));
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int64_t across = 1; across <= std::min(threads, panels_); ++across) {
    const int64_t down = std::min(threads / across, divide_up(rows, PackedLoops::kTileRows));
    const int64_t height = divide_up(rows, down);
    const int64_t width = divide_up(panels_, across) * context.loops.packed.panel_width;
    const int64_t cost = height * width + height * row_cost + width * kColumnCost;
    if (cost < least) std::tie(least, down_, across_) = std::tuple(cost, down, across);
  }
}

void multiply_packed(const Context& context, const Windows& left, const float* panels,
                     int64_t columns, const Destination& to) {
  const Shares shares(context, left.rows.count(), columns, left.depth(), kBlockRows);
  shares.run([&](int64_t /*share*/, Piece rows, Piece some) {
    multiply_block(context.loops.packed, left, panels, columns, to, rows, some);
  });
}

}  // namespace opyard::cpu::fused
