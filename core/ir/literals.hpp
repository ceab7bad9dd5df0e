// How constants are written in a printed program, and so in a pattern.
#pragma once

#include <opyard/plugin.h>

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/ir/graph.hpp"

namespace opyard::core::graph {

// In the order of OY_FORMAT_*.
inline constexpr std::array<std::string_view, 4> kMemoryFormats = {
    "contiguous_format", "preserve_format", "channels_last", "channels_last_3d"};

// The value of a word such as True, inf, float32 or channels_last.
std::optional<oy_value> named_literal(std::string_view word);

// Different values get different texts. A tensor must be a wrapped number.
std::string literal_text(const oy_value& value);

std::string operand_text(const Operand& operand,
                         const std::function<std::string(ValueId)>& name_of);

// The number that a constant tensor stands for, or any other value as it is.
oy_value unwrapped(const oy_value& constant);

}  // namespace opyard::core::graph
