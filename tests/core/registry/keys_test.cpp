// Device types and layers that are added, and the keys that a thread includes and excludes.
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "core/registry/library.hpp"
#include "core/support/abi.hpp"
#include "tests/core/registry/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Keys : public DispatchTest {
 protected:
  // A plugin that adds a device type of its own name.
  void load_backend(const char* name, int32_t priority) {
    const oy_plugin plugin = {
        OY_PLUGIN_HEADER, .name = name, .open = [](const oy_host* host, oy_library* root, void**) {
          const oy_device_type type{sizeof type, nullptr, 0, host->option(root, "type")->as_string};
          return host->add_device_type(root, &type, nullptr);
        }};
    core::PluginSettings settings{name, priority};
    settings.options["type"] = core::Value::copy_of(oy_value_string(name, std::strlen(name)));
    load_plugin(plugin, std::move(settings));
  }
};

TEST_F(Keys, AKernelWaitsForItsDeviceTypeInAnyLetterCase) {
  define();
  add_kernel("Npu", "backend");
  add_redispatching("AUTOGRADnpu", "autograd");
  EXPECT_TRUE(has_dangling_impl());
  EXPECT_THAT([&] { on("npu"); }, Fails(OY_NOT_FOUND, "device type \"npu\"", "cpu and meta"));
  library.add_device_type("npu");
  EXPECT_FALSE(has_dangling_impl());
  EXPECT_THAT(run(on("NPU:1")), ElementsAre("backend"));
  const KeyGuard gradients = runtime.include(runtime.key("autograd"));
  EXPECT_THAT(run(on("npu")), ElementsAre("autograd", "backend"));
}

TEST_F(Keys, MixedDevicesGoToMetaThenByPriorityThenToCpu) {
  define("(Tensor x, Tensor y) -> Tensor");
  load_backend("middle", 5);
  load_backend("high", 9);
  load_backend("low", -3);
  const Names ranked = {"meta", "high", "middle", "low", "cpu"};
  for (const std::string& name : ranked) add_kernel(name, name, {.flags = OY_KERNEL_MIXED_DEVICES});
  for (size_t i = 0; i < ranked.size(); ++i) {
    for (size_t j = 0; j < ranked.size(); ++j) {
      EXPECT_THAT(run(on(ranked[i]), on(ranked[j])), ElementsAre(ranked[std::min(i, j)]));
    }
  }
}

TEST_F(Keys, ThirtyTwoDeviceTypesFitAndASlotWaitsForItsTensors) {
  define();
  std::vector<oy_registration> types;
  for (int i = 0; i < 32; ++i) {
    const std::string name = "dev" + std::to_string(i);
    types.push_back(library.add_device_type(name));
    add_kernel(name);
  }
  for (int i = 0; i < 32; ++i) {
    const std::string name = "dev" + std::to_string(i);
    EXPECT_THAT(run(on(name)), ElementsAre(name));
  }
  const auto add_another = [&] { library.add_device_type("another"); };
  EXPECT_THAT(add_another, Fails(OY_LIMIT_EXCEEDED, "\"another\"", "32"));

  Tensor survivor = on("dev7");
  library.release(types[7]);
  EXPECT_THAT(add_another, Fails(OY_LIMIT_EXCEEDED, "until its tensors are freed"));
  EXPECT_THAT([&] { run(survivor); }, Fails(OY_INVALID_ARGUMENT, "dev7:0", "has been released"));
  survivor = Tensor();
  add_another();
  EXPECT_THAT([&] { run(on("another")); }, Fails(OY_NOT_IMPLEMENTED, "no kernel for ANOTHER"));
}

