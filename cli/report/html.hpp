#pragma once

#include <string>

#include "cli/report/findings.hpp"
#include "loader/plugin/inspect.hpp"

namespace opyard::cli {

// One page that needs no other file: the findings, the plugins, and the inspection's inventory as a
// map of operators by backend. Only its search needs scripts.
std::string format_html(const loader::Inspection& inspection, const std::string& subject,
                        const Wording& wording);

}  // namespace opyard::cli
