// audit --lock. A puppet's steps are among its options, so a change to them is a finding too.
#include "tests/cli/lock_fixture.hpp"
#include "tests/support/libraries.hpp"

namespace opyard::test {
namespace {

using namespace testing;

using Drift = LockTest;

TEST_F(Drift, APluginThatIsNewOrGoneIsNamedWithTheCallsThatItTakes) {
  add_base();
  lock();
  site.add_puppet("acme", 2, {"kernel demo::f CPU float32"});
  EXPECT_THAT(drift(1),
              ElementsAre("error: the plugin \"acme\" is new.",
                          "error: the winner has changed for demo::f on CPU with float32: it was "
                          "the kernel of \"base\", and is now the kernel of \"acme\"."));
  const Json finding = report("opyard audit --lock opyard.lock", 1)["findings"][1];
  EXPECT_EQ(finding.at("op"), "demo::f");
  EXPECT_EQ(finding.at("key"), "CPU");
  EXPECT_EQ(finding.at("plugin"), "acme");
  EXPECT_EQ(finding.at("source"), "opyard.lock:16");

  lock();
  site.add("enabled = false");
  EXPECT_THAT(drift(1), ElementsAre("error: the plugin \"acme\" is gone.",
                                    HasSubstr("is now the kernel of \"base\"")));
}

TEST_F(Drift, AnotherFileVersionOrOptionIsAChange) {
  add_base();
  lock();
  run("echo >> libbase.so");
  replace_in("opyard.lock", "\"2.5\"", "\"2.4\"");
  replace_in("site.toml", "options.id = 1", "options.value = 1.5\ncpu_fallback = 'deny'");
  EXPECT_THAT(drift(1),
              ElementsAre(EndsWith("cpu_fallback was not set, and is now \"deny\"."),
                          EndsWith("options.id was 1, and is not set."),
                          EndsWith("options.value was not set, and is now 1.5."),
                          StartsWith("error: the plugin \"base\" has changed: sha256 was \""),
                          EndsWith("version was \"2.4\", and is now \"2.5\".")));
}

TEST_F(Drift, TheManifestsOwnSettingsCountUnlessTheLockIsTooOldToHaveThem) {
  site.add("devices = ['cpu', 'meta']\nautograd.fallback = 'warn'");
  add_base();
  const std::string text = lock();
  replace_in("site.toml", "'cpu', 'meta'", "'meta', 'cpu'");
  replace_in("site.toml", "'warn'", "'nothing'\nprobe_timeout = 99");
  EXPECT_THAT(drift(1),
              ElementsAre(EndsWith(R"(autograd.fallback was "warn", and is now "nothing".)"),
                          EndsWith(R"(devices was ["cpu", "meta"], and is now ["meta", "cpu"].)")));
  site.write("opyard.lock", text.substr(0, text.find("[settings]")) + "[end]");
  site.add("optional = true");
  EXPECT_THAT(drift(0), IsEmpty());
}

TEST_F(Drift, ALibraryBesideAPluginIsLockedWithIt) {
  compile_library(site, "libdependency.so", "int from_dependency(void) { return 1; }");
  compile_library(site, "libacme.so",
                  read_file(source_dir() / "tests/loader/plugin/fixtures/puppet.c"),
                  "-DNEEDS_DEPENDENCY libdependency.so");
  site.add("[plugins.acme]\npath = 'libacme.so'");
  const std::string text = lock();
  EXPECT_THAT(drift(0), IsEmpty());
  run("echo >> libdependency.so");
  EXPECT_THAT(drift(1), ElementsAre(HasAll("error: ", "its library libdependency.so was")));
  site.write("opyard.lock", text.substr(0, text.find("libraries.")) +
                                text.substr(text.find("priority"),
                                            text.find("[settings]") - text.find("priority")) +
                                "[end]");
  EXPECT_THAT(drift(0), IsEmpty());
}

TEST_F(Drift, SoIsEachThatAPluginCouldOpen) {
  const std::string puppet = read_file(source_dir() / "tests/loader/plugin/fixtures/puppet.c");
  for (const char* name : {"libkernels.so.2", "lib/libavx2.so"}) {
    compile_library(site, name, "int kernel(void) { return 1; }");
  }
  compile_library(site, "libacme.so", puppet);
  site.add("[plugins.acme]\npath = 'libacme.so'");
  EXPECT_THAT(lock(), Not(HasSubstr("libkernels")));

  compile_library(
      site, "libacme.so",
      puppet + "#include <dlfcn.h>\nvoid* later(char* name) { return dlopen(name, 2); }");
  lock();
  run("ln -s libkernels.so.2 libkernels.so");
  EXPECT_THAT(drift(0), IsEmpty());
  run("echo >> libkernels.so.2 && echo >> lib/libavx2.so");
  EXPECT_THAT(drift(1), ElementsAre(HasAll("error: ", "its library lib/libavx2.so was"),
                                    HasAll("error: ", "its library libkernels.so.2 was")));
}

TEST_F(Drift, BeingOptionalMattersWhereItOrdersLayers) {
  add_base();
  site.add_puppet("second", 2, {"device npu"});
  site.add_puppet("first", 3, {"device xpu"});
  lock();
  site.add("optional = true");
  replace_in("site.toml", "priority = 0", "priority = 0\noptional = true");
  EXPECT_THAT(drift(1), ElementsAre(HasAll("error: ", "\"first\"", "optional was false"),
                                    HasAll("note: ", "\"base\"", "optional was false")));
}

TEST_F(Drift, ARuleFailsOnlyIfItChangesAWinner) {
  add_base();
  site.add_puppet("acme", 2, {"kernel demo::f CPU"});
  lock();
  site.add("priority = 5\n[routes]\n'demo::*' = 'acme'");
  EXPECT_THAT(drift(0), ElementsAre(HasAll("note: ", "priority was 1, and is now 5"),
                                    HasAll("note: the route \"demo::*\"", "leads to \"acme\"")));
  site.add("'demo::f' = 'base'");
  EXPECT_THAT(drift(1), Contains(StartsWith("error: the winner has changed for demo::f on CPU: "
                                            "it was the kernel of \"acme\"")));
}

TEST_F(Drift, PluginsThatAddKeysMayNotChangeRank) {
  add_base();
  site.add_puppet("first", 2, {"device npu"});
  site.add_puppet("second", 3, {"device xpu"});
  lock();
  site.add("priority = 5");
  EXPECT_THAT(drift(1), ElementsAre(HasAll("error: ", "its rank beside \"first\"")));
}

TEST_F(Drift, APinnedFileIsCheckedAlsoWhereItIsNotOpened) {
  add_base();
  site.add_puppet("fast", 2, {"kernel demo::f CPU"});
  const std::string hash = run("sha256sum libfast.so").out.substr(0, 64);
  site.add("optional = true\nrequires_cpu = ['sve2']\nsha256 = '" + hash + "'");
  lock();
  EXPECT_THAT(drift(0), IsEmpty());
  run("echo >> libfast.so");
  EXPECT_THAT(drift(1), ElementsAre(HasAll("error: ", "the manifest pins " + hash)));
  run("rm libfast.so");
  EXPECT_THAT(drift(1), ElementsAre(HasAll("error: ", "does not exist")));
}

TEST_F(Drift, ARuleFailsWhereTheLockCannotShowItsEffect) {
  add_base();
  site.add_puppet("fast", 2, {"kernel demo::f CPU"});
  site.add("requires_cpu = ['sve2']");
  lock();
  replace_in("site.toml", "priority = 0", "priority = -1");
  EXPECT_THAT(drift(0), ElementsAre(StartsWith("note: ")));
  site.add("exclude = ['demo::f']\n[routes]\n'demo::f' = 'base'");
  replace_in("site.toml", "priority = 0", "priority = 2");
  run("echo >> libfast.so");
  EXPECT_THAT(drift(1),
              AllOf(Each(StartsWith("error: ")),
                    ElementsAre(HasSubstr("its rank beside \"fast\""), HasSubstr("the route"),
                                HasSubstr("exclude was not set"), HasSubstr("sha256 was"))));
}

TEST_F(Drift, AFallbackThatAppearsIsNamedWithItsDtypes) {
  add_base();
  site.add_puppet("acme", 2, {"device npu", "fallback NPU", "kernel demo::f NPU"});
  lock();
  site.add("exclude = ['demo::f']");
  EXPECT_THAT(drift(1),
              ElementsAre("error: a fallback has appeared for demo::f on NPU: it was the kernel of "
                          "\"acme\", and is now the fallback of \"acme\".",
                          HasAll("note: ", "exclude was not set")));
  replace_in("site.toml", "f NPU', ]\nexclude = ['demo::f']", "f NPU float32']");
  EXPECT_THAT(drift(1), ElementsAre(HasSubstr("options.steps"),
                                    HasAll("a fallback has appeared",
                                           "with bfloat16, bool, float16, float64")));
}

TEST_F(Drift, ANewDeviceIsOneFindingForEachKey) {
  add_base();
  lock();
  site.add_puppet("acme", 2, {"device npu", "fallback NPU"});
  EXPECT_THAT(drift(1),
              ElementsAre(HasSubstr("\"acme\" is new"), HasSubstr("the key AutogradNPU is new"),
                          HasAll("error: the key NPU is new", "0 native", "1 by fallback")));
}

TEST_F(Drift, WhatTheLockLacksIsNotPlacedAtAnothersLine) {
  add_base();
  lock();
  site.add_puppet("acme", 2,
                  {"device npu", "define acme::g(Tensor x) -> int", "fuse acme::g demo::f(x)"});
  const Json audit = report("opyard audit --lock opyard.lock", 1);
  std::vector<std::string> sources;
  for (const Json& each : audit.at("findings")) {
    if (each.at("kind") == "lock-drift") sources.push_back(each.at("source"));
  }
  // The plugin, its two keys, the fusion and its schema.
  EXPECT_THAT(sources, ElementsAre(HasSubstr("site.toml:"), "opyard.lock:1", "opyard.lock:1",
                                   "opyard.lock:1", "opyard.lock:1"));
}

TEST_F(Drift, AnotherDefinerIsANote) {
  site.add("definitions = ['app.schemas']");
  site.write("app.schemas", "demo::f(Tensor x) -> int\n");
  lock();
  site.add_puppet("acme", 2, {"define demo::f(Tensor x) -> int"});
  EXPECT_THAT(drift(1),
              ElementsAre(HasSubstr("\"acme\" is new"),
                          "note: demo::f was defined by the manifest, and is now defined by "
                          "\"acme\"."));
}

TEST_F(Drift, ASchemaFailsIfItGoesOrBreaksACall) {
  site.add("definitions = ['app.schemas']");
  site.write("app.schemas", "app::a(Tensor x) -> Tensor\napp::b(Tensor x) -> Tensor\n");
  lock();
  site.write("app.schemas",
             "app::a(Tensor x, int n=1) -> Tensor\napp::b(Tensor x) -> Tensor\napp::c() -> ()\n");
  EXPECT_THAT(drift(0),
              ElementsAre(HasAll("note: the schema of app::a has changed compatibly", "int n=1"),
                          "note: the schema app::c() -> () is new."));
  site.write("app.schemas", "app::a(Tensor x, int n) -> Tensor\n");
  EXPECT_THAT(drift(1),
              ElementsAre(HasAll("error: ", "incompatibly: the new argument \"n\" has no default",
                                 "was: app::a(Tensor x) ->", "now: app::a(Tensor x, int n) ->"),
                          "error: the schema app::b(Tensor x) -> Tensor is gone."));
}

TEST_F(Drift, AFusionThatComesGoesOrChangesFails) {
  add_base();
  site.add_puppet("acme", 2, {"define acme::g(Tensor x) -> int", "fuse acme::g demo::f(x)"});
  lock();
  replace_in("opyard.lock", "pattern =", "constants = ['x']\npattern =");
  EXPECT_THAT(drift(1), ElementsAre(HasAll("error: a fusion to acme::g has other constants")));
  replace_in("site.toml", "demo::f(x)", "demo::f(x=x)");
  EXPECT_THAT(drift(1), ElementsAre(HasSubstr("options.steps"),
                                    "error: a fusion to acme::g is gone: demo::f(x)",
                                    "error: a fusion to acme::g is new: demo::f(x=x)"));
}

TEST_F(Drift, AnOptionalPluginThatFailsIsDriftUnlessAllowed) {
  add_base();
  site.add_puppet("acme", 2, {"device npu", "kernel demo::f CPU", "define acme::g() -> ()"});
  site.add("optional = true");
  lock();
  run("rm libacme.so");
  EXPECT_THAT(drift(1), Contains(HasAll("error: the plugin \"acme\" is locked, but did not load",
                                        "does not exist")));
  site.add("[[audit.allow]]\nplugin = 'acme'\nreason = 'its own findings'");
  EXPECT_THAT(drift(1), Each(StartsWith("error: ")));
  site.add("[[audit.allow]]\nkind = 'lock-drift'\nplugin = 'acme'\nreason = 'not in CI'");
  EXPECT_THAT(drift(0), AllOf(SizeIs(5), Each(HasAll("note: ", "not in CI"))));
  EXPECT_THAT(run("opyard audit").out, Not(HasSubstr("unused-rule")));
}

TEST_F(Drift, ANewPluginFailsEvenIfItIsOptionalAndDoesNotLoadHere) {
  add_base();
  lock();
  site.add("[plugins.acme]\npath = 'absent.so'\noptional = true");
  EXPECT_THAT(drift(1), ElementsAre("error: the plugin \"acme\" is new."));
}

// An installation with only the command and its helper stands for a build without cuda.
TEST_F(Drift, AnOptionalBackendThatThisBuildLacksIsANote) {
  add_base();
  site.add_puppet("cuda", 2, {"device cuda", "fallback CUDA"});
  site.add("optional = true");
  lock();
  replace_in("site.toml", "path = 'libcuda.so'", "");
  for (const char* program : {"bin/opyard", "lib/opyard/opyard-helper"}) {
    std::filesystem::permissions(site.copy(build_dir() / program, program),
                                 std::filesystem::perms::owner_all);
  }
  EXPECT_THAT(run("bin/opyard audit --lock opyard.lock"),
              FieldsAre(0, HasAll("note: lock-drift (1)", "\"cuda\" is not checked"), ""));
  EXPECT_THAT(run("bin/opyard lock"), FieldsAre(0, _, HasSubstr("the lock lacks \"cuda\"")));
}

}  // namespace
}  // namespace opyard::test
