// How a deployment differs from its lock file, as lock-drift findings. A difference that changes no
// call which worked before is a note.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/lock/snapshot.hpp"
#include "core/support/finding.hpp"

namespace opyard::cli::lock {

// The manifest's settings, plugins, their settings, and routes.
std::vector<core::Finding> find_plugin_drift(const LockFile& file, const Snapshot& now);

// Keys, schemas, winners and fusions.
std::vector<core::Finding> find_operator_drift(const LockFile& file, const Lock& now);

// Both, but for what follows from an optional plugin that this build of opyard lacks.
std::vector<core::Finding> find_drift(const LockFile& file, const Snapshot& now);

// The keys of either map.
template <class Map>
std::set<std::string> names_in(const Map& before, const Map& after) {
  std::set<std::string> names;
  for (const auto& [name, value] : before) names.insert(name);
  for (const auto& [name, value] : after) names.insert(name);
  return names;
}

// Null if the map lacks it.
template <class Value>
const Value* find_in(const std::map<std::string, Value>& map, const std::string& name) {
  const auto found = map.find(name);
  return found != map.end() ? &found->second : nullptr;
}

}  // namespace opyard::cli::lock
