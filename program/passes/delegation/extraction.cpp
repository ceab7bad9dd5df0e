#include "program/passes/delegation/extraction.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace opyard::core::graph {
namespace {

void add_output(Part& part, ValueId value, std::optional<size_t> updated_input) {
  part.program.graph.body.outputs.push_back(Operand::of(value));
  part.program.outputs.emplace_back();
  part.updated_inputs.push_back(updated_input);
}

}  // namespace

class Extractor::Builder {
 public:
  Builder(const Extractor& extractor, Part& part, Node& call)
      : extractor_(extractor),
        work_(extractor.work_),
        whole_(work_.program),
        part_(part),
        program_(part.program),
        call_(call) {}

  void add_constants(const Block& block, std::span<const size_t> members) {
    std::vector<size_t> nodes;
    const auto need = [&](ValueId value) {
      const auto folder = extractor_.folders_.find(value);
      if (folder != extractor_.folders_.end() && needed_folders_.insert(folder->second).second) {
        nodes.push_back(folder->second);
      }
    };
    for (const size_t member : members) for_each_use(block.nodes[member], need);
    while (!nodes.empty()) {
      const Node& folder = whole_.constants.nodes[nodes.back()];
      nodes.pop_back();
      for_each_use(folder, need);
    }
    for (const size_t node : needed_folders_) {
      program_.constants.nodes.push_back(own_copy(whole_.constants.nodes[node]));
    }
  }

  void add_member(const Node& node, const Decision& decision) {
    const Node& added =
        program_.graph.body.nodes.emplace_back(own_copy(decision.pure ? *decision.pure : node));
    part_.is_opened.push_back(decision.is_opened);
    if (!decision.pure) return;
    const ValueId state = node.arguments[0].operand.value;
    own_values_[state] = updates_[input_places_.at(state)] = added.results[0].value;
  }

  void add_result(ValueId value) {
    add_output(part_, own_values_.at(value), std::nullopt);
    call_.results.push_back(Operand::of(value));
  }

  void add_updates() {
    for (const auto& [input, content] : updates_) {
      add_output(part_, content, input);
      call_.written_arguments.push_back(input);
    }
  }

 private:
  ValueId define(ValueId source) {
    ValueInfo& info = program_.graph.values.emplace_back(whole_.graph.values[source]);
    // The branches of a cond may use one name each for a value of their own.
    if (extractor_.name_counts_.at(info.name) > 1) info.name += fmt::format("#{}", source);
    work_.formulas.add_symbols_of(info, part_.symbols);
    part_.sources.push_back(source);
    return own_values_[source] = static_cast<ValueId>(part_.sources.size() - 1);
  }

  // Each size that varies is a symbol of its own: the whole program has checked its inputs.
  void add_input(ValueId source, ValueId value) {
    const ValueInfo& info = program_.graph.values[value];
    Input input{.name = info.name, .path = info.name, .operand = Operand::of(value)};
    input.example_sizes = info.example ? info.example->sizes : std::vector{info.example_number};
    for (const int64_t size : input.example_sizes) {
      const Term symbol{.kind = Term::Kind::Symbol,
                        .symbol = fmt::format("n{}_{}", value, input.sizes.size())};
      const bool is_fixed = info.example && info.example->is_static;
      input.sizes.push_back(is_fixed ? Expression::of(size) : Expression{{symbol}});
    }
    input_places_[source] = program_.inputs.size();
    call_.arguments.push_back({input.name, Operand::of(source)});
    program_.inputs.push_back(std::move(input));
  }

  ValueId use(ValueId source) {
    if (const auto own = own_values_.find(source); own != own_values_.end()) return own->second;
    const ValueId value = define(source);
    if (!work_.constants.is_constant(Operand::of(source))) {
      add_input(source, value);
      return value;
    }
    Weight& weight = program_.weights.emplace_back(*extractor_.weights_.at(source));
    weight.value = value;
    program_.graph.values[value].name = weight.name;
    return value;
  }

  Node own_copy(Node node) {
    substitute(node, [&](ValueId value) { return Operand::of(use(value)); });
    for (Operand& result : node.results) {
      substitute(result, [&](ValueId value) { return Operand::of(define(value)); });
    }
    for (ValueId& value : node.to_reorder) value = own_values_.at(value);
    return node;
  }

  const Extractor& extractor_;
  Delegation& work_;
  const Program& whole_;
  Part& part_;
  Program& program_;
  Node& call_;
  std::set<size_t> needed_folders_;
  std::unordered_map<ValueId, ValueId> own_values_;  // for state, its latest content
  std::unordered_map<ValueId, size_t> input_places_;
  std::map<size_t, ValueId> updates_;  // by input
};

Extractor::Extractor(Delegation& delegation) : work_(delegation) {
  const Program& program = delegation.program;
  for (const Weight& weight : program.weights) weights_[weight.value] = &weight;
  for (size_t i = 0; i < program.constants.nodes.size(); ++i) {
    for_each_result(program.constants.nodes[i], [&](ValueId value) { folders_[value] = i; });
  }
  for (const ValueInfo& value : program.graph.values) ++name_counts_[value.name];
}

Node Extractor::extract(const Block& block, std::span<const Decision> decisions,
                        std::span<const size_t> members,
                        const std::function<bool(ValueId)>& is_needed) {
  Program& whole = work_.program;
  auto part = std::make_shared<Part>();
  Node call{.kind = Node::Kind::Part,
            .name = fmt::format("part{}", whole.parts.size()),
            .part = whole.parts.size()};
  call.op = part->name = fmt::format("{}::{}", work_.delegate->name, call.name);
  part->delegate = work_.delegate;
  part->program.name = part->name;
  part->program.may_be_delegated = false;

  Builder builder(*this, *part, call);
  builder.add_constants(block, members);
  for (const size_t member : members) builder.add_member(block.nodes[member], decisions[member]);
  for (const size_t member : members) {
    if (decisions[member].role != Decision::Role::Taken) continue;
    const Node& node = block.nodes[member];
    for_each_result(node, [&](ValueId value) {
      if (!is_needed(value)) return;
      builder.add_result(value);
      if (std::ranges::count(node.to_reorder, value) > 0) call.to_reorder.push_back(value);
    });
  }
  builder.add_updates();
  whole.parts.push_back(std::move(part));
  return call;
}

Part first_nodes_of(const Part& part, size_t count, std::span<const ValueId> outputs) {
  Part first = part;
  first.program.graph.body.nodes.resize(count);
  first.program.graph.body.outputs.clear();
  first.program.outputs.clear();
  first.updated_inputs.clear();
  for (const ValueId value : outputs) add_output(first, value, std::nullopt);
  return first;
}

}  // namespace opyard::core::graph
