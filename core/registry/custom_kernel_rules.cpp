#include "core/registry/custom_kernel_rules.hpp"

#include <algorithm>

#include "core/registry/custom_definition_rules.hpp"
#include "core/registry/formula.hpp"
#include "core/registry/not_found.hpp"
#include "core/support/fail.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

std::string noun_for(const Kernel& kernel) {
  switch (kernel.role) {
    case Role::Device:
      return fmt::format("an impl for {}", to_lower(kernel.key->name));
    case Role::Factory:
      return "a factory impl";
    case Role::Abstract:
      return "an abstract impl";
    case Role::Save:
      return "a save_for_backward";
    case Role::Backward:
      return "a backward";
    case Role::Raw:
      break;
  }
  return fmt::format("a raw {} {}", kernel.key->name,
                     kernel.is_fallthrough() ? "fallthrough" : "kernel");
}

bool already_serves(const Kernel& other, const Kernel& kernel) {
  if (other.pattern != nullptr) return false;  // it serves only for want of anything else
  const Key& key = *other.key;
  switch (kernel.role) {
    case Role::Device:
      return &key == kernel.key || key.is_composite();
    case Role::Factory:
      return &key == kernel.key || key.is_composite() || key.kind == KeyKind::BackendSelect;
    case Role::Abstract:
      return &key == kernel.key || key.kind == KeyKind::Implicit;
    default:
      return (kernel.role == Role::Backward || other.role != Role::Backward) &&
             (key.is_autograd() || key.kind == KeyKind::Implicit);
  }
}

const char* advice_against(const Kernel& other, const Kernel& kernel) {
  if (other.key->kind == KeyKind::Implicit && kernel.role >= Role::Abstract) {
    return "Its shapes and gradients come from the operators that it calls, so it needs none.";
  }
  if (other.origin.owner != kernel.origin.owner && !other.origin.plugin().empty()) {
    return "Exclude the operator for that plugin in the manifest, or override it through the raw "
           "library API.";
  }
  if (other.role == kernel.role) return "Release that one first.";
  return "Release that one first, or override it through the raw library API.";
}

void require_device_type(const Kernel& kernel) {
  const Key& key = *kernel.key;
  if (key.slot == kMetaSlot) {
    fail(OY_INVALID_ARGUMENT, "{} gives {} an impl for meta. Register it with impl_abstract.",
         kernel.origin.describe(), kernel.op->full_name);
  }
  if (key.kind != KeyKind::Backend && (key.kind != KeyKind::Unprovided || key.is_autograd())) {
    fail(OY_INVALID_ARGUMENT,
         "{} gives {} an impl for {}, which is not a device type. Name one such as \"cpu\", or use "
         "the raw library API.",
         kernel.origin.describe(), kernel.op->full_name, key.name);
  }
}

bool is_tensor_list(const Type& type) {
  return type.kind == TypeKind::List && type.elements.front().kind == TypeKind::Tensor;
}

bool is_tensor_or_none(const Type& type) { return without_optional(type).kind == TypeKind::Tensor; }

bool can_take_gradient(const Type& declared) {
  const Type& type = without_optional(declared);
  return is_tensor_or_none(type.kind == TypeKind::List ? type.elements.front() : type);
}

bool can_give_gradient(const Type& type) {
  constexpr std::array kPlain = {TypeKind::Tensor, TypeKind::Int, TypeKind::SymInt, TypeKind::Float,
                                 TypeKind::Bool};
  return is_tensor_list(type) || std::ranges::count(kPlain, type.kind) > 0;
}

