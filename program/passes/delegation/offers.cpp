#include "program/passes/delegation/offers.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/call/call.hpp"
#include "core/support/fail.hpp"
#include "program/model/part.hpp"
#include "program/passes/delegation/presenter.hpp"
#include "program/passes/index_arithmetic.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

using Role = Decision::Role;

bool is_zero(const Node& call, std::string_view argument) {
  const Operand* operand = find_argument(call, argument);
  return operand != nullptr && operand->constant != nullptr &&
         is_number(operand->constant->get()) && !is_true(operand->constant->get());
}

Decision no_work(std::string reason) { return {.reason = std::move(reason)}; }
Decision refusal(std::string reason) { return {.reason = std::move(reason), .is_refused = true}; }

// The host's own rules, before the delegate is asked.
class Screen {
 public:
  Screen(Delegation& delegation, const Block& block)
      : work_(delegation),
        catalog_(delegation.catalog),
        graph_(delegation.program.graph),
        is_body_(&block == &graph_.body) {
    for (const Input& input : delegation.program.inputs) {
      for_each_value(input.operand, [&](ValueId value) { inputs_.insert(value); });
    }
  }

  Decision judge(const Node& node, size_t position) {
    position_ = is_body_ ? position : 0;
    if (node.kind == Node::Kind::Cond) return no_work("the host chooses between its branches");
    if (node.kind == Node::Kind::Fused) {
      return no_work(fmt::format("the fusion {} has a higher priority", node.op));
    }
    if (node.kind == Node::Kind::Part) return {};
    bool writes = false;
    for_each_write(catalog_, node, [&](ValueId) { writes = true; });
    if (!writes && !makes_tensors(graph_, node)) return judge_number(node);
    const Taker taker(work_.delegate->owner(), true);
    if (std::string why = objection_to_fusing(catalog_, taker, graph_, node); !why.empty()) {
      return no_work(std::move(why));
    }
    if (std::string why = obstacle_in_values(node); !why.empty()) return refusal(std::move(why));
    if (draws_random_numbers(catalog_, node)) return refusal("it draws random numbers");
    if (reads_raw(node)) return refusal("it addresses its argument's storage");
    return writes ? judge_write(node) : judge_pure_call(node);
  }

 private:
  const std::string& name_of(ValueId value) const { return graph_.values[value].name; }

  // The size of an input is there before any part runs, and may be read where that input is.
  Decision judge_number(const Node& node) {
    bool has_results = false;
    bool floats = node.kind == Node::Kind::Arithmetic || node.op.starts_with("aten::sym_size") ||
                  node.op == "aten::sym_numel";
    for_each_result(node, [&](ValueId value) {
      has_results = true;
      floats &= work_.formulas.determine(graph_.values[value]);
    });
    for_each_use(node, [&](ValueId value) {
      if (graph_.values[value].tag != OY_TAG_TENSOR) return;
      floats &= !inputs_.contains(value) && work_.formulas.determine(graph_.values[value]) &&
                !work_.memory.is_written_from(value, position_);
    });
    if (!has_results) return no_work("it has no result, and the host makes such calls");
    return {.role = floats ? Role::Floating : Role::Host, .reason = "the host computes numbers"};
  }

  std::string obstacle_in_values(const Node& node) {
    std::string why;
    const auto look_at = [&](ValueId value) {
      const ValueInfo& info = graph_.values[value];
      if (!why.empty()) return;
      if (info.tag != OY_TAG_TENSOR) {
        if (work_.formulas.determine(info)) return;
        why = fmt::format("\"{}\" is a number that the inputs' sizes do not determine", info.name);
      } else if (has_unknown_layout(info) || !work_.formulas.determine(info)) {
        why = fmt::format("the sizes of \"{}\" depend on data", info.name);
      } else if (!work_.constants.is_constant(Operand::of(value)) &&
                 !catalog_.device_has(info.dtype)) {
        why = fmt::format("\"{}\" is {}, which the device lacks", info.name, to_string(info.dtype));
      }
    };
    for_each_result(node, [&](ValueId value) {
      if (graph_.values[value].tag != OY_TAG_TENSOR) why = "it gives a number beside its tensors";
      look_at(value);
    });
    for_each_use(node, look_at);
    return why;
  }

  // A write keeps its target's dtype and sizes, which the pure operator need not.
  bool gives_its_target(const Node& pure, const ValueInfo& target) {
    try {
      const std::vector<Value> made =
          catalog_.try_on_meta(pure, catalog_.example_arguments(graph_, pure));
      const auto result = value_as<Tensor>(made.at(0).get());
      return result.dtype() == target.dtype && target.example &&
             std::ranges::equal(result.sizes(), target.example->sizes);
    } catch (const Error&) {
      return false;
    }
  }

  Decision judge_write(const Node& node) {
    const std::optional<ValueId> target = self_of(node);
    bool writes_elsewhere = false;  // as out= does, whose first argument may be state
    for_each_write(catalog_, node, [&](ValueId value) { writes_elsewhere |= value != target; });
    if (!is_body_ || writes_elsewhere || !target || !work_.memory.state_behind(*target) ||
        node.results.size() != 1 || node.results[0].kind != Operand::Kind::Computed) {
      return refusal("it writes to an input, or to memory that another value shows");
    }
    if (!work_.delegate->has(OY_DELEGATE_UPDATES_IN_PLACE)) {
      return refusal("it writes to state, which the host updates in place for this delegate");
    }
    const Facts& form = *catalog_.functional_form(catalog_.facts(node.op));
    Node pure = node;
    pure.op = form.name();
    for (size_t i = 0; i < pure.arguments.size(); ++i) {
      pure.arguments[i].name = form.schema.arguments[i].name;
    }
    if (catalog_.is_excluded(work_.delegate->owner(), pure.op)) {
      return no_work(fmt::format("the manifest excludes {}", pure.op));
    }
    if (!gives_its_target(pure, graph_.values[*target])) {
      return refusal("it converts what it writes");
    }
    return {.role = Role::Taken, .pure = std::move(pure)};
  }

