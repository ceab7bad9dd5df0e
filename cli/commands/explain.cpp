#include "core/audit/explain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <opyard/cxx/library.hpp>
#include <sstream>

#include "cli/call/overloads.hpp"
#include "cli/commands/deployment.hpp"
#include "core/audit/explanation_report.hpp"
#include "core/registry/library.hpp"
#include "core/support/text.hpp"

namespace opyard::cli {
namespace {

constexpr const char* kExample = "example::op";
constexpr std::array kWellKnownBackends = {
    "CUDA", "HIP",         "HPU",         "IPU",         "Lazy", "MAIA", "MPS", "MTIA",
    "NPU",  "PrivateUse1", "PrivateUse2", "PrivateUse3", "VE",   "XLA",  "XPU"};

// The kernels of --with are only ever looked at.
oy_error* supposed_kernel(const Call& call, oy_value* /*results*/) { return call.host()->declined; }

std::vector<std::string> split_keys(std::string list) {
  std::replace(list.begin(), list.end(), ',', ' ');
  std::istringstream words(list);
  std::vector<std::string> keys;
  for (std::string key; words >> key;) keys.push_back(key);
  return keys;
}

// Makes the key exist, if it belongs to a well-known backend that no loaded plugin provides.
void provide(const core::Runtime& runtime, const Library& library, const std::string& key) {
  std::vector<std::string> keys =
      runtime.read([](const core::Registry& registry) { return registry.keys.provided_names(); });
  const auto is_meant = [&](const std::string& name) {
    return core::to_lower(name) == core::to_lower(key);
  };
  if (std::any_of(keys.begin(), keys.end(), is_meant)) return;
  for (const std::string backend : kWellKnownBackends) {
    if (is_meant(backend) || is_meant("Autograd" + backend)) {
      library.add_device_type(backend);
      return;
    }
    keys.insert(keys.end(), {backend, "Autograd" + backend});
  }
  throw UsageError(fmt::format(
      "--with: there is no key {}.{}\n"
      "  For a key that a plugin adds, name an operator and a manifest that loads the plugin.",
      key, core::did_you_mean(core::nearest_name(key, keys))));
}

void suppose(const core::Runtime& runtime, const std::string& op, const std::string& keys) {
  const Library library(&runtime.program_library());
  try {
    for (const std::string& key : split_keys(keys)) {
      provide(runtime, library, key);
      library.impl(op, key, supposed_kernel, {}, Source("--with", 0));
    }
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

// A new operator among the backends and fallbacks that PyTorch has.
core::Runtime::Handle example_runtime() {
  core::Runtime::Handle runtime = core::Runtime::create(nullptr);
  const Library library(&runtime->program_library());
  const Source nowhere("", 0);
  library.add_device_type("cuda", nowhere);
  library.add_device_type("PrivateUse1", nowhere);
  library.fallback(key::Meta, supposed_kernel, {}, nowhere);
  library.def(std::string(kExample) + "(Tensor x) -> Tensor", nowhere);
  return runtime;
}

}  // namespace

ExitStatus run(const ExplainOptions& options) {
  if (options.op.empty() && !options.with) {
    throw UsageError("name an operator, or give --with KEY,...\n  See `opyard explain --help`.");
  }
  // Supposed kernels override real ones on purpose, which needs no warning.
  const core::Runtime::Handle runtime =
      options.op.empty() ? example_runtime()
                         : load_deployment(options, options.with ? nullptr : loader::stderr_log());
  std::vector<core::Explanation> explanations;
  for (const auto* op : overloads_of(*runtime, options.op.empty() ? kExample : options.op)) {
    if (options.with) suppose(*runtime, op->full_name, *options.with);
    explanations.push_back(runtime->read(
        [&](const core::Registry& registry) { return core::explain(registry, *op); }));
  }
  if (options.wants_json()) {
    print(explanations_as_json(explanations));
  } else {
    print(options.op.empty() ? winners_as_text(explanations.front())
                             : explanations_as_text(explanations));
  }
  return ExitStatus::Fine;
}

}  // namespace opyard::cli
