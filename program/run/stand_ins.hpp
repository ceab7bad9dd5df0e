// What takes the place of drivers, weights and kernels in a rehearsal.
#pragma once

#include <functional>
#include <list>

#include "core/registry/runtime.hpp"
#include "program/model/program.hpp"

namespace opyard::core::graph {

// It has every index, and no memory. What is read from it is zeros.
const oy_device_driver& hollow_driver();

void hollow_out_weights(Program& program);

// Zeros, as far as anything may read them.
Tensor hollow_tensor(Runtime& runtime, Device device, DType dtype, const Example& example);

// While it lives, kernels that compute only make their results, by the operators' shape rules. A
// kernel whose operator has none fails with OY_DATA_DEPENDENT.
class HollowKernels {
 public:
  // Is given each call of a backend's kernel, a composite or a decomposition, and makes it by
  // `run`.
  using Listener = std::function<oy_error*(const Kernel& kernel, const oy_call& call,
                                           const std::function<oy_error*()>& run)>;

  HollowKernels(Runtime& runtime, Listener listener);
  HollowKernels(const HollowKernels&) = delete;
  HollowKernels& operator=(const HollowKernels&) = delete;
  ~HollowKernels();

 private:
  struct Replaced {
    const HollowKernels* all;
    Kernel* kernel;
    oy_kernel_fn function;
    void* state;
  };

  static oy_error* intercept(const oy_call* call, const oy_value* arguments, oy_value* results);
  void replace(const Kernel& kernel);

  Listener listener_;
  std::list<Replaced> replaced_;
};

}  // namespace opyard::core::graph
