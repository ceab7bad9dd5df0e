// Calls that only hand their argument on cost time, and would stand in the way of patterns.
#include <algorithm>
#include <array>
#include <numeric>

#include "program/passes/aliases.hpp"
#include "program/passes/layouts.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

constexpr auto kAlwaysIdentities =
    std::to_array<std::string_view>({"aten::alias", "aten::detach", "aten::lift_fresh"});
constexpr auto kDropouts =
    std::to_array<std::string_view>({"aten::dropout", "aten::feature_dropout",
                                     "aten::alpha_dropout", "aten::feature_alpha_dropout"});
constexpr auto kConversions = std::to_array<std::string_view>(
    {"aten::to.dtype", "aten::to.dtype_layout", "aten::to.device", "aten::type_as"});

// Also if the operator has no such argument.
bool is_off(const Node& call, std::string_view name) {
  const Operand* operand = find_argument(call, name);
  if (operand == nullptr) return true;
  if (operand->kind != Operand::Kind::Constant) return false;
  const oy_value& value = operand->constant->get();
  return value.tag == OY_TAG_NONE || (value.tag == OY_TAG_BOOL && value.as_int == 0) ||
         (value.tag == OY_TAG_MEMORY_FORMAT && value.as_int == OY_FORMAT_PRESERVE);
}

class IdentityDropper {
 public:
  IdentityDropper(Catalog& catalog, Program& program)
      : catalog_(catalog),
        graph_(program.graph),
        aliases_(catalog, program),
        original_(graph_.values.size()) {
    std::iota(original_.begin(), original_.end(), 0);
  }

  void run(Block& block) {
    const Substitution renamed = [&](ValueId value) { return Operand::of(original_[value]); };
    std::vector<Node> kept;
    for (Node& node : block.nodes) {
      for (Argument& argument : node.arguments) substitute(argument.operand, renamed);
      for (Block& branch : node.branches) run(branch);
      if (!drop(node)) kept.push_back(std::move(node));
    }
    block.nodes = std::move(kept);
    for (Operand& output : block.outputs) substitute(output, renamed);
  }

 private:
  bool is_identity(const Node& call, ValueId source, ValueId result) const {
    // A conversion that changes nothing gives the very tensor, so no write could tell.
    const bool converts = std::ranges::count(kConversions, call.op) > 0;
    if (!converts && (aliases_.may_change[source] || aliases_.may_change[result])) return false;
    const ValueInfo& before = graph_.values[source];
    const ValueInfo& after = graph_.values[result];
    if (!before.example || !after.example || before.dtype != after.dtype) return false;
    if (std::ranges::count(kAlwaysIdentities, call.op) > 0) return true;
    if (std::ranges::count(kDropouts, call.op) > 0) return is_off(call, "train");
    if (!is_off(call, "memory_format")) return false;
    if (converts) return is_off(call, "copy") && has_its_dtype(call, source);
    // The caller may write to an output, and so could tell a copy from its source.
    return call.op == "aten::clone" && !aliases_.in_outputs[result] && !is_read_raw_[result] &&
           !before.example->strides.empty() && before.example->strides == after.example->strides;
  }

  bool drop(const Node& node) {
    if (node.kind != Node::Kind::Call || node.arguments.empty()) return false;
    const Operand& source = node.arguments[0].operand;
    if (source.kind != Operand::Kind::Computed) return false;
    // A run checks the dtype of each input and each result anyway.
    const bool is_check = node.op == "aten::_assert_tensor_metadata" && is_off(node, "size") &&
                          is_off(node, "stride") && has_its_dtype(node, source.value);
    const bool has_result =
        node.results.size() == 1 && node.results[0].kind == Operand::Kind::Computed;
    if (!is_check && !(has_result && is_identity(node, source.value, node.results[0].value))) {
      return false;
    }
    if (catalog_.server(node.op, graph_, node).is_particular()) return false;
    if (has_result) original_[node.results[0].value] = source.value;
    return true;
  }

  // Whether `value` has the dtype that the call names, if any.
  bool has_its_dtype(const Node& call, ValueId value) const {
    if (const Operand* other = find_argument(call, "other")) {
      return other->kind == Operand::Kind::Computed &&
             graph_.values[other->value].dtype == graph_.values[value].dtype;
    }
    const Operand* dtype = find_argument(call, "dtype");
    return is_off(call, "dtype") ||
           (dtype->kind == Operand::Kind::Constant &&
            from_c(dtype->constant->get().as_dtype) == graph_.values[value].dtype);
  }

  Catalog& catalog_;
  Graph& graph_;
  const Aliases aliases_;
  const std::vector<bool> is_read_raw_ = find_read_raw(graph_, aliases_);
  std::vector<ValueId> original_;
};

}  // namespace

void drop_identities(Catalog& catalog, Program& program) {
  IdentityDropper(catalog, program).run(program.graph.body);
}

}  // namespace opyard::core::graph
