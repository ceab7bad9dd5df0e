// A bool, an int or a float of Python's, whose ints do not end at 64 bits.
#pragma once

#include <opyard/plugin.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/tensor/value.hpp"

namespace opyard::core::graph {

__extension__ using WideInt = __int128;

// In an oy_value, an int that does not fit 64 bits is the text of its digits.
struct Number {
  static Number of_bool(bool truth) { return {OY_TAG_BOOL, truth ? 1 : 0}; }
  static Number of_int(WideInt whole) { return {OY_TAG_INT, whole}; }
  static Number of_float(double real) { return {OY_TAG_FLOAT, 0, real}; }
  // Nothing unless it is an int of at most 128 bits.
  static std::optional<Number> parse(std::string_view digits);
  // Throws OY_TYPE_MISMATCH for what is no number.
  static Number from(const oy_value& value);

  bool is_float() const { return tag == OY_TAG_FLOAT; }
  bool is_true() const { return is_float() ? real != 0 : whole != 0; }
  bool is_wide() const { return whole < INT64_MIN || whole > INT64_MAX; }
  double as_float() const { return is_float() ? real : static_cast<double>(whole); }

  // Of a wide one, this keeps the low 64 bits.
  oy_value narrowed() const {
    return is_float() ? oy_value_float(real) : oy_value_tagged(tag, static_cast<int64_t>(whole));
  }
  Value boxed() const;
  std::string text() const;

  oy_tag tag = OY_TAG_INT;
  WideInt whole = 0;
  double real = 0;
};

inline bool is_number(const oy_value& value) {
  return value.tag == OY_TAG_BOOL || value.tag == OY_TAG_INT || value.tag == OY_TAG_FLOAT;
}

inline bool is_true(const oy_value& number) {
  return number.tag == OY_TAG_FLOAT ? number.as_float != 0 : number.as_int != 0;
}

inline std::string number_to_string(const oy_value& number) { return Number::from(number).text(); }

}  // namespace opyard::core::graph
