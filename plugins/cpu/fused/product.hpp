// Products with packed weights, cut into blocks for the threads and the caches.
#pragma once

#include "cpu/cpu.hpp"

namespace opyard::cpu::fused {

// Where the items of a nest of loops lie. The last loop is the innermost.
struct Nest {
  std::array<int64_t, 3> counts;
  std::array<int64_t, 3> strides;

  static Nest of(int64_t count, int64_t stride) { return {{1, 1, count}, {0, 0, stride}}; }

  int64_t count() const { return counts[0] * counts[1] * counts[2]; }
  void list(int64_t first, std::span<int64_t> offsets) const;
};

// A left operand whose rows are made of runs: a matrix, or the windows of an image.
struct Windows {
  const float* data;
  Nest rows;
  Nest runs;
  int64_t run_length;
  bool is_depthwise = false;  // each column of the result reads them one element further on

  int64_t depth() const { return runs.count() * run_length; }
};

// Part of a range.
struct Piece {
  int64_t first;
  int64_t count;

  int64_t end() const { return first + count; }
  // One of so many pieces of about the same size.
  Piece piece(int64_t index, int64_t pieces) const {
    const int64_t begin = count * index / pieces;
    return {first + begin, count * (index + 1) / pieces - begin};
  }
};

// Gives each thread a rectangle of a product's result.
class Shares {
 public:
  // Fetching a row of the left operand costs as much as multiplying it by `row_cost` columns.
  Shares(const Context& context, int64_t rows, int64_t columns, int64_t depth, int64_t block_rows,
         int64_t row_cost = 8);

  int64_t count() const { return down_ * across_; }

  // Calls `work(share, rows, panels)` for each share, with at most `block_rows` rows at a time.
  template <class Work>
  void run(const Work& work) const {
    threads_.split(count(), 1, [&](int64_t begin, int64_t end) {
      for (int64_t share = begin; share < end; ++share) {
        const Piece rows = Piece{0, rows_}.piece(share / across_, down_);
        const Piece panels = Piece{0, panels_}.piece(share % across_, across_);
        const int64_t blocks = divide_up(rows.count, block_rows_);
        for (int64_t block = 0; block < blocks; ++block) {
          work(share, rows.piece(block, blocks), panels);
        }
      }
    });
  }

 private:
  const Threads& threads_;
  int64_t rows_;
  int64_t panels_;
  int64_t block_rows_;
  int64_t down_ = 1;
  int64_t across_ = 1;
};

inline constexpr int64_t kBlockRows = 32 * PackedLoops::kTileRows;
inline constexpr std::array<int64_t, 1> kOneRun = {0};

// Only the first part of the depth takes the bias, and only the last what follows the sums.
inline Destination for_part_of_depth(Destination to, Piece part, int64_t depth) {
  to.resumes = part.first != 0;
  if (to.resumes) to.bias = nullptr;
  if (part.end() == depth) return to;
  return {.out = to.out, .stride = to.stride, .bias = to.bias, .resumes = to.resumes};
}

// `panels` is [panels, depth, panel_width]. No size is 0.
void multiply_packed(const Context& context, const Windows& left, const float* panels,
                     int64_t columns, const Destination& to);

// The same for a matrix of [columns, depth] weights that are read where they lie.
void multiply_in_place(const Context& context, const Windows& left, const Tensor& weight,
                       const Destination& to);

}  // namespace opyard::cpu::fused
