// The rules of docs/architecture.md, manifest.md and embedder_guide.md, with no code of the
// dispatcher. It holds only what is registered now, and works out each answer from that.
#pragma once

#include <opyard/plugin.h>

#include <set>

#include "tests/loader/model/scenario.hpp"

namespace opyard::test::model {

inline constexpr oy_code kFine = 0;

struct Outcome {
  std::vector<int> ran;  // the ids of the kernels, in order
  oy_code code = kFine;

  bool operator==(const Outcome&) const = default;
};

struct Model {
  // Gives the code of its error, in which case nothing has changed.
  oy_code take(const Step& step);

  Outcome outcome_of(const Call& call) const;
  bool provides(Name key) const;
  // "kind plugin op key" for each dangling-impl and schema-mismatch.
  std::multiset<std::string> findings() const;
  size_t kernel_count() const;

  std::vector<Entry> program;  // oldest first
  std::map<Name, Plugin> plugins;
  std::map<Name, Name> routes;
  std::vector<Name> definitions;
};

}  // namespace opyard::test::model
