// Takes workers through the samples, and keeps the score.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/conform/report.hpp"

namespace opyard::cli::conform {

struct Settings {
  std::string plugin;
  std::optional<std::string> device;
  std::vector<std::string> sample_files;
  std::optional<std::string> op;
  std::optional<std::string> key;
  std::vector<std::string> skipped_keys;
  std::optional<std::string> workload;
  size_t sample = 0;  // from 1; 0 for all
  uint32_t seed = 0;
  double timeout = 300;
  bool quick = false;
  bool as_written = false;
  bool decompositions = false;
  bool allow_unchecked = false;
  bool bench = false;
};

// Shows its progress on standard error.
Report supervise(const Settings& options, const std::optional<std::string>& manifest);

// A worker is this program again, with this first argument. Its main() passes the others on.
inline constexpr const char* kWorkerFlag = "--conform-worker";
void serve_as_worker(const std::vector<std::string>& arguments);

}  // namespace opyard::cli::conform
