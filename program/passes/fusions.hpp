// The patterns that a runtime offers to a device.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/ir/pattern.hpp"
#include "program/passes/catalog.hpp"

namespace opyard::core::graph {

struct Fusion {
  std::string op;
  std::shared_ptr<const Owner> owner;
  std::shared_ptr<const Pattern> pattern;
  // With all arguments by name, in their schemas' order and types.
  Graph equivalent;
  std::optional<Graph> replacement;
};

// In the order in which they are tried: by their plugins' rank, then the longest first. That does
// not depend on the order of loading. Those that cannot run on the device are left out, and of
// those that can run nowhere `remarks` is told.
std::vector<Fusion> gather_fusions(Catalog& catalog, std::vector<std::string>& remarks);

// A pattern of lowering's own, for find_match(). Nothing if one of its operators is not defined.
std::optional<Graph> matchable(Catalog& catalog, std::string_view text);

}  // namespace opyard::core::graph
