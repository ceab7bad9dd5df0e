// SARIF, HTML, and a plugin's text in every format.
#include <set>

#include "tests/cli/lock_fixture.hpp"

namespace opyard::test {
namespace {

using namespace testing;

class Sarif : public LockTest {
 protected:
  Json run_of(const std::string& options, int status) const {
    const Outcome outcome = run("opyard audit --format sarif " + options);
    EXPECT_EQ(outcome.status, status) << outcome;
    const Json log = Json::parse(outcome.out);
    EXPECT_EQ(log.at("version"), "2.1.0");
    EXPECT_THAT(log.at("$schema").get<std::string>(), HasSubstr("sarif-2.1.0"));
    EXPECT_EQ(log.at("runs").size(), 1);
    return log.at("runs").at(0);
  }

  static std::string place(const Json& result, const char* list = "locations") {
    const Json& where = result.at(list).at(0).at("physicalLocation");
    return where.at("artifactLocation").at("uri").get<std::string>() + ' ' +
           where.at("region").at("startLine").dump();
  }
};

using Html = LockTest;

class RudeText : public LockTest {
 protected:
  void SetUp() override {
    site.add("plugin_dirs = ['plugins.d']");
    site.copy(fixture("rude"), "plugins.d/lib<img>\x1b\xff\nFORGED.so");
  }

  // Both streams together, in which nothing may act on a terminal.
  std::string shown(const std::string& line) const {
    const Outcome outcome = run(line);
    std::string text = outcome.out + outcome.err;
    const auto is_plain = [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); };
    std::string rest = text;
    std::erase_if(rest, is_plain);
    // What stands for a bad byte, and the accent in the site's name.
    for (const std::string_view harmless : {"\uFFFD", "é"}) {
      for (size_t at = 0; (at = rest.find(harmless)) != std::string::npos;) {
        rest.erase(at, harmless.size());
      }
    }
    EXPECT_EQ(rest, "") << line << '\n' << text;
    EXPECT_LT(outcome.status, 2) << line << '\n' << text;
    return text;
  }
};

TEST_F(Sarif, ACleanAuditHasEveryRuleAndNoResult) {
  site.add_puppet("acme", 1, {});
  const Json run = run_of("", 0);
  EXPECT_EQ(run.at("results"), Json::array());
  const Json& rules = run.at("tool").at("driver").at("rules");
  EXPECT_THAT(column(rules, "id"), IsSupersetOf({"lock-drift", "dangling-impl", "shadowed"}));
  for (const Json& rule : rules) {
    for (const char* field : {"shortDescription", "fullDescription", "help"}) {
      EXPECT_THAT(rule.at(field).at("text").get<std::string>(), SizeIs(AllOf(Gt(0), Le(1024))));
    }
  }
}

TEST_F(Sarif, EachFindingHasItsRuleLevelPlaceAndOwnFingerprint) {
  site.add("definitions = ['my defs/a#b.schemas']\ndevices = ['cpuu']");
  site.write("my defs/a#b.schemas", "\napp::f() -> ()\n");
  add_base();
  lock();
  run("echo >> libbase.so");
  site.add("options.value = 1");
  site.add_plugin("vendor", build_dir() / "examples/libdangling.so");
  const Json log = run_of("--lock opyard.lock --manifest " + shell_word(site.manifest()), 1);
  std::vector<std::string> summaries;
  std::set<std::string> fingerprints;
  for (const Json& result : log.at("results")) {
    const Json& rule =
        log.at("tool").at("driver").at("rules").at(result.at("ruleIndex").get<int>());
    EXPECT_EQ(rule.at("id"), result.at("ruleId"));
    summaries.push_back(fmt::format("{} {} {}", result.at("level").get<std::string>(),
                                    rule.at("id").get<std::string>(), place(result)));
    fingerprints.insert(result.at("partialFingerprints").at("primaryLocationLineHash"));
  }
  EXPECT_THAT(summaries,
              IsSupersetOf({"error dangling-impl site.toml 9", "error lock-drift opyard.lock 10",
                            "warning no-kernel my%20defs/a%23b.schemas 2",
                            "warning unused-rule site.toml 1", "warning no-meta site.toml 3"}));
  EXPECT_EQ(fingerprints.size(), summaries.size());

  // Once the plugin's source is in the repository the result is there, and still the same result.
  const Json& before = log.at("results").at(0);
  EXPECT_THAT(place(before, "relatedLocations"), StartsWith("plugins/examples/dangling.c "));
  site.write("plugins/examples/dangling.c", "");
  const Json after = run_of("", 1).at("results").at(0);
  EXPECT_EQ(place(after), place(before, "relatedLocations"));
  EXPECT_EQ(after.at("partialFingerprints"), before.at("partialFingerprints"));
}

TEST_F(Sarif, AFileOutsideTheRepositoryHasAnAbsoluteUri) {
  const TempDir outside;
  const auto manifest = outside.write("site.toml", "\n[plugins.absent]");
  EXPECT_THAT(place(run_of("--manifest " + shell_word(manifest), 1).at("results").at(0)),
              MatchesRegex("file:///[^ ]*%20[^ ]*/site.toml 2"));
}

TEST_F(Html, HasTheFindingsAndEachOperatorOnEachBackend) {
  add_base();
  site.add_puppet("acme", 2,
                  {"device npu", "fallback NPU", "kernel demo::f CPU float32", "kernel demo::h CPU",
                   "define demo::g() -> int", "kernel demo::g CompositeExplicitAutograd"});
  const Outcome outcome = run("opyard audit --format html --workload demo::f --device npu");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out,
              AllOf(StartsWith("<!DOCTYPE html>"), EndsWith("</html>\n"),
                    HasAll("<b>error</b> dangling-impl (1)", "demo::h has a CPU kernel",
                           "Calls on npu", "<th>Operator</th><th>CPU</th><th>NPU</th><th>Meta</th>",
                           "<tr><th>demo::f<small>(Tensor x) -&gt; int</small></th>"
                           "<td class=\"native\">native <b>acme</b> <small>float32</small>"
                           " <br>then native <b>base</b></td>"
                           "<td class=\"fallback\">fallback <b>acme</b></td>"
                           "<td class=\"missing\">missing</td></tr>",
                           "<td class=\"composite\">composite <b>acme</b></td>",
                           "<th>NPU</th><td class=\"native\">0</td><td class=\"composite\">1</td>"
                           "<td class=\"decomposed\">0</td>"
                           "<td class=\"fallback\">1</td><td class=\"missing\">0</td>"),
                    Not(ContainsRegex("src=|href=\"[^#]|url\\(|@import"))));
}

