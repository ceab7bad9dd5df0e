// doctor and audit.
#include <algorithm>
#include <set>

#include "tests/cli/fixture.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;
using namespace testing;

using Doctor = CliTest;
using Audit = CliTest;

TEST_F(Doctor, ReportsEachStatusWithItsReason) {
  site.add("probe_timeout = 1");
  site.add_puppet("a", 1, {"crash"});
  site.add_puppet("b", 2, {"hang"});
  site.add_puppet("c", 3, {"fail no driver"});
  site.add_puppet("d", 4, {"device npu"});
  site.add_puppet("e", 5, {});
  site.add("enabled = false");
  site.add_puppet("f", 6, {});
  site.add("requires_cpu = ['avx2', 'sve2']");
  const Json plugins = report("opyard doctor --manifest site.toml", 1)["plugins"];
  EXPECT_THAT(column(plugins, "name"), ElementsAre("a", "b", "c", "d", "e", "f"));
  EXPECT_THAT(column(plugins, "status"),
              ElementsAre("crashed", "timed-out", "failed", "loaded", "disabled", "skipped"));
  EXPECT_THAT(column(plugins, "reason"),
              ElementsAre(HasSubstr("SIGABRT"), HasSubstr("probe_timeout"), HasSubstr("no driver"),
                          "", HasSubstr("enabled = false"), HasSubstr("this CPU lacks")));
  EXPECT_EQ(plugins.at(3).at("devices"), Json::array({"npu:0"}));
}

TEST_F(Doctor, AnOptionalPluginFailsItOnlyIfItsDeviceIsRequired) {
  add_bundled_plugins();
  site.add_puppet("acme", 1, {"device npu", "fail no driver"});
  site.add("optional = true");
  EXPECT_THAT(run("opyard doctor --manifest site.toml --require-device CPU"),
              FieldsAre(0, HasAll("failed (optional)", "site.toml:4", "no driver"), ""));
  EXPECT_THAT(run("opyard doctor --manifest site.toml --require-device cpu --require-device npu"),
              FieldsAre(1, HasSubstr("no driver"), HasSubstr("provides the device npu")));
}

TEST_F(Audit, EachExampleManifestPassesAndTheGatesAreClean) {
  int count = 0;
  for (const fs::path& file : fs::directory_iterator(source_dir() / "configs")) {
    if (file.extension() != ".toml") continue;
    const bool is_gate = file.stem() == "default" || file.stem() == "ci_audit";
    const std::string manifest = " --manifest " + shell_word(file);
    EXPECT_THAT(run("opyard doctor" + manifest), FieldsAre(0, HasSubstr("loaded"), "")) << file;
    EXPECT_THAT(run((is_gate ? "opyard audit --strict" : "opyard audit") + manifest),
                FieldsAre(0, HasSubstr("0 errors"), ""))
        << file;
    ++count;
  }
  EXPECT_GE(count, 5);
  EXPECT_EQ(report("opyard audit --strict").at("findings"), Json::array());
}

TEST_F(Audit, WarningsFailOnlyWhenStrictAndNotesNever) {
  site.add_puppet("acme", 1, {"define demo::f() -> int"});
  EXPECT_EQ(run("opyard audit --manifest site.toml").status, 0);
  EXPECT_THAT(run("opyard audit --manifest site.toml --strict"),
              FieldsAre(1, HasAll("warning: no-kernel (1)", "plugin \"acme\""), ""));
  site.add("[[audit.allow]]\nkind = 'no-kernel'\nreason = 'it comes later'");
  EXPECT_THAT(run("opyard audit --manifest site.toml --strict"),
              FieldsAre(0, HasAll("note: no-kernel (1)", "it comes later"), ""));
}

TEST_F(Audit, APluginThatCrashesExitsOrHangsIsAFindingAndTheRestIsAudited) {
  site.add("probe_timeout = 1");
  site.add_puppet("a", 1, {"kernel demo::early CPU"});
  site.add_puppet("b", 2, {"crash"});
  site.add_puppet("c", 3, {"exit"});
  site.add_puppet("d", 4, {"hang"});
  site.add_puppet("e", 5, {"kernel demo::late CPU"});
  const Json findings = report("opyard audit --manifest site.toml", 1)["findings"];
  EXPECT_THAT(column(findings, "plugin"), ElementsAre("b", "c", "d", "a", "e"));
  EXPECT_THAT(column(findings, "severity"), Each("error"));
  EXPECT_THAT(column(findings, "message"),
              ElementsAre(HasSubstr("SIGABRT"), HasSubstr("exited"), HasSubstr("still loading"),
                          HasSubstr("demo::early"), HasSubstr("demo::late")));
}

