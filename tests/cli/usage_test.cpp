// What all commands share: help, the choice of manifest, the two streams and the log.
#include <sstream>

#include "tests/cli/fixture.hpp"

namespace opyard::test {
namespace {

using namespace testing;

using Usage = CliTest;

TEST_F(Usage, VersionNamesTheReleaseAndTheAbi) {
  EXPECT_THAT(run("opyard --version"),
              FieldsAre(0, MatchesRegex("opyard [0-9.]+ \\(plugin ABI [0-9]+\\.[0-9]+\\)\n"), ""));
}

TEST_F(Usage, HelpIsAResultOnlyWhenAskedFor) {
  EXPECT_THAT(run("opyard --help"), FieldsAre(0, HasAll("doctor", "Exit status"), ""));
  EXPECT_THAT(run("opyard"), FieldsAre(2, "", HasAll("doctor", "Exit status")));
  EXPECT_THAT(run("opyard call --help").out, Not(HasSubstr("FILE ...")));
}

TEST_F(Usage, EveryExampleInTheHelpRuns) {
  add_bundled_plugins();
  site.add_puppet("acme", 1, {"device npu"});
  site.write("extra.schemas", "demo::f(Tensor x) -> Tensor\n");
  write_npy("a.npy", "(2, 2)", {1, 2, 3, 4});
  write_npy("b.npy", "(2, 2)", {5, 6, 7, 8});
  for (const std::string command :
       {"doctor", "lock", "audit", "ops", "explain", "schema", "call"}) {
    const std::string help = run("opyard " + command + " --help").out;
    std::istringstream examples(help.substr(help.find("Examples:") + 9));
    int count = 0;
    for (std::string line; std::getline(examples >> std::ws, line); ++count) {
      EXPECT_THAT(run(line), FieldsAre(0, _, "")) << line;
    }
    EXPECT_GE(count, 2) << command;
  }
}

TEST_F(Usage, MistakesCannotStart) {
  expect_error("opyard adit", 2, "Did you mean \"audit\"?");
  expect_error("opyard audit --strickt", 2, "--strickt", "opyard audit --help");
  expect_error("opyard audit --format xml", 2, "xml");
  expect_error("opyard --manifest site.toml audit", 2, "after the command");
  expect_error("opyard schema", 2, "FILE");
  expect_error("opyard doctor --require-device 'n p u'", 2, "n p u");
}

TEST_F(Usage, ABadManifestCannotStart) {
  site.add("[plugins.cpu]\npriorty = 1");
  for (const std::string command :
       {"doctor", "audit", "lock", "ops", "explain aten::mm", "call aten::t"}) {
    expect_error("opyard " + command + " --manifest absent.toml", 2, "absent.toml");
    expect_error("opyard " + command + " --manifest site.toml", 2, "site.toml:2", "\"priority\"");
  }
}

TEST_F(Usage, TheManifestIsTheOptionElseTheVariableElseTheBuiltInOne) {
  site.add("[plugins.meta]");
  site.write("other.toml", "[plugins.aten]");
  site.write("opyard.toml", "[plugins.aten]");
  const auto plugins = [&](const char* line) { return column(report(line)["plugins"], "name"); };
  EXPECT_THAT(plugins("OPYARD_MANIFEST=site.toml opyard doctor --manifest other.toml"),
              ElementsAre("aten"));
  EXPECT_THAT(plugins("OPYARD_MANIFEST=site.toml opyard doctor"), ElementsAre("meta"));
  EXPECT_THAT(plugins("opyard doctor"), IsSupersetOf({"aten", "cpu", "meta"}));
  EXPECT_THAT(plugins("echo '[plugins.cpu]' | opyard doctor --manifest /dev/stdin"),
              ElementsAre("cpu"));
}

TEST_F(Usage, WhatAPluginPrintsGoesToStderr) {
  add_bundled_plugins();
  site.add_puppet("acme", 1, {"print a banner"});
  for (const std::string command :
       {"doctor", "audit", "ops", "explain aten::mm", "call aten::ones [2]"}) {
    const Outcome outcome = run("opyard " + command + " --manifest site.toml --format json");
    EXPECT_THAT(outcome, FieldsAre(0, _, "a banner\n")) << command;
    EXPECT_TRUE(Json::accept(outcome.out)) << outcome;
  }
}

TEST_F(Usage, TheLogVariableSetsTheLevel) {
  site.add_puppet("acme", 1,
                  {"define demo::f() -> int", "log 0 a detail", "log 2 a doubt", "log 77 a fault"});
  const auto log = [&](const std::string& level) {
    return run("OPYARD_LOG=" + level + " opyard ops --manifest site.toml").err;
  };
  EXPECT_THAT(log(""), AllOf(HasAll("a doubt", "a fault"), Not(HasSubstr("a detail"))));
  EXPECT_THAT(log("DEBUG"), HasAll("a detail", "loaded"));
  EXPECT_THAT(log("error"), AllOf(HasSubstr("a fault"), Not(HasSubstr("a doubt"))));
  EXPECT_EQ(log("off"), "");
  EXPECT_THAT(log("loud"), HasAll("OPYARD_LOG is \"loud\"", "a doubt"));
}

TEST_F(Usage, AResultThatCannotBeWrittenIsAnError) {
  expect_error("opyard ops >/dev/full", 2, "standard output");
  expect_error("opyard audit >/dev/full", 2, "standard output");
}

TEST_F(Usage, AnInstalledTreeWorksAfterItIsMoved) {
  const Outcome installed = run(fmt::format("{} --install {} --prefix first && mv first moved",
                                            shell_word(CMAKE_PROGRAM), shell_word(build_dir())));
  ASSERT_EQ(installed.status, 0) << installed;
  add_bundled_plugins();
  const Json doctor = report("ln -s moved/bin/opyard link && ./link doctor --manifest site.toml");
  EXPECT_THAT(column(doctor["plugins"], "path"),
              AllOf(Not(IsEmpty()), Each(HasSubstr("/moved/lib/opyard/plugins/"))));
  EXPECT_THAT(run("moved/bin/opyard call aten::add 1 2"), FieldsAre(0, "int64 []\n3\n", ""));

  site.add_puppet("acme", 7, {"define demo::id() -> int", "kernel demo::id"});
  site.add("probe = true");
  const std::string host = shell_word(build_dir() / "tests/dlopen_host");
  EXPECT_THAT(run(host + " moved/lib/libopyard.so site.toml free"), FieldsAre(0, "7\n", ""));
}

}  // namespace
}  // namespace opyard::test
