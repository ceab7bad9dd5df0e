// What a runtime defines and who serves it, as plain data with no file names in it.
#pragma once

#include <array>
#include <compare>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace opyard::core {

class Registry;

enum class Serving { Native, Composite, Decomposed, Fallback, Fallthrough };

inline constexpr std::array<std::string_view, 5> kServingNames = {
    "native", "composite", "decomposed", "fallback", "fallthrough"};

inline std::string_view to_string(Serving serving) {
  return kServingNames.at(static_cast<size_t>(serving));
}

struct Winner {
  Serving serving = Serving::Native;
  std::string plugin;
  std::vector<std::string> dtypes;  // as declared, sorted by name; empty for any
  std::vector<std::string> into;    // what a decomposition calls, sorted

  bool operator==(const Winner&) const = default;
};

// The first candidate at a key, and then each that gets a dtype which those before it leave.
using Winners = std::vector<Winner>;

// A pattern, with "; " between its lines.
struct BoundPattern {
  std::string plugin;
  std::string pattern;
  std::string replacement;
  std::vector<std::string> constants;  // sorted

  std::strong_ordering operator<=>(const BoundPattern&) const = default;
};

struct OperatorRecord {
  std::string schema;
  std::string defined_by;  // empty unless it is a plugin
  // By key. One with no candidate, or only opyard's own default, is left out.
  std::map<std::string, Winners> winners;
  std::vector<BoundPattern> fusions;  // sorted
};

struct Inventory {
  std::vector<std::string> backends;              // their keys, CPU first
  std::map<std::string, std::string> added_keys;  // each with the plugin that adds it
  std::map<std::string, OperatorRecord> operators;
  // By plugin: the keys that it has a delegate for, sorted.
  std::map<std::string, std::vector<std::string>> delegates;
};

// Needs the runtime's lock.
Inventory take_inventory(const Registry& registry);

// The names of the dtypes that have one of their own, sorted.
const std::vector<std::string>& standard_dtypes();

}  // namespace opyard::core
