// What packages have added to plain PyTorch, as opyard_observer/messages.py describes it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/registry/deployment.hpp"

namespace opyard::cli::pytorch {

// The package that all of PyTorch's own registrations belong to.
inline constexpr std::string_view kTorch = "torch";

// One import.
struct Step {
  std::string name;  // a module, or an entry point's "module:function"
  std::string package;
  bool is_autoloaded = false;
};

struct Kernel {
  std::string key;  // as it was registered, so it may be an alias such as Autograd
  std::string package;
  std::string source;
  bool is_fallthrough = false;
};

struct Operator {
  std::string name;
  // By key, and then the newest first, which is the one that runs. The kernels with which custom_op
  // stands in for a missing fake or backward are left out.
  std::vector<Kernel> kernels;
  std::string schema;  // empty if nothing defines it
  std::string defined_by;
  std::string source;
  bool takes_tensors = false;
  bool gives_tensors = false;  // as results, or by writing to arguments
  bool is_custom_op = false;
  bool has_generated_fake = false;  // fake tensors get its results without a kernel
};

struct Package {
  std::string name;
  std::string version;
  std::string file;
};

struct FailedStep {
  Step step;
  std::string source;
  std::string reason;
  core::PluginStatus status = core::PluginStatus::Failed;
};

struct FailedLibrary {
  std::string path;
  std::string package;
  std::string source;
  std::string reason;
};

struct UnreadableOperator {
  std::string name;
  std::string package;
  std::string source;
};

struct Observation {
  std::vector<Package> packages;
  std::vector<Operator> operators;  // those that a package defines or has a kernel for
  std::vector<Kernel> fallbacks;    // the packages' own
  std::vector<std::string> defined_names;
  std::vector<FailedStep> failed_steps;
  std::vector<FailedLibrary> failed_libraries;
  std::vector<UnreadableOperator> unreadable_operators;
};

}  // namespace opyard::cli::pytorch