std::string objection_to_schema(const Schema& schema, bool may_alias) {
  const std::string impurity = describe_impurity(schema);
  if (!impurity.empty() && (!may_alias || schema.results.empty())) {
    return fmt::format("it {}, and must be functional{}.", impurity,
                       schema.results.empty() ? "" : " unless the flags have OY_BACKWARD_ALIASES");
  }
  for (const Parameter& argument : schema.arguments) {
    if (holds_tensors(argument.type) && !can_take_gradient(argument.type)) {
      return fmt::format("argument \"{}\" is of type {}, and tensors must be in one flat list.",
                         argument.name, to_string(argument.type));
    }
    const bool is_returned =
        argument.alias != "!" &&
        std::ranges::count(schema.results, argument.alias, &Parameter::alias) > 0;
    if (argument.is_written() && !is_returned) {
      return fmt::format("it writes to argument \"{}\", and does not return that.", argument.name);
    }
  }
  for (const Parameter& result : schema.results) {
    if (can_give_gradient(result.type)) continue;
    return fmt::format("it returns {}, and may return only Tensor, Tensor[], int, float and bool.",
                       to_string(result.type));
  }
  return "";
}

std::string objection_to_marks(const std::vector<uint8_t>& marks, const Schema& schema) {
  if (marks.size() != schema.results.size()) {
    return fmt::format("it has {}, but output_differentiability has {}. Give one for each result.",
                       count_of(schema.results.size(), "result"), count_of(marks.size(), "item"));
  }
  for (size_t i = 0; i < marks.size(); ++i) {
    if (marks[i] == 0 || holds_tensors(schema.results[i].type)) continue;
    return fmt::format(
        "output_differentiability is true for result {}, which is of type {}. Only tensors can be "
        "differentiable.",
        i, to_string(schema.results[i].type));
  }
  return "";
}

}  // namespace

void require_room_for(const Kernel& kernel, const Registry& registry, Arrival arrival) {
  const OperatorEntry& op = *kernel.op;
  if (op.definition == nullptr && arrival == Arrival::Alone) {
    refuse_undefined(registry, op.full_name);
  }
  if (kernel.role == Role::Device) require_device_type(kernel);
  const Kernel* rival = kernel.role == Role::Save ? op.save : nullptr;
  for (const Kernel* other : op.kernels) {
    if (stacks_on_top(*other, arrival)) continue;
    if (rival == nullptr && other->is_callable() && already_serves(*other, kernel)) rival = other;
  }
  // An excluded kernel takes nothing from anyone, which is how a manifest settles such a clash.
  if (rival != nullptr && (kernel.excluded_by == nullptr || rival == op.save)) {
    fail(OY_CONFLICT, "{} gives {} {}, but it already has {} from {}.\n  {}",
         kernel.origin.describe(), op.full_name, noun_for(kernel),
         rival->role == kernel.role ? "one" : noun_for(*rival), rival->origin.describe(),
         advice_against(*rival, kernel));
  }
  if (op.definition == nullptr) return;
  if (const std::string why = objection_to_formula(kernel, *op.definition); !why.empty()) {
    throw Error(OY_INVALID_ARGUMENT, why);
  }
}

std::string objection_to_formula(const Kernel& kernel, const Definition& definition) {
  if (kernel.role != Role::Save && kernel.role != Role::Backward) return "";
  const Formula& formula = *Formula::in(kernel.state);
  const Schema& schema = definition.schema;
  std::string why = objection_to_schema(schema, (formula.flags & OY_BACKWARD_ALIASES) != 0);
  if (why.empty() && formula.differentiable)
    why = objection_to_marks(*formula.differentiable, schema);
  if (why.empty()) return why;
  return fmt::format("{} cannot give {} {}: {}\n  Its schema is {}", kernel.origin.describe(),
                     to_string(schema.name), noun_for(kernel), why, to_string(schema));
}

std::string missing_registration(const Key& key) {
  if (key.kind == KeyKind::Undefined) {
    return "No tensor gives the call a device, so it needs a factory impl. Register one with "
           "impl_factory.";
  }
  if (key.slot == kMetaSlot) {
    return "Meta and fake tensors need an abstract impl. Register one with impl_abstract.";
  }
  return fmt::format("Register an impl for this device type, with impl(\"{}\").",
                     to_lower(key.name));
}

}  // namespace opyard::core
