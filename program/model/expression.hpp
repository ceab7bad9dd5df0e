// A formula over named numbers, such as a size "2*s0" or the condition "s0 % 2 == 0".
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/arithmetic.hpp"

namespace opyard::core::graph {

struct Term {
  enum class Kind : uint8_t { Number, Digits, Symbol, Apply };

  Kind kind = Kind::Number;
  oy_value number{};
  std::string symbol;  // or the digits of an int that does not fit 64 bits
  Operation operation = Operation::Add;
  size_t operand_count = 0;
};

using Bindings = std::map<std::string, oy_value, std::less<>>;

struct Expression {
  static Expression of(int64_t number) { return {{{.number = oy_value_int(number)}}}; }

  // Null unless the whole is one term of that kind.
  const Term* only(Term::Kind kind) const {
    return terms.size() == 1 && terms[0].kind == kind ? terms.data() : nullptr;
  }

  // Nothing if a symbol is not bound. Throws as compute() does, and if the value is too wide.
  std::optional<oy_value> evaluate(const Bindings& bindings) const;

  // In Python's syntax, with each symbol as `rename` gives it.
  std::string to_string(const std::function<std::string(const std::string&)>& rename) const;

  std::vector<Term> terms;  // each operation follows its operands
};

// Reads the Python expressions that PyTorch writes: sympy's srepr, and guards. A path from a
// guard's `L`, such as `L['x'].size()[0]`, is one symbol. Throws OY_INVALID_ARGUMENT.
Expression parse_expression(std::string_view text);

// The length of the bracket or quoted text that `text` starts with, or 0 if that never closes.
size_t enclosed_length(std::string_view text);

}  // namespace opyard::core::graph
