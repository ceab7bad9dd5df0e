// Presents a PyTorch process as a deployment whose plugins are packages, for the reports and the
// lock.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/lock/snapshot.hpp"
#include "cli/pytorch/checks.hpp"
#include "cli/pytorch/observation.hpp"
#include "cli/report/findings.hpp"
#include "core/support/policy.hpp"
#include "loader/plugin/inspect.hpp"

namespace opyard::cli::pytorch {

inline constexpr Wording kWording{.plugin = "package", .advice_for = advice_for};

// The allowances also apply to `more`, which is reported with the audit's own findings.
loader::Inspection inspect(const Observation& seen, std::span<const core::Allowance> allowances,
                           std::vector<core::Finding> more);

lock::Snapshot take_snapshot(const Observation& seen, const std::vector<std::string>& modules);

}  // namespace opyard::cli::pytorch
