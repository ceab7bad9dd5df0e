#pragma once

#include "tests/cli/run/run_fixture.hpp"

namespace opyard::test {

class FuserTest : public RunTest {
 protected:
  // The plugin of fuser.cpp, with an operator `name`::add_relu.
  void add_fuser(const std::string& name, const std::string& kernel, const std::string& more = "",
                 const std::string& pattern = "aten::relu(aten::add.Tensor(a, b))") {
    site.add_plugin(name, fixture("fuser"));
    site.add(fmt::format(
        "options.op = '{}::add_relu(Tensor a, Tensor b) -> Tensor'\noptions.pattern = '{}'\n"
        "options.kernel = '{}'\n{}",
        name, pattern, kernel, more));
  }

  // The same with only a kernel for aten::relu or aten::relu.out.
  void add_overlay(const std::string& name, const std::string& op, const std::string& more = "") {
    site.add_plugin(name, fixture("fuser"));
    site.add(fmt::format("options.kernel = '{}'\n{}", op, more));
  }
};

}  // namespace opyard::test
