#include "core/host/custom_op.hpp"

#include "core/autograd/record_call.hpp"
#include "core/registry/custom_definition_rules.hpp"
#include "core/registry/look_up.hpp"
#include "core/registry/not_found.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

// The descriptor's state is taken first, so that it is destroyed whatever is wrong with the rest.
template <class Descriptor, class Complete>
oy_registration add_formula(Library& library, const Descriptor& descriptor, Role role,
                            const Complete& complete) {
  const auto formula = holder_of(descriptor.state, descriptor.destroy_state, [&] {
    return std::make_shared<Formula>(descriptor.state, descriptor.destroy_state);
  });
  formula->origin = library.origin_at(descriptor.file, descriptor.line);
  formula->flags = descriptor.flags;
  located(formula->origin, [&] {
    require_known(descriptor.flags, OY_BACKWARD_SYMBOLIC, "the descriptor's `flags`");
    required(descriptor.op, "the descriptor's `op`");
    required(descriptor.function, "the descriptor's `function`");
    complete(*formula);
  });
  const bool is_symbolic = (descriptor.flags & OY_BACKWARD_SYMBOLIC) != 0;
  return library.implement(
      {.struct_size = sizeof(oy_kernel),
       .file = descriptor.file,
       .line = descriptor.line,
       .flags = is_symbolic ? uint32_t{OY_KERNEL_SYMBOLIC} : 0,
       .op = descriptor.op,
       .function = record_call,
       .state = new Formula::Shared(formula),
       .destroy_state = [](void* state) { delete static_cast<Formula::Shared*>(state); }},
      role);
}

}  // namespace

const OperatorEntry& define_custom_op(Library& library, const oy_custom_op& descriptor) {
  const Origin origin = library.origin_at(descriptor.file, descriptor.line);
  std::unique_ptr<Definition> definition = located(origin, [&] {
    Schema schema = custom_schema(required(descriptor.name, "oy_custom_op.name"),
                                  required(descriptor.schema, "oy_custom_op.schema"));
    auto made = library.make_definition(origin, std::move(schema), descriptor.tags);
    const std::string_view signature = text_or_empty(descriptor.signature);
    if (!signature.empty() && !made->has_signature(signature)) {
      fail(OY_TYPE_MISMATCH,
           "the schema\n    {}\n  does not fit its function, which is\n    {}\n  Correct one of "
           "them, or let the schema be inferred.",
           to_string(made->schema), signature);
    }
    return made;
  });
  definition->is_custom = true;
  const std::string name = to_string(definition->schema.name);
  library.add_definition(std::move(definition));
  return operator_handle(Runtime::from(library.runtime), name);
}

const OperatorEntry& wrap_operator(Library& library, std::string_view name) {
  Runtime& runtime = Runtime::from(library.runtime);
  const bool is_staging =
      runtime.read([&](const Registry&) { return library.owner().phase == Owner::Phase::Staging; });
  return is_staging ? operator_handle(runtime, name) : find_operator(runtime, name);
}

const OperatorEntry& find_custom_op(Library& library, std::string_view name) {
  const OperatorEntry& op = wrap_operator(library, name);
  Runtime::from(library.runtime).read([&](const Registry& registry) {
    const Definition* definition = op.definition;
    if (definition == nullptr) definition = library.owner().root->find_definition(op);
    if (definition == nullptr) refuse_undefined(registry, op.full_name);
    if (definition->is_custom) return;
    fail(OY_NOT_FOUND,
         "{} is not a custom operator: {} defines it as a raw one. To add to it, wrap it.",
         op.full_name, definition->origin.describe());
  });
  return op;
}

void destroy_custom_op(Library& library, std::string_view name) {
  Runtime& runtime = Runtime::from(library.runtime);
  const OperatorEntry& op = operator_handle(runtime, name);
  runtime.write([&](Registry& registry) {
    if (library.owner().root->release_custom(op, registry) > 0) return;
    if (op.definition == nullptr) refuse_undefined(registry, op.full_name);
    fail(OY_NOT_FOUND,
         "cannot destroy {}: {} has registered nothing for it as a custom operator. Its definition "
         "is from {}.",
         op.full_name, library.owner().describe(), op.definition->origin.describe());
  });
}

oy_registration add_save_for_backward(Library& library, const oy_save_for_backward& descriptor) {
  return add_formula(library, descriptor, Role::Save,
                     [&](Formula& formula) { formula.save = descriptor.function; });
}

oy_registration add_backward(Library& library, const oy_backward& descriptor) {
  return add_formula(library, descriptor, Role::Backward, [&](Formula& formula) {
    formula.backward = descriptor.function;
    const uint8_t* marks = descriptor.output_differentiability;
    if (descriptor.output_count > 0) required(marks, "oy_backward.output_differentiability");
    if (marks != nullptr) formula.differentiable.emplace(marks, marks + descriptor.output_count);
  });
}

}  // namespace opyard::core
