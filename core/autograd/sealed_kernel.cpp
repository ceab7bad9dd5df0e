#include "core/autograd/sealed_kernel.hpp"

#include <string_view>

#include "core/autograd/node.hpp"
#include "core/registry/table.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {

oy_error* SealedKernel::on_call(const WatchedCall& call, const std::function<oy_error*()>& run) {
  if (call.is_redispatch) return run();  // the way to the kernel
  has_own_graph_ |= is_recording();
  if (std::string_view(call.table.op->name) != "aten::detach") {
    for (const oy_value& argument : std::span(call.arguments, call.table.argument_count)) {
      for_each_tensor(argument, [&](const oy_tensor* tensor) { on_read(tensor); });
    }
  }
  return unwatched(run);
}

void SealedKernel::on_read(const oy_tensor* tensor) {
  if (has_own_graph_ || !requires_grad(tensor)) return;
  bool is_argument = false;
  for (const oy_value& argument : arguments_) {
    for_each_tensor(argument, [&](const oy_tensor* each) { is_argument |= each == tensor; });
  }
  if (is_argument) return;
  fail(OY_GRADIENT_FAILED,
       "the kernel of {} uses a tensor that requires grad and is not one of its arguments, so the "
       "backward could give it no gradient.\n  Make it an argument, or detach it.",
       op_.name);
}

}  // namespace opyard::core
