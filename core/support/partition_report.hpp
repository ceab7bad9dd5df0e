// What became of a program's nodes when they were offered to delegates, as plain text.
#pragma once

#include <string>
#include <vector>

namespace opyard::core {

struct PartSummary {
  std::string name;  // "acme::part0"
  std::string plugin;
  std::vector<std::string> nodes;
};

// A node that a delegate does not run.
struct LeftOut {
  std::string node;
  std::string op;
  std::string plugin;
  std::string reason;
  // The delegate would not or could not have it. False where the manifest has kept it from the
  // delegate, and for a view, a size or an assertion, which computes nothing.
  bool is_refused = false;
};

}  // namespace opyard::core
