// An operator's dispatch table in words. Both functions need the runtime's lock.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/registry/registry.hpp"

namespace opyard::core {

struct Candidate {
  // The key that it is registered at, or "decomposition", "fallback" or "fallthrough".
  std::string kind;
  std::string plugin;  // empty for the program's and for opyard's own
  std::string owner;   // in words
  std::string source;
  std::vector<std::string> dtypes;                                                // empty for all
  std::vector<std::pair<std::string, std::vector<std::string>>> argument_dtypes;  // by name
  std::vector<std::string> needs;  // of a decomposition
  bool is_composite = false;
  // For the first of a row, why it wins; for the others, why they lose or are never called.
  std::string reason;
};

struct TableRow {
  std::string key;
  bool is_backend = false;
  std::vector<Candidate> candidates;  // the winner, then what it shadows; empty if missing
};

struct Explanation {
  std::string op;
  std::string schema;
  std::string kind;
  std::string defined_by;
  std::vector<std::string> tags;
  std::vector<TableRow> rows;     // the highest key first
  std::vector<Candidate> unused;  // kernels that no call can reach
};

// The operator must have a definition.
Explanation explain(const Registry& registry, const OperatorEntry& op);

// Why the first kernel outranks the second, their keys aside.
std::string what_ranks(const Kernel& winner, const Kernel& loser);

// For two candidates of one row.
std::string why_it_wins(const Kernel& winner, const Kernel& loser);

}  // namespace opyard::core
