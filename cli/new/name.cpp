#include "cli/new/name.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <opyard/cxx/library.hpp>

#include "cli/report/usage_error.hpp"
#include "core/registry/library.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/text.hpp"

namespace opyard::cli {
namespace {

constexpr size_t kLongestName = 64;

// Also the plugins that this build left out: the new one may be deployed beside them.
constexpr std::array kOwnNames = {"aten",   "cpu",      "cuda",   "meta",
                                  "opencl", "openvino", "opyard", "torch_stable"};

[[noreturn]] void refuse(const std::string& name, const char* role, const std::string& advice) {
  throw UsageError(fmt::format("\"{}\" cannot name a {}. {}", name, role, advice));
}

std::string without_hyphens(std::string name) {
  std::ranges::replace(name, '-', '_');
  return name;
}

void require_plugin_name(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    refuse(name, "plugin", "Give a name, not a path: the project goes in the working directory.");
  }
  if (!core::is_identifier(without_hyphens(name)) ||
      std::isalpha(static_cast<unsigned char>(name.front())) == 0) {
    refuse(name, "plugin", R"(Use ASCII letters, digits, "_" and "-", and start with a letter.)");
  }
  if (name.size() > kLongestName) {
    refuse(name, "plugin", fmt::format("Use at most {} characters.", kLongestName));
  }
  if (std::ranges::count(kOwnNames, core::to_lower(name)) > 0) {
    refuse(name, "plugin", fmt::format("It is one of opyard's own names. Try \"my_{}\".", name));
  }
}

// The dispatcher has the last word on the names of keys, so it is asked.
void require_device_name(const std::string& name) {
  if (name != without_hyphens(name)) {
    refuse(name, "device type",
           fmt::format("Those have no hyphens. Try \"{}\".", without_hyphens(name)));
  }
  const core::Runtime::Handle trial = core::Runtime::create(nullptr);
  try {
    Library(&trial->program_library()).add_device_type(name);
  } catch (const Error&) {
    refuse(name, "device type", fmt::format("The dispatcher reserves it. Try \"my_{}\".", name));
  }
}

}  // namespace

void require_project_name(const std::string& name, bool is_device) {
  require_plugin_name(name);
  if (is_device) require_device_name(name);
}

}  // namespace opyard::cli
