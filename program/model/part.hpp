// The nodes of a program that a delegate runs as one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/registry/delegate.hpp"
#include "program/model/program.hpp"

namespace opyard::core::graph {

// Its nodes are a program of their own, with its own weights, and not a branch as those of a fusion
// are. So the whole program can do without those weights, and the fallback costs nothing until it
// is needed, and is then lowered for the device like any other program.
struct Part {
  std::string name;  // "acme::part0"
  std::shared_ptr<const Delegate> delegate;
  // It writes to nothing. Its inputs and outputs are the arguments and results of the part's node.
  Program program;
  std::vector<std::optional<size_t>> updated_inputs;  // by output: the one that it is written to
  std::vector<bool> is_opened;                        // by node: the delegate takes its insides
  std::vector<ValueId> sources;                       // by value: its number in the whole program
  SymbolRanges symbols;  // those of the whole program that its formulas mention

  // Whether the delegate compiles it for each set of sizes.
  bool has_variants() const { return !symbols.empty() && !delegate->has(OY_DELEGATE_SYMBOLIC); }
};

// The others compute sizes, which a delegate gets as numbers or symbols.
inline bool makes_tensors(const Graph& graph, const Node& node) {
  bool found = false;
  for_each_result(node, [&](ValueId value) { found |= graph.values[value].tag == OY_TAG_TENSOR; });
  return found;
}

inline std::vector<PartSummary> summaries_of(const Program& program) {
  std::vector<PartSummary> summaries;
  for (const std::shared_ptr<Part>& part : program.parts) {
    PartSummary& summary = summaries.emplace_back(PartSummary{part->name, part->delegate->name});
    for (const Node& node : part->program.graph.body.nodes) summary.nodes.push_back(node.name);
  }
  return summaries;
}

}  // namespace opyard::core::graph
