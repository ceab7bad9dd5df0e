#include "cli/conform/patterns.hpp"

#include <algorithm>

#include "cli/conform/tolerance.hpp"
#include "core/call/evaluate_pattern.hpp"
#include "core/registry/pattern_rules.hpp"

namespace opyard::cli::conform {
namespace {

using core::Kernel;

// No call ever runs a replacement, since programs get a copy of its text. This kernel does.
std::shared_ptr<const Kernel> kernel_for_replacement(const core::Registry& registry,
                                                     const Kernel& pattern) {
  auto calls =
      std::make_unique<core::Fragment>(pattern.pattern->replacement.value_or(core::Fragment{}));
  for (const core::graph::Node& call : calls->graph.body.nodes) {
    calls->operators.push_back(registry.find(call.op));
  }
  auto kernel = std::make_shared<Kernel>();
  kernel->function = core::evaluate_fragment;
  kernel->flags = pattern.flags;
  kernel->is_composite = true;
  kernel->origin = pattern.origin;
  kernel->op = pattern.op;
  kernel->key = pattern.key;
  kernel->state = calls.release();
  kernel->destroy_state = [](void* state) { delete static_cast<core::Fragment*>(state); };
  return kernel;
}

bool is_cast(const core::graph::Node& call) {
  return call.op == "aten::_to_copy" || call.op.starts_with("aten::to.");
}

}  // namespace

const Kernel* first_pattern(const core::OperatorEntry& op) {
  const auto found = std::ranges::find_if(op.kernels, [](const Kernel* kernel) {
    return kernel->pattern != nullptr && !kernel->mismatched;
  });
  return found != op.kernels.end() ? *found : nullptr;
}

void allow_for_steps(Accuracy& accuracy, const Kernel& pattern, const Inputs& inputs) {
  const auto& calls = pattern.pattern->equivalent.graph.body.nodes;
  accuracy.calls = calls.size();
  if (accuracy.calls == 1) return;
  DType& step = accuracy.step_dtype;
  const bool casts = std::ranges::any_of(calls, is_cast);
  if (casts) step = DType::Float32;
  for (const core::Value& argument : inputs.arguments) {
    const oy_value& value = argument.get();
    if (value.tag == OY_TAG_DTYPE) step = narrower(step, from_c(value.as_dtype));
    if (casts) continue;  // it may well widen that argument before any arithmetic
    core::for_each_tensor(
        value, [&](const oy_tensor* tensor) { step = narrower(step, from_c(tensor->dtype)); });
  }
}

bool prepare_pattern(const core::Runtime& runtime, Subject& subject) {
  const Kernel& kernel = *subject.target.kernel;
  const core::OperatorEntry& op = *kernel.op;
  subject.key = "pattern";
  try {
    runtime.read([&](const core::Registry& all) { require_callable(all, *kernel.pattern); });
  } catch (const Error& error) {
    subject.fault_kind = error.code() == OY_TYPE_MISMATCH ? "schema" : "undefined";
    subject.fault = error.what();
    return true;
  }
  if (kernel.pattern->replacement) {
    subject.key = "replacement";
    subject.own_kernel = runtime.read(
        [&](const core::Registry& all) { return kernel_for_replacement(all, kernel); });
    subject.target.kernel = subject.own_kernel.get();
    subject.references = {{{&op, &kernel, Device::cpu()}}};
  } else if (const Kernel* first = first_pattern(op); first != &kernel) {
    subject.references = {{{&op, first, Device::cpu()}}};
  } else {
    subject.why_unchecked = "its operator has no kernel to compare with it";
    return op.kernels.size() == 1;
  }
  return true;
}

}  // namespace opyard::cli::conform
