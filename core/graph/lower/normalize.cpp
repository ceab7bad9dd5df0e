#include <algorithm>

#include "core/graph/lower/passes.hpp"

namespace opyard::core::graph {
namespace {

// "aten::mul.Tensor" for "aten::mul.Scalar", where they differ only in the type of `other`.
const Facts* tensor_form(Catalog& catalog, const Facts& scalar_form) {
  constexpr std::string_view kScalar = "Scalar";
  OperatorName name = scalar_form.schema.name;
  if (name.ns != "aten" || !name.overload.starts_with(kScalar)) return nullptr;
  name.overload.replace(0, kScalar.size(), "Tensor");
  const Facts* other = catalog.find(to_string(name));
  const auto are_alike = [](const Parameter& scalar, const Parameter& tensor) {
    const Type wanted = scalar.name == "other" ? Type{TypeKind::Tensor} : scalar.type;
    return scalar.name == tensor.name && tensor.type == wanted;
  };
  const bool fits = other != nullptr && std::ranges::equal(scalar_form.schema.arguments,
                                                           other->schema.arguments, are_alike);
  return fits ? other : nullptr;
}

}  // namespace

void normalize(Catalog& catalog, Program& program) {
  Graph& graph = program.graph;
  for_each_call(graph.body, [&](Node& call) {
    catalog.normalize(graph, call);
    // A generic kernel of the Scalar form makes just this call.
    const Facts* other = tensor_form(catalog, catalog.facts(call.op));
    if (other == nullptr || !catalog.server(call.op, graph, call).is_generic ||
        own_out_variant(catalog, graph, call) != nullptr) {
      return;
    }
    call.op = other->name();
    catalog.normalize(graph, call);
  });
}

}  // namespace opyard::core::graph
