#include <fmt/core.h>

#include <cstdlib>
#include <sstream>

#include "cli/commands/commands.hpp"
#include "cli/new/name.hpp"
#include "cli/new/project.hpp"
#include "cli/report/output.hpp"
#include "core/support/json.hpp"
#include "core/support/text.hpp"
#include "loader/plugin/locations.hpp"

namespace opyard::cli {
namespace {

using core::Json;

namespace fs = std::filesystem;

// Whether typing `opyard` runs this program.
bool is_on_path(const fs::path& program) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path found = folder / program.filename();
    std::error_code ignored;
    if (found.is_absolute() && fs::is_regular_file(found, ignored)) {
      return fs::equivalent(found, program, ignored);
    }
  }
  return false;
}

std::vector<std::string> next_steps(const std::string& folder, const Project& project,
                                    const fs::path& programs) {
  std::vector<std::string> steps = project.first_commands();
  steps.insert(steps.begin(), "cd " + folder);
  if (!is_on_path(programs / "opyard")) {
    steps.insert(steps.begin(),
                 fmt::format(R"(export PATH={}:"$PATH")", core::shell_quoted(programs.native())));
  }
  return steps;
}

}  // namespace

ExitStatus run(const NewOptions& options) {
  require_project_name(options.name, options.device);
  // The helper lies in <prefix>/lib/opyard.
  const fs::path prefix = loader::helper_program().parent_path().parent_path().parent_path();
  const Project project(options, prefix);
  project.write(options.name);

  const std::vector<std::string> steps = next_steps(options.name, project, prefix / "bin");
  if (options.wants_json()) {
    const Json report =
        Json::report({{"folder", options.name}, {"files", project.file_names()}, {"next", steps}});
    print(report.indented() + '\n');
  } else {
    print(fmt::format("Wrote {} in {}/. Next:\n\n", core::list_in_words(project.file_names()),
                      options.name));
    for (const std::string& step : steps) print("  " + step + '\n');
  }
  return ExitStatus::Fine;
}

}  // namespace opyard::cli
