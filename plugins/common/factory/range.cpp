#include "common/factory/range.hpp"

#include <cmath>
#include <limits>

#include "common/dtypes.hpp"

namespace opyard::common::rules {
namespace {

// Both give nothing if the step has the wrong sign, and the highest int64 for any higher count.
std::optional<int64_t> count_integers(int64_t start, int64_t end, int64_t step) {
  if (step > 0 ? end < start : end > start) return std::nullopt;
  const auto distance =
      static_cast<uint64_t>(std::max(start, end)) - static_cast<uint64_t>(std::min(start, end));
  const uint64_t stride = step > 0 ? static_cast<uint64_t>(step) : 0 - static_cast<uint64_t>(step);
  const uint64_t count = distance / stride + (distance % stride != 0 ? 1 : 0);
  return static_cast<int64_t>(std::min<uint64_t>(count, std::numeric_limits<int64_t>::max()));
}

std::optional<int64_t> count_reals(double start, double end, double step) {
  if (step > 0 ? end < start : end > start) return std::nullopt;
  const double count = std::ceil((end - start) / step);
  return count < 0x1p63 ? static_cast<int64_t>(count) : std::numeric_limits<int64_t>::max();
}

}  // namespace

void check_options(std::optional<Layout> layout, std::optional<bool> pin_memory) {
  if (layout.value_or(Layout::Strided) != Layout::Strided) {
    fail(OY_NOT_IMPLEMENTED, "'layout' is {}, but only 0 (strided) is supported",
         static_cast<int64_t>(*layout));
  }
  if (pin_memory.value_or(false)) {
    fail(OY_NOT_IMPLEMENTED, "pinned memory is not supported: leave 'pin_memory' out");
  }
}

Range arange(const Scalar& start, const Scalar& end, const Scalar& step, std::optional<DType> dtype,
             std::optional<Layout> layout, std::optional<Device> /*device*/,
             std::optional<bool> pin_memory) {
  check_options(layout, pin_memory);
  const bool whole = !start.is_float() && !end.is_float() && !step.is_float();
  const DType result = dtype.value_or(whole ? DType::Int64 : kDefaultFloat);
  check_kind(result, kNumbers);
  const auto refuse = [&](oy_code code, const char* reason) {
    fail(code, "cannot count from {} to {} in steps of {}: {}", start, end, step, reason);
  };
  if (!std::isfinite(start.to<double>()) || !std::isfinite(end.to<double>())) {
    refuse(OY_INVALID_ARGUMENT, "both bounds must be finite");
  }
  if (step.to<double>() == 0 || std::isnan(step.to<double>())) {
    refuse(OY_INVALID_ARGUMENT, "the step must be above or below 0");
  }
  const std::optional<int64_t> count =
      whole ? count_integers(start.to<int64_t>(), end.to<int64_t>(), step.to<int64_t>())
            : count_reals(start.to<double>(), end.to<double>(), step.to<double>());
  if (!count) refuse(OY_INVALID_ARGUMENT, "the step leads away from the end");
  if (*count == std::numeric_limits<int64_t>::max()) {
    refuse(OY_LIMIT_EXCEEDED, "that is too many elements");
  }
  if (!is_floating(result)) {
    check_fits("start", start, DType::Int64);
    check_fits("step", step, DType::Int64);
  }
  return {result, start, step, *count};
}

Spacing linspace(const Scalar& start, const Scalar& end, int64_t steps, std::optional<DType> dtype,
                 std::optional<Layout> layout, std::optional<Device> /*device*/,
                 std::optional<bool> pin_memory) {
  check_options(layout, pin_memory);
  if (steps < 0) fail(OY_INVALID_ARGUMENT, "'steps' is {}, but cannot be negative", steps);
  const DType result = dtype.value_or(kDefaultFloat);
  if (steps > 0) check_fits("start", start, result);
  if (steps > 1) {
    check_kind(result, kNumbers);
    check_fits("end", end, result);
  }
  return {result, start, end, steps};
}

}  // namespace opyard::common::rules