  // As a reshape of a transposed tensor does.
  bool copies_in_export(const Node& view) {
    if (!views_or_copies(view) || view.op.starts_with("aten::to.")) return false;
    const std::vector<Value> arguments = catalog_.example_arguments(graph_, view);
    std::vector<oy_value> lent(arguments.size());
    std::ranges::transform(arguments, lent.begin(), &Value::get);
    oy_value result{};
    if (oy_error* error =
            call(catalog_.facts(view.op).entry, lent.data(), lent.size(), &result, 1)) {
      free_error(error);
      return false;
    }
    return Tensor::adopt(result.as_tensor).get()->storage != lent[0].as_tensor->storage;
  }

  Decision judge_pure_call(const Node& node) {
    const bool floats = is_view(catalog_, graph_, node) && !copies_in_export(node);
    const char* obstacle = nullptr;
    for_each_result(node, [&](ValueId value) {
      const bool is_fresh = work_.aliases.is_fresh(value);
      if (!is_fresh && work_.memory.is_written_from(value, position_)) {
        obstacle = "it may be a view of memory that is written later";
      } else if (floats) {
        return;
      } else if (work_.layouts.is_decisive[value] &&
                 (is_fresh || work_.aliases.in_outputs[value])) {
        obstacle = "its strides decide between a view and a copy, where that can be seen";
      } else if (work_.layouts.is_read_raw[value] && (!is_fresh || copies_storage(node))) {
        obstacle = "its place in its storage counts";
      }
    });
    if (obstacle != nullptr) return {.reason = obstacle, .is_refused = !floats};
    if (!floats) return {.role = Role::Taken};
    return {.role = Role::Floating, .reason = "it is a view that an output or the host needs"};
  }

  Delegation& work_;
  Catalog& catalog_;
  const Graph& graph_;
  const bool is_body_;
  std::unordered_set<ValueId> inputs_;
  size_t position_ = 0;  // in the body; in a branch, any write may still come
};

void ask_delegate(Delegation& work, const Block& block, std::vector<Decision>& decisions) {
  const Graph& graph = work.program.graph;
  const Delegate& delegate = *work.delegate;
  ValueShapes shapes(work.catalog.runtime, work.formulas.symbols(),
                     delegate.has(OY_DELEGATE_SYMBOLIC) ? ValueShapes::Kind::Symbolic
                                                        : ValueShapes::Kind::AsExported);
  const auto is_constant = [&](ValueId each) {
    return work.constants.is_constant(Operand::of(each));
  };
  Presenter presenter(work.catalog, delegate, graph, shapes, {is_constant});

  std::vector<ShownCall> calls;
  std::vector<size_t> positions;
  Border border;
  std::unordered_set<ValueId> hidden;  // results of those calls that are no outputs yet
  const auto give_out = [&](ValueId value) {
    if (hidden.erase(value) > 0) border.outputs.push_back(presenter.tensor_for(value));
  };
  for (size_t i = 0; i < decisions.size(); ++i) {
    const std::optional<Node>& pure = decisions[i].pure;
    const Node& node = pure ? *pure : block.nodes[i];
    if (decisions[i].role == Role::Host || !makes_tensors(graph, node)) {
      for_each_use(node, give_out);
      continue;
    }
    calls.push_back(presenter.show(node));
    positions.push_back(i);
    for_each_result(node, [&](ValueId value) { hidden.insert(value); });
    if (!pure) continue;
    const ValueId state = node.arguments[0].operand.value;
    const ValueId content = node.results[0].value;
    give_out(content);
    border.updates[presenter.tensor_for(content)] = presenter.tensor_for(state);
    presenter.replace(state, content);
  }
  for (const Operand& output : block.outputs) for_each_value(output, give_out);

  const ShownGraph shown(work.catalog, work.program.name, calls, presenter.labels(), border);
  for (size_t i = 0; i < calls.size(); ++i) {
    const auto [why, is_final] = presenter.ask(shown, i);
    if (why.empty()) continue;
    Decision& decision = decisions[positions[i]];
    std::vector<ShownCall> insides;
    std::string inner;
    decision.is_opened =
        !is_final && presenter.open_up(calls[i], unused_results(shown, calls[i]), insides, inner);
    if (decision.is_opened) continue;
    decision = refusal(inner.empty() || inner == calls[i].op->name() + ": " + why
                           ? why
                           : fmt::format("{}; inside it, {}", why, inner));
  }
}

}  // namespace

bool draws_random_numbers(Catalog& catalog, const Node& call) {
  return catalog.facts(call.op).is_random() && !is_zero(call, "dropout_p") &&
         !is_zero(call, "train") && !is_zero(call, "training");
}

std::vector<Decision> offer_nodes(Delegation& delegation, const Block& block) {
  Screen screen(delegation, block);
  std::vector<Decision> decisions;
  decisions.reserve(block.nodes.size());
  for (const Node& node : block.nodes) decisions.push_back(screen.judge(node, decisions.size()));
  ask_delegate(delegation, block, decisions);
  return decisions;
}

}  // namespace opyard::core::graph
