// An operator's dtype constraints are those that its kernels declare, or else its shape rule's.
#include <set>

#include "core/support/text.hpp"
#include "program/model/recorded_dtypes.hpp"
#include "program/model/tensors.hpp"
#include "program/passes/passes.hpp"
#include "program/passes/plan.hpp"

namespace opyard::core::graph {
namespace {

// Those with which, in the place of `refused`, the shape rule takes the call.
std::vector<std::string> find_allowed(Catalog& catalog, const Node& call,
                                      std::span<const Value> arguments, DType refused) {
  std::vector<std::string> allowed;
  for (const DType dtype : kNamedDTypes) {
    std::vector<Value> changed;
    for (const Value& argument : arguments) {
      changed.push_back(map_tensors(argument.get(), [&](oy_tensor* handle) {
        Tensor tensor = Tensor::share(handle);
        const bool stays = tensor.dtype() != refused || tensor.device() != Device::meta();
        return (stays ? tensor : meta_tensor(tensor.sizes(), dtype, tensor.strides())).release();
      }));
    }
    try {
      catalog.try_on_meta(call, changed);
      allowed.push_back(to_string(dtype));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then it is not among them
    }
  }
  return allowed;
}

void check_by_shape_rule(Catalog& catalog, const Graph& graph, const Node& call) {
  std::vector<Value> arguments;
  std::string reason;
  try {
    arguments = catalog.example_arguments(graph, call);
    catalog.try_on_meta(call, arguments);
    return;
  } catch (const Error& error) {
    if (error.code() != OY_TYPE_MISMATCH) return;  // the rest is for a run to find
    reason = error.what();
  }
  for (const DType dtype : signature_of(graph, call).second) {
    const std::vector<std::string> allowed = find_allowed(catalog, call, arguments, dtype);
    if (allowed.empty()) continue;
    fail(OY_TYPE_MISMATCH,
         "{} has a tensor of {}, where its operator takes only {}. Convert it before the export.\n"
         "  {}",
         describe(call), to_string(dtype), list_in_words(allowed, "or"), indent_rest(reason, "  "));
  }
}

}  // namespace

void check_dtypes(Catalog& catalog, const Program& program) {
  const Graph& graph = program.graph;
  std::set<DTypeSignature> checked;
  for_each_node(graph.body, [&](const Node& node) {
    if (node.kind != Node::Kind::Call || !checked.insert(signature_of(graph, node)).second) return;
    if (own_out_variant(catalog, graph, node) != nullptr) return;
    const Server server = catalog.server(node.op, graph, node);
    // On an added device, the node may yet be folded or left to the host.
    if (server.service == Service::Missing && !server.allowed.empty() &&
        !catalog.is_for_added_device()) {
      catalog.runtime.read([&](const Registry& registry) {
        require_operators(registry, graph, graph.body, catalog.device);
      });
    }
    if (!server.states_dtypes) check_by_shape_rule(catalog, graph, node);
  });
}

}  // namespace opyard::core::graph
