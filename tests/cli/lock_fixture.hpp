#pragma once

#include "tests/cli/fixture.hpp"

namespace opyard::test {

// The site's manifest is the default one. "base" defines demo::f, and serves it on the CPU.
class LockTest : public CliTest {
 protected:
  void add_base() {
    site.add_puppet("base", 1, {"define demo::f(Tensor x) -> int", "kernel demo::f CPU"});
    site.add("priority = 0");
  }

  std::string lock() const {
    const Outcome outcome = run("opyard lock");
    EXPECT_EQ(outcome.status, 0) << outcome;
    return read_file(site.path() / "opyard.lock");
  }

  void replace_in(const std::string& file, const std::string& from, const std::string& to) const {
    std::string text = read_file(site.path() / file);
    const size_t position = text.find(from);
    ASSERT_NE(position, std::string::npos) << from << " is not in\n" << text;
    site.write(file, text.replace(position, from.size(), to));
  }

  // Each lock-drift finding as "severity: message".
  std::vector<std::string> drift(int status) const {
    const Json audit = report("opyard audit --lock opyard.lock", status);
    std::vector<std::string> lines;
    for (const Json& each : audit.at("findings")) {
      if (each.at("kind") != "lock-drift") continue;
      lines.push_back(each.at("severity").get<std::string>() + ": " +
                      each.at("message").get<std::string>());
    }
    return lines;
  }

 private:
  ScopedEnv site_manifest_{"OPYARD_MANIFEST", "site.toml"};
};

}  // namespace opyard::test
