// Findings as the command line and the C API give them.
#pragma once

#include <vector>

#include "core/support/finding.hpp"

namespace opyard::core {

class Json;

// {"version": 1, "findings": [...]}
Json findings_as_json(const std::vector<Finding>& findings);

}  // namespace opyard::core
