// The rows that the table of pointwise operators is made of.
#pragma once

#include <array>
#include <type_traits>

#include "common/convert.hpp"
#include "common/forms.hpp"

namespace opyard::common::element {

using enum forms::FormFlags;

struct Names {
  const char* functional;
  const char* parameters;  // as in its schema, without the parentheses
  forms::Forms forms = {};
};

// An operator that promotes its tensors to one dtype, and applies the function to their elements.
// Any further arguments are Scalars, which the function names in its kFactors.
template <class Function>
struct Plain {
  using Functions = TypeList<Function>;
  Names names;
};

// An operator with a rule of its own, and every function that the rule may choose.
template <auto kRule, class... Choices>
struct Ruled {
  using Functions = TypeList<Choices...>;
  Names names;
};

template <class... Rows>
struct Table {
  using RowTypes = TypeList<Rows...>;

  // Whether an operator that may run the function has a name that passes the test.
  template <class Function, class Test>
  constexpr bool has_user(Test test) const {
    const std::array uses = {Rows::Functions::template kHas<Function>...};
    for (size_t row = 0; row < uses.size(); ++row) {
      if (uses[row] && test(names[row].functional)) return true;
    }
    return false;
  }

  std::array<Names, sizeof...(Rows)> names;
};

template <class... Rows>
consteval Table<Rows...> table_of(const Rows&... rows) {
  return {{rows.names...}};
}

}  // namespace opyard::common::element
