// (in - mean) / sqrt(variance + eps) * weight + bias. An array without data is one that is not
// given.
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

// The sets of elements that share their statistics. Each has `pieces` runs of `run` neighbours.
struct Sets {
  int64_t count;
  int64_t pieces;
  int64_t run;
  int64_t set_stride;
  int64_t piece_stride;
  // The weight and bias of a run are number `set % cycle * per_set + piece * per_piece`.
  int64_t cycle;
  int64_t per_set;
  int64_t per_piece;
};

// Measures each set, and normalises it. The statistics are contiguous, one for each set.
struct Measure {
  Normalization norm;
  Sets sets;  // of both `in` and `out`
  TeamSize team;
  Array mean;
  Array reciprocal_deviation;
  bool zeroes_flat_sets = false;  // where variance + eps is 0
  Array running_mean{};
  Array running_variance{};
  double momentum = 0;
};
void normalize(const Queue& queue, const Measure& job);

// By statistics that are given, for each channel.
struct Rescale {
  Normalization norm;
  Array mean;
  Array variance;
  Walk<3> walk;  // over `out`, `in` and the channels
};
void normalize(const Queue& queue, const Rescale& job);

}  // namespace opyard::cuda::kernels
