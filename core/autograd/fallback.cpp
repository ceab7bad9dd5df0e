#include "core/autograd/fallback.hpp"

#include <string_view>
#include <utility>

#include "core/autograd/no_backward.hpp"
#include "core/autograd/recording.hpp"
#include "core/call/call.hpp"
#include "core/call/frame.hpp"
#include "core/registry/precedence.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

constexpr Excuse kNoBuiltInBackward = {
    "opyard has no backward for it",
    "Detach its inputs, compute it from other operators, or wrap it and register one with "
    "impl_backward."};
constexpr Excuse kNoBackward = {
    "it has no backward",
    "Register one with impl_backward. If its kernels call only differentiable operators, or it has "
    "no gradient, register a fallthrough for the Autograd key."};

}  // namespace

oy_autograd_fallback fallback_mode_of(const Table& table) {
  if (needs_own_backward(*table.definition)) return OY_AUTOGRAD_ERROR;
  return Runtime::from(table.op->runtime).autograd_fallback.load();
}

oy_error* decompose_for_gradients(const oy_call* call, const oy_value* arguments,
                                  oy_value* results) {
  const bool is_needed = first_requiring_grad(Frame::from(call).table, arguments) != nullptr;
  return is_needed ? &declined : redispatch(call, arguments, results);
}

oy_error* autograd_fallback(const oy_call* call, const oy_value* arguments, oy_value* results) {
  const Table& table = Frame::from(call).table;
  oy_error* outcome = nullptr;
  oy_error* own_error = guarded([&] {
    require_whole_formula(table);
    const Parameter* needy = first_requiring_grad(table, arguments);
    if (needy != nullptr && table.definition->is_custom) {
      fail(OY_GRADIENT_FAILED,
           "the custom operator {} has no backward, but argument \"{}\" requires grad.\n  Register "
           "impl_save_for_backward and impl_backward, or call it in no-grad mode or on detached "
           "tensors.",
           table.op->name, needy->name);
    }
    const oy_autograd_fallback mode = fallback_mode_of(table);
    if (needy == nullptr || mode == OY_AUTOGRAD_NOTHING) {
      outcome = redispatch(call, arguments, results);
      return;
    }
    require_recordable_writes(table, arguments);
    const bool is_built_in = std::string_view(table.op->name).starts_with("aten::");
    Unrecorded unrecorded{table.op->runtime, table.op,
                          is_built_in ? kNoBuiltInBackward : kNoBackward, mode == OY_AUTOGRAD_ERROR,
                          histories_in({arguments, table.argument_count})};
    outcome = redispatch(call, arguments, results);
    if (outcome != nullptr) return;
    mark_outputs(std::move(unrecorded), written_tensors(table, arguments),
                 {results, table.result_count}, [](const oy_tensor*) { return true; });
  });
  return own_error != nullptr ? own_error : outcome;
}

}  // namespace opyard::core
