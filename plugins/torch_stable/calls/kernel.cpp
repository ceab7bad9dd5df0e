#include "torch_stable/calls/kernel.hpp"

#include <algorithm>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "torch_stable/abi/functions.hpp"
#include "torch_stable/calls/stack.hpp"

namespace opyard::torch_stable {
namespace {

bool is_backend_key(std::string_view key) {
  return !key.empty() && !key.starts_with("Composite") && !key.starts_with("Auto") &&
         key != key::BackendSelect;
}

bool writes_an_argument(const oy_schema& schema) {
  return std::ranges::any_of(arguments_of(schema), [](const oy_parameter* argument) {
    return (argument->flags & OY_PARAMETER_WRITTEN) != 0;
  });
}

std::optional<int32_t> first_gpu_in(std::span<const oy_value> values) {
  for (const oy_value& value : values) {
    if (value.tag == OY_TAG_TENSOR && value.as_tensor->device.type == OY_DEVICE_CUDA) {
      return value.as_tensor->device.index;
    }
    if (value.tag != OY_TAG_LIST) continue;
    if (const auto gpu = first_gpu_in({value.as_list, value.count})) return gpu;
  }
  return std::nullopt;
}

// Only inside a catch block. The stable headers turn a failure of the ABI into a plain exception,
// which loses its code, and before PyTorch 2.13 also its reason.
[[noreturn]] void rethrow_with_cause() {
  try {
    throw;
  } catch (const std::exception& error) {
    const Failure& cause = last_failure();
    const std::string_view said = error.what();
    if (cause.code == 0 || said.find("API call failed") == std::string_view::npos) throw;
    const bool has_reason = said.find(cause.message) != std::string_view::npos;
    throw Error(cause.code, has_reason ? error.what() : cause.message + "\n  " + error.what());
  }
}

}  // namespace

Kernel::Kernel(std::shared_ptr<Session> session, const LoadedLibrary& library, std::string_view key,
               BoxedFunction function)
    : session_(std::move(session)),
      function_(function),
      facts_{library.mapping.handle, library.absent_cuda, is_backend_key(key)},
      is_for_cuda_(key == key::CUDA) {
  // As in PyTorch, a device's kernel gets tensors where they are, and checks that itself.
  if (facts_.is_for_a_backend && key != key::CPU && key != key::Meta) {
    flags_ = OY_KERNEL_HOST_SCALARS | OY_KERNEL_MIXED_DEVICES;
  }
}

oy_error* Kernel::operator()(const Call& call, oy_value* results) const {
  const oy_schema* schema = nullptr;
  check(host().operator_schema(call.get()->op, call.get(), &schema));
  Scope scope(*session_, facts_);
  if (is_for_cuda_) {
    if (const auto gpu = first_gpu_in(call.arguments())) scope.gpu().select(*gpu);
  }
  std::vector<Slot> stack(std::max(schema->argument_count, schema->result_count));
  write_slots(arguments_of(*schema), call.arguments().data(), stack.data());
  last_failure().code = 0;
  try {
    function_(stack.data(), schema->argument_count, schema->result_count);
  } catch (...) {
    scope.gpu().pass_to_runtime();
    // A composite that computes by itself is written for the CPU, which the fallback can give it.
    const bool is_harmless = !scope.has_called_back || !writes_an_argument(*schema);
    if (scope.wants_host_memory && is_harmless) return host().declined;
    rethrow_with_cause();
  }
  OwnedValues values = take_slots(results_of(*schema), stack.data(), true);
  scope.gpu().pass_to_runtime();
  std::move(values).release_into(results);
  return nullptr;
}

}  // namespace opyard::torch_stable
