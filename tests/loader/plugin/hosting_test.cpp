// What a program that embeds libopyard.so can count on, from loading to its own exit.
#include <array>
#include <iterator>

#include "tests/loader/plugin/fixture.hpp"
#include "tests/support/shell.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;
using namespace testing;

class Hosting : public SiteTest {
 protected:
  Tensor tensor_on(const Runtime& runtime, const std::string& device) {
    const std::array<int64_t, 1> sizes = {1};
    oy_tensor_spec spec = Tensor::describe(sizes, DType::Float32);
    spec.device = to_c(runtime.device(device));
    spec.runtime = runtime.get();
    const oy_memory memory = {sizeof memory, &element_, sizeof element_};
    oy_tensor* tensor = nullptr;
    check(runtime.host()->tensor_wrap(&spec, &memory, &tensor));
    return Tensor::adopt(tensor);
  }

  static std::string exports_of(const std::string& library) {
    return run_shell("nm -D --defined-only -j " + library, build_dir()).out;
  }

 private:
  float element_ = 0;
};

TEST_F(Hosting, EightVendorsDeviceTypesEachGetOnlyTheirOwnCalls) {
  site.add_puppet("base", 0, {kDefineF, kKernelF, "define demo::g(Tensor x) -> int"});
  for (int id = 1; id <= 8; ++id) {
    const std::string name = fmt::format("vendor{}", id);
    site.add_puppet(name, id, {"device " + name, "kernel demo::f " + name, "fallback " + name});
  }
  const Runtime runtime = load();
  for (int id = 1; id <= 8; ++id) {
    const Tensor tensor = tensor_on(runtime, fmt::format("vendor{}", id));
    EXPECT_EQ(runtime.op("demo::f").call<int64_t>(tensor), id);
    EXPECT_EQ(runtime.op("demo::g").call<int64_t>(tensor), id);
  }
  EXPECT_EQ(who_serves(runtime), 0);
  EXPECT_THAT([&] { who_serves(runtime, "demo::g"); }, Fails(OY_NOT_IMPLEMENTED, "for CPU"));
}

TEST_F(Hosting, AnExtensionComesFromTheFirstPluginThatOffersIt) {
  site.add_puppet("asks", 1, {"ask puppet.id", "ask unheard.of"});
  site.add_puppet("offers", 2, {});
  site.add("priority = 2");
  const Runtime runtime = load();
  EXPECT_THAT(logged,
              IsSupersetOf({Pair(_, HasSubstr("found 2")), Pair(_, HasSubstr("found -1"))}));
  const void* table = runtime.host()->extension(runtime.get(), "puppet.id", 1);
  ASSERT_NE(table, nullptr);
  EXPECT_EQ(*static_cast<const int64_t*>(table), 2);
  EXPECT_EQ(runtime.host()->extension(runtime.get(), "puppet.id", 2), nullptr);
}

TEST_F(Hosting, PluginsCloseOnceForEachRuntimeInTheReverseOfTheirOpening) {
  site.add_puppet("b", 3, {kKernelF});
  site.add_puppet("a", 2, {kDefineF, kKernelF});
  site.add_puppet("c", 1, {kKernelF, "fallback Meta"});
  site.add("priority = 2");
  {
    const Runtime kept = load();
    EXPECT_EQ(who_serves(load()), 1);
    EXPECT_EQ(record("closed"), "3\n2\n1\n");
    EXPECT_EQ(who_serves(kept), 1);
  }
  EXPECT_EQ(record("closed"), "3\n2\n1\n3\n2\n1\n");
}

TEST_F(Hosting, PluginsThatOpenedAreClosedWhenLoadingFails) {
  site.add_puppet("a", 1, {kDefineF});
  site.add_puppet("b", 2, {kDefineF});
  site.add_puppet("c", 3, {"fail no driver"});
  EXPECT_THAT([&] { load(); }, Fails(OY_PLUGIN_FAILED, "no driver"));
  EXPECT_EQ(record("closed"), "2\n1\n");
}

TEST_F(Hosting, APluginClosesAfterTheLastTensorOnItsDevice) {
  site.add_puppet("acme", 1, {"device npu"});
  Tensor tensor = tensor_on(load(), "npu");
  EXPECT_EQ(record("closed"), "");
  tensor = Tensor();
  EXPECT_EQ(record("closed"), "1\n");
}

TEST_F(Hosting, TheLogSinkGetsEveryLevelUnderThePluginsNameAndStderrNothing) {
  site.add_puppet("acme", 1, {"log 0 a detail {}", "log 3 a fault"});
  internal::CaptureStderr();
  load();
  EXPECT_EQ(internal::GetCapturedStderr(), "");
  EXPECT_THAT(logged, ElementsAre(Pair(OY_LOG_DEBUG, HasAll("acme", "a detail {}")),
                                  Pair(OY_LOG_ERROR, HasAll("acme", "a fault")),
                                  Pair(OY_LOG_INFO, HasAll("acme", "loaded"))));
}

TEST_F(Hosting, LoadingAndAuditingStartNoThread) {
  const auto threads = [] { return std::distance(fs::directory_iterator("/proc/self/task"), {}); };
  const auto before = threads();
  site.add("[plugins.aten]\n[plugins.meta]");
  site.add_puppet("acme", 1, {"device npu"});
  site.add("probe = true");
  const Runtime runtime = load();
  EXPECT_THAT(findings(runtime), IsEmpty());
  EXPECT_EQ(threads(), before);
}

TEST_F(Hosting, NullArgumentsAreErrors) {
  const oy_audit* audit = nullptr;
  EXPECT_THAT([] { check(oy_runtime_new(nullptr, nullptr)); }, Fails(OY_INVALID_ARGUMENT, "NULL"));
  EXPECT_THAT([&] { check(oy_runtime_audit(nullptr, &audit)); },
              Fails(OY_INVALID_ARGUMENT, "NULL"));
  oy_value text{};
  EXPECT_THAT([&] { check(oy_runtime_explain(nullptr, "aten::mm", &text)); },
              Fails(OY_INVALID_ARGUMENT, "NULL"));
  EXPECT_THAT([] { check(oy_runtime_operators(nullptr, "", nullptr, nullptr)); },
              Fails(OY_INVALID_ARGUMENT, "NULL"));
  EXPECT_EQ(oy_runtime_library(nullptr), nullptr);
  oy_runtime_free(nullptr);
  oy_audit_free(nullptr);
}

TEST_F(Hosting, BundledPluginsExportOnlyTheirQuery) {
  int count = 0;
  for (const auto& plugin : fs::directory_iterator(build_dir() / "lib/opyard/plugins")) {
    EXPECT_EQ(exports_of(shell_word(plugin)), "oy_plugin_query\n") << plugin;
    ++count;
  }
  EXPECT_GE(count, 2);
}

TEST_F(Hosting, ACHostThatUsesDlopenExitsCleanlyWithOrWithoutShuttingDown) {
  site.add("[plugins.aten]\n[plugins.meta]");
  site.add_plugin("typed", fixture("typed"));
  site.add_puppet("acme", 7,
                  {"define demo::id() -> int", "kernel demo::id CompositeExplicitAutograd"});
  for (const char* ending : {"leave", "dlclose", "free"}) {
    EXPECT_EQ(record("closed"), "");
    const std::string command = fmt::format("tests/dlopen_host lib/libopyard.so {} {}",
                                            shell_word(site.manifest()), ending);
    EXPECT_THAT(run_shell(command, build_dir()), FieldsAre(0, "7\n", "")) << ending;
  }
  EXPECT_EQ(record("closed"), "7\n");
}

}  // namespace
}  // namespace opyard::test