TEST_F(RudeText, CannotDriveATerminalOrForgeALineOfAReport) {
  for (const char* command : {"doctor", "audit", "explain rude::refuse", "lock --out -"}) {
    EXPECT_THAT(shown(fmt::format("opyard {} 2>log", command)),
                AllOf(HasSubstr("FORGED"), Not(HasSubstr("\nFORGED"))))
        << command;
  }
  EXPECT_THAT(shown("opyard ops"), HasAll("rude::answer", "FORGED"));  // in the log
  for (const char* op : {"rude::refuse", "rude::answer"}) {
    EXPECT_THAT(shown(fmt::format("opyard call {}", op)),
                HasSubstr(R"(\x1b]0;title\x07\x9b\x7f\u202e\xff\x0d)"));
  }
}

TEST_F(RudeText, ComesThroughJsonAsItWas) {
  for (const char* command : {"doctor", "audit", "explain rude::refuse", "call rude::answer"}) {
    const Json json = Json::parse(shown(fmt::format("opyard {} --format json 2>log", command)));
    EXPECT_THAT(json.dump(-1, ' ', true), HasSubstr(R"(\u009b\u007f\u202e\ufffd\r\nFORGED)"));
  }
}

TEST_F(RudeText, ComesThroughALockFileAsItWas) {
  lock();
  EXPECT_THAT(drift(1), IsEmpty());  // the dangling kernel fails the audit
}

TEST_F(RudeText, IsNoMarkupInHtmlOrSarif) {
  site.add_plugin("failing", fixture("rude"));
  site.add("options.fail = true");
  const std::string page = shown("opyard audit --format html");
  EXPECT_THAT(page, AllOf(HasAll("&lt;/script&gt;&lt;img src=x onerror", "&#39;&quot; {0}"),
                          Not(HasSubstr("<img"))));
  EXPECT_EQ(page.find("</script>"), page.rfind("</script>"));

  const Json results = Json::parse(shown("opyard audit --format sarif"))["runs"][0]["results"];
  EXPECT_THAT(results.at(0).at("message").at("text").get<std::string>(),
              HasAll(R"(\\u202e)", R"({{0}} \[link\](https)"));
  EXPECT_THAT(results.at(1).at("relatedLocations").dump(), HasSubstr("%1B%5D0%3Btitle%07"));
}

}  // namespace
}  // namespace opyard::test
