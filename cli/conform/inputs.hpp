// A sample's words as values of its operator's schema.
#pragma once

#include <optional>
#include <opyard/cxx/operator.hpp>
#include <set>
#include <string>
#include <vector>

#include "cli/conform/sample_book.hpp"
#include "core/tensor/value.hpp"

namespace opyard::cli::conform {

// Stands for the device that a call is made on.
inline constexpr Device kHere{-1, 0};

// How close values must be.
struct Accuracy {
  bool uninitialised = false;
  bool reduces = false;
  bool rounds_steps = false;          // to the dtype of its result
  bool adds_late = false;             // its bias may meet a sum that is already rounded
  bool has_open_ties = false;         // among equal elements, any index is right
  DType step_dtype = DType::Float64;  // the narrowest that the reference may round to
  std::optional<double> relative;
  std::optional<double> absolute;
  double magnitude = 0;           // of the largest finite floating-point input
  double bias_magnitude = 0;      // the same for the argument `bias` alone
  size_t calls = 1;               // in the reference, each of which rounds its result
  int64_t most_elements = 0;      // of any argument
  int64_t longest_dimension = 0;  // of any argument
};

// Its tensors are on cpu, and no kernel ever gets them: each call has its own copies.
struct Inputs {
  std::vector<core::Value> arguments;  // all of them, in the order of the schema
  std::set<const oy_tensor*> staying_on_cpu;
  std::vector<core::Value> expected;  // none, or one a result; on meta where no values are given
  Accuracy accuracy;
  std::set<std::string> constants;  // the arguments that are meant to have no gradient
  bool has_tensors = false;
  uint64_t seed = 0;  // for what else a check draws
};

// The same sample and seed always give the same values. Throws OY_IO_ERROR, with the line.
Inputs make_inputs(const Sample& sample, const core::Schema& schema, uint64_t seed,
                   const RuntimeRef& bundled);

}  // namespace opyard::cli::conform
