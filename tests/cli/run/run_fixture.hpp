#pragma once

#include "tests/cli/fixture.hpp"
#include "tests/plugins/cuda/builds.hpp"
#include "tests/programs/files.hpp"

namespace opyard::test {

// Its site holds the programs of make_files.py, and its manifest the bundled plugins.
class RunTest : public CliTest {
 protected:
  RunTest() {
    add_bundled_plugins();
    std::filesystem::copy(program_file(""), site.path());
  }

  void add_cuda(const std::string& settings = "") {
    site.add(cuda_table(chosen_build()) + settings);
  }

 private:
  ScopedEnv manifest_{"OPYARD_MANIFEST", site.manifest()};
};

}  // namespace opyard::test
