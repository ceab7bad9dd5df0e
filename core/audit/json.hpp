// Findings as JSON, for the command line, the C API and the helper process.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "core/support/finding.hpp"

namespace opyard::core {

using Json = nlohmann::ordered_json;

// The "version" of every JSON report.
inline constexpr int kReportVersion = 1;

// {"version": 1, "findings": [...]}
Json audit_to_json(const std::vector<Finding>& findings);
std::vector<Finding> audit_from_json(const Json& report);

// Bytes that are not UTF-8, which a plugin or a path may hold, become U+FFFD. The text is safe to
// print, and printable() leaves it as it is.
std::string to_text(const Json& json, int indent = 2);

// The enumerator whose name stands at its own index in `names`.
template <class Enum, class Names>
Enum enum_from_json(const Json& name, const Names& names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name.get_ref<const std::string&>()) return static_cast<Enum>(i);
  }
  throw std::invalid_argument("unknown name " + name.dump());
}

}  // namespace opyard::core