TEST_F(Keys, NamesThatAreTakenOrReservedAreRefused) {
  library.add_layer("Trace", 0, Source("first.cpp", 1));
  EXPECT_THAT([&] { library.add_device_type("trace"); }, Fails(OY_CONFLICT, "first.cpp:1"));
  EXPECT_THAT([&] { library.add_device_type("cpu"); }, Fails(OY_CONFLICT, "opyard itself"));
  EXPECT_THAT([&] { library.add_layer("AutogradX"); }, Fails(OY_INVALID_ARGUMENT, "reserved"));
  EXPECT_THAT([&] { library.add_layer("my layer"); }, Fails(OY_INVALID_ARGUMENT, "letters"));
  EXPECT_THAT([&] { add_kernel("Undefined"); }, Fails(OY_INVALID_ARGUMENT, "not a key"));
  EXPECT_THAT([&] { add_fallback("Autograd"); }, Fails(OY_INVALID_ARGUMENT, "an alias"));
  EXPECT_THAT([&] { runtime.key("Tarce"); }, Fails(OY_NOT_FOUND, "Trace", "BackendSelect"));
}

TEST_F(Keys, EightLayersRunInTheOrderOfAdding) {
  define();
  add_kernel("CPU");
  Names expected;
  for (int i = 0; i < 8; ++i) {
    expected.push_back("Layer" + std::to_string(i));
    library.add_layer(expected.back(), OY_LAYER_ALWAYS_ON);
    add_redispatching(expected.back());
  }
  expected.emplace_back("CPU");
  EXPECT_EQ(run(cpu()), expected);
  EXPECT_THAT([&] { library.add_layer("Ninth"); }, Fails(OY_LIMIT_EXCEEDED, "8 layers"));
}

TEST_F(Keys, ALayersFallbackSeesOnlyTheThreadsThatIncludeIt) {
  define();
  add_kernel("CPU");
  library.add_layer("Trace");
  const oy_key_set trace = runtime.key("Trace");
  {
    const KeyGuard tracing = runtime.include(trace);
    EXPECT_THAT(run(cpu()), ElementsAre("CPU"));
  }
  library.fallback("Trace", [this](const Call& call, oy_value* results) {
    ran.emplace_back(call.schema().text);
    return call.host()->redispatch(call.get(), call.arguments().data(), results);
  });
  EXPECT_THAT(run(cpu()), ElementsAre("CPU"));

  const KeyGuard tracing = runtime.include(trace);
  EXPECT_THAT(run(cpu()), ElementsAre("demo::f(Tensor x) -> Tensor", "CPU"));
  std::thread([&] { EXPECT_THAT(run(cpu()), ElementsAre("CPU")); }).join();
  {
    const KeyGuard paused = runtime.exclude(trace);
    EXPECT_THAT(run(cpu()), ElementsAre("CPU"));
  }
  library.fallthrough("demo::f", "Trace");
  EXPECT_THAT(run(cpu()), ElementsAre("CPU"));
}

TEST_F(Keys, ANewThreadInheritsNothingFromOneThatEnded) {
  const oy_thread_keys keys{runtime.key("Meta"), runtime.key("CPU")};
  for (int i = 0; i < 4; ++i) {
    std::thread([&] {
      oy_thread_keys before{1, 1};
      check(runtime.host()->thread_keys(runtime.get(), &keys, &before));
      EXPECT_EQ(before.included | before.excluded, 0U);
    }).join();
  }
}

