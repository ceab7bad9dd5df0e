// Finds, by trials on meta, the casts that a call needs to give the dtypes that were recorded. They
// are missing from an export that was made inside torch.autocast, or with another default dtype,
// and for operators whose own calls were autocast.
#include <algorithm>
#include <set>

#include "core/support/fail.hpp"
#include "program/model/recorded_dtypes.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

class CastRestorer {
 public:
  CastRestorer(Catalog& catalog, Graph& graph)
      : catalog_(catalog), graph_(graph), is_used_(find_used(graph)) {}

  void run(Block& block) {
    std::vector<Node> nodes;
    nodes.reserve(block.nodes.size());
    for (Node& node : block.nodes) {
      for (Block& branch : node.branches) run(branch);
      if (node.kind == Node::Kind::Call) restore(node, nodes);
      nodes.push_back(std::move(node));
    }
    block.nodes = std::move(nodes);
  }

 private:
  enum class Outcome : uint8_t { AsRecorded, Otherwise, WrongOperands, Unknown };
  struct Trial {
    Outcome outcome;
    DType made = DType::Float32;  // these two tell of the first result that is otherwise
    ValueId result = 0;
  };

  void restore(Node& call, std::vector<Node>& nodes) {
    const std::optional<DType> wanted = first_result_dtype(call);
    if (!wanted || !is_floating(*wanted) || !is_in_doubt(call, *wanted)) return;
    auto signature = std::pair(signature_of(graph_, call), *wanted);
    if (need_no_cast_.contains(signature)) return;
    const Trial plain = trial_of(call);
    if (plain.outcome == Outcome::AsRecorded || plain.outcome == Outcome::Unknown) {
      need_no_cast_.insert(std::move(signature));
      return;
    }
    if (is_autocast_dtype(*wanted) && try_casting(call, is_autocast_dtype, *wanted, nodes)) return;
    if (plain.outcome == Outcome::WrongOperands) return;  // check_dtypes() or a run says so
    const auto is_whole = [](DType dtype) { return !is_floating(dtype); };
    if (plain.made == DType::Float32 &&
        (try_naming(call, *wanted) || try_casting(call, is_whole, *wanted, nodes))) {
      return;
    }
    fail(OY_NOT_IMPLEMENTED,
         "{} gives {} where the export recorded {}, and no cast of its operands mends that. If "
         "torch.autocast or another default dtype was in force, call run_decompositions() there "
         "before saving, or write the cast in the model.",
         describe(call), to_string(plain.made), to_string(graph_.values[plain.result].dtype));
  }

  std::optional<DType> first_result_dtype(const Node& call) const {
    std::optional<DType> first;
    for_each_result(call, [&](ValueId value) {
      if (!first && graph_.values[value].example) first = graph_.values[value].dtype;
    });
    return first;
  }

  // Most calls stay in one dtype, and need no trial.
  bool is_in_doubt(const Node& call, DType wanted) const {
    bool has_floats = false;
    bool are_mixed = false;
    for_each_use(call, [&](ValueId value) {
      const ValueInfo& info = graph_.values[value];
      if (!info.example || !is_floating(info.dtype)) return;
      has_floats = true;
      are_mixed |= info.dtype != wanted;
    });
    return has_floats ? are_mixed : wanted != DType::Float32;
  }

  Trial trial_of(Node call) {
    std::vector<Value> results;
    try {
      catalog_.normalize(graph_, call);
      results = catalog_.try_on_meta(call, catalog_.example_arguments(graph_, call));
    } catch (const Error& error) {
      return {error.code() == OY_TYPE_MISMATCH ? Outcome::WrongOperands : Outcome::Unknown};
    }
    for (size_t i = 0; i < std::min(results.size(), call.results.size()); ++i) {
      const Operand& target = call.results[i];
      const oy_value& made = results[i].get();
      if (target.kind != Operand::Kind::Computed || made.tag != OY_TAG_TENSOR) continue;
      const DType dtype = from_c(made.as_tensor->dtype);
      if (dtype != graph_.values[target.value].dtype && (i == 0 || is_used_[target.value])) {
        return {Outcome::Otherwise, dtype, target.value};
      }
    }
    return {Outcome::AsRecorded};
  }

  bool try_casting(Node& call, bool (*chosen)(DType), DType dtype, std::vector<Node>& nodes) {
    const std::vector<Parameter>& parameters = catalog_.facts(call.op).schema.arguments;
    const size_t value_count = graph_.values.size();
    const size_t node_count = nodes.size();
    Node changed = call;
    for (Argument& argument : changed.arguments) {
      const auto parameter = std::ranges::find(parameters, argument.name, &Parameter::name);
      if (parameter == parameters.end() || parameter->is_written()) continue;
      cast_tensors(argument.operand, chosen, dtype, graph_.values, nodes);
    }
    if (adopt_if_right(call, std::move(changed))) return true;
    graph_.values.resize(value_count);
    nodes.resize(node_count);
    return false;
  }

  // For an operator that has an argument `dtype`.
  bool try_naming(Node& call, DType dtype) {
    const Operand* given = find_argument(call, "dtype");
    if (given != nullptr && tag_of(graph_.values, *given) != OY_TAG_NONE) return false;
    Node changed = call;
    std::erase_if(changed.arguments, [](const Argument& each) { return each.name == "dtype"; });
    changed.arguments.push_back({"dtype", Operand::of(oy_value_dtype(to_c(dtype)))});
    return adopt_if_right(call, std::move(changed));
  }

  bool adopt_if_right(Node& call, Node changed) {
    if (trial_of(changed).outcome != Outcome::AsRecorded) return false;
    call = std::move(changed);
    return true;
  }

  Catalog& catalog_;
  Graph& graph_;
  const std::vector<bool> is_used_;
  std::set<std::pair<DTypeSignature, DType>> need_no_cast_;
};

}  // namespace

void restore_implicit_casts(Catalog& catalog, Program& program) {
  CastRestorer(catalog, program.graph).run(program.graph.body);
}

}  // namespace opyard::core::graph
