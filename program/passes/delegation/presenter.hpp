// Shows a program's nodes to a delegate, and asks it about them.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/registry/delegate.hpp"
#include "program/passes/delegation/formulas.hpp"
#include "program/passes/delegation/shown_graph.hpp"

namespace opyard::core::graph {

class Presenter {
 public:
  struct Constants {
    std::function<bool(ValueId)> contain;
    std::function<Tensor(ValueId)> data_of;  // on cpu; without it, they are shown as fake
  };

  Presenter(Catalog& catalog, const Delegate& delegate, const Graph& graph, ValueShapes& shapes,
            Constants constants)
      : catalog_(catalog),
        delegate_(delegate),
        graph_(graph),
        shapes_(shapes),
        constants_(std::move(constants)) {}

  // For a normalized call whose sizes the formulas determine.
  ShownCall show(const Node& call);
  oy_tensor* tensor_for(ValueId value);
  // From now on, `value` is shown as `content` is.
  void replace(ValueId value, ValueId content) { tensors_[value] = tensor_for(content); }

  struct Answer {
    std::string why_not;    // empty if it takes the node
    bool is_final = false;  // it wants none of the calls inside either
  };
  Answer ask(const ShownGraph& graph, size_t node) const;
  // Adds the calls inside `call` to `taken` if the delegate takes them all, or their insides in
  // turn. If it does not, `why` may gain the reason. `unused` are results that nobody reads.
  bool open_up(const ShownCall& call, const std::set<const oy_tensor*>& unused,
               std::vector<ShownCall>& taken, std::string& why);

  const Labels& labels() const { return labels_; }

 private:
  Value show(const Operand& operand, const Type& type, const std::string& name);
  oy_tensor* label(Tensor tensor, std::string name, bool is_constant);
  Tensor as_constant(Tensor data) const;
  bool is_foldable(const ShownCall& call) const;
  void fold_constants(const ShownCall& outer, std::vector<ShownCall>& calls);
  bool take_all(const ShownCall& outer, const std::set<const oy_tensor*>& unused,
                std::vector<ShownCall> calls, std::vector<ShownCall>& taken, std::string& why);

  Catalog& catalog_;
  const Delegate& delegate_;
  const Graph& graph_;
  ValueShapes& shapes_;
  const Constants constants_;
  Labels labels_;
  std::unordered_map<ValueId, oy_tensor*> tensors_;
  std::vector<const Facts*> opening_;  // the composites that are being looked into
};

// The results of a call of the graph that neither a node nor an output uses.
std::set<const oy_tensor*> unused_results(const ShownGraph& graph, const ShownCall& call);

}  // namespace opyard::core::graph
