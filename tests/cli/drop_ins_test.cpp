// What else may lie in a plugin_dirs folder, and what doctor and the audit say of it.
#include "tests/cli/fixture.hpp"
#include "tests/support/libraries.hpp"

namespace opyard::test {
namespace {

using namespace testing;

class DropIns : public CliTest {
 protected:
  DropIns() { site.add("plugin_dirs = ['d']"); }

  void compile_acme(const std::string& flags) const {
    compile_library(site, "d/libacme.so", R"(
      #include <opyard/plugin.h>
      const char* opened_later = "$ORIGIN/liblate.so";
      static oy_error* start(const oy_host* host, oy_library* library, void** state) { return 0; }
      const oy_plugin* oy_plugin_query(uint32_t major) {
        static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "acme", .open = start};
        return &plugin;
      })",
                    flags);
  }
};

TEST_F(DropIns, APluginsOwnLibrariesMayLieBesideIt) {
  compile_library(site, "d/libleaf.so", "int leaf;");
  compile_library(site, "d/liblate.so", "int late;");
  site.copy(compile_library(site, "d/libdriver.so.1", "int driver;", "libleaf.so"),
            "d/libdriver.so");
  compile_acme("libdriver.so.1");
  const Json doctor = report("opyard doctor --manifest site.toml");
  EXPECT_THAT(column(doctor["plugins"], "name"), ElementsAre("acme"));
  EXPECT_THAT(column(doctor["passed_over"], "path"),
              UnorderedElementsAre(EndsWith("/libleaf.so"), EndsWith("/liblate.so"),
                                   EndsWith("/libdriver.so"), EndsWith("/libdriver.so.1")));
  const Json audit = report("opyard audit --strict --manifest site.toml");
  EXPECT_THAT(column(audit["findings"], "severity"), AllOf(SizeIs(4), Each("note")));
}

TEST_F(DropIns, WhatWasMeantAsAPluginStillFails) {
  compile_acme("");
  site.copy(fixture("not_a_plugin"), "d/libforgot.so");
  site.write("d/liblate.so", read_file(fixture("puppet")).substr(0, 5000));
  const Json plugins = report("opyard doctor --manifest site.toml", 1)["plugins"];
  EXPECT_THAT(column(plugins, "reason"),
              ElementsAre("", HasSubstr("does not export"), HasSubstr("truncated")));
}

TEST_F(DropIns, APluginThatIsPassedOverIsAWarning) {
  compile_acme("");
  create_symlink("libacme.so", site.path() / "d/libacme.so.1");
  site.copy(fixture("puppet"), "d/libnew.so.1.2");
  site.copy(fixture("puppet"), "d/vendor/libdeep.so");
  site.write("d/README", "");
  const Json findings = report("opyard audit --strict --manifest site.toml", 1)["findings"];
  EXPECT_THAT(column(findings, "severity"), ElementsAre("warning", "warning", "note"));
  const auto names_all = HasAll("site.toml:1: ", "d/libnew.so.1.2 is passed over: it is a plugin",
                                "d/vendor is passed over", "d/README is passed over");
  EXPECT_THAT(run("opyard audit --manifest site.toml"), FieldsAre(0, names_all, ""));
  EXPECT_THAT(run("opyard doctor --manifest site.toml"), FieldsAre(0, names_all, ""));
}

TEST_F(DropIns, ADeploymentWithNoPluginFailsAStrictAudit) {
  create_directory(site.path() / "d");
  for (const char* manifest : {"", "plugin_dirs = ['d']", "plugins.cpu.enabled = false",
                               "[plugins.npu]\npath = 'absent.so'\noptional = true"}) {
    site.write("site.toml", manifest);
    EXPECT_THAT(run("opyard audit --strict --manifest site.toml"),
                FieldsAre(1, HasSubstr("can run no operator"), ""));
  }
}

}  // namespace
}  // namespace opyard::test
