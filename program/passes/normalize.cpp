#include "program/passes/passes.hpp"

namespace opyard::core::graph {

void normalize(Catalog& catalog, Program& program) {
  Graph& graph = program.graph;
  for_each_call(graph.body, [&](Node& call) {
    catalog.normalize(graph, call);
    // A generic kernel of the Scalar form makes just this call.
    const Facts* other = catalog.tensor_form(catalog.facts(call.op));
    if (other == nullptr || !catalog.server(call.op, graph, call).is_generic ||
        own_out_variant(catalog, graph, call) != nullptr) {
      return;
    }
    call.op = other->name();
    catalog.normalize(graph, call);
  });
}

}  // namespace opyard::core::graph