TEST_F(Keys, NorFromOneThatAForkLeftBehind) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "TSan cannot start threads after a fork with threads";
#endif
  const oy_thread_keys keys{runtime.key("Meta"), 0};
  std::promise<void> is_set;
  std::promise<void> may_end;
  std::thread other([&] {
    check(runtime.host()->thread_keys(runtime.get(), &keys, nullptr));
    is_set.set_value();
    may_end.get_future().wait();
  });
  is_set.get_future().wait();
  const pid_t child = fork();
  if (child == 0) {
    oy_thread_keys seen{};
    std::thread([&] { check(runtime.host()->thread_keys(runtime.get(), nullptr, &seen)); }).join();
    _exit(seen.included == 0 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  may_end.set_value();
  other.join();
  EXPECT_EQ(status, 0);
}

TEST_F(Keys, ANewLayerIsNotOnForThreadsThatIncludedAReleasedOne) {
  define();
  add_kernel("CPU");
  const oy_registration old = library.add_layer("Old");
  const KeyGuard stale = runtime.include(runtime.key("Old"));
  library.release(old);
  library.add_layer("New");
  add_redispatching("New");
  EXPECT_THAT(run(cpu()), ElementsAre("CPU"));
}

TEST_F(Keys, ACpuKernelNeverGetsATensorOfAnotherDevice) {
  define("(Tensor x, Tensor y) -> Tensor");
  add_kernel("CPU");
  const auto refused = Fails(OY_INVALID_ARGUMENT, "on cpu", "\"y\" is on meta");
  {
    const KeyGuard no_meta = runtime.exclude(runtime.key("Meta"));
    EXPECT_THAT([&] { run(cpu(), meta()); }, refused);
  }
  library.fallthrough("demo::f", "Meta");
  EXPECT_THAT([&] { run(cpu(), meta()); }, refused);
  library.impl("demo::f", "BackendSelect", [&](const Call& call, const Tensor& x, const Tensor&) {
    return call.redispatch(x, meta());
  });
  EXPECT_THAT([&] { run(cpu(), cpu()); }, refused);
  EXPECT_THAT(ran, IsEmpty());
}

TEST_F(Keys, RedispatchChecksNewArgumentsAndStopsAtTheEnd) {
  define("(Tensor x, int n) -> Tensor");
  library.impl("demo::f", "BackendSelect", [](const Call& call, const Tensor& x, int64_t n) {
    return n < 0 ? call.redispatch(x, "text") : call.redispatch(x, n + 1);
  });
  const oy_registration last = library.impl(
      "demo::f", "CPU", [](const Tensor& x, int64_t n) { return x.new_empty({n}, x.dtype()); });
  EXPECT_EQ(runtime.op("demo::f")(cpu(), 4).numel(), 5);
  EXPECT_THAT([&] { run(cpu(), -1); }, Fails(OY_TYPE_MISMATCH, "a str"));
  library.release(last);
  add_redispatching("CompositeExplicitAutograd");
  EXPECT_THAT([&] { run(cpu(), 1); }, Fails(OY_NOT_IMPLEMENTED, "no key left"));
}

TEST_F(Keys, BackendSelectReachesADeviceByItsValue) {
  define("(Device d) -> Tensor");
  library.add_device_type("npu");
  for (const char* name : {"CPU", "Meta", "NPU"}) add_kernel(name);
  library.impl("demo::f", "BackendSelect", [](const Call& call, oy_value* results) {
    const oy_value* arguments = call.arguments().data();
    return call.host()->redispatch_to(call.get(), arguments[0].as_device, arguments, results);
  });
  EXPECT_THAT(run(Device::cpu()), ElementsAre("CPU"));
  EXPECT_THAT(run(Device::meta()), ElementsAre("Meta"));
  EXPECT_THAT(run(runtime.device("npu:2")), ElementsAre("NPU"));
  EXPECT_THAT([&] { run(runtime.device("cuda")); }, Fails(OY_NOT_FOUND, "cpu, meta and npu"));
  EXPECT_THAT([&] { run(Device{-5, 0}); }, Fails(OY_INVALID_ARGUMENT, "not a device type"));
}

TEST_F(Keys, RuntimesShareOnlyCpuAndMetaTensors) {
  library.add_device_type("npu");
  const core::Runtime::Handle second = core::Runtime::create(nullptr);
  const Library other(&second->program_library());
  other.add_device_type("npu");
  other.def("demo::f(Tensor x) -> Tensor");
  other.impl("demo::f", "", [](const Tensor& x) { return x; });
  other.impl("demo::f", "Meta", [](const Tensor&) { return Tensor(); });
  const Operator f = other.runtime().op("demo::f");

  EXPECT_THAT([&] { runtime.op("demo::f"); }, Fails(OY_NOT_FOUND, "not defined"));
  const KeyGuard only_here = runtime.include(runtime.key("Meta"));
  EXPECT_EQ(f(cpu()).device(), Device::cpu());
  EXPECT_THAT([&] { f(on("npu")); },
              Fails(OY_INVALID_ARGUMENT, "\"x\" is on npu:0", "another runtime"));
  EXPECT_THAT(findings(), IsEmpty());
}

}  // namespace
}  // namespace opyard::test
