// Patterns that would have matched, had constant folding not taken some of their nodes away.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "program/model/program.hpp"
#include "program/passes/fusions.hpp"

namespace opyard::core::graph {

class FoldedMatches {
 public:
  // Comes after folding, and before any fusion.
  FoldedMatches(Catalog& catalog, const Program& program, std::span<const Fusion> fusions);

  // Comes after the fusions. One remark for each operator, and none for a node that it has got by
  // another of its patterns, or that has gone to a delegate.
  void add_remarks(Program& program) const;

 private:
  struct Miss {
    std::string op;
    std::string anchor;
    std::string folded;
  };

  std::vector<Miss> misses_;
};

}  // namespace opyard::core::graph
