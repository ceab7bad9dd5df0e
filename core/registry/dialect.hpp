// The forms that a program goes through, and which operators each has.
#pragma once

#include <opyard/pattern.h>

#include <array>
#include <string_view>

#include "core/schema/schema.hpp"

namespace opyard::core {

class Registry;
struct OperatorEntry;

enum class Dialect : oy_dialect {
  ATen = OY_DIALECT_ATEN,
  Edge = OY_DIALECT_EDGE,
  Backend = OY_DIALECT_BACKEND,
  Execution = OY_DIALECT_EXECUTION,
};

inline constexpr std::array<std::string_view, 4> kDialectNames = {"aten", "edge", "backend",
                                                                  "execution"};

inline std::string_view to_string(Dialect dialect) {
  return kDialectNames.at(static_cast<size_t>(dialect));
}

// Throws OY_NOT_FOUND, and says why. Needs the runtime's lock.
const OperatorEntry& find_in_dialect(const Registry& registry, Dialect dialect,
                                     std::string_view name);

// These two go by the names and the types of the arguments, as PyTorch pairs its variants.
bool is_out_variant(const Schema& out, const Schema& functional);
bool is_in_place_variant(const Schema& in_place, const Schema& functional);

// "add" for "add_", and "__and__" for "__iand__"; empty for a name that is neither.
std::string functional_base(std::string_view in_place_base);

}  // namespace opyard::core
