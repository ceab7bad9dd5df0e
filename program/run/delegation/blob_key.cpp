#include "program/run/delegation/blob_key.hpp"

#include <fmt/format.h>

#include <span>

#include "core/ir/literals.hpp"
#include "core/support/abi.hpp"
#include "loader/system/digest.hpp"
#include "program/model/footprint.hpp"

namespace opyard::core::graph {
namespace {

std::string size_text(oy_sym_int size) {
  const oy_symbol* symbol = oy_symbol_of(size);
  if (symbol == nullptr) return std::to_string(size);
  return fmt::format("({} in {}..{})", symbol->text, symbol->min, symbol->max);
}

std::string sizes_text(std::span<const oy_sym_int> sizes) {
  std::string text = "[";
  for (const oy_sym_int size : sizes) text += size_text(size) + ',';
  return text + ']';
}

std::string value_text(const oy_graph& graph, const oy_value& value) {
  if (const oy_variable* variable = graph.variable_of(&graph, value)) {
    return fmt::format("%{}", variable->index);
  }
  if (value.tag == OY_TAG_SYM_INT_LIST) return sizes_text({value.as_ints, value.count});
  if (value.tag == OY_TAG_DEVICE) return "device";  // the program's, whichever index that has
  if (value.tag != OY_TAG_LIST) return literal_text(value);
  std::string text = "[";
  for (const oy_value& item : items_of(value)) text += value_text(graph, item) + ',';
  return text + ']';
}

std::string digest_of_graph(const oy_graph& graph) {
  loader::Digest digest;
  for (const oy_variable* variable : std::span(graph.variables, graph.variable_count)) {
    digest.add(variable->name);
    if (variable->value.tag != OY_TAG_TENSOR) {
      digest.add(size_text(variable->value.as_int));
      continue;
    }
    const Tensor tensor = Tensor::share(variable->value.as_tensor);
    digest.add(fmt::format("{} {} {} {} {}", to_string(tensor.dtype()), tensor.is_wrapped_number(),
                           sizes_text(detail::bits_of(tensor.sym_sizes())), variable->flags,
                           variable->updates != nullptr ? int64_t{variable->updates->index} : -1));
    if ((variable->flags & OY_VARIABLE_CONSTANT) == 0) continue;
    const size_t bytes = reach_of(tensor.sizes(), tensor.strides()) * element_size(tensor.dtype());
    digest.add(to_string(tensor.strides())).add({static_cast<const char*>(tensor.data()), bytes});
  }
  for (const oy_node* node : std::span(graph.nodes, graph.node_count)) {
    const oy_value arguments = oy_value_list(node->arguments, node->schema->argument_count);
    const oy_value results = oy_value_list(node->results, node->schema->result_count);
    digest.add(node->schema->text).add(value_text(graph, arguments) + value_text(graph, results));
  }
  for (const auto& list :
       {std::span(graph.inputs, graph.input_count), std::span(graph.outputs, graph.output_count)}) {
    std::string indices;
    for (const oy_variable* variable : list) indices += fmt::format("{},", variable->index);
    digest.add(indices);
  }
  return digest.text();
}

}  // namespace

BlobKey key_for(const Delegate& delegate, const oy_graph& part) {
  const char* identity = nullptr;
  if (delegate.table.identity != nullptr) {
    check(delegate.table.identity(delegate.table.self, part.device, &identity));
  }
  loader::Digest setting;
  setting.add(OPYARD_VERSION).add(delegate.name).add(delegate.owner().file_digest);
  setting.add(kHost.device_type_name(part.device.type)).add(text_or_empty(identity));
  for (const auto& [name, value] : delegate.owner().settings.options) {
    setting.add(name).add(literal_text(value.get()));
  }
  return {delegate.name, digest_of_graph(part), setting.text()};
}

}  // namespace opyard::core::graph
