// What stands behind an oy_operator handle.
#pragma once

#include <opyard/plugin.h>

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "core/registry/schema_view.hpp"

namespace opyard::core {

struct Definition;
struct Kernel;
struct Table;

// Made at the first mention of a name and kept until the runtime goes, so handles never dangle.
struct OperatorEntry : oy_operator {
  static const OperatorEntry& from(const oy_operator* handle) {
    return *static_cast<const OperatorEntry*>(handle);
  }

  // All that a call reads. It is a pure function of the definition, the kernels, the keys and the
  // fallbacks. Null without a definition, and while it is being exchanged: see Registry::table_of.
  std::atomic<const Table*> table{nullptr};
  std::array<std::atomic<const Table*>, 2> table_by_parity{};
  mutable std::atomic<bool> warned_of_no_shape_rule{false};

  // The rest is read and written under the runtime's lock.
  std::string full_name;
  const Definition* definition = nullptr;
  const Definition* displaced = nullptr;  // the manifest's, for as long as another stands
  std::vector<Kernel*> kernels;           // for every key, in the order in which they win
  Kernel* save = nullptr;                 // its save_for_backward, which no key leads to
  // Those of its decompositions that are chosen for the added devices.
  std::vector<std::shared_ptr<const Kernel>> decompositions;
  bool is_decomposable = false;  // these two stay set once it has had, or been needed by, one
  bool is_needed = false;
  bool is_in_journal = false;
  mutable std::vector<std::unique_ptr<const SchemaView>> schema_views;
};

}  // namespace opyard::core
