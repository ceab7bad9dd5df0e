// Releasing registrations, also while calls are running.
#include <atomic>
#include <barrier>
#include <future>
#include <memory>
#include <thread>

#include "tests/core/registry/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;

class Lifetime : public DispatchTest, public testing::WithParamInterface<core::Barrier> {
 protected:
  Lifetime() : DispatchTest(GetParam()) {}

  // Any write gives the runtime a chance to free what is out of use.
  void reclaim() const { library.release(0); }
};

INSTANTIATE_TEST_SUITE_P(Barriers, Lifetime,
                         testing::Values(core::Barrier::BestAvailable,
                                         core::Barrier::FenceInEachCall));

TEST_P(Lifetime, AHandleFollowsItsName) {
  const Operator f = runtime.handle("demo::f");
  EXPECT_THAT([&] { f(cpu()); }, Fails(OY_NOT_FOUND, "not defined"));
  const oy_registration definition = define();
  const oy_registration kernel = add_kernel("CPU", "first");
  f(cpu());
  library.release(kernel);
  EXPECT_THAT([&] { f(cpu()); }, Fails(OY_NOT_IMPLEMENTED, "no usable kernel"));
  library.release(definition);
  library.release(definition);
  EXPECT_THAT([&] { f(cpu()); }, Fails(OY_NOT_FOUND, "not defined"));
  define("(Tensor x, int n) -> Tensor");
  add_kernel("CPU", "second");
  EXPECT_THAT([&] { f(cpu()); }, Fails(OY_TYPE_MISMATCH, "\"n\" is missing"));
  f(cpu(), 1);
  EXPECT_THAT(ran, ElementsAre("first", "second"));
}

TEST_P(Lifetime, StateGoesWithItsLibraryOrItsRefusal) {
  const auto state = std::make_shared<int>();
  Library outer = library.open(LibraryKind::Fragment, "");
  const Library inner = outer.open(LibraryKind::Impl, "demo", "CPU");
  const oy_registration id = inner.impl("f", "", [state](const Tensor& x) { return x; });
  EXPECT_THROW(inner.impl("not a name", "", [state](const Tensor& x) { return x; }), Error);
  library.release(id);  // not this library's to release
  EXPECT_EQ(state.use_count(), 2);
  outer.close();
  EXPECT_EQ(state.use_count(), 1);
}

TEST_P(Lifetime, AKernelCanReplaceItself) {
  define();
  const auto state = std::make_shared<std::string>("still here");
  oy_registration id = 0;
  id = library.impl("demo::f", "CPU", [&id, state, this](const Tensor& x) {
    library.release(id);
    add_kernel("CPU", "successor");
    runtime.op("demo::f")(x);
    reclaim();
    ran.push_back(*state);
    return x;
  });
  EXPECT_THAT(run(cpu()), ElementsAre("successor", "still here"));
  reclaim();
  EXPECT_EQ(state.use_count(), 1);
}

TEST_P(Lifetime, AWriterNeitherWaitsForACallNorFreesUnderIt) {
  define();
  std::promise<void> entered;
  std::promise<void> may_leave;
  const auto state = std::make_shared<int>();
  const oy_registration id = library.impl("demo::f", "CPU", [&, state](const Tensor& x) {
    entered.set_value();
    may_leave.get_future().wait();
    return x;
  });
  std::thread caller([&] { runtime.op("demo::f")(cpu()); });
  entered.get_future().wait();
  library.release(id);
  EXPECT_EQ(state.use_count(), 2);
  may_leave.set_value();
  caller.join();
  reclaim();
  EXPECT_EQ(state.use_count(), 1);
}

TEST_P(Lifetime, CallsStayRightWhileTablesChange) {
  define("(Tensor x) -> int");
  const auto add_version = [&](int64_t version) {
    return library.impl("demo::f", "CPU",
                        [box = std::make_shared<int64_t>(version)](const Tensor&) { return *box; });
  };
  oy_registration current = add_version(0);
  std::atomic<bool> done = false;
  std::atomic<int64_t> calls = 0;
  std::vector<std::thread> callers(3);
  for (std::thread& caller : callers) {
    caller = std::thread([&, f = runtime.op("demo::f"), x = cpu()] {
      for (int64_t newest = 0; !done; calls.fetch_add(1, std::memory_order_relaxed)) {
        const auto version = f.call<int64_t>(x);
        ASSERT_GE(version, std::exchange(newest, version));
      }
    });
  }
  for (int64_t version = 1; version < 2000 || (calls < 10'000 && !HasFailure()); ++version) {
    library.release(std::exchange(current, add_version(version)));
    if (version % 16 == 0) library.release(library.add_layer("Passing", OY_LAYER_ALWAYS_ON));
  }
  done = true;
  for (std::thread& caller : callers) caller.join();
}

// More than there are places for, so some must share a hash.
TEST_P(Lifetime, ThreeHundredThreadsKeepTheirOwnKeys) {
  define("(Tensor x) -> bool");
  library.impl("demo::f", "CPU", [](const Tensor&) { return false; });
  library.impl("demo::f", "Meta", [](const Tensor&) { return true; });
  std::vector<std::thread> threads(300);
  std::barrier all_set(std::ssize(threads));
  int started = 0;
  for (std::thread& thread : threads) {
    thread = std::thread([&, wants_meta = ++started % 2 == 0] {
      const KeyGuard keys = runtime.include(wants_meta ? runtime.key("Meta") : 0);
      all_set.arrive_and_wait();
      EXPECT_EQ(runtime.op("demo::f").call<bool>(cpu()), wants_meta);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_P(Lifetime, APluginClosesAfterTheLastTensorOverItsMemory) {
  static Tensor made;
  static std::string events;
  events.clear();
  const oy_plugin plugin = {
      OY_PLUGIN_HEADER, .name = "pool",
      .open =
          [](const oy_host* host, oy_library* root, void**) {
            const oy_tensor_spec spec = Tensor::describe({}, DType::Bool);
            const oy_memory memory{sizeof memory, &events, 1, [](void*) { events += "release "; },
                                   nullptr,       root};
            oy_tensor* tensor = nullptr;
            oy_error* error = host->tensor_wrap(&spec, &memory, &tensor);
            made = Tensor::adopt(tensor);
            return error;
          },
      .close = [](void*) { events += "close"; }};
  load_plugin(plugin, {"pool"});
  core.reset();
  made = Tensor();
  EXPECT_EQ(events, "release close");
}

TEST_P(Lifetime, ThreadsAndTensorsMayOutliveTheRuntime) {
  define();
  add_kernel("CPU");
  library.add_device_type("npu");
  const Tensor on_device = on("npu");
  std::promise<void> called;
  std::promise<void> closed;
  std::thread straggler([&] {
    run(cpu());
    called.set_value();
    closed.get_future().wait();
  });
  called.get_future().wait();
  core.reset();
  closed.set_value();
  straggler.join();
  EXPECT_EQ(on_device.as_strided({1}, {}, 0).numel(), 1);
  EXPECT_THAT([&] { empty_like(on_device); }, Fails(OY_NOT_FOUND, "\"npu\""));
}

}  // namespace
}  // namespace opyard::test
