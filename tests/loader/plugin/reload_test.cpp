// Loading, unloading and reloading in a running process.
#include "tests/loader/plugin/editions.hpp"
#include "tests/support/shell.hpp"

namespace opyard::test {
namespace {

using namespace testing;

class Reload : public EditionTest {
 protected:
  static std::vector<std::string> statuses(const Runtime& runtime) {
    std::vector<std::string> lines;
    for (const PluginInfo& each : runtime.plugins()) lines.push_back(each.name + ' ' + each.status);
    return lines;
  }

  // A manifest's table for a copy of the puppet.
  std::string puppet(const std::string& name, int id, const std::vector<std::string>& steps) const {
    const std::string file = fmt::format("lib{}.so", name);
    if (!exists(site.path() / file)) site.copy(fixture("puppet"), file);
    std::string list;
    for (const std::string& step : steps) list += fmt::format("'{}', ", step);
    return fmt::format("[plugins.{}]\npath = '{}'\noptions = {{ id = {}, steps = [{}] }}\n", name,
                       file, id, list);
  }

  Runtime start(const std::string& manifest) {
    site.write("site.toml", manifest);
    return load();
  }

  // Also checks that it gives what a fresh start does.
  void change(const Runtime& runtime, const std::string& manifest) {
    site.write("site.toml", manifest);
    runtime.reload();
    const ScopedEnv unrecorded("PUPPET_CLOSED", std::nullopt);
    EXPECT_EQ(picture_of(runtime), picture_of(load()));
  }
};

TEST_F(Reload, APluginComesAndGoes) {
  const Runtime runtime = Runtime::from_text("");
  runtime.load_plugin("edition", file(), "options.id = 7");
  EXPECT_EQ(answer(runtime), 1007);
  EXPECT_THAT(runtime.plugins(), ElementsAre(FieldsAre("edition", file(), "1", "loaded", "")));

  runtime.unload_plugin("edition");
  EXPECT_EQ(states, 0);
  EXPECT_THAT([&] { answer(runtime); },
              Fails(OY_NOT_FOUND, "\"edition\"", "the program unloaded it"));
  EXPECT_THAT([&] { runtime.key("Edition"); }, Fails(OY_NOT_FOUND, "not a key"));

  runtime.load_plugin("edition");
  EXPECT_EQ(answer(runtime), 1007);
  runtime.load_plugin("edition", std::nullopt, "\xEF\xBB\xBFoptions.id = 8\r\n");
  EXPECT_EQ(answer(runtime), 1008);
  runtime.load_plugin("edition", fixture("edition2"));
  EXPECT_EQ(answer(runtime), 2008);
}

TEST_F(Reload, BundledAndDisabledPluginsLoadByName) {
  const Runtime runtime = load_edition("enabled = false");
  runtime.load_plugin("edition");
  runtime.load_plugin("aten");
  EXPECT_EQ(answer(runtime), 1000);
  EXPECT_TRUE(is_defined(runtime, "aten::mm"));
}

TEST_F(Reload, AFileThatWasReplacedBringsItsNewCode) {
  for (const char* build : {"edition", "resident"}) {
    install(1, build);
    const Runtime runtime = load_edition();
    install(2, build);
    EXPECT_EQ(answer(runtime), 1000);
    runtime.reload_plugin("edition");
    EXPECT_EQ(answer(runtime), 2000);
    install(1, build);
    runtime.reload();
    EXPECT_EQ(answer(runtime), 1000);
  }
}

TEST_F(Reload, OnlyAPluginThatAllowsItIsUnmapped) {
  const Runtime runtime = load_edition();
  EXPECT_EQ(mapped_files(), 1);
  runtime.unload_plugin("edition");
  EXPECT_EQ(mapped_files(), 0);
  install(1, "resident");
  runtime.load_plugin("edition");
  runtime.unload_plugin("edition");
  EXPECT_EQ(mapped_files(), 1);
}

TEST_F(Reload, AnotherRuntimeKeepsTheCodeThatItLoaded) {
  const Runtime first = load_edition();
  const Runtime second = load_edition();
  install(2);
  first.reload_plugin("edition");
  EXPECT_EQ(answer(first), 2000);
  EXPECT_EQ(answer(second), 1000);
}

TEST_F(Reload, AFailureOfAnyKindLeavesTheOldPluginServing) {
  const Runtime runtime = load_edition("options.device = true");
  const ScopedLibrary program = runtime.library();
  program.def("edition::only2() -> int");
  const std::string before = picture_of(runtime);
  const int states_before = states;
  const auto expect_refusal = [&](const std::function<void()>& attempt, const char* reason) {
    EXPECT_THAT(attempt, Fails(OY_PLUGIN_FAILED, "\"edition\"", reason, "Nothing was changed"));
    EXPECT_EQ(picture_of(runtime), before);
    EXPECT_EQ(answer(runtime), 1000);
    EXPECT_EQ(states, states_before);
    EXPECT_THAT([&] { program.open(LibraryKind::Def, "edition"); },
                Fails(OY_CONFLICT, "plugin \"edition\"", "already has one"));
  };
  const auto with = [&](const std::string& settings) {
    return [&, settings] { runtime.load_plugin("edition", file(), settings); };
  };
  expect_refusal(with("options.idd = 1"), "Did you mean");
  expect_refusal(with("options.spoil = 5\noptional = true"), "its open() failed");
  expect_refusal(with("sha256 = '" + std::string(64, '0') + "'"), "SHA-256");
  expect_refusal(with("enabled = false"), "enabled = false");

  const auto reload = [&] { runtime.reload_plugin("edition"); };
  install(2);
  expect_refusal(reload, "already defines it");
  rename(site.write("new.so", read_file(fixture("edition2")).substr(0, 5000)), file());
  expect_refusal(reload, "truncated");
  remove(file());
  expect_refusal(reload, "does not exist");
  expect_refusal([&] { runtime.reload(); }, "does not exist");
}

TEST_F(Reload, AProbeKeepsACrashingUpgradeOut) {
  const Runtime runtime = start(puppet("acme", 1, {kDefineF, kKernelF}));
  const std::string settings = "probe = true\noptions.steps = ['crash']";
  EXPECT_THAT([&] { runtime.load_plugin("acme", fixture("puppet"), settings); },
              Fails(OY_PLUGIN_FAILED, "SIGABRT", "child process"));
  EXPECT_EQ(who_serves(runtime), 1);
}

TEST_F(Reload, MistakesAreNamed) {
  const Runtime runtime = load_edition("[plugins.lost]\npath = 'lost.so'\noptional = true");
  EXPECT_THAT([&] { runtime.unload_plugin("editon"); },
              Fails(OY_NOT_FOUND, "cannot unload", "Did you mean", "edition"));
  EXPECT_THAT([&] { runtime.reload_plugin("lost"); },
              Fails(OY_NOT_FOUND, "not loaded", "does not exist"));
  EXPECT_THAT([&] { runtime.load_plugin("aton"); },
              Fails(OY_PLUGIN_FAILED, "Did you mean", "aten"));
  EXPECT_THAT([&] { runtime.load_plugin(file()); }, Fails(OY_BAD_MANIFEST, "cannot name a plugin"));
  EXPECT_THAT([&] { runtime.load_plugin(""); }, Fails(OY_INVALID_ARGUMENT, "name is empty"));
  EXPECT_THAT([&] { runtime.load_plugin("x", ""); }, Fails(OY_INVALID_ARGUMENT, "path is empty"));
  EXPECT_THAT([&] { runtime.load_plugin("x", file(), "\nprority = 2"); },
              Fails(OY_BAD_MANIFEST, "<plugin settings>:2", "priority"));
  EXPECT_THAT([&] { runtime.load_plugin("x", std::nullopt, "path = '/x.so'"); },
              Fails(OY_BAD_MANIFEST, "beside its settings"));
  EXPECT_THAT([&] { runtime.reload_text("[plugins"); }, Fails(OY_BAD_MANIFEST, "invalid TOML"));
  EXPECT_THAT([&] { check(oy_runtime_unload_plugin(runtime.get(), nullptr)); },
              Fails(OY_INVALID_ARGUMENT, "NULL"));
  EXPECT_THAT([] { check(oy_runtime_reload(nullptr, nullptr, nullptr)); },
              Fails(OY_INVALID_ARGUMENT, "NULL"));
  remove(site.path() / "site.toml");
  EXPECT_THAT([&] { runtime.reload(); }, Fails(OY_BAD_MANIFEST, "site.toml"));
  EXPECT_THAT(statuses(runtime), ElementsAre("edition loaded", "lost failed"));
}

TEST_F(Reload, APathIsTakenAsItIs) {
  const Runtime runtime = Runtime::from_text("");
  const ScopedEnv uncounted("EDITION_COUNTER", std::nullopt);  // no address of the probe's
  const auto odd = site.copy(file(), "${HOME} 'a\"\xFF.so");
  runtime.load_plugin("edition", relative(odd), "probe = true");
  EXPECT_EQ(answer(runtime), 1000);
}

TEST_F(Reload, AManifestOpensOnlyThePluginsThatChanged) {
  const std::string base = puppet("base", 1, {kDefineF, kKernelF});
  const Runtime runtime = start(base + puppet("gone", 2, {}) + puppet("tuned", 3, {}));
  change(runtime, "# Lines have moved.\n" + base + puppet("new", 4, {kKernelF}) + "priority = 5\n" +
                      puppet("tuned", 5, {}));
  EXPECT_EQ(record("closed"), "3\n2\n");
  EXPECT_EQ(who_serves(runtime), 4);
  change(runtime, "");
  EXPECT_EQ(record("closed"), "3\n2\n5\n1\n4\n");
  EXPECT_THAT(statuses(runtime), IsEmpty());
}

TEST_F(Reload, RoutesPrioritiesAndExclusionsChangeUnderOpenPlugins) {
  const std::string both = puppet("a", 1, {kDefineF, kKernelF}) + puppet("b", 2, {kKernelF});
  const Runtime runtime = start(both);
  for (const auto& [rules, winner] : {std::pair{"priority = 2", 2},
                                      {"priority = 2\nexclude = ['demo::*']", 1},
                                      {"[routes]\n'demo::f' = 'b'", 2},
                                      {"priority = 2\n[routes]\n'demo::f' = 'a'", 1},
                                      {"priority = 0", 1}}) {
    change(runtime, both + rules);
    EXPECT_EQ(who_serves(runtime), winner) << rules;
  }
  EXPECT_EQ(record("closed"), "");
}

TEST_F(Reload, ANewPinIsCheckedAgainstAPluginThatIsOpen) {
  const Runtime runtime = load_edition();
  rewrite("sha256 = '" + std::string(64, '0') + "'");
  EXPECT_THAT([&] { runtime.reload(); }, Fails(OY_PLUGIN_FAILED, "SHA-256"));
}

TEST_F(Reload, NewSettingsKeepThePinUntilAPathIsGiven) {
  const ScopedEnv uncounted("EDITION_COUNTER", std::nullopt);  // the probe is another process
  const std::string hash = run_shell("sha256sum libedition.so", site.path()).out.substr(0, 64);
  const Runtime runtime = load_edition("probe = true\nsha256 = '" + hash + "'");
  runtime.load_plugin("edition", std::nullopt, "options.id = 1");
  install(2);
  EXPECT_THAT([&] { runtime.load_plugin("edition", std::nullopt, "options.id = 2"); },
              Fails(OY_PLUGIN_FAILED, "SHA-256", hash));
  EXPECT_EQ(answer(runtime), 1001);
  runtime.load_plugin("edition", file(), "options.id = 3");
  EXPECT_EQ(answer(runtime), 2003);
}

TEST_F(Reload, NewSettingsKeepTheFileThatReplacedABundledPlugin) {
  const Runtime runtime = Runtime::from_text("[plugins.meta]");
  runtime.load_plugin("meta", file());
  runtime.load_plugin("meta", std::nullopt, "options.id = 7");
  EXPECT_EQ(answer(runtime), 1007);
}

TEST_F(Reload, AManifestChangesWholeOrNotAtAll) {
  const std::string base = puppet("base", 1, {kDefineF, kKernelF});
  const Runtime runtime = start(base + puppet("old", 2, {kKernelF, "device npu"}));
  const std::string before = picture_of(runtime);
  site.write("site.toml", base + "exclude = ['demo::f']\n" + puppet("good", 3, {"device npu"}) +
                              puppet("wrong", 4, {kDefineF}) + "[routes]\n'demo::f' = 'good'");
  EXPECT_THAT([&] { runtime.reload(); }, Fails(OY_PLUGIN_FAILED, "\"wrong\"", "already defines"));
  EXPECT_EQ(picture_of(runtime), before);
  EXPECT_EQ(who_serves(runtime), 1);
  EXPECT_EQ(record("closed"), "4\n3\n");
}

TEST_F(Reload, AnOptionalPluginMayFailOnlyIfItIsNotServing) {
  const std::string base = puppet("base", 1, {kDefineF, kKernelF});
  const std::string optional = "optional = true\n";
  const Runtime runtime = start(base);
  change(runtime, base + puppet("clash", 2, {kDefineF}) + optional +
                      puppet("fails", 3, {"fail no"}) + optional + puppet("fine", 4, {}) +
                      optional);
  EXPECT_THAT(statuses(runtime),
              ElementsAre("base loaded", "clash failed", "fails failed", "fine loaded"));

  site.write("site.toml", base + puppet("fine", 4, {"fail not any more"}) + optional);
  EXPECT_THAT([&] { runtime.reload(); }, Fails(OY_PLUGIN_FAILED, "not any more"));
  EXPECT_THAT(statuses(runtime), Contains("fine loaded"));
}

TEST_F(Reload, TheManifestsDefinitionsGiveWayToAPluginAndComeBack) {
  site.write("extra.schemas", "demo::f(Tensor x) -> int");
  const std::string rest = "definitions = ['extra.schemas']\n" + puppet("user", 1, {kKernelF});
  const Runtime runtime = start(rest);
  change(runtime, rest + puppet("definer", 2, {kDefineF}));
  EXPECT_THAT(messages(runtime, "unused-rule"), HasSubstr("\"definer\""));
  runtime.unload_plugin("definer");
  EXPECT_EQ(messages(runtime, "unused-rule"), "");
  EXPECT_EQ(who_serves(runtime), 1);

  site.write("extra.schemas", "demo::f(");
  EXPECT_THAT([&] { runtime.reload(); }, Fails(OY_BAD_MANIFEST, "extra.schemas:1"));
  site.write("extra.schemas", "demo::g() -> int");
  change(runtime, rest);
  EXPECT_FALSE(is_defined(runtime, "demo::f"));
}

TEST_F(Reload, TheManifestsDefinitionComesBackWhenTheProgramReleasesItsOwn) {
  site.write("extra.schemas", "demo::f(Tensor x) -> int");
  const std::string user = puppet("user", 1, {kKernelF});
  const Runtime runtime = start(user);
  ScopedLibrary library = runtime.library();
  library.def("demo::f(Tensor x) -> int");
  site.write("site.toml", "definitions = ['extra.schemas']\n" + user);
  runtime.reload();
  EXPECT_THAT(messages(runtime, "unused-rule"), HasSubstr("the program"));
  library.close();
  EXPECT_EQ(messages(runtime, "unused-rule"), "");
  EXPECT_EQ(who_serves(runtime), 1);
}

TEST_F(Reload, BundledPluginsCanAllComeAtOnceAndBeReloadedUnderEachOther) {
  const Runtime runtime = start("");
  change(runtime, "[plugins.aten]\n[plugins.meta]");
  runtime.reload_plugin("aten");
  const Tensor x = runtime.empty({2, 3}, DType::Float32, Device::meta());
  EXPECT_THAT(runtime.op("aten::mm")(x, runtime.op("aten::t")(x)).sizes(), ElementsAre(2, 2));
}

TEST_F(Reload, TheProgramsKernelsStayOnTop) {
  const Runtime runtime = load_edition();
  const ScopedLibrary program = runtime.library();
  const oy_registration own =
      program.impl("edition::scale", "CPU", [](const Tensor& x) { return x; });
  install(2);
  runtime.reload();
  const Tensor x = runtime.empty({}, DType::Float64);
  x.mutable_values<double>()[0] = 1;
  EXPECT_EQ(runtime.op("edition::scale")(x).values<double>()[0], 1);
  program.release(own);
  EXPECT_EQ(runtime.op("edition::scale")(x).values<double>()[0], 2000);
}

TEST_F(Reload, ALayerStaysOnForTheThreadsThatIncludeIt) {
  const Runtime runtime = load_edition();
  const ScopedLibrary program = runtime.library();
  program.def("app::plain() -> int");
  const KeyGuard included = runtime.include(runtime.key("Edition"));
  install(2);
  runtime.reload();
  EXPECT_EQ(runtime.op("app::plain").call<int64_t>(), 2000);
}

TEST_F(Reload, OpenGetsTheNewExtensionAndItsLenderClosesAfterIt) {
  const auto both = [&](int id) {
    return puppet("lends", id, {}) + puppet("uses", id + 1, {"ask puppet.id"});
  };
  const Runtime runtime = start(both(10));
  site.write("site.toml", both(20));
  runtime.reload();
  EXPECT_THAT(logged, Contains(Pair(_, HasSubstr("found 20"))));
  runtime.unload_plugin("lends");
  EXPECT_EQ(runtime.collect(), 1);
  runtime.unload_plugin("uses");
  EXPECT_EQ(record("closed"), "11\n10\n21\n20\n");
}

TEST_F(Reload, AChangeFromInsideAChangeIsRefused) {
  struct Sink {
    oy_runtime* runtime = nullptr;
    std::vector<oy_code> codes;
  } sink;
  const Runtime runtime({.manifest_text = "",
                         .log =
                             [](void* context, oy_log_level, const char*) {
                               auto& own = *static_cast<Sink*>(context);
                               oy_error* error = oy_runtime_reload(own.runtime, nullptr, "");
                               own.codes.push_back(error != nullptr ? error->code : 0);
                               oy_host_table()->error_free(error);
                             },
                         .log_context = &sink});
  sink.runtime = runtime.get();
  runtime.load_plugin("edition", file());
  EXPECT_THAT(sink.codes, ElementsAre(OY_CONFLICT));
  EXPECT_EQ(answer(runtime), 1000);

  oy_library* own = oy_runtime_library(runtime.get());
  own->host->log(own, OY_LOG_ERROR, "outside any change, which another thread could be making");
  EXPECT_THAT(sink.codes, ElementsAre(OY_CONFLICT, OY_CONFLICT));
}

}  // namespace
}  // namespace opyard::test
