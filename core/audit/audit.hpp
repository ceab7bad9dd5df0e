// Finds what is wrong or surprising in a runtime's registrations.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/registry/registry.hpp"
#include "core/support/finding.hpp"
#include "core/support/policy.hpp"

namespace opyard::core {

// The gravest first, then by kind, plugin and operator. Needs the runtime's lock.
std::vector<Finding> audit(const Registry& registry);
// The same with findings from elsewhere, to which the manifest's allow entries apply too.
std::vector<Finding> audit_with(const Registry& registry, const std::vector<Finding>& more);

using Advice = std::string_view (*)(FindingKind kind);

// The last step of any audit: applies the allow entries, reports those that cover nothing, gives
// `advice` to each finding that has no suggestion, and sorts them.
std::vector<Finding> conclude_audit(std::vector<Finding> findings,
                                    std::span<const Allowance> allowances, Advice advice);

// Unless the case or an allow entry makes it milder.
Severity severity_of(FindingKind kind);

// What usually mends a finding of this kind.
std::string_view advice_for(FindingKind kind);

}  // namespace opyard::core
