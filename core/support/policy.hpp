// What a deployment says about its plugins and operators, apart from where their files are.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace opyard::core {

// A glob over operator names. One without an overload covers all overloads, and the overload
// "default" stands for the empty one.
struct OperatorPattern {
  std::string text;
  std::string source;  // "site.toml:12"

  bool matches(std::string_view operator_name) const;
  bool operator==(const OperatorPattern&) const = default;
};

// On the keys where `plugin` has a kernel for these operators, it wins.
struct Route {
  OperatorPattern operators;
  std::string plugin;

  bool operator==(const Route&) const = default;
};

// Turns the audit's findings into notes. Each of the three filters is a glob; empty takes all.
struct Allowance {
  std::string kind;
  std::string op;
  std::string plugin;
  std::string reason;
  std::string source;
};

// Where and how much of what delegates have compiled is kept.
struct CacheSettings {
  std::string folder;  // absolute; empty for none
  bool is_read_only = false;
  uint64_t most_bytes = uint64_t{10} << 30U;
  size_t most_variants = 16;  // in memory, for each part that is compiled for each set of sizes
};

// What becomes of a call that a device has no kernel for, or of a part that its delegate fails at.
enum class CpuFallback { Allow, Warn, Deny };

bool glob_matches(std::string_view glob, std::string_view text);

}  // namespace opyard::core
