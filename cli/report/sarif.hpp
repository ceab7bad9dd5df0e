#pragma once

#include <string>

#include "cli/report/findings.hpp"
#include "loader/plugin/inspect.hpp"

namespace opyard::cli {

// The findings as SARIF 2.1.0. The working directory is taken for the repository's root.
std::string format_sarif(const loader::Inspection& inspection, const std::string& manifest,
                         const Wording& wording);

}  // namespace opyard::cli
