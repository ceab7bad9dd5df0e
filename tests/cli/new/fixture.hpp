#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/shell.hpp"

namespace opyard::test {

// A vendor's empty folder, outside the checkout, and nothing in the environment that names opyard.
class KitTest : public testing::Test {
 protected:
  Outcome run(const std::string& script) const { return run_shell(script, folder.path()); }

  // Stops at the first command that fails.
  std::string must_run(const std::string& script) const {
    const Outcome outcome = run("set -e\n" + script);
    EXPECT_EQ(outcome.status, 0) << script << '\n' << outcome;
    return outcome.out;
  }

  static std::string built_opyard() { return shell_word(build_dir() / "bin/opyard"); }

  TempDir folder;

 private:
  ScopedEnv manifest_{"OPYARD_MANIFEST", std::nullopt};
  ScopedEnv log_{"OPYARD_LOG", std::nullopt};
  ScopedEnv prefixes_{"CMAKE_PREFIX_PATH", std::nullopt};
};

}  // namespace opyard::test
