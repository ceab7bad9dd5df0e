// With the n-th allocation or host call failing, for every n, a change is whole or not at all.
#include <optional>

#include "tests/loader/plugin/editions.hpp"
#include "tests/loader/plugin/failing_allocator.hpp"

namespace opyard::test {
namespace {

using namespace testing;

constexpr const char* kWithDevice = "options.device = true";

class Faults : public EditionTest {
 protected:
  static Runtime quiet_runtime(const std::string& manifest) {
    return Runtime({.manifest_path = manifest.c_str(), .log = [](void*, int32_t, const char*) {}});
  }
};

// The parameter says whether the allocations after the n-th fail too.
class AllocationFaults : public Faults, public WithParamInterface<bool> {
 protected:
  using Change = std::function<oy_error*(oy_runtime*)>;

  // Each attempt gets a new runtime from the manifest, and what `prepare` then does to the files.
  void expect_all_or_nothing(const Change& change, const std::function<void()>& prepare = [] {}) {
    const std::string manifest = read_file(site.manifest());
    const auto start = [&] {
      install(1);
      site.write("site.toml", manifest);
      Runtime runtime = quiet_runtime(site.manifest());
      prepare();
      return runtime;
    };
    const std::string before = picture_of(start());
    const std::string after = [&] {
      const Runtime runtime = start();
      check(change(runtime.get()));
      return picture_of(runtime);
    }();
    ASSERT_NE(before, after);
    for_every_n([&](int64_t n) {
      const Runtime runtime = start();
      const int states_before = states;
      if (fails(n, [&] { return change(runtime.get()); })) {
        ASSERT_EQ(states, states_before);
        ASSERT_EQ(picture_of(runtime), before);
        check(change(runtime.get()));
      } else {
        ASSERT_EQ(picture_of(runtime), after);
      }
    });
  }

  template <class Attempt>
  static bool fails(int64_t n, const Attempt& attempt) {
    const FailingAllocations failing(n, GetParam());
    oy_error* error = attempt();
    const bool has_error = error != nullptr;
    oy_host_table()->error_free(error);
    return has_error;
  }

  // Until an attempt needs fewer than n allocations.
  void for_every_n(const std::function<void(int64_t)>& attempt) {
    int64_t n = 0;
    do {
      const int64_t blocks = live_blocks();
      attempt(++n);
      const int64_t leaked = live_blocks() - blocks;
      ASSERT_FALSE(HasFailure()) << "at allocation " << n;
      ASSERT_EQ(leaked, 0) << "at allocation " << n;
      ASSERT_EQ(states, 0) << "at allocation " << n;
    } while (FailingAllocations::has_failed());
    EXPECT_GT(n, 20);
    EXPECT_EQ(mapped_files(), 0);
    RecordProperty("allocations", static_cast<int>(n - 1));
  }
};

INSTANTIATE_TEST_SUITE_P(OnceOrForGood, AllocationFaults, Bool());

TEST_P(AllocationFaults, InLoadingAPlugin) {
  site.write("site.toml", "");
  const std::string path = file();
  expect_all_or_nothing([&](oy_runtime* runtime) {
    return oy_runtime_load_plugin(runtime, "edition", path.c_str(), kWithDevice);
  });
}

TEST_P(AllocationFaults, InUnloadingAPlugin) {
  rewrite(kWithDevice);
  expect_all_or_nothing(
      [](oy_runtime* runtime) { return oy_runtime_unload_plugin(runtime, "edition"); });
}

TEST_P(AllocationFaults, InReloadingAManifest) {
  rewrite(kWithDevice);
  site.write("extra.schemas", "edition::only1() -> int\nedition::only2() -> int");
  const std::string next = "definitions = ['extra.schemas']\n" + read_file(site.manifest()) +
                           "\n[routes]\n'edition::*' = 'edition'";
  expect_all_or_nothing(
      [](oy_runtime* runtime) { return oy_runtime_reload(runtime, nullptr, nullptr); },
      [&] {
        install(2);
        site.write("site.toml", next);
      });
}

TEST_P(AllocationFaults, InMakingARuntime) {
  rewrite(kWithDevice);
  const std::string manifest = site.manifest();
  const oy_runtime_options options = {.struct_size = sizeof options,
                                      .manifest_path = manifest.c_str(),
                                      .log = [](void*, int32_t, const char*) {}};
  EXPECT_EQ(answer(quiet_runtime(manifest)), 1000);
  for_every_n([&](int64_t n) {
    oy_runtime* runtime = nullptr;
    const bool failed = fails(n, [&] { return oy_runtime_new(&options, &runtime); });
    EXPECT_EQ(failed, runtime == nullptr);
    EXPECT_EQ(failed, states == 0);
    oy_runtime_free(runtime);
    quiet_runtime(manifest);  // a file stays mapped until one of its open() calls has succeeded
  });
}

TEST_F(Faults, EachHostCallOfAnUpgradeFailsInTurn) {
  rewrite(kWithDevice);
  const Runtime runtime = quiet_runtime(site.manifest());
  const std::string before = picture_of(runtime);
  const int states_before = states;
  install(2);
  int n = 1;
  for (;; ++n) {
    const std::string settings = fmt::format("{}\noptions.spoil = {}", kWithDevice, n);
    oy_error* error = oy_runtime_load_plugin(runtime.get(), "edition", nullptr, settings.c_str());
    if (error == nullptr) break;
    EXPECT_THAT([&] { check(error); }, Fails(OY_PLUGIN_FAILED, "spoilt")) << n;
    ASSERT_EQ(picture_of(runtime), before) << n;
    ASSERT_EQ(states, states_before) << n;
  }
  EXPECT_EQ(n, 26);
  EXPECT_EQ(answer(runtime), 2000);
  EXPECT_EQ(mapped_files(), 1);
}

TEST_F(Faults, EachKindOfClaimIsLostInTurn) {
  site.write("site.toml", "");
  const Runtime runtime = quiet_runtime(site.manifest());
  const std::vector<std::function<void(const Library&)>> claims = {
      [](const Library& own) { own.open(LibraryKind::Def, "edition"); },
      [](const Library& own) { own.def("edition::where() -> ()"); },
      [](const Library& own) { own.def("edition::twice() -> ()"); },
      [](const Library& own) { own.def("edition::scale() -> ()"); },
      [](const Library& own) { own.add_layer("Edition"); },
      [](const Library& own) { own.add_device_type("gadget"); }};
  for (const auto& claim : claims) {
    const ScopedLibrary program = runtime.library();
    claim(program);
    const std::string before = picture_of(runtime);
    EXPECT_THAT([&] { runtime.load_plugin("edition", file(), kWithDevice); },
                Fails(OY_PLUGIN_FAILED, "the program"));
    EXPECT_EQ(picture_of(runtime), before);
    EXPECT_EQ(states, 0);
  }
  runtime.load_plugin("edition", file(), kWithDevice);
  EXPECT_EQ(answer(runtime), 1000);
}

}  // namespace
}  // namespace opyard::test
