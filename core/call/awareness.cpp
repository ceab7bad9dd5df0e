#include "core/call/awareness.hpp"

#include <algorithm>
#include <opyard/cxx/tensor.hpp>
#include <utility>

#include "core/registry/precedence.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/fail.hpp"
#include "core/tensor/fake_shape.hpp"
#include "core/tensor/symbolic_values.hpp"

namespace opyard::core {
namespace {

constexpr const char* kHowToDeclare =
    "Have it read sizes with sym_sizes() and SymInt, and register it with OY_KERNEL_SYMBOLIC";

thread_local const RunningKernel* innermost = nullptr;

// "has the symbolic shape [u0, 2]", or empty if nothing in it is symbolic.
std::string describe_symbolic(const oy_value& value) {
  std::string text;
  for_each_symbol(value, [&](const oy_symbol& symbol) {
    if (text.empty()) text = fmt::format("holds the symbolic size {}", symbol.text);
  });
  for_each_tensor(value, [&](oy_tensor* handle) {
    if (!text.empty() || handle->symbolic == nullptr) return;
    const Tensor tensor = Tensor::share(handle);
    const SymIntList sizes = tensor.sym_sizes();
    text =
        std::any_of(sizes.begin(), sizes.end(), [](SymInt size) { return size.is_symbolic(); })
            ? "has the symbolic shape " + to_string(sizes)
            : fmt::format("has the strides {} and the offset {}", to_string(tensor.sym_strides()),
                          to_string(tensor.sym_storage_offset()));
  });
  return text;
}

std::string name_of(const Table& table, const Kernel& kernel) {
  return Runtime::from(table.op->runtime).read([&](const Registry& /*registry*/) {
    return describe_kernel(kernel);
  });
}

}  // namespace

bool takes_symbols(const Kernel& kernel) {
  return is_built_in(kernel) || (kernel.flags & OY_KERNEL_SYMBOLIC) != 0;
}

std::string describe_unawareness(const Table& table, const oy_value* arguments) {
  std::string reason;
  for (size_t i = 0; i < table.argument_count && reason.empty(); ++i) {
    const std::string symbolic = describe_symbolic(arguments[i]);
    if (symbolic.empty()) continue;
    reason = fmt::format(", while \"{}\" {}", table.definition->schema.arguments[i].name, symbolic);
  }
  return fmt::format("which takes no symbols{}.\n  {}", reason, kHowToDeclare);
}

void refuse_unaware(const Table& table, const Kernel& kernel, const oy_value* arguments) {
  fail(OY_NOT_IMPLEMENTED, "cannot call {}: it must pass through {}, {}.", table.op->name,
       name_of(table, kernel), describe_unawareness(table, arguments));
}

void require_aware_caller(const Table& table, std::span<const oy_value> arguments,
                          const std::vector<Value>& results, const oy_fake_mode* mode) {
  const RunningKernel* caller = innermost;
  if (caller == nullptr || caller->scope.mode() != mode || takes_symbols(caller->kernel)) return;
  const auto require_plain = [&](const oy_value& value) {
    const std::string symbolic = describe_symbolic(value);
    if (symbolic.empty()) return;
    fail(OY_NOT_IMPLEMENTED,
         "a result of {} {}, but it was called by {}, which takes no symbols.\n  {}.",
         table.op->name, symbolic, name_of(caller->table, caller->kernel), kHowToDeclare);
  };
  for (const Value& result : results) require_plain(result.get());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (table.definition->schema.arguments[i].is_written()) require_plain(arguments[i]);
  }
}

RunningKernel::RunningKernel(const Table& table, const Kernel& kernel, oy_fake_mode* mode)
    : table(table), kernel(kernel), scope(mode), outer(std::exchange(innermost, this)) {}

RunningKernel::~RunningKernel() { innermost = outer; }

oy_fake_mode* mode_for(const oy_tensor_spec& spec) {
  if (spec.fake_mode != nullptr) return spec.fake_mode;
  if (oy_fake_mode* mode = mode_of_symbols(spec)) return mode;
  if (spec.device.type == OY_DEVICE_META || (spec.flags & OY_TENSOR_WRAPPED_NUMBER) != 0) {
    return nullptr;
  }
  if (spec.runtime != nullptr) return thread_mode(spec.runtime);
  // A kernel that is written for meta copies its argument's device, and needs no runtime there.
  return spec.device.type != OY_DEVICE_CPU && innermost != nullptr ? innermost->scope.mode()
                                                                   : nullptr;
}

}  // namespace opyard::core
