// What outlives a plugin, and calls that are running while it goes. The plugin is really unmapped,
// so whatever went too early would crash.
#include <malloc.h>

#include <chrono>
#include <future>
#include <optional>
#include <opyard/autograd.hpp>
#include <thread>

#include "tests/loader/plugin/editions.hpp"

namespace opyard::test {
namespace {

using namespace testing;

class PluginLifetime : public EditionTest {
 protected:
  static Tensor on_gadget(const Runtime& runtime) {
    return runtime.empty({4}, DType::Float32, runtime.device("gadget"));
  }

  static Tensor leaf(const Runtime& runtime) {
    const Tensor x = runtime.empty({}, DType::Float64);
    x.mutable_values<double>()[0] = 1;
    return require_grad(x);
  }

  // edition::hooked() runs this in the middle of its kernel.
  static ScopedLibrary hook(const Runtime& runtime, std::function<void()> body) {
    ScopedLibrary library = runtime.library();
    library.def("host::hook() -> ()");
    library.impl("host::hook", "", [body = std::move(body)] { body(); });
    return library;
  }

  void expect_all_gone() const {
    EXPECT_EQ(states, 0);
    EXPECT_EQ(mapped_files(), 0);
  }
};

TEST_F(PluginLifetime, TensorsAndGraphsOutliveTheirPluginAndTheirRuntime) {
  const std::vector<std::function<Tensor(const Runtime&)>> makers = {
      on_gadget, [](const Runtime& runtime) { return runtime.op("edition::lend")(); },
      [](const Runtime& runtime) { return runtime.op("edition::scale")(leaf(runtime)); }};
  for (const auto& make : makers) {
    for (const bool frees_runtime : {false, true}) {
      std::optional<Runtime> runtime = load_edition("options.device = true");
      Tensor survivor = make(*runtime);
      runtime->unload_plugin("edition");
      EXPECT_EQ(runtime->collect(), 1);
      if (frees_runtime) runtime.reset();
      EXPECT_EQ(mapped_files(), 1);
      survivor = Tensor();
      expect_all_gone();
      EXPECT_EQ(runtime ? runtime->collect() : 0, 0);
    }
  }
}

TEST_F(PluginLifetime, AGraphRunsTheBackwardOfThePluginThatRecordedIt) {
  const Runtime runtime = load_edition("[plugins.aten]\n[plugins.cpu]");
  const Tensor x = leaf(runtime);
  const Tensor y = runtime.op("edition::scale")(x);
  install(2);
  runtime.reload_plugin("edition");
  backward(y);
  EXPECT_THAT(grad_of(x).values<double>(), ElementsAre(1000));
}

TEST_F(PluginLifetime, DeviceTensorsServeUntilTheirPluginIsOpenedAnew) {
  const Runtime runtime = load_edition("options.device = true");
  const Operator where = runtime.op("edition::where");
  const Tensor old = on_gadget(runtime);
  rewrite("options.device = true\npriority = 9\nexclude = ['edition::answer']");
  runtime.reload();
  EXPECT_EQ(where.call<int64_t>(old), 1000);
  install(2);
  runtime.reload();
  EXPECT_THAT([&] { where.call<int64_t>(old); }, Fails(OY_INVALID_ARGUMENT, "gadget", "released"));
  EXPECT_EQ(where.call<int64_t>(on_gadget(runtime)), 2000);
}

TEST_F(PluginLifetime, ADeviceKernelThatOutlastsAReloadAllocatesFromItsOwnDriver) {
  const Runtime runtime = load_edition("options.device = true");
  const Operator where = runtime.op("edition::where");
  const ScopedLibrary library = hook(runtime, [&] {
    runtime.reload_plugin("edition");
    const Tensor fresh = std::async(std::launch::async, on_gadget, runtime).get();
    EXPECT_THAT([&] { where.call<int64_t>(fresh); }, Fails(OY_CONFLICT, "opened anew"));
  });
  const Tensor result = runtime.op("edition::alike")(on_gadget(runtime));
  EXPECT_THAT([&] { where.call<int64_t>(result); }, Fails(OY_INVALID_ARGUMENT, "released"));
  EXPECT_EQ(where.call<int64_t>(on_gadget(runtime)), 1000);
}

TEST_F(PluginLifetime, AHandleReachesTheNewKernelOrGivesAnError) {
  const Runtime runtime = load_edition();
  const Operator both = runtime.op("edition::answer");
  const Operator only_old = runtime.op("edition::only1");
  const Operator only_new = runtime.handle("edition::only2");
  runtime.unload_plugin("edition");
  expect_all_gone();
  EXPECT_THAT([&] { both.call<int64_t>(); }, Fails(OY_NOT_FOUND, "the program unloaded it"));
  install(2);
  runtime.load_plugin("edition");
  EXPECT_EQ(both.call<int64_t>(), 2000);
  EXPECT_EQ(only_new.call<int64_t>(), 2000);
  EXPECT_THAT([&] { only_old.call<int64_t>(); }, Fails(OY_NOT_FOUND, "not defined"));
}

TEST_F(PluginLifetime, AKernelUnloadsItsOwnPlugin) {
  const Runtime runtime = load_edition();
  const ScopedLibrary library = hook(runtime, [&] {
    runtime.unload_plugin("edition");
    EXPECT_EQ(runtime.collect(), 1);
  });
  EXPECT_EQ(answer(runtime, "hooked"), 1000);
  EXPECT_EQ(runtime.collect(), 0);
  expect_all_gone();
}

TEST_F(PluginLifetime, KernelsOnTwoThreadsReloadTheirOwnPlugin) {
  const Runtime runtime = load_edition();
  const ScopedLibrary library = hook(runtime, [&] { runtime.reload_plugin("edition"); });
  const auto work = [&] {
    for (int i = 0; i < 20; ++i) EXPECT_EQ(answer(runtime, "hooked"), 1000);
  };
  std::thread other(work);
  work();
  other.join();
  EXPECT_EQ(runtime.collect(), 0);
}

TEST_F(PluginLifetime, WhatAKernelRegistersGoesWithItsPlugin) {
  const Runtime runtime = load_edition();
  runtime.op("edition::register_more").call<void>();
  EXPECT_EQ(answer(runtime, "late"), 1000);
  runtime.reload_plugin("edition");
  EXPECT_THAT([&] { answer(runtime, "late"); }, Fails(OY_NOT_IMPLEMENTED, "no usable kernel"));
}

TEST_F(PluginLifetime, AReloadDoesNotWaitForACallWhichEndsInTheOldCode) {
  const Runtime runtime = load_edition();
  std::promise<void> entered;
  std::promise<void> may_leave;
  const ScopedLibrary library = hook(runtime, [&] {
    entered.set_value();
    may_leave.get_future().wait();
  });
  std::thread caller([&] { EXPECT_EQ(answer(runtime, "hooked"), 1000); });
  entered.get_future().wait();
  install(2);
  runtime.reload();
  EXPECT_EQ(answer(runtime), 2000);
  EXPECT_EQ(mapped_files(), 2);
  may_leave.set_value();
  caller.join();
  EXPECT_EQ(runtime.collect(), 0);
  EXPECT_EQ(mapped_files(), 1);
}

// In reload number n, the plugin answers 1000 * edition + n % 1000 from a new file.
TEST_F(PluginLifetime, FourThreadsCallThroughTenThousandReloadsInFlatMemory) {
  constexpr int kReloads = 10'000;
  const auto edition_of = [](int64_t reload) { return 1 + reload % 2; };
  const auto answer_of = [&](int64_t reload) { return 1000 * edition_of(reload) + reload % 1000; };
  rewrite("");
  const Runtime runtime = Runtime::from_file(site.manifest());
  std::atomic<int64_t> finished = 0;
  std::atomic<int64_t> calls = 0;
  std::atomic<bool> done = false;
  const auto keep_calling = [&] {
    const Operator first = runtime.op("edition::answer");
    const Operator second = runtime.op("edition::where");
    const Tensor x = runtime.empty({1}, DType::Float32);
    auto awake_since = std::chrono::steady_clock::now();
    for (int64_t round = 1; !done; ++round) {
      int64_t reload = finished;
      const std::array answers = {first.call<int64_t>(), second.call<int64_t>(x),
                                  first.call<int64_t>()};
      const int64_t latest = finished + 1;
      for (const int64_t each : answers) {  // none may be older than the one before
        while (reload <= latest && answer_of(reload) != each) ++reload;
      }
      ASSERT_LE(reload, latest) << PrintToString(answers);
      calls.fetch_add(1, std::memory_order_relaxed);  // so that it hides no race from TSan
      // Four busy threads would leave a small machine little time for the reloads.
      if (round % 16 != 0) continue;
      std::this_thread::sleep_for(8 * (std::chrono::steady_clock::now() - awake_since));
      awake_since = std::chrono::steady_clock::now();
    }
  };
  std::array<std::thread, 4> callers;
  for (std::thread& caller : callers) caller = std::thread(keep_calling);

  const auto settled_heap = [&] {
    while (runtime.collect() > 0) std::this_thread::yield();
    return static_cast<int64_t>(mallinfo2().uordblks);
  };
  int64_t early_heap = 0;
  for (int64_t reload = 1; reload <= kReloads && !HasFailure(); ++reload) {
    install(static_cast<int>(edition_of(reload)));
    const std::string settings = fmt::format("options = {{ lean = true, id = {} }}", reload % 1000);
    EXPECT_NO_THROW(runtime.load_plugin("edition", std::nullopt, settings));
    finished = reload;
    if (reload == 1000) early_heap = settled_heap();
  }
  // Even one of malloc's smallest blocks for each reload would be 288,000 bytes.
  EXPECT_LT(settled_heap() - early_heap, 100'000);
  EXPECT_EQ(mapped_files(), 1);
  done = true;
  for (std::thread& caller : callers) caller.join();
  EXPECT_GT(calls, kReloads);
  runtime.unload_plugin("edition");
  expect_all_gone();
}

}  // namespace
}  // namespace opyard::test
