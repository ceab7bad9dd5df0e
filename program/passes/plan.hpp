// A graph made ready for one runtime and device: operators resolved, constants converted, and the
// place known where each value dies.
#pragma once

#include <memory>
#include <vector>

#include "core/ir/graph.hpp"
#include "core/registry/registry.hpp"
#include "program/passes/out_call.hpp"

namespace opyard::core::graph {

// An argument that differs from run to run.
struct Patch {
  enum class Form : uint8_t { AsItIs, Tensor, Ints };  // Tensor: a number that stands for one

  size_t index;
  const Operand* operand;
  Form form;
};

struct Plan;
class ReloadWatch;

struct Step {
  const Node* node = nullptr;
  const OperatorEntry* op = nullptr;  // for a cond, the one that reads a tensor's element
  uint32_t number = 0;                // in running order, from 1, and counting those in branches
  size_t result_count = 0;
  std::unique_ptr<const OutCall> out_call;  // if the node calls its out-variant
  std::vector<Value> constants;  // all arguments in schema order, unset where there is a patch
  std::vector<Patch> patches;
  size_t int_count = 0;       // in the patches of the form Ints
  std::vector<ValueId> dead;  // what no later step uses
  std::vector<Plan> branches;
};

// It points into its graph and block, which must outlive it.
struct Plan {
  const Graph* graph = nullptr;
  const Block* block = nullptr;
  std::vector<Step> steps;
  uint32_t next_number = 0;                   // the first that none of its steps has
  const ReloadWatch* reload_watch = nullptr;  // of a whole body that has fusions
};

// These two need the runtime's lock. One error lists all the operators that cannot run on the
// device. A plan needs only their definitions.
void require_operators(const Registry& registry, const Graph& graph, const Block& block,
                       Device device);
Plan make_plan(const Registry& registry, const Graph& graph, const Block& block, Device device);

// Fills in a call's arguments from its node. Each Device among them becomes `device`.
void bind_call(const Graph& graph, Device device, Step& step);

}  // namespace opyard::core::graph