TEST_F(Audit, LongGroupsAreCutUnlessAllIsAskedFor) {
  std::string schemas;
  for (int i = 10; i < 40; ++i) schemas += fmt::format("demo::f{}() -> int\n", i);
  site.write("extra.schemas", schemas);
  site.add("definitions = ['extra.schemas']");
  site.add_puppet("acme", 1, {});
  EXPECT_THAT(run("opyard audit --manifest site.toml").out,
              AllOf(HasAll("no-kernel (30)\n  extra.schemas:1: demo::f10", "and 25 more; --all"),
                    Not(HasSubstr("demo::f39"))));
  EXPECT_THAT(run("opyard audit --manifest site.toml --all").out, HasSubstr("demo::f39"));
}

TEST_F(Audit, ABadLineOfDefinitionsCannotStart) {
  site.write("extra.schemas", "demo::f(Tensr x) -> int\n");
  site.add("definitions = ['extra.schemas']");
  expect_error("opyard audit --manifest site.toml", 2, "extra.schemas:1", "Tensr");
}

TEST_F(Audit, APluginsTextCannotDriveTheTerminalOrBreakTheJson) {
  site.add_plugin("acme", fixture("puppet"));
  site.add(R"(options.steps = ["fail \u001b[2J \"gone\""])");
  EXPECT_THAT(run("opyard audit --manifest site.toml").out,
              AllOf(HasSubstr("[2J"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(column(report("opyard audit --manifest site.toml", 1)["findings"], "message"),
              ElementsAre(EndsWith("[2J \"gone\""), EndsWith("can run no operator.")));
}

TEST_F(Audit, AMisspeltKernelIsTheOnlyErrorAmongAllOfPyTorchsSchemas) {
  const std::vector<std::string> recorded = oracle_lines("schemas.jsonl");
  if (recorded.empty()) GTEST_SKIP() << kNoOracle;
  const std::vector<std::string> ops = column(report("opyard ops")["ops"], "op");
  const std::set<std::string> defined(ops.begin(), ops.end());
  std::string schemas;
  for (const std::string& line : recorded) {
    const std::string text = Json::parse(line).at("text");
    if (!defined.contains(text.substr(0, text.find('(')))) schemas += text + '\n';
  }
  site.write("pytorch.schemas", schemas);
  site.copy(build_dir() / "examples/libdangling.so", "plugins.d/libdangling.so");
  site.add("definitions = ['pytorch.schemas']\nplugin_dirs = ['plugins.d']");
  add_bundled_plugins();

  const Json findings = report("opyard audit --manifest site.toml", 1)["findings"];
  ASSERT_THAT(column(findings, "severity"), Contains("error").Times(1));
  EXPECT_EQ(findings[0].at("op"), "aten::rleu");
  EXPECT_EQ(findings[0].at("suggestion"), "aten::relu");
  const std::string text = run("opyard audit --manifest site.toml").out;
  EXPECT_THAT(text, StartsWith("error: dangling-impl (1)\n  plugin \"dangling\"\n"));
  EXPECT_LT(std::count(text.begin(), text.end(), '\n'), 24) << text;
}

TEST_F(Audit, AFindingHasAllItsFields) {
  add_bundled_plugins();
  site.add_plugin("vendor", build_dir() / "examples/libdangling.so");
  const Json findings = report("opyard audit --manifest site.toml", 1)["findings"];
  ASSERT_EQ(findings.size(), 1);
  EXPECT_THAT((findings[0].get<std::map<std::string, std::string>>()),
              UnorderedElementsAre(Pair("kind", "dangling-impl"), Pair("severity", "error"),
                                   Pair("op", "aten::rleu"), Pair("key", "CPU"),
                                   Pair("plugin", "vendor"), Pair("suggestion", "aten::relu"),
                                   Pair("source", ContainsRegex("dangling.c:[0-9]+$")),
                                   Pair("message", HasSubstr("no definition"))));
}

}  // namespace
}  // namespace opyard::test
