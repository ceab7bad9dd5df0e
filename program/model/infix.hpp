// Python's binary operators.
#pragma once

#include <array>
#include <string_view>

#include "core/ir/arithmetic.hpp"

namespace opyard::core::graph {

struct Infix {
  std::string_view sign;
  Operation operation;
  int binding;  // the higher, the tighter
};

inline constexpr int kBindingOfNot = 3;
inline constexpr int kBindingOfSign = 11;

// A sign comes before any that it starts with.
// clang-format off
inline constexpr auto kInfixes = std::to_array<Infix>({
    {"**", Operation::Pow, 12},
    {"//", Operation::FloorDiv, 10}, {"*", Operation::Mul, 10}, {"/", Operation::TrueDiv, 10},
    {"%", Operation::Mod, 10},
    {"+", Operation::Add, 9}, {"-", Operation::Sub, 9},
    {"<<", Operation::LeftShift, 8}, {">>", Operation::RightShift, 8},
    {"&", Operation::And, 7}, {"^", Operation::Xor, 6}, {"|", Operation::Or, 5},
    {"==", Operation::Eq, 4}, {"!=", Operation::Ne, 4}, {"<=", Operation::Le, 4},
    {">=", Operation::Ge, 4}, {"<", Operation::Lt, 4}, {">", Operation::Gt, 4},
    {"and", Operation::And, 2}, {"or", Operation::Or, 1}});
// clang-format on

}  // namespace opyard::core::graph
