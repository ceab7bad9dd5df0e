#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/audit/audit.hpp"
#include "loader/plugin/inspect.hpp"

namespace opyard::cli {

using Findings = std::span<const core::Finding>;

// The words that differ between the reports on a deployment and on a PyTorch process.
struct Wording {
  std::string_view plugin = "plugin";
  core::Advice advice_for = core::advice_for;

  // "Plugin"
  std::string capitalised() const;
};

// An audit's findings, split into those of one severity and kind.
std::vector<Findings> groups_of(Findings findings);

// "1 error, 0 warnings, 3 notes; 5 of 6 plugins loaded."
std::string summarise(const loader::Inspection& inspection, const Wording& wording);

// Grouped by severity and kind, and then by plugin. Unless `all`, a plugin's long run of one kind
// is cut short, so that it cannot hide the others.
std::string format_findings(const loader::Inspection& inspection, bool all, const Wording& wording);

}  // namespace opyard::cli
