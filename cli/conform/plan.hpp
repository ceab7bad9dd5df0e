// Loads the plugin, and works out what there is to check and against what.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/conform/report.hpp"
#include "cli/conform/staged_call.hpp"
#include "core/registry/runtime.hpp"
#include "loader/manifest/manifest.hpp"

namespace opyard::cli::conform {

// Files come as their text, so that every worker reads the same even if one was a pipe.
struct Job {
  struct SampleFile {
    std::string path;
    std::string text;
  };

  std::string plugin;  // a name or a path
  loader::ManifestSource manifest;
  std::vector<SampleFile> sample_files;
  std::string device;    // empty if none is given
  std::string workload;  // the path of an exported model, or empty
  uint64_t seed = 0;
  bool is_quick = false;
  bool is_as_written = false;
  bool checks_decompositions = false;
};

struct Reference {
  Target target;
  bool is_bundled = false;

  bool is_pattern() const { return target.kernel != nullptr && target.kernel->pattern != nullptr; }
};

// As the subject of a sentence: "cpu", "the CPU kernel".
std::string name_of_authority(const Reference& reference);

bool has_cpu_kernel(const core::OperatorEntry& op);

// A check of more than one call, which stands among the samples.
struct Exercise {
  std::string text;
  std::function<void()> run;  // throws a Fault
  bool is_long = false;
};

// One row of the report: a kernel, a fallback, or some checks of a device's driver.
struct Subject {
  Target target;    // it has no operator if there are parts, or only exercises
  std::string key;  // or "driver", "decomposition", "pattern", "replacement" or "delegate"
  std::string source;
  std::string name;  // if it has no operator
  std::string why_unchecked;
  bool may_go_unchecked = false;  // it is no kernel that a sample should reach
  std::string fault_kind;         // of a mistake in how it is registered, if there is one
  std::string fault;
  std::vector<Reference> references;  // the first that takes a sample counts
  std::vector<Sample> samples;
  std::shared_ptr<const core::Kernel> own_kernel;  // the target's, if no registry holds it
  std::vector<DType> device_dtypes;                // empty for all
  std::vector<Exercise> exercises;
  std::optional<Sample> large_sample;  // if it is to be chained with large copies
  std::vector<Subject> parts;          // of a fallback: one for each operator that it is tried on

  const Subject& part_for(const Sample& sample) const;
  // Whether its samples are varied, which takes values to compare with.
  bool is_varied() const;
  bool passes_calls_on() const;
  // Its results are values alone: they may have any strides, and a view may be a copy.
  bool is_delegate() const { return key == "delegate"; }
  bool is_abstract() const { return target.kernel != nullptr && key == "Meta"; }
  bool is_backward() const { return target.kernel != nullptr && target.kernel->key->is_autograd(); }
  bool is_factory() const {
    return target.kernel != nullptr && target.kernel->key->kind == core::KeyKind::Undefined;
  }
};

struct Plan {
  core::Runtime::Handle bundled;  // aten, cpu and meta alone
  core::Runtime::Handle deployment;
  core::PluginReport plugin;
  std::vector<std::string> devices;  // each in words
  std::vector<Device> own_devices;   // those that the plugin adds
  SampleBook book;
  std::vector<Subject> subjects;
};

// Runs the plugin's code, and starts its devices.
Plan make_plan(const Job& job);

}  // namespace opyard::cli::conform
