// A part as its delegate compiles it: with its constants' data, and the insides of what the
// delegate does not take whole.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "program/model/part.hpp"
#include "program/passes/delegation/formulas.hpp"
#include "program/passes/delegation/shown_graph.hpp"

namespace opyard::core::graph {

// How its delegate sees its sizes.
ValueShapes::Kind shape_kind_for(const Part& part);

class ShownPart {
 public:
  // `symbols` count only if the part has variants. Throws if the delegate now refuses a node.
  ShownPart(Runtime& runtime, Device device, const Part& part, const Bindings& symbols);

  const oy_graph& graph() const { return *graph_; }

  const std::shared_ptr<ValueShapes> shapes;
  std::vector<size_t> tensor_arguments;  // for the graph's first inputs: their places in the call

 private:
  Labels labels_;
  std::vector<ShownCall> calls_;
  std::optional<ShownGraph> graph_;
};

// The formulas are those of sizes above 1, for which the export was traced. Throws if one of the
// part's nodes gives other shapes for these symbols, as a slice of two elements does of one.
void require_recorded_shapes(Runtime& runtime, Device device, const Part& part,
                             const Bindings& symbols);

}  // namespace opyard::core::graph
