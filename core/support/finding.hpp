// What an audit can report.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace opyard::core {

enum class Severity { Error, Warning, Note };

enum class FindingKind {
  PluginFailed,
  Conflict,
  SchemaMismatch,
  DanglingImpl,
  LockDrift,
  WorkloadUnaudited,
  WorkloadMissing,
  WorkloadFallback,
  WorkloadCopies,
  WorkloadUndelegated,
  NoKernel,
  NoMeta,
  UnusedRule,
  Stub,
  Shadowed,
  NoBackward,
};

// In the order of FindingKind, which is also the order of a report.
inline constexpr std::array<std::string_view, 16> kFindingKindNames = {
    "plugin-failed",    "conflict",
    "schema-mismatch",  "dangling-impl",
    "lock-drift",       "workload-unaudited",
    "workload-missing", "workload-fallback",
    "workload-copies",  "workload-undelegated",
    "no-kernel",        "no-meta",
    "unused-rule",      "stub",
    "shadowed",         "no-backward"};

inline constexpr std::array<std::string_view, 3> kSeverityNames = {"error", "warning", "note"};

inline std::string_view to_string(FindingKind kind) {
  return kFindingKindNames.at(static_cast<size_t>(kind));
}

inline std::string_view to_string(Severity severity) {
  return kSeverityNames.at(static_cast<size_t>(severity));
}

// A field that does not apply is empty.
struct Finding {
  FindingKind kind;
  Severity severity;
  std::string op;
  std::string key;
  std::string plugin;
  std::string source;
  std::string message;
  std::string suggestion;
};

}  // namespace opyard::core
