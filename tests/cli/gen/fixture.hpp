#pragma once

#include "tests/cli/fixture.hpp"

namespace opyard::test {

class GenTest : public CliTest {
 protected:
  static std::string entry(std::string_view kind, std::string_view text) {
    return fmt::format("- {}: {}\n  kernels: [{{kernel_name: acme::f}}]\n", kind, text);
  }

  // The operators of that status in a report.
  static std::vector<std::string> with_status(const Json& report, std::string_view status) {
    std::vector<std::string> names;
    for (const Json& op : report.at("operators")) {
      if (op.at("status") == status) names.push_back(op.at("op"));
    }
    return names;
  }

  std::string generated(const std::string& name) const {
    return read_file(site.path() / "generated" / name);
  }
};

}  // namespace opyard::test
