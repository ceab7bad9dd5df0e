#include "cli/conform/tolerance.hpp"

#include <algorithm>
#include <cmath>

namespace opyard::cli::conform {
namespace {

struct Precision {
  Tolerance tolerance;
  double rounding;     // the relative error of one rounding to it
  double accumulator;  // the same for the dtype in which it is summed
  double underflow;    // below which a result may be zero
};

Precision precision_of(DType dtype) {
  switch (dtype) {
    case DType::Float64:
      return {{1e-13, 1e-13, 0x1.FFFFFFFFFFFFFp1023}, 0x1p-53, 0x1p-53, 0x1p-1020};
    case DType::Float16:
      return {{2e-3, 1e-4, 65'520}, 0x1p-11, 0x1p-24, 0x1p-22};
    case DType::BFloat16:
      return {{1.6e-2, 1e-3, 0x1p128}, 0x1p-8, 0x1p-24, 0x1p-124};
    default:
      return {{4e-6, 4e-6, 0x1p128}, 0x1p-24, 0x1p-24, 0x1p-124};
  }
}

// The size of the numbers whose rounding errors `atol` is for, where random inputs have 1.
double scale_of(const Tensor& wanted, const Accuracy& accuracy, bool knows_sensitivity) {
  const bool is_tiny = accuracy.magnitude > 0 && accuracy.magnitude <= 0x1p-13;
  if (!knows_sensitivity || !(accuracy.reduces || is_tiny)) {
    return std::max(1.0, accuracy.magnitude / 2);  // large inputs may cancel
  }
  double largest = 0;
  for (const double value : wanted.values<double>()) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest > 0 ? std::min(largest, 1.0) : 1;
}

}  // namespace

DType narrower(DType floating, DType other) {
  const bool is_coarser =
      is_floating(other) && precision_of(other).rounding > precision_of(floating).rounding;
  return is_coarser ? other : floating;
}

Tolerance tolerance_for(const Tensor& wanted, DType dtype, const Accuracy& accuracy,
                        bool knows_sensitivity) {
  if (!is_floating(dtype) || (accuracy.relative == 0 && accuracy.absolute == 0)) return {};
  const Precision precision = precision_of(narrower(dtype, accuracy.step_dtype));
  Tolerance tolerance = precision.tolerance;
  const auto terms = static_cast<double>(
      std::max(accuracy.longest_dimension, accuracy.most_elements / wanted.numel()));
  if (knows_sensitivity) {
    // The errors of a sum that is taken in order grow as the root of the number of its terms.
    const double summing = precision.accumulator * std::sqrt(std::max(terms, 16.0));
    tolerance.relative += 2 * summing;
    tolerance.input_error = (8 * summing) + (accuracy.rounds_steps ? 2 * precision.rounding : 0);
  } else if (accuracy.reduces) {
    tolerance.absolute += terms * 8 * precision.accumulator;
  }
  if (accuracy.calls > 1) {
    // What a later call cancels was rounded at its full size.
    const auto calls = static_cast<double>(accuracy.calls);
    tolerance.absolute = std::max(tolerance.absolute, tolerance.relative) * calls;
    tolerance.relative *= calls;
  }
  tolerance.absolute *= scale_of(wanted, accuracy, knows_sensitivity);
  // Where the two cancel, the sum was as large as the bias.
  if (accuracy.adds_late) tolerance.absolute += precision.rounding * accuracy.bias_magnitude;
  tolerance.absolute =
      accuracy.absolute.value_or(std::max(tolerance.absolute, precision.underflow));
  tolerance.relative = accuracy.relative.value_or(tolerance.relative);
  return tolerance;
}

}  // namespace opyard::cli::conform
