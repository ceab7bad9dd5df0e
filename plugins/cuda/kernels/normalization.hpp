// (in - mean) / sqrt(variance + eps) * weight + bias. An array without data is one that is not
// given. A set of equal elements always centres to exactly 0.
#pragma once

#include "cuda/kernels/kernels.hpp"

namespace opyard::cuda::kernels {

struct Normalization {
  Array out;
  Array in;
  Array weight;  // these two are contiguous
  Array bias;
  double eps;
};

// The statistics that a caller gets: contiguous, and one for each set.
struct Statistics {
  Array mean;
  Array reciprocal_deviation;
};

// A norm of each row of contiguous arrays.
struct RowNorm {
  Normalization norm;
  bool centres;  // RMS norm does not
  Statistics statistics{};
  Array residual{};  // is added to `in` first
  Array sum{};       // of those two
};
// Reads the input once. It gives false if the rows do not fit into registers, or the weight or the
// bias has another dtype than the input.
bool try_normalize_in_registers(const Queue& queue, const RowNorm& job, int64_t rows,
                                int64_t length);

// The sets of elements that share their statistics. Each has `pieces` runs of `run` neighbours.
struct Sets {
  int64_t count;
  int64_t pieces;
  int64_t run;
  int64_t set_stride;
  int64_t piece_stride;

  OPYARD_ELEMENT int64_t length() const { return pieces * run; }
};

// What rescale() takes for each set. The mean is the sum of two numbers, which keeps the digits
// that a large one would lose.
struct Scaling {
  Array mean;
  Array rest_of_mean;
  Array spread;
  bool spread_is_variance;  // or else the reciprocal of the deviation
};

// Measures each set in parts.
struct Measure {
  Array in;
  Sets sets;
  bool centres = true;
  bool zeroes_flat_sets = false;  // where variance + eps is 0
  double eps = 0;
  Statistics statistics{};
  Array running_mean{};
  Array running_variance{};
  double momentum = 0;

  TeamSize team{};
  int64_t part_length = 0;  // a multiple of Fold::kPartUnit
  double* sums = nullptr;   // room for two numbers for each part
  Scaling scaling{};        // of the arithmetic dtype
};
void measure(const Queue& queue, const Measure& job);

struct Rescale {
  Normalization norm;
  Scaling scaling;
  Walk<4> walk;  // over `out`, `in`, the scaling, and the weight and bias
};
void rescale(const Queue& queue, const Rescale& job);

}  // namespace opyard::cuda::kernels
