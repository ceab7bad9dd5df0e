// Arithmetic and comparisons on sizes, plain or symbolic: the entries of oy_abstract_api.
#pragma once

#include <opyard/abstract.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace opyard::core {

oy_sym_int compute(uint32_t operation, oy_sym_int a, oy_sym_int b);

// Empty if the ranges cannot decide.
std::optional<bool> decide(uint32_t relation, oy_sym_int a, oy_sym_int b);

// Throws OY_DATA_DEPENDENT if they cannot.
bool compare(uint32_t relation, oy_sym_int a, oy_sym_int b);

// Its value where each symbol has the one that `values` gives for its name.
using SymbolValues = std::function<int64_t(const std::string&)>;
int64_t evaluate(oy_sym_int size, const SymbolValues& values);

}  // namespace opyard::core
