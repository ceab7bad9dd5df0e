// A runtime without plugins, driven through the public API as a host program would.
#pragma once

#include <gmock/gmock.h>

#include <opyard/plugin.hpp>
#include <string>
#include <vector>

#include "core/registry/runtime.hpp"
#include "tests/support/errors.hpp"

namespace opyard::test {

class DispatchTest : public testing::Test {
 protected:
  using Names = std::vector<std::string>;

  explicit DispatchTest(core::Barrier barrier = core::Barrier::BestAvailable);

  // Registers a kernel that notes its name, which by default is its key, and returns a new tensor.
  oy_registration add_kernel(const std::string& key, const std::string& name = {},
                             const KernelOptions& options = {});
  oy_registration add_fallback(const std::string& key, const std::string& name = "fallback");
  // These two note their names too, and then pass the call on.
  oy_registration add_redispatching(const std::string& key, const std::string& name = {});
  oy_registration add_declining(const std::string& key, const std::string& name);

  oy_registration define(const std::string& signature = "(Tensor x) -> Tensor") {
    return library.def("demo::f" + signature);
  }

  void load_plugin(const oy_plugin& plugin, core::PluginSettings settings) const;

  // Calls demo::f, and gives the names of the kernels that ran.
  template <class... Args>
  Names run(const Args&... args) {
    ran.clear();
    runtime.op("demo::f")(args...);
    return ran;
  }

  Tensor cpu(DType dtype = DType::Float32) const { return runtime.empty({2}, dtype); }
  Tensor meta() const { return runtime.empty({2}, DType::Float32, Device::meta()); }
  // On any backend, those that a test has added too.
  Tensor on(const std::string& device) const;

  std::vector<core::Finding> findings() const;
  bool has_dangling_impl() const;

  Names ran;
  Names warnings;
  core::Runtime::Handle core;
  RuntimeRef runtime;
  Library library;
};

}  // namespace opyard::test
