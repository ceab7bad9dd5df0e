// Loads the plugin, and works out what there is to check and against what.
#pragma once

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
  std::string device;  // empty if none is given
  uint64_t seed = 0;
  bool is_quick = false;
};

struct Reference {
  Target target;
  bool is_bundled = false;

  bool is_pattern() const { return target.kernel != nullptr && target.kernel->pattern != nullptr; }
};

// As the subject of a sentence: "cpu", "the CPU kernel".
std::string name_of_authority(const Reference& reference);

// A kernel, or one operator that exercises a device's driver.
struct Subject {
  Target target;
  std::string key;  // "driver" for the latter; "pattern" or "replacement" for a bound one
  std::string source;
  std::string why_unchecked;
  std::string fault_kind;  // of a mistake in how it is registered, if there is one
  std::string fault;
  std::vector<Reference> references;  // the first that takes a sample counts
  std::vector<Sample> samples;
  std::shared_ptr<const core::Kernel> own_kernel;  // the target's, if no registry holds it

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
  std::vector<Subject> subjects;
  std::vector<Gap> gaps;
};

// Runs the plugin's code, and starts its devices.
Plan make_plan(const Job& job);

}  // namespace opyard::cli::conform
