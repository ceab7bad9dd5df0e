// Compares the elements of two tensors, for `conform` and for `run --compare`.
#pragma once

#include <limits>
#include <optional>
#include <opyard/cxx/operator.hpp>
#include <span>
#include <string>

namespace opyard::cli::conform {

struct Tolerance {
  double relative = 0;
  double absolute = 0;
  // An infinity counts as this beside a finite number, which may have been as close to overflowing.
  double overflow = std::numeric_limits<double>::infinity();
  std::span<const double> sensitivities{};  // one for each element, or none
  double input_error = 0;                   // by which those are multiplied

  // A NaN agrees only with its like.
  bool allows(double actual, double wanted, size_t element = 0) const;
};

// Of a floating-point dtype.
double least_normal(DType dtype);

struct WrongElements {
  std::string index;  // these three are of the first one
  Scalar actual;
  Scalar wanted;
  int64_t count = 0;
};

// A contiguous copy in float64 or int64, of a tensor on cpu. `bundled` has aten and cpu.
Tensor widened(const RuntimeRef& bundled, const Tensor& tensor);

// Both are from widened(), and have the same shape and dtype. Integers must be equal.
std::optional<WrongElements> find_wrong_elements(const Tensor& actual, const Tensor& wanted,
                                                 const Tolerance& tolerance);

// The place of the element that is at `position` in row-major order: "[1, 0]".
std::string index_of(int64_t position, IntList sizes);

}  // namespace opyard::cli::conform
