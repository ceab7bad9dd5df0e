// Python's arithmetic on bools, ints and floats, in which programs compute and check their sizes.
#pragma once

#include <optional>
#include <opyard/cxx/types.hpp>
#include <span>
#include <string_view>

#include "core/ir/number.hpp"

namespace opyard::core::graph {

using opyard::to_string;  // which those of this namespace would hide

// clang-format off
enum class Operation : uint8_t {
  // Two operands or more.
  Add, Mul, Min, Max, And, Or, Xor,
  // Two.
  Sub, TrueDiv, FloorDiv, Mod, Pow, LeftShift, RightShift, Eq, Ne, Lt, Le, Gt, Ge,
  // One.
  Neg, Pos, Abs, Not, Trunc, Floor, Ceil, Float, TruncToFloat,
  Sqrt, Exp, Log, Log2, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh,
  Round,            // a number, and perhaps how many decimals to keep
  Choose,           // a condition, then, else
  ModularIndexing,  // (a // b) % c
  IsDense,          // all of a tensor's sizes, then its strides
};
// clang-format on

inline bool is_comparison(Operation operation) {
  return operation >= Operation::Eq && operation <= Operation::Ge;
}

// Reads Python's, PyTorch's and sympy's names: "_operator.mul", "torch.sym_max", "FloorDiv".
std::optional<Operation> find_operation(std::string_view name);
std::string_view to_string(Operation operation);

bool takes_operands(Operation operation, size_t count);

// Throws where Python would, and where an int would leave 128 bits.
Number compute(Operation operation, std::span<const Number> operands);

}  // namespace opyard::core::graph
