// The oy_autograd_api table.
#include <opyard/autograd.h>

#include "core/autograd/engine.hpp"
#include "core/autograd/leaf.hpp"
#include "core/autograd/record_call.hpp"
#include "core/autograd/worker_reads.hpp"
#include "core/call/kernel_watch.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

void require_at_most(const int32_t* setting, int32_t highest, std::string_view names) {
  if (setting != nullptr && (*setting < 0 || *setting > highest)) {
    fail(OY_INVALID_ARGUMENT, "{} is not one of the {} modes.", *setting, names);
  }
}

oy_error* grad_mode(oy_runtime* runtime, const oy_grad_mode* after, oy_grad_mode* before) {
  return guarded([&] {
    require_at_most(after, OY_GRAD_INFERENCE, "OY_GRAD_*");
    ThreadState& thread = Runtime::from(required(runtime, "the runtime")).this_thread();
    oy_grad_mode old = OY_GRAD_ENABLED;
    if ((thread.keys.excluded & bit(kAutogradSlot)) != 0) {
      old = thread.in_inference_mode ? OY_GRAD_INFERENCE : OY_GRAD_DISABLED;
    }
    if (after != nullptr) {
      thread.in_inference_mode = *after == OY_GRAD_INFERENCE;
      thread.keys.excluded &= ~bit(kAutogradSlot);
      if (*after != OY_GRAD_ENABLED) thread.keys.excluded |= bit(kAutogradSlot);
    }
    if (before != nullptr) *before = old;
  });
}

oy_error* fallback_mode(oy_runtime* runtime, const oy_autograd_fallback* after,
                        oy_autograd_fallback* before) {
  return guarded([&] {
    require_at_most(after, OY_AUTOGRAD_ERROR, "OY_AUTOGRAD_*");
    auto& mode = Runtime::from(required(runtime, "the runtime")).autograd_fallback;
    const oy_autograd_fallback old = after != nullptr ? mode.exchange(*after) : mode.load();
    if (before != nullptr) *before = old;
  });
}

oy_error* gradients_for(oy_runtime* runtime, const oy_backward_pass* pass, oy_tensor* const* inputs,
                        size_t count, oy_tensor** out) {
  return guarded([&] {
    if (count == 0) fail(OY_INVALID_ARGUMENT, "grad() needs an input to give the gradient of.");
    required(out, "the out-parameter");
    std::vector<Tensor> gradients = grad(runtime, read_struct(pass, "oy_backward_pass"),
                                         {required(inputs, "the inputs"), count});
    for (Tensor& gradient : gradients) *out++ = gradient.release();
  });
}

}  // namespace

constinit const oy_autograd_api kAutogradApi = {
    .struct_size = sizeof(oy_autograd_api),
    .set_requires_grad =
        [](oy_tensor* tensor, int wanted) {
          return guarded([&] { set_requires_grad(required(tensor, "the tensor"), wanted != 0); });
        },
    .made_by = made_by,
    .get_grad = [](const oy_tensor* tensor) { return get_grad(tensor).release(); },
    .set_grad =
        [](oy_tensor* tensor, oy_tensor* gradient) {
          return guarded([&] { set_grad(required(tensor, "the tensor"), gradient); });
        },
    .backward =
        [](oy_runtime* runtime, const oy_backward_pass* pass) {
          return guarded([&] { backward(runtime, read_struct(pass, "oy_backward_pass")); });
        },
    .grad = gradients_for,
    .return_gradient =
        [](const oy_autograd_call* call, const char* argument, const oy_value* gradient) {
          return guarded([&] {
            return_gradient(required(call, "the call"), required(argument, "the argument's name"),
                            *required(gradient, "the gradient"));
          });
        },
    .grad_mode = grad_mode,
    .fallback_mode = fallback_mode,
    .report_read =
        [](const oy_tensor* tensor) {
          return guarded([&] {
            required(tensor, "the tensor");
            if (KernelWatch* watch = KernelWatch::current()) watch->on_read(tensor);
          });
        },
    .note_access = note_access,
    .guard_saved_memory =
        [](const oy_tensor* tensor, oy_error* (*check)(void* context)) {
          TensorObject::from(tensor).shared_storage().check_lender = check;
        },
};

}  // namespace opyard::core
