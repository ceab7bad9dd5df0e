#include "tests/program/passes/fixture.hpp"

#include <fmt/ranges.h>

#include <opyard/cxx/value.hpp>
#include <regex>

#include "core/registry/pattern_rules.hpp"
#include "loader/plugin/deploy.hpp"
#include "program/model/tensors.hpp"

namespace opyard::test {
namespace {

namespace graph = core::graph;

void record(const Tensor& tensor, graph::ValueInfo& info) {
  info.dtype = tensor.dtype();
  info.example = graph::Example{.sizes = {tensor.sizes().begin(), tensor.sizes().end()},
                                .strides = {tensor.strides().begin(), tensor.strides().end()},
                                .storage_offset = tensor.storage_offset()};
}

}  // namespace

Pass::Pass()
    : runtime(
          loader::deploy({.text = "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n"}, nullptr)) {}

void Pass::trace(const std::string& text, const std::map<std::string, Given>& given) {
  // A pattern may not have an unused result, so this one returns them all, and then forgets those.
  const std::string ending = text.substr(text.rfind("return")) + ',';
  std::string whole = text;
  const std::regex assignment(R"((\w+) = )");
  for (std::sregex_iterator each(text.begin(), text.end(), assignment), end; each != end; ++each) {
    if (ending.find(' ' + each->str(1) + ',') == std::string::npos) whole += ", " + each->str(1);
  }
  const core::Fragment fragment = core::parse_fragment(whole);
  program = {.name = "test", .graph = fragment.graph};
  program.outputs.resize(std::ranges::count(ending, ','));
  program.graph.body.outputs.resize(program.outputs.size());
  for (const graph::ValueId id : fragment.parameters) {
    graph::ValueInfo& info = program.graph.values[id];
    const Given shape = given.contains(info.name) ? given.at(info.name) : Given();
    const Tensor tensor = graph::meta_tensor(shape.sizes, shape.dtype, {});
    record(tensor, info);
    if (info.name.starts_with('w')) {
      program.weights.push_back({info.name, id, tensor});
    } else {
      program.inputs.push_back({.name = info.name, .operand = graph::Operand::of(id)});
    }
  }
  for (graph::Node& call : program.graph.body.nodes) {
    const core::Schema& schema = catalog.facts(call.op).schema;
    for (size_t i = call.arguments.size(); i-- > 0;) {
      call.arguments[i].name = core::parameter_for(call, i, schema)->name;
    }
    call.name = program.graph.values[call.results.at(0).value].name;
    record_results(call);
  }
}

void Pass::record_results(graph::Node call) {
  catalog.normalize(program.graph, call);
  const std::vector<core::Value> results =
      catalog.try_on_meta(call, catalog.example_arguments(program.graph, call));
  for (size_t i = 0; i < results.size(); ++i) {
    record(value_as<Tensor>(results[i].get()), program.graph.values[call.results.at(i).value]);
  }
}

graph::ValueId Pass::id_of(const std::string& name) const {
  const auto& values = program.graph.values;
  const auto found = std::ranges::find(values, name, &graph::ValueInfo::name);
  if (found == values.end()) throw std::out_of_range("no value is named " + name);
  return static_cast<graph::ValueId>(found - values.begin());
}

Pass::Lines Pass::listing(const graph::Block& block) const {
  Lines names;
  const auto note = [&](graph::ValueId id) { names.push_back(program.graph.values[id].name); };
  const auto noted = [&] { return fmt::format("{}", fmt::join(std::exchange(names, {}), ", ")); };
  Lines lines;
  for (const graph::Node& node : block.nodes) {
    for_each_result(node, note);
    const std::string results = noted();
    for (const graph::Argument& each : node.arguments) for_each_value(each.operand, note);
    const std::string op = node.op.starts_with("aten::") ? node.op.substr(6) : node.op;
    lines.push_back(fmt::format("{} = {}({})", results, op, noted()));
  }
  for (const graph::Operand& output : block.outputs) for_each_value(output, note);
  if (!names.empty()) lines.push_back("return " + noted());
  return lines;
}

}  // namespace opyard::test
