// Fits a node to its operator's schema. A file gives each argument as the Python value that it
// was, whatever the schema says: a number for a Tensor, say.
#include <algorithm>

#include "core/registry/type_check.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "program/passes/plan.hpp"

namespace opyard::core::graph {
namespace {

class Binder {
 public:
  Binder(const Graph& graph, Device device, Step& step)
      : graph_(graph),
        device_(device),
        step_(step),
        node_(*step.node),
        definition_(*step.op->definition),
        schema_(definition_.schema) {}

  void run() {
    std::vector<const Operand*> given(schema_.arguments.size());
    for (const Argument& argument : node_.arguments) {
      const auto found = std::ranges::find(schema_.arguments, argument.name, &Parameter::name);
      if (found == schema_.arguments.end()) {
        refuse(fmt::format("has an argument \"{}\", which the operator lacks", argument.name));
      }
      if (std::exchange(given[found - schema_.arguments.begin()], &argument.operand) != nullptr) {
        refuse(fmt::format("has the argument \"{}\" twice", argument.name));
      }
    }
    step_.constants.resize(given.size());
    for (size_t i = 0; i < given.size(); ++i) bind(i, given[i]);
    move_to_device();
    check_results();
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    fail(OY_TYPE_MISMATCH, "{} {}.\n  The operator is {}, from {}.", describe(node_), problem,
         to_string(schema_), definition_.origin.describe());
  }

  void bind(size_t index, const Operand* operand) {
    const Parameter& parameter = schema_.arguments[index];
    Value& constant = step_.constants[index];
    if (operand == nullptr) {
      if (!definition_.defaults.empty() && definition_.defaults[index].get().tag != OY_TAG_UNSET) {
        constant = Value::copy_of(definition_.defaults[index].get());
        return;
      }
      refuse(fmt::format("lacks the argument \"{}\"", parameter.name));
    }
    if (operand->kind == Operand::Kind::Constant) {
      constant = convert_literal(operand->constant->get(), parameter.type);
      if (constant.get().tag != OY_TAG_UNSET) return;
    } else if (const auto form = form_for(*operand, parameter.type)) {
      step_.patches.push_back({index, operand, *form});
      if (form == Patch::Form::Ints) step_.int_count += operand->items.size();
      return;
    }
    refuse(fmt::format("has an argument \"{}\" that is no {}", parameter.name,
                       to_string(parameter.type)));
  }

  std::optional<Patch::Form> form_for(const Operand& operand, const Type& type) const {
    if (can_be(operand, type)) {
      const bool is_ints =
          operand.kind == Operand::Kind::List && has_tag(plain_tags_of(type), OY_TAG_INT_LIST);
      return is_ints ? Patch::Form::Ints : Patch::Form::AsItIs;
    }
    const bool wants_tensor = without_optional(type).kind == TypeKind::Tensor;
    if (wants_tensor && operand.kind == Operand::Kind::Computed) return Patch::Form::Tensor;
    return std::nullopt;
  }

  // Whether the dispatcher takes it, or converts it by itself.
  bool can_be(const Operand& operand, const Type& type) const {
    if (operand.kind == Operand::Kind::List) {
      const Type& list = without_optional(type);
      return list.kind == TypeKind::List &&
             std::ranges::all_of(operand.items, [&](const Operand& item) {
               return can_be(item, list.elements[0]);
             });
    }
    const bool is_constant = operand.kind == Operand::Kind::Constant;
    const oy_value like = is_constant ? operand.constant->get()
                                      : oy_value_tagged(graph_.values[operand.value].tag, 0);
    if (like.tag == OY_TAG_TENSOR) return has_tag(plain_tags_of(type), OY_TAG_TENSOR);
    return convert(like, type).get().tag != OY_TAG_UNSET;
  }

  // A factory that names no device would otherwise make its result on cpu.
  void move_to_device() {
    const bool is_factory = std::ranges::none_of(
        schema_.arguments, [](const Parameter& each) { return holds_tensors(each.type); });
    for (size_t i = 0; i < schema_.arguments.size(); ++i) {
      const oy_tag tag = step_.constants[i].get().tag;
      const bool is_device = without_optional(schema_.arguments[i].type).kind == TypeKind::Device;
      if (is_device && (tag == OY_TAG_DEVICE || is_factory)) {
        step_.constants[i] = Value::adopt(oy_value_device(to_c(device_)));
      }
    }
  }

  void check_results() {
    step_.result_count = schema_.results.size();
    const auto is_dropped = [](const Operand& each) {
      return each.kind == Operand::Kind::Constant;
    };
    if (std::ranges::all_of(node_.results, is_dropped)) return;
    if (node_.results.size() != schema_.results.size()) {
      refuse(fmt::format("has {}", count_of(node_.results.size(), "result")));
    }
    for (size_t i = 0; i < node_.results.size(); ++i) {
      if (is_dropped(node_.results[i]) || can_be(node_.results[i], schema_.results[i].type))
        continue;
      refuse(fmt::format("has a result that is no {}", to_string(schema_.results[i].type)));
    }
  }

  const Graph& graph_;
  const Device device_;
  Step& step_;
  const Node& node_;
  const Definition& definition_;
  const Schema& schema_;
};

}  // namespace

void bind_call(const Graph& graph, Device device, Step& step) { Binder(graph, device, step).run(); }

}  // namespace opyard::core::graph
