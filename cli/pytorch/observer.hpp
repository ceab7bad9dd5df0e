// Imports packages in a Python child process, so that one which crashes or hangs is only a report.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/pytorch/observation.hpp"

namespace opyard::cli::pytorch {

struct Settings {
  std::vector<std::string> modules;  // in the order of their imports
  std::optional<std::string> python;
  double import_timeout = 120;

  // From a list with commas. Throws a UsageError for what cannot be a module's name.
  void add_modules(const std::string& names);
  bool is_wanted() const { return !modules.empty(); }
  // "PyTorch with a and b"
  std::string describe() const;
};

// Throws a UsageError if there is no Python, or no PyTorch that can be observed.
Observation observe(const Settings& settings);

}  // namespace opyard::cli::pytorch
