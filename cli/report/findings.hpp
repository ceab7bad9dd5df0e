#pragma once

#include <span>
#include <string>
#include <vector>

#include "loader/plugin/inspect.hpp"

namespace opyard::cli {

using Findings = std::span<const core::Finding>;

// An audit's findings, split into those of one severity and kind.
std::vector<Findings> groups_of(Findings findings);

// "1 error, 0 warnings, 3 notes; 5 of 6 plugins loaded."
std::string summarise(const loader::Inspection& inspection);

// Grouped by severity and kind, and then by plugin. Unless `all`, a plugin's long run of one kind
// is cut short, so that it cannot hide the others.
std::string format_findings(const loader::Inspection& inspection, bool all);

}  // namespace opyard::cli
