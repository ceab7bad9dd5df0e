// Factories: the options that all of them take, arange and linspace.
#pragma once

#include <optional>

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

template <class Registrar>
void plan_ranges(const Registrar& kernels) {
  kernels.planned("arange.start_step", arange);
  kernels.planned("linspace", linspace);
}

}  // namespace opyard::common::rules
