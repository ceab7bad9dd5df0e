// softmax(query @ key^T * scale + mask) @ value. A row that is masked throughout gives zeros.
//
// The heads that share their keys and values are taken together as one matrix of *rows*: row r is
// query r / sharing of the head that is number r % sharing among them.
#pragma once

#include "cuda/kernels/kernels.hpp"

namespace opyard::cuda::kernels {

// [batch, heads, rows, columns], whose columns are neighbours.
struct Heads {
  Array array;
  int64_t item_stride;
  int64_t head_stride;
  int64_t row_stride;
  int64_t group;  // how many heads of the result read one of these

  OPYARD_ELEMENT int64_t offset(int64_t item, int64_t head, int64_t row) const {
    return item * item_stride + (group == 1 ? head : head / group) * head_stride + row * row_stride;
  }
};

struct Scores {
  int64_t batch;
  int64_t heads;
  int64_t sharing;
  int64_t queries;
  int64_t keys;
  Heads mask;  // without data if there is none
  bool is_causal;

  OPYARD_ELEMENT int64_t matrices_per_item() const { return heads / sharing; }
  OPYARD_ELEMENT int64_t matrices() const { return batch * matrices_per_item(); }
  OPYARD_ELEMENT int64_t rows() const { return queries * sharing; }
};

// One kernel for 16-bit operands, whose scores never leave the registers. Every row of the four
// arrays starts at a multiple of 16 bytes and is a multiple of that long.
struct TiledAttention {
  static constexpr int64_t kWidest = 256;
  static constexpr int64_t kLanes = 8;
  static constexpr int64_t kMostRows = 1 << 30U;  // of all matrices together, and the most keys

  Scores scores;
  Heads out, query, key, value;
  int width;
  int value_width;
  float scale;
  float* scratch = nullptr;
};
// How many floats `scratch` must hold.
int64_t scratch_for(const TiledAttention& job);
void attend(const Queue& queue, const TiledAttention& job);

// Masks some of the scores and turns them into weights, in place. They are float32 or float64, and
// contiguous: [matrices, rows, keys].
struct ScoreBlock {
  Array array;
  int64_t first_matrix, matrices;
  int64_t first_row, rows;
  int64_t keys;  // the first so many
  TeamSize team;
};
void weigh(const Queue& queue, const Scores& scores, const ScoreBlock& block);

}  // namespace opyard::cuda::kernels
