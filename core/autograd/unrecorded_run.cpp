#include "core/autograd/unrecorded_run.hpp"

#include <algorithm>

#include "core/autograd/leaf.hpp"
#include "core/autograd/no_backward.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

constinit const oy_operator kLoadedProgram = {&kHost, nullptr, "a loaded program"};
constexpr Excuse kForInference = {"it runs for inference, and records nothing",
                                  "Detach its inputs, or run it in no-grad mode."};

}  // namespace

UnrecordedRun::UnrecordedRun(oy_runtime* runtime, std::span<const oy_value> inputs)
    : runtime_(runtime) {
  const auto is_tensor = [](const oy_value& input) {
    return input.tag == OY_TAG_TENSOR && input.as_tensor != nullptr;
  };
  const auto needs_gradient = [&](const oy_value& input) {
    return is_tensor(input) && requires_grad(input.as_tensor);
  };
  if (std::ranges::none_of(inputs, needs_gradient) ||
      (Runtime::from(runtime).this_thread().keys.excluded & bit(kAutogradSlot)) != 0) {
    return;
  }
  for (const oy_value& input : inputs) {
    if (needs_gradient(input)) histories_.push_back(history_of(input.as_tensor));
    // A leaf stays one, as after any write in no-grad mode.
    const bool is_leaf = needs_gradient(input) && made_by(input.as_tensor) == nullptr;
    if (!is_tensor(input) || is_leaf) continue;
    versions_.emplace_back(input.as_tensor, kHost.tensor_version(input.as_tensor));
  }
}

void UnrecordedRun::mark_all(std::span<Value> results) const {
  std::vector<oy_tensor*> written;
  for (const auto& [tensor, version] : versions_) {
    if (kHost.tensor_version(tensor) != version) written.push_back(tensor);
  }
  const Unrecorded run{runtime_, &kLoadedProgram, kForInference, true, histories_};
  mark_outputs(run, written, {}, [](const oy_tensor*) { return true; });
  for (const Value& result : results) {
    // An input that comes back keeps the history that it has.
    mark_outputs(run, {}, {const_cast<oy_value*>(&result.get()), 1},
                 [](const oy_tensor* tensor) { return !requires_grad(tensor); });
  }
}

}  // namespace opyard::core
