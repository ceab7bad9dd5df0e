#include "program/model/wide_ints.hpp"

#include <opyard/cxx/types.hpp>

#include "core/support/fail.hpp"

namespace opyard::core::graph {

bool is_wide_int(const oy_value& value) {
  if (value.tag != OY_TAG_STRING) return false;
  const std::optional<Number> number = Number::parse({value.as_string, value.count});
  return number && number->is_wide();
}

oy_value wide_int_as_argument(const Number& number, const Node& call, const Argument& argument,
                              const std::vector<ValueInfo>& values) {
  bool has_floats = false;
  const auto note = [&](ValueId value) {
    has_floats |= values[value].tag == OY_TAG_TENSOR && is_floating(values[value].dtype);
  };
  for_each_use(call, note);
  for_each_result(call, note);
  if (has_floats) return oy_value_float(number.as_float());
  const bool is_operand = argument.name == "self" || argument.name == "other";
  if (is_operand && number.whole > 0 && number.whole <= UINT64_MAX) return number.narrowed();
  fail(OY_OUT_OF_RANGE, "the argument \"{}\" of {} is {}, which no int64 can hold.", argument.name,
       describe(call), number.text());
}

}  // namespace opyard::core::graph
