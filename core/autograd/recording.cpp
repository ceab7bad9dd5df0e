#include "core/autograd/recording.hpp"

#include "core/autograd/fingerprint.hpp"
#include "core/autograd/leaf.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

template <class Visit>
void for_each_written(const Table& table, const oy_value* arguments, const Visit& visit) {
  const std::vector<Parameter>& parameters = table.definition->schema.arguments;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].is_written()) continue;
    for_each_tensor(arguments[i], [&](oy_tensor* tensor) { visit(parameters[i], tensor); });
  }
}

// Each tensor has a history of its own, so a write through one would leave the others' wrong.
const char* objection_to_writing(const oy_tensor* tensor) {
  if (!is_floating(from_c(tensor->dtype))) return nullptr;
  if (requires_grad(tensor) && made_by(tensor) == nullptr) {
    return "is a leaf that requires grad.\n  To update it, call this in no-grad mode";
  }
  if (is_alone_on_storage(tensor)) return nullptr;
  return "is a view or has views, and gradients through such a write are not supported.\n  Write "
         "to a clone, or compute a new tensor";
}

}  // namespace

const Parameter* first_requiring_grad(const Table& table, const oy_value* arguments) {
  bool found = false;
  for (size_t i = 0; i < table.argument_count; ++i) {
    for_each_tensor(arguments[i], [&](const oy_tensor* tensor) { found |= requires_grad(tensor); });
    if (found) return &table.definition->schema.arguments[i];
  }
  return nullptr;
}

std::vector<oy_tensor*> written_tensors(const Table& table, const oy_value* arguments) {
  std::vector<oy_tensor*> written;
  for_each_written(table, arguments,
                   [&](const Parameter&, oy_tensor* tensor) { written.push_back(tensor); });
  return written;
}

// The count would spoil the graphs that have saved these tensors.
void refuse_write(const Table& table, const oy_value* arguments, const Parameter& parameter,
                  std::string_view objection) {
  for_each_written(table, arguments, [](const Parameter&, const oy_tensor* unwritten) {
    TensorObject::from(unwritten).shared_storage().version.take_back_write();
  });
  fail(OY_GRADIENT_FAILED, "{} cannot write in place to argument \"{}\", which {}.", table.op->name,
       parameter.name, objection);
}

void require_recordable_writes(const Table& table, const oy_value* arguments) {
  if (!table.definition->writes_arguments) return;
  for_each_written(table, arguments, [&](const Parameter& parameter, const oy_tensor* tensor) {
    if (const char* objection = objection_to_writing(tensor)) {
      refuse_write(table, arguments, parameter, objection);
    }
  });
}

uint64_t state_of(std::span<const oy_value> values, const Origin& user) {
  uint64_t state = is_trusted(user) ? 0 : fingerprint(values);
  for (const oy_value& value : values) {
    for_each_tensor(value, [&](const oy_tensor* tensor) { state += kHost.tensor_version(tensor); });
  }
  return state;
}

void require_whole_formula(const Table& table) {
  if (table.lone_half == nullptr) return;
  const bool has_save = table.lone_half->role == Role::Save;
  fail(OY_GRADIENT_FAILED,
       "{} has a {} from {}, but no {}.\n  Register that with impl_{}: an operator needs both or "
       "neither.",
       table.op->name, has_save ? "save_for_backward" : "backward",
       table.lone_half->origin.describe(), has_save ? "backward" : "save_for_backward",
       has_save ? "backward" : "save_for_backward");
}

void set_result_history(oy_value& result, Edge history) {
  if (TensorObject::from(result.as_tensor).references.load(std::memory_order_acquire) > 1) {
    release_tensor(std::exchange(result.as_tensor, detach(result.as_tensor).release()));
  }
  set_history(result.as_tensor, std::move(history));
}

}  // namespace opyard::core
