// Runs a plan, each call through the dispatcher.
#pragma once

#include <functional>
#include <opyard/cxx/operator.hpp>
#include <span>
#include <vector>

#include "core/tensor/arena.hpp"
#include "program/model/expression.hpp"
#include "program/passes/plan.hpp"

namespace opyard::core::graph {

class PartRunner;

// One run of a part that a delegate has taken.
struct PartCall {
  const Node& node;
  const PartRunner& runner;
  std::span<const oy_value> arguments;
  const Bindings& symbols;
};

// For tools that look at arguments and results. Each may be left out.
struct Hooks {
  // Makes a step's call in the interpreter's place. A result that it leaves unset is not stored.
  std::function<void(const Step& step, std::span<const oy_value> arguments,
                     std::span<oy_value> results)>
      call;
  // With this, a fused node also runs what it replaced, and only those calls go through `call`.
  std::function<void(const Node& node, std::span<const Value> fused,
                     std::span<const Value> replaced)>
      compare;
  // Runs a part in the interpreter's place, and gives its results.
  std::function<std::vector<Value>(const PartCall& call)> part;
  bool runs_both_branches = false;  // of each cond, for a run whose values mean nothing
};

// What the interpreter does without hooks.
void call_step(const Step& step, std::span<const oy_value> arguments, std::span<oy_value> results);

// Gives the results of a node that is a part.
using PartCaller =
    std::function<std::vector<Value>(const Node& node, std::span<const oy_value> arguments)>;

// `values` has a place for each of the graph's, and holds those that no node defines. Gives the
// block's outputs. An error names the node. `arena`, if there is one, is told of each step.
// The thread's Cancellation is asked before each.
std::vector<Value> interpret(const Plan& plan, std::vector<Value> values, const Operator& copy,
                             const Hooks& hooks, Arena* arena = nullptr,
                             const PartCaller& call_part = {});

}  // namespace opyard::core::graph
