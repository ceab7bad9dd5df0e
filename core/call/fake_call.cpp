#include "core/call/fake_call.hpp"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "core/abstract/mode_scope.hpp"
#include "core/call/awareness.hpp"
#include "core/call/call_errors.hpp"
#include "core/call/device_call.hpp"
#include "core/call/fake_values.hpp"
#include "core/registry/accepted_dtypes.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/symbolic_values.hpp"

namespace opyard::core {
namespace {

template <class Visit>
void for_each_mode(const oy_value& value, const Visit& visit) {
  for_each_symbol(value, [&](const oy_symbol& symbol) { visit(symbol.mode); });
  for_each_tensor(value, [&](const oy_tensor* tensor) {
    if (tensor->fake_mode != nullptr) visit(tensor->fake_mode);
  });
}

void require_own_mode(const std::vector<Value>& results, const oy_fake_mode* mode) {
  for (size_t i = 0; i < results.size(); ++i) {
    for_each_mode(results[i].get(), [&](const oy_fake_mode* other) {
      if (other == mode) return;
      fail(OY_PLUGIN_FAILED, "result {} belongs to another fake mode than the call does.", i);
    });
  }
}

oy_error* run_in_mode(const Table& table, const Kernel& kernel, bool at_backend, Traits keys,
                      Arguments arguments, oy_value* results) {
  oy_fake_mode* mode = thread_mode(table.op->runtime);
  std::vector<Value> owned;
  std::vector<oy_value> given(arguments.begin(), arguments.end());
  if (at_backend) owned = without_data(table, arguments, mode);
  std::transform(owned.begin(), owned.end(), given.begin(),
                 [](const Value& value) { return value.get(); });

  std::vector<oy_value> written(table.result_count);
  std::vector<Value> made(table.result_count);
  {
    const RunningKernel running(table, kernel, mode);
    if (oy_error* outcome =
            run_kernel(table, kernel, keys, given.data(), written.data(), nullptr)) {
      return outcome;
    }
  }
  std::transform(written.begin(), written.end(), made.begin(), Value::adopt);
  oy_error* error = guarded([&] {
    require_own_mode(made, mode);
    if (at_backend) make_results_fake(made, kernel, given, mode);
  });
  if (error != nullptr) {
    name_kernel_in(error, table, kernel);
    return error;
  }
  require_aware_caller(table, given, made, mode);
  std::transform(made.begin(), made.end(), results, [](Value& each) { return each.release(); });
  return nullptr;
}

}  // namespace

oy_fake_mode* mode_of_call(const Table& table, const oy_value* arguments, Traits traits) {
  oy_fake_mode* found = thread_mode(table.op->runtime);
  if ((traits & kFake) == 0) return found;
  const Parameter* source = nullptr;
  const std::vector<Parameter>& parameters = table.definition->schema.arguments;
  for (size_t i = 0; i < parameters.size(); ++i) {
    for_each_mode(arguments[i], [&](oy_fake_mode* mode) {
      if (mode->runtime != table.op->runtime) {
        fail(OY_INVALID_ARGUMENT,
             "cannot call {}: argument \"{}\" belongs to a fake mode of another runtime.",
             table.op->name, parameters[i].name);
      }
      if (found == nullptr) std::tie(found, source) = std::pair(mode, &parameters[i]);
      if (mode == found) return;
      fail(OY_INVALID_ARGUMENT,
           "cannot call {}: argument \"{}\" belongs to another fake mode than {}.\n"
           "  Make all of a call's fake tensors and symbols in one mode.",
           table.op->name, parameters[i].name,
           source != nullptr ? fmt::format("\"{}\" does", source->name) : "this thread is in");
    });
  }
  return found;
}

Traits fake_traits(const Table& table, Traits traits) {
  bool has_backend = (traits & kBackendKeys) != 0;
  if ((traits & kRedispatched) == 0) {
    has_backend = true;
    if ((Runtime::from(table.op->runtime).this_thread().keys.excluded & bit(kMetaSlot)) != 0) {
      fail(OY_NOT_IMPLEMENTED,
           "cannot call {} in a fake mode: this thread excludes Meta, which serves all fake calls.",
           table.op->name);
    }
  }
  return (traits & ~kBackendKeys) | kFake | (has_backend ? bit(kMetaSlot) : 0);
}

oy_error* try_fake_candidate(const Table& table, const Kernel* const* candidate, Stop stop,
                             Traits keys, Traits traits, const oy_value* arguments,
                             oy_value* results) {
  const Kernel& kernel = **candidate;
  const Arguments given(arguments, table.argument_count);
  const bool at_backend = stop.key <= bit(kMetaSlot);
  if (AcceptedDTypes(kernel, nullptr).first_refused(dtype_uses(given)) != nullptr) return &declined;
  if ((traits & kSymbolic) != 0 && !takes_symbols(kernel)) {
    if (at_backend) return &declined;
    refuse_unaware(table, kernel, arguments);
  }
  // A fallback would say that there is no kernel, and hide why the one that is there was passed
  // over.
  const Kernel& first = **table.candidates_at(stop.entry);
  if (at_backend && kernel.is_fallback() && (traits & kSymbolic) != 0 && !takes_symbols(first)) {
    return &declined;
  }
  if (at_backend && !takes_mixed_devices(kernel)) {
    if (const auto mixed = describe_mixed_devices(table, device_of_tensors(given), arguments)) {
      return pass_on_mixed_devices(candidate, *mixed);
    }
  }
  return run_in_mode(table, kernel, at_backend, keys, given, results);
}

}  // namespace opyard::core
