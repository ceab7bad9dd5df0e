#include "cli/conform/delegation/program_builder.hpp"

#include <algorithm>

#include "core/abstract/sizes.hpp"
#include "core/registry/look_up.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli::conform {

using core::graph::Operand;

ProgramBuilder::ProgramBuilder(core::Runtime& runtime, Device device, std::string name)
    : runtime_(runtime),
      device_(device),
      mode_({&core::kHost, &runtime}, Shapes::Symbolic),
      program_{.name = std::move(name)} {}

SymInt ProgramBuilder::symbol(const std::string& name, int64_t example, int64_t max) {
  examples_[name] = example;
  program_.ranges.push_back({core::graph::parse_expression(name), 2, max});
  return mode_.symbol(name, 2, max);
}

int64_t ProgramBuilder::example_of(SymInt size) const {
  return core::evaluate(size.get(), [&](const std::string& name) { return examples_.at(name); });
}

Operand ProgramBuilder::define(const Tensor& tensor, std::string name) {
  core::graph::Example example{
      .is_static = std::ranges::none_of(tensor.sym_sizes(), &SymInt::is_symbolic),
      .storage_offset = example_of(tensor.sym_storage_offset())};
  core::graph::ValueInfo info{.name = std::move(name), .dtype = tensor.dtype()};
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    example.sizes.push_back(example_of(tensor.sym_size(dim)));
    example.strides.push_back(example_of(tensor.sym_stride(dim)));
    if (!example.is_static) info.formulas.push_back(to_string(tensor.sym_size(dim)));
  }
  info.example = std::move(example);
  const auto value = static_cast<core::graph::ValueId>(program_.graph.values.size());
  program_.graph.values.push_back(std::move(info));
  values_[oy_value_tensor(held_.emplace_back(tensor).get()).as_int] = value;
  return Operand::of(value);
}

Tensor ProgramBuilder::input(const std::vector<SymInt>& sizes, DType dtype) {
  Tensor tensor = mode_.empty(sizes, dtype, device_);
  const std::string name = fmt::format("x{}", program_.inputs.size());
  core::graph::Input& input = program_.inputs.emplace_back(
      core::graph::Input{.name = name, .path = name, .operand = define(tensor, name)});
  for (const SymInt size : sizes) {
    const auto dim = static_cast<int64_t>(input.sizes.size());
    input.sizes.push_back(core::graph::parse_expression(to_string(size)));
    input.example_sizes.push_back(example_of(size));
    const auto number = static_cast<core::graph::ValueId>(program_.graph.values.size());
    if (!size.is_symbolic() || !values_.try_emplace(size.get(), number).second) continue;
    program_.graph.values.push_back({.name = to_string(size),
                                     .tag = OY_TAG_INT,
                                     .example_number = example_of(size),
                                     .formulas = {to_string(size)}});
    program_.graph.body.nodes.push_back(
        {.name = to_string(size),
         .op = "aten::sym_size.int",
         .arguments = {{"self", input.operand}, {"dim", Operand::of(oy_value_int(dim))}},
         .results = {Operand::of(number)}});
  }
  return tensor;
}

Tensor ProgramBuilder::weight(const Tensor& data) {
  Tensor tensor = mode_.empty(data.sizes(), data.dtype(), device_, data.strides());
  const std::string name = fmt::format("w{}", program_.weights.size());
  program_.weights.push_back({name, define(tensor, name).value, data});
  return tensor;
}

Tensor ProgramBuilder::arange(SymInt end) {
  Tensor tensor = mode_.empty(std::vector{end}, DType::Float32, device_);
  const std::string name = fmt::format("arange_{}", program_.graph.body.nodes.size());
  program_.graph.body.nodes.push_back(
      {.name = name,
       .op = "aten::arange",
       .arguments = {{"end", operand_for(oy_value_sym_int(end.get()))},
                     {"dtype", Operand::of(oy_value_dtype(to_c(DType::Float32)))},
                     {"device", Operand::of(oy_value_device(to_c(device_)))}},
       .results = {define(tensor, name)}});
  return tensor;
}

Operand ProgramBuilder::operand_for(const oy_value& argument) const {
  const bool is_fake = argument.tag == OY_TAG_TENSOR && argument.as_tensor->fake_mode != nullptr;
  if (is_fake || argument.tag == OY_TAG_SYM_INT) return Operand::of(values_.at(argument.as_int));
  if (argument.tag != OY_TAG_LIST && argument.tag != OY_TAG_SYM_INT_LIST)
    return Operand::of(argument);
  std::vector<Operand> items;
  items.reserve(argument.count);
  for (uint32_t i = 0; i < argument.count; ++i) {
    items.push_back(operand_for(
        argument.tag == OY_TAG_LIST ? argument.as_list[i] : oy_value_sym_int(argument.as_ints[i])));
  }
  return Operand::list_of(std::move(items));
}

std::vector<core::Value> ProgramBuilder::call(const std::string& op,
                                              std::span<const oy_value> arguments) {
  const core::OperatorEntry& entry = core::find_operator(runtime_, op);
  const core::Schema& schema = entry.definition->schema;
  core::graph::Node node{
      .name = fmt::format("{}_{}", schema.name.base, program_.graph.body.nodes.size()), .op = op};
  for (size_t i = 0; i < arguments.size(); ++i) {
    node.arguments.push_back({schema.arguments.at(i).name, operand_for(arguments[i])});
  }
  std::vector<oy_value> returned(schema.results.size());
  std::vector<core::Value> results(returned.size());
  {
    const FakeMode::Scope faking = mode_.enter();
    check(core::kHost.call(&entry, arguments.data(), arguments.size(), returned.data(),
                           returned.size()));
  }
  std::ranges::transform(returned, results.begin(), core::Value::adopt);
  size_t count = 0;
  for (core::Value& result : results) {
    std::vector<Operand> items;
    // An operator may give back its argument, and each value needs a handle of its own.
    result = core::map_tensors(result.get(), [&](oy_tensor* handle) {
      const Tensor made = Tensor::share(handle);
      Tensor own = made.as_strided(made.sym_sizes(), made.sym_strides(), made.sym_storage_offset());
      items.push_back(
          define(own, count++ == 0 ? node.name : fmt::format("{}_{}", node.name, count)));
      return own.release();
    });
    node.results.push_back(result.get().tag == OY_TAG_TENSOR
                               ? items[0]
                               : Operand{.kind = Operand::Kind::List, .items = std::move(items)});
  }
  program_.graph.body.nodes.push_back(std::move(node));
  return results;
}

core::graph::Program ProgramBuilder::finish(std::span<const Tensor> outputs) const {
  core::graph::Program program = program_;
  for (const Tensor& output : outputs) {
    program.graph.body.outputs.push_back(operand_for(oy_value_tensor(output.get())));
    program.outputs.emplace_back();
  }
  return program;
}

}  // namespace opyard::cli::conform
