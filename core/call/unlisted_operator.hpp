// An operator that no registry knows, with one kernel on one backend. Its calls get all the checks,
// conversions and streams of real ones, but no layer sees them: a layer may keep an operator's
// handle for as long as the runtime lives, and this one goes sooner.
#pragma once

#include <opyard/plugin.h>

#include <span>

#include "core/registry/table.hpp"

namespace opyard::core {

class Runtime;

class UnlistedOperator {
 public:
  struct Function {
    oy_kernel_fn function;
    void* state;
  };

  // `backend` is the key of cpu or of an added device. `shape_rule` serves prepare_results().
  UnlistedOperator(Runtime& runtime, const Origin& origin, const Schema& schema, const Key& backend,
                   Function kernel, Function shape_rule);
  UnlistedOperator(const UnlistedOperator&) = delete;
  UnlistedOperator& operator=(const UnlistedOperator&) = delete;

  // Gives `&declined` if the kernel does.
  oy_error* call(std::span<const oy_value> arguments, std::span<oy_value> results) const;

 private:
  OperatorEntry op_;
  Definition definition_;
  Kernel kernel_;
  Kernel shape_rule_;
  KeyLayout layout_;  // only its devices
  Table table_;
  Traits key_ = 0;
};

}  // namespace opyard::core
