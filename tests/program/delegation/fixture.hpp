#pragma once

#include <fmt/core.h>

#include "loader/plugin/deploy.hpp"
#include "tests/loader/plugin/site.hpp"

namespace opyard::test {

// A manifest with replayer.cpp, whose table `settings` goes on.
inline std::string with_replayer(const std::string& settings) {
  return fmt::format(
      "[plugins.aten]\n[plugins.cpu]\noptions.threads = 1\n[plugins.meta]\n"
      "[plugins.replayer]\npath = '{}'\n{}\n",
      fixture("replayer").string(), settings);
}

}  // namespace opyard::test
