// Keeps symbols from the kernels that did not ask for them.
#pragma once

#include <opyard/abstract.h>

#include <span>
#include <string>
#include <vector>

#include "core/abstract/mode_scope.hpp"
#include "core/registry/table.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {

bool takes_symbols(const Kernel& kernel);

// Why a kernel that does not was not given these arguments, and what to do, as a clause.
std::string describe_unawareness(const Table& table, const oy_value* arguments);

// For such a kernel above the backends, which a call cannot pass over without going wrong.
[[noreturn]] void refuse_unaware(const Table& table, const Kernel& kernel,
                                 const oy_value* arguments);

// Throws if a call that has ended would hand a symbol to such a kernel, which made the call.
void require_aware_caller(const Table& table, std::span<const oy_value> arguments,
                          const std::vector<Value>& results, const oy_fake_mode* mode);

// Notes a kernel of a fake call while it runs, and undoes any change of mode that it leaves.
struct RunningKernel {
  RunningKernel(const Table& table, const Kernel& kernel, oy_fake_mode* mode);
  RunningKernel(const RunningKernel&) = delete;
  RunningKernel& operator=(const RunningKernel&) = delete;
  ~RunningKernel();

  const Table& table;
  const Kernel& kernel;
  const ModeScope scope;
  const RunningKernel* outer;
};

// The mode in which tensor_new() must make this tensor, or null for a real one.
oy_fake_mode* mode_for(const oy_tensor_spec& spec);

}  // namespace opyard::core
