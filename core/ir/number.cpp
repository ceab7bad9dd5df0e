#include "core/ir/number.hpp"

#include <fmt/format.h>

#include "core/support/fail.hpp"

namespace opyard::core::graph {

std::optional<Number> Number::parse(std::string_view digits) {
  const int sign = digits.starts_with('-') ? -1 : 1;
  if (sign < 0) digits.remove_prefix(1);
  if (digits.empty()) return std::nullopt;
  WideInt whole = 0;
  for (const char digit : digits) {
    if (digit < '0' || digit > '9' || __builtin_mul_overflow(whole, 10, &whole) ||
        __builtin_add_overflow(whole, sign * (digit - '0'), &whole)) {
      return std::nullopt;
    }
  }
  return of_int(whole);
}

Number Number::from(const oy_value& value) {
  if (value.tag == OY_TAG_FLOAT) return of_float(value.as_float);
  if (is_number(value)) return {value.tag, value.as_int};
  if (value.tag == OY_TAG_STRING) {
    if (const std::optional<Number> wide = parse({value.as_string, value.count})) return *wide;
  }
  fail(OY_TYPE_MISMATCH, "expected a number of at most 128 bits, not {}.", core::describe(value));
}

Value Number::boxed() const {
  if (!is_wide()) return Value::adopt(narrowed());
  const std::string digits = text();
  return Value::copy_of(oy_value_string(digits.data(), static_cast<uint32_t>(digits.size())));
}

std::string Number::text() const {
  if (tag == OY_TAG_BOOL) return is_true() ? "True" : "False";
  return is_float() ? fmt::format("{}", real) : fmt::format("{}", whole);
}

}  // namespace opyard::core::graph
