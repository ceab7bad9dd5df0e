// The outcome of a run, as docs/conform.md describes it, and its three forms.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace opyard::cli::conform {

// A failure, or a note.
struct Remark {
  std::string kind;
  std::string message;
  std::string command;           // which reproduces it
  std::optional<size_t> sample;  // from 1
  std::optional<std::string> arguments;
};

struct Timing {
  std::string arguments;
  double seconds = 0;
  std::optional<double> cpu_seconds;
};

// How one kernel did.
struct Score {
  std::string op;
  std::string key;
  std::string device;
  std::string source;
  std::string reason;                // why it is unchecked
  std::string status = "unchecked";  // or "passed" or "failed"
  bool values_checked = false;
  std::map<std::string, size_t> samples;  // by Verdict::outcome, or "not_run"
  std::vector<Remark> failures;
  std::vector<Remark> notes;
  std::optional<Timing> bench;
  std::vector<std::string> unvaried;  // the arguments that had one value in all that passed
  bool may_go_unchecked = false;

  bool is_unreached() const { return status == "unchecked" && !may_go_unchecked; }
  size_t count(const std::string& outcome) const {
    return samples.contains(outcome) ? samples.at(outcome) : 0;
  }
};

// An operator that has no kernel for one of the plugin's devices.
struct Gap {
  std::string op;
  std::string key;
  std::string served;           // "missing", "fallback", "decomposed" or "composite"
  std::optional<size_t> calls;  // in the workload
};

struct Report {
  std::string plugin;
  std::string path;
  std::vector<std::string> devices;
  uint32_t seed = 0;
  std::vector<Score> kernels;
  std::vector<Gap> next;
};

size_t count_kernels(const Report& report, const char* status);
size_t count_unreached(const Report& report);

std::string report_as_text(const Report& report);
std::string report_as_json(const Report& report);
std::string report_as_junit(const Report& report);

}  // namespace opyard::cli::conform
