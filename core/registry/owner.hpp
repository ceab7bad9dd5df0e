// Who registered something, and where.
#pragma once

#include <opyard/plugin.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/support/log.hpp"
#include "core/support/policy.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {

class Library;

// What a deployment says about one plugin. A reload may change the priority and the exclusions, so
// those are read under the runtime's lock.
struct PluginSettings {
  std::string name;
  int32_t priority = 1;
  std::vector<OperatorPattern> exclude;
  std::map<std::string, Value, std::less<>> options;
  CpuFallback cpu_fallback = CpuFallback::Warn;
};

// A plugin, the host program, or the manifest. Each registration holds its owner, so a plugin
// closes only when the last of them is out of use.
struct Owner {
  enum class Kind { Plugin, Program, Manifest };
  enum class Phase { Staging, Live, Closed };

  Owner(Kind kind, PluginSettings settings, std::shared_ptr<Log> log);
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner();

  // `plugin "cpu"`, "the program" or "the manifest".
  std::string describe() const;

  // Adds one to the count, and takes it away once the plugin has closed and its code has gone.
  void count_until_closed(std::shared_ptr<std::atomic<size_t>> count) noexcept;

  const Kind kind;
  PluginSettings settings;
  const std::shared_ptr<Log> log;
  Phase phase;
  oy_plugin entries{};  // all null until its open() has succeeded
  void* state = nullptr;
  std::unique_ptr<Library> root;
  std::vector<std::shared_ptr<Owner>> lenders;  // of the extensions that its open() got
  std::string file_digest;           // of a plugin that has a delegate; empty if it is not known
  std::shared_ptr<const void> code;  // keeps its file mapped

 private:
  std::shared_ptr<std::atomic<size_t>> counted_in_;
};

struct Origin {
  std::shared_ptr<const Owner> owner;
  std::string file;
  uint32_t line = 0;

  const std::string& plugin() const { return owner->settings.name; }  // empty if it is none
  std::string source() const;                                         // "file:line", or empty
  std::string describe() const;                                       // `plugin "cpu" (file:line)`
};

}  // namespace opyard::core
