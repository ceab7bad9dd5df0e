// All that the lower layers of core need from those above them. host/hooks.cpp fills it in.
#pragma once

#include <opyard/device.h>

#include <functional>
#include <memory>
#include <string>

#include "core/registry/table.hpp"

namespace opyard::core {

class Backend;

struct Hooks {
  // device/: a driver that is being registered.
  std::shared_ptr<const oy_device_driver> (*adopt_driver)(const oy_device_driver* theirs);
  std::shared_ptr<Backend> (*make_backend)(const std::string& name, const Owner& owner,
                                           std::shared_ptr<const oy_device_driver> driver);

  // call/: the way into a table, and the kernels that the host itself provides.
  Entrances (*choose_entrances)(const Definition& definition);
  oy_kernel_fn cpu_fallback;
  oy_kernel_fn evaluate_fragment;

  // autograd/: its built-in fallbacks, and its part in a call that needs a gradient.
  oy_kernel_fn decompose_for_gradients;
  oy_kernel_fn autograd_fallback;
  bool (*must_be_traced)(const Table& table, const Kernel& kernel, const oy_value* arguments);
  oy_error* (*run_traced)(const Table& table, const Kernel& kernel, Traits keys,
                          const oy_value* arguments, oy_value* results,
                          const std::function<oy_error*()>& run);
  void (*inherit_history)(const oy_operator* op, oy_tensor* copy, const oy_tensor* original);
};

extern const Hooks kHooks;

}  // namespace opyard::core
