// Factories: the options that all of them take, arange, linspace and tril_indices.
#pragma once

#include <algorithm>
#include <optional>

#include "common/dtypes.hpp"
#include "common/output.hpp"

namespace opyard::common::rules {

void check_options(std::optional<Layout> layout, std::optional<bool> pin_memory);

// Element i is start + i * step.
struct Range {
  DType dtype;
  Scalar start;
  Scalar step;
  int64_t count;

  Output<int64_t> output() const { return {dtype, {count}, {}}; }
};

Range arange(const Scalar& start, const Scalar& end, const Scalar& step, std::optional<DType> dtype,
             std::optional<Layout> layout, std::optional<Device> device,
             std::optional<bool> pin_memory);

// `count` evenly spaced elements, with both ends among them.
struct Spacing {
  DType dtype;
  Scalar start;
  Scalar end;
  int64_t count;

  Output<int64_t> output() const { return {dtype, {count}, {}}; }
};

Spacing linspace(const Scalar& start, const Scalar& end, int64_t steps, std::optional<DType> dtype,
                 std::optional<Layout> layout, std::optional<Device> device,
                 std::optional<bool> pin_memory);

// The rows, and then the columns, of a matrix's elements on and below a diagonal.
struct LowerTriangle {
  DType dtype;
  int64_t rows;
  int64_t columns;
  int64_t diagonal;  // from -rows to columns

  // Of rows that hold 1, 2, ... and at last `longest` elements, as far as the columns allow.
  int64_t count_up_to(int64_t longest) const {
    const int64_t growing = std::clamp<int64_t>(longest, 0, columns);
    return plus(times(growing, growing + 1) / 2,
                times(std::max<int64_t>(longest - columns, 0), columns));
  }
  int64_t count() const { return count_up_to(plus(rows, diagonal)) - count_up_to(diagonal); }
  Output<int64_t> output() const { return {dtype, {2, count()}, {}}; }
};

inline LowerTriangle tril_indices(int64_t row, int64_t col, int64_t offset,
                                  std::optional<DType> dtype, std::optional<Layout> layout,
                                  std::optional<Device> /*device*/,
                                  std::optional<bool> pin_memory) {
  check_options(layout, pin_memory);
  if (row < 0 || col < 0) {
    fail(OY_INVALID_ARGUMENT, "'row' and 'col' are {} and {}, but cannot be negative", row, col);
  }
  return {dtype.value_or(kDefaultFloat), row, col, std::clamp(offset, -row, col)};
}

template <class Registrar>
void plan_ranges(const Registrar& kernels) {
  kernels.planned("arange.start_step", arange);
  kernels.planned("linspace", linspace);
  kernels.planned("tril_indices", tril_indices);
}

}  // namespace opyard::common::rules
