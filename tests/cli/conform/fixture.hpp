#pragma once

#include "tests/cli/fixture.hpp"

namespace opyard::test {

inline Json kernel_in(const Json& report, const std::string& op, const std::string& key = "CPU") {
  for (const Json& kernel : report.at("kernels")) {
    if (kernel.at("op") == op && kernel.at("key") == key) return kernel;
  }
  throw std::runtime_error(op + " is not in " + report.dump());
}

class ConformTest : public CliTest {
 protected:
  // Gives the command that checks it. The manifest's name needs quoting.
  std::string deploy(const std::string& plugin, const std::string& fault,
                     const std::string& setting = "") {
    add_bundled_plugins();
    site.add_plugin(plugin, fixture(plugin));
    site.add(fmt::format("options.fault = '{}'\n{}", fault, setting));
    const auto manifest = site.copy(site.manifest(), "it's $HOME.toml");
    return fmt::format("opyard conform {} --manifest {}", plugin, shell_word(manifest));
  }
};

}  // namespace opyard::test
