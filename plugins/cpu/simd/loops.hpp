// The innermost loops. They are compiled once for each instruction set, take plain pointers, and
// know nothing of tensors, threads or shapes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/reduction/reducers.hpp"
#include "cpu/block.hpp"
#include "cpu/simd/image_loops.hpp"
#include "cpu/simd/packed_loops.hpp"

namespace opyard::cpu {

// One entry for each of common::ElementTypes; null where there is no such loop.
template <class Loop>
using ByDType = std::array<Loop, common::ElementTypes::kSize>;

// Strides are in elements.
struct Matrix {
  const void* data;
  int64_t row_stride;
  int64_t column_stride;
};

// out = alpha * (left @ right) + beta * out, where a beta of 0 reads nothing of `out`. No size is
// 0.
struct Gemm {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrix left;
  Matrix right;
  void* out;
  int64_t out_stride;
  Scalar alpha;
  Scalar beta;
  const void* bias = nullptr;  // one row, which then stands for every row of `out` on the right
};

// Of a run of numbers. The variance is the mean of their squared deviations.
struct Moments {
  double mean;
  double variance;
};

// The loops of normalisation, for one of float32 and float64.
struct NormLoops {
  Moments (*moments)(const void* in, int64_t count);
  double (*mean_square)(const void* in, int64_t count);
  // (in - mean) * scale * weights + biases, where either list may be null.
  void (*normalize)(void* out, const void* in, int64_t count, double mean, double scale,
                    const void* weights, const void* biases);
  // (in - mean) * scale + shift
  void (*scale_and_shift)(void* out, const void* in, int64_t count, double mean, double scale,
                          double shift);
  // The same with a list of each.
  void (*scale_and_shift_each)(void* out, const void* in, int64_t count, const void* means,
                               const void* scales, const void* shifts);
};

struct Loops {
  using Move = void (*)(const Block& to, const Block& from, Extent extent);
  using Convert = void (*)(void* out, const void* in, int64_t count);
  // `out` may be one of the inputs.
  using Map = void (*)(void* out, const void* const* inputs, const Scalar* parameters,
                       int64_t count);
  // Gives one value for each row, or for each column, of a matrix whose rows are contiguous.
  using Fold = void (*)(void* out, const void* in, int64_t rows, int64_t columns,
                        int64_t row_stride);
  // Along each row, or each column. Input and output have the same layout, and may be the same.
  using Softmax = void (*)(void* out, const void* in, int64_t rows, int64_t columns,
                           int64_t row_stride);
  using SoftmaxBackward = void (*)(void* out, const void* grad, const void* probabilities,
                                   int64_t rows, int64_t columns, int64_t row_stride);

  ImageLoops images{};
  PackedLoops packed{};
  ByDType<Move> move{};
  ByDType<ByDType<Convert>> convert{};  // [to][from]
  std::vector<ByDType<Map>> map;        // for each of element::Functions
  std::array<ByDType<Fold>, common::element::Reducers::kSize> fold_rows{};
  std::array<ByDType<Fold>, common::element::Reducers::kSize> fold_columns{};
  ByDType<Softmax> softmax_rows{};
  ByDType<Softmax> softmax_columns{};  // of at most kSoftmaxColumns
  ByDType<SoftmaxBackward> softmax_backward_rows{};
  ByDType<SoftmaxBackward> softmax_backward_columns{};  // likewise
  ByDType<void (*)(const Gemm&)> gemm{};                // for float32, float64, int32 and int64
  bool has_tuned_gemm = false;  // whether that for float32 keeps up with oneDNN
  ByDType<NormLoops> norm{};
  // Turns a row of attention scores into exp(score - largest), and gives their sum.
  float (*exponentiate_scores)(float* scores, int64_t count) = nullptr;
  // Adds a row of a mask, of float32 or of bool, to the scores.
  ByDType<void (*)(float* scores, const void* mask, int64_t count)> mask_scores{};

  static constexpr int64_t kSoftmaxColumns = 256;
};

enum class InstructionSet { Baseline, Avx2, Avx512 };

// As the plugin's option spells it.
const char* to_string(InstructionSet set);

// The best that this processor has, but none above the one named by the plugin's option.
InstructionSet choose_instruction_set(const std::optional<std::string>& highest);

Loops loops_for(InstructionSet set);

// The parts of loops_for().
void add_convert_loops(InstructionSet set, Loops& loops);
void add_gemm_loops(InstructionSet set, Loops& loops);
void add_image_loops(InstructionSet set, Loops& loops);
void add_move_loops(InstructionSet set, Loops& loops);
void add_norm_loops(InstructionSet set, Loops& loops);
void add_packed_loops(InstructionSet set, Loops& loops);
void add_pointwise_loops(InstructionSet set, Loops& loops);
void add_reduce_loops(InstructionSet set, Loops& loops);
void add_softmax_loops(InstructionSet set, Loops& loops);
void add_winograd_loops(InstructionSet set, Loops& loops);

}  // namespace opyard::cpu
