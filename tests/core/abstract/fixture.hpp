// A runtime without plugins, and a fake mode in it.
#pragma once

#include <opyard/abstract.hpp>
#include <string>

#include "tests/core/registry/fixture.hpp"

namespace opyard::test {

class AbstractTest : public DispatchTest {
 protected:
  Tensor fake(Sizes sizes, const std::string& device = "cpu", Sizes strides = {}) const {
    return mode.empty(sizes, DType::Float32, runtime.device(device), strides);
  }

  const KernelOptions aware{.flags = OY_KERNEL_SYMBOLIC};
  FakeMode mode{runtime};
  const SymInt n = mode.symbol("n");
  const SymInt m = mode.symbol("m");
};

// "fake cuda:0 [n, 2]", "real cpu [2]".
inline std::string show(const Tensor& tensor) {
  return (tensor.is_fake() ? "fake " : "real ") + to_string(tensor.host(), tensor.device()) + ' ' +
         to_string(tensor.sym_sizes());
}

}  // namespace opyard::test
