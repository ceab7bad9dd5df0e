// For tests of what only the stand-in lets them see or arrange.
#pragma once

#include <dlfcn.h>

#include "tests/plugins/cuda/fixture.hpp"
#include "tests/plugins/cuda/stand_in/machine.hpp"

namespace opyard::test {

// Linking the stand-in would put its symbols in the way of NVIDIA's, in the tests on a GPU.
template <class Function>
Function* stand_in_function(const char* name) {
  static void* const library = dlopen(plugin_path(Build::StandIn).c_str(), RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<Function*>(dlsym(library, name));
}

class CudaStandIn : public CudaTest {
 protected:
  CudaStandIn() : CudaTest(Build::StandIn) {}
  ~CudaStandIn() override { machine = {}; }

  auto starting() {
    return [this] {
      load("");
      device_count(runtime, kGpu);
    };
  }

  stand_in::Machine& machine = *stand_in_function<stand_in::Machine*()>("stand_in_machine")();
};

}  // namespace opyard::test
