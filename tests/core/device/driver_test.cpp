// Starting devices, and what the host builds on a driver: copies, views, memory and streams.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "tests/core/device/fixture.hpp"

namespace opyard::test {
namespace {

using std::nullopt;
using Devices = DeviceTest;
using Memory = DeviceTest;
using Streams = DeviceTest;
using Layouts = DeviceTest;

TEST_F(Devices, StartOnceAtFirstUseAndAreDescribed) {
  runtime.audit();
  EXPECT_EQ(sloth.starts, 0);
  EXPECT_EQ(device_count(runtime, lazy), 2);
  EXPECT_STREQ(DeviceRef(runtime, runtime.device("lazy:1")).info().name, "Sloth 1");
  EXPECT_EQ(device.info().memory_bytes, sloth.capacity);
  EXPECT_THAT([&] { make(runtime.device("lazy:2"), {}, {1}); },
              Fails(OY_OUT_OF_RANGE, "no device lazy:2", "2 devices"));
  EXPECT_EQ(sloth.starts, 1);
}

TEST_F(Devices, AbsentHardwareGivesItsReasonAtEachUse) {
  sloth.start_failure = "no card in the slot";
  EXPECT_EQ(read(aten("exp", make(cpu, {1}, {0}))), Floats{1});
  for (int use = 0; use < 2; ++use) {
    EXPECT_THAT(
        [&] { aten("ones", Sizes{2}, nullopt, nullopt, lazy); },
        Fails(OY_NOT_FOUND, "cannot start the device type \"lazy\"", "no card in the slot"));
  }
  EXPECT_EQ(sloth.starts, 1);
  EXPECT_EQ(runtime.device("auto"), cpu);
}

TEST_F(Devices, AutoIsTheFirstOfTheManifestsThatStarts) {
  EXPECT_EQ(runtime.device("auto"), lazy);
  LazyDevice second;
  const Runtime listed = load("devices = ['absent', 'lazy:7', 'lazy:1', 'cpu']");
  ScopedLibrary backend = listed.library();
  second.add_to(backend, "lazy");
  EXPECT_EQ(listed.device("auto"), listed.device("lazy:1"));
  EXPECT_THAT(std::string(load("devices = ['cpuu']").audit().json()),
              HasAll("unused-rule", R"("suggestion": "cpu")"));
  EXPECT_THAT([&] { load("devices = ['absent']").device("auto"); },
              Fails(OY_NOT_FOUND, "none of the manifest's devices", "absent: no loaded plugin"));
  EXPECT_THAT([&] { load("devices = ['cuda:x']"); }, Fails(OY_BAD_MANIFEST, "\"cuda:1\""));
}

TEST_F(Devices, AChildForkedAfterLoadingCanUseOne) {
  runtime.audit();
  const pid_t child = fork();
  if (child == 0) _exit(read(aten("relu", make(lazy, {1, 2}, {-1, 2}))) == Floats{0, 2} ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(sloth.starts, 0);
}

TEST_F(Devices, AnIncompleteDriverIsNamedAndDestroyed) {
  int destroyed = 0;
  oy_device_driver driver{
      .self = &destroyed,
      .allocate = [](void*, int32_t, size_t, void**) -> oy_error* { return {}; },
      .release = [](void*, int32_t, void*) {},
      .destroy = [](void* count) { ++*static_cast<int*>(count); }};
  const auto add = [&] { library.add_device_type("half", driver); };
  EXPECT_THAT(add, Fails(OY_INVALID_ARGUMENT, "oy_device_driver.copy is required"));
  driver.copy = [](void*, const oy_copy*) -> oy_error* { return {}; };
  driver.event_free = [](void*, int32_t, void*) {};
  EXPECT_THAT(add, Fails(OY_INVALID_ARGUMENT, "oy_device_driver.stream_new is required"));
  EXPECT_EQ(destroyed, 2);
}

TEST_F(Devices, FactoriesViewsCastsAndStridedCopiesNeedNoKernel) {
  const Tensor x = aten("view", aten("arange", 6, DType::Float32, nullopt, lazy), Sizes{2, 3});
  EXPECT_EQ(x.data(), nullptr);
  EXPECT_EQ(read(aten("contiguous", aten("t", x))), (Floats{0, 3, 1, 4, 2, 5}));
  aten("fill_.Scalar", aten("select.int", x, 1, 1), 9);
  aten("copy_", aten("select.int", x, 1, 2), wrap_number(runtime.host(), 7));
  aten("copy_", aten("select.int", x, 1, 0), aten("select.int", x, 1, 1));
  EXPECT_EQ(read(aten("to.dtype", x, DType::Int8)), (Floats{9, 9, 7, 9, 9, 7}));
  EXPECT_EQ(runtime.op("aten::item").call<double>(x.as_strided({}, {}, 5)), 7);
  EXPECT_EQ(read(to(runtime.device("lazy:1"), aten("t", x))), (Floats{9, 9, 9, 9, 7, 7}));
  EXPECT_EQ(read(aten("zeros", Sizes{0, 3}, nullopt, nullopt, lazy)), Floats{});
  EXPECT_THAT(warnings, testing::UnorderedElementsAre(HasAll("aten::arange"), HasAll("aten::copy_"),
                                                      HasAll("aten::fill_")));
}

TEST_F(Devices, TensorsOnTwoDevicesAreNamedButCpuScalarsMix) {
  const Tensor x = make(lazy, {2}, {1, 2});
  EXPECT_THAT([&] { aten("add.Tensor", x, make(cpu, {2}, {1, 2})); },
              Fails(OY_INVALID_ARGUMENT, "\"self\" is on lazy:0 and \"other\" is on cpu"));
  EXPECT_THAT([&] { aten("mul.Tensor", x, make(runtime.device("lazy:1"), {}, {1})); },
              Fails(OY_INVALID_ARGUMENT, "\"other\" is on lazy:1"));
  const Tensor product = aten("mul.Tensor", make(cpu, {}, {3}), x);
  EXPECT_EQ(product.device(), lazy);
  EXPECT_EQ(read(product), (Floats{3, 6}));
}

TEST_F(Devices, AKernelGetsCpuScalarsOnlyIfItAsks) {
  library.def("test::where_is(Tensor x, Tensor number) -> Device");
  const auto where_is = [](const Tensor&, const Tensor& number) {
    EXPECT_TRUE(number.is_wrapped_number());
    return number.device();
  };
  const auto call = [&] {
    return runtime.op("test::where_is")
        .call<Device>(make(lazy, {}, {1}), wrap_number(runtime.host(), 2));
  };
  library.impl("test::where_is", "lazy", where_is);
  EXPECT_EQ(call(), lazy);
  library.impl("test::where_is", "lazy", where_is,
               {.dtypes = {DType::Float32}, .flags = OY_KERNEL_HOST_SCALARS});
  EXPECT_EQ(call(), cpu);
}

TEST_F(Devices, TheDriverOutlivesItsLastTensorAndItsWork) {
  Tensor survivor = aten("relu", make(lazy, {1, 1}, {1}));
  library.close();
  EXPECT_EQ(sloth.destroyed, 0);
  EXPECT_EQ(sloth.pending_work(), 1U);
  survivor = Tensor();
  EXPECT_EQ(sloth.pending_work(), 0U);
  EXPECT_EQ(sloth.live_blocks(), 0U);
  EXPECT_EQ(sloth.destroyed, 1);
}

TEST_F(Memory, FreedBlocksAreReusedAndCounted) {
  for (int i = 0; i < 5; ++i) runtime.empty({1000 + i}, DType::Float32, lazy);
  const Tensor held = runtime.empty({10}, DType::Float32, lazy);
  const oy_memory_stats stats = device.memory_stats();
  EXPECT_EQ(stats.allocations, 6U);
  EXPECT_EQ(stats.driver_allocations, 2U);
  EXPECT_EQ(stats.used_bytes, 512U);
  EXPECT_EQ(stats.cached_bytes, 4096U);
  EXPECT_EQ(stats.peak_used_bytes, 4096U);
  device.empty_cache();
  EXPECT_EQ(device.memory_stats().cached_bytes, 0U);
  EXPECT_EQ(sloth.live_blocks(), 1U);
  EXPECT_EQ(device.memory_stats().peak_held_bytes, 4608U);
  check(runtime.host()->devices->reset_peaks(runtime.get(), to_c(lazy)));
  EXPECT_EQ(device.memory_stats().peak_used_bytes, 512U);
  EXPECT_EQ(device.memory_stats().peak_held_bytes, 512U);
}

TEST_F(Memory, TheCacheAndTheRoundingGiveWayBeforeMemoryRunsOut) {
  sloth.capacity = 10'000;
  runtime.empty({6000}, DType::UInt8, lazy);
  const Tensor all = runtime.empty({10'000}, DType::UInt8, lazy);
  EXPECT_EQ(device.memory_stats().retries, 1U);
  EXPECT_THAT([&] { runtime.empty({1}, DType::UInt8, lazy); },
              Fails(OY_OUT_OF_MEMORY, "lazy:0", "Tensors hold 10000 bytes", "the sloth is full"));
}

TEST_F(Memory, ForeignMemoryIsHandedBackOnlyAfterItsWork) {
  const Tensor owner = make(lazy, {1, 1}, {1});
  struct Seen {
    LazyDevice& device;
    size_t pending;
  } seen{sloth, 99};
  const oy_memory memory{sizeof memory, owner.get()->storage->base, sizeof(float),
                         [](void* each) {
                           auto& now = *static_cast<Seen*>(each);
                           now.pending = now.device.pending_work();
                         },
                         &seen};
  oy_tensor_spec spec = Tensor::describe(owner.sizes(), DType::Float32);
  spec.device = to_c(lazy);
  spec.runtime = runtime.get();
  oy_tensor* wrapped = nullptr;
  check(runtime.host()->tensor_wrap(&spec, &memory, &wrapped));
  aten("relu", Tensor::adopt(wrapped));
  EXPECT_EQ(seen.pending, 0U);
}

TEST_F(Streams, ABlockIsNotReusedWhileAnotherStreamStillNeedsIt) {
  const Stream side = device.new_stream();
  Tensor input = make(lazy, {1, 2}, {1, 2});
  Tensor result;
  {
    const StreamGuard on_side(device, side);
    result = aten("relu", input);
  }
  input = Tensor();
  const Tensor overwriter = make(lazy, {1, 2}, {8, 9});
  EXPECT_EQ(sloth.pending_work(), 1U);
  device.synchronize();
  EXPECT_EQ(read(result), (Floats{1, 2}));
}

TEST_F(Streams, AWaitingBlockReturnsToTheCacheWhenItsEventIsDone) {
  const Stream side = device.new_stream();
  Tensor input = make(lazy, {1, 2}, {1, 2});
  const void* block = input.get()->storage->base;
  device.select(side.get());
  aten("relu", input);
  device.select(nullptr);
  input = Tensor();
  device.synchronize();
  EXPECT_EQ(runtime.empty({2}, DType::Float32, lazy).get()->storage->base, block);
}

TEST_F(Streams, AKernelThatMixesDevicesFinishesBeforeTheOthersMemoryCanGo) {
  library.impl(
      "aten::copy_", "lazy",
      [this](const Call& call, const Tensor& to, const Tensor& from, bool) -> OrDecline<Tensor> {
        if (to.device().type != from.device().type) return decline;
        sloth.enqueue(call.stream(),
                      [in = sloth.locate(from), out = sloth.locate(to)] { *out() = *in(); });
        return to;
      },
      {.flags = OY_KERNEL_MIXED_DEVICES});
  const Device second = runtime.device("lazy:1");
  const Tensor copy = to(lazy, aten("clone", make(second, {1}, {1})));
  const std::array overwriters = {make(second, {1}, {8}), make(second, {1}, {9})};
  EXPECT_EQ(read(copy), Floats{1});
}

TEST_F(Streams, AnEventOrdersOneAfterAnother) {
  const Stream side = device.new_stream();
  const Tensor first = aten("relu", make(lazy, {1, 2}, {-1, 2}));
  const Event done = device.record();
  const StreamGuard on_side(device, side);
  device.wait_for(done);
  EXPECT_EQ(sloth.pending_work(), 2U);
  EXPECT_EQ(read(first), (Floats{0, 2}));
}

TEST_F(Streams, AreLimitedReusedAndBoundToTheirDevice) {
  std::vector<Stream> streams;
  while (streams.size() < 63) streams.push_back(device.new_stream());
  EXPECT_THAT([&] { device.new_stream(); }, Fails(OY_LIMIT_EXCEEDED, "63 streams"));
  streams.pop_back();
  streams.push_back(device.new_stream());
  EXPECT_THAT([&] { DeviceRef(runtime, runtime.device("lazy:1")).select(streams[0].get()); },
              Fails(OY_INVALID_ARGUMENT, "not a stream of lazy:1"));
}

TEST_F(Streams, ADeferredErrorSurfacesOnceAtTheNextSynchronisation) {
  library.def("test::fault(Tensor x) -> ()");
  library.impl("test::fault", "lazy", [this](const Call& call, const Tensor&) {
    sloth.enqueue(call.stream(), [] { throw std::runtime_error("illegal address"); });
  });
  const Tensor x = make(lazy, {1}, {1});
  runtime.op("test::fault").call<void>(x);
  EXPECT_THAT([&] { read(x); },
              Fails(OY_KERNEL_FAILED, "illegal address", "enqueued earlier on lazy:0"));
  runtime.op("test::fault").call<void>(x);
  device.empty_cache();  // it waits too, and must not swallow the error
  EXPECT_THAT([&] { device.synchronize(); }, Fails(OY_KERNEL_FAILED, "illegal address"));
  EXPECT_EQ(read(x), Floats{1});
}

class SharedStream : public DeviceTest {
 protected:
  SharedStream() {
    library.def("test::fault(Tensor x) -> Tensor");
    library.impl("test::fault", "lazy", [this](const Call& call, const Tensor& in) {
      sloth.enqueue(call.stream(), [] { throw std::runtime_error("bad index"); });
      return empty_like(in);
    });
  }

  Tensor fault() const { return runtime.op("test::fault")(x); }

  void let_another_thread_hear() const {
    std::thread([&] {
      EXPECT_THAT([&] { make(lazy, {1}, {2}); }, Fails(OY_KERNEL_FAILED, "bad index"));
    }).join();
  }

  const Tensor x = make(lazy, {1}, {1});
};

TEST_F(SharedStream, AThreadHearsOfItsFailureThoughAnotherWaitedFirst) {
  fault();
  let_another_thread_hear();
  EXPECT_THAT([&] { device.synchronize(); }, Fails(OY_KERNEL_FAILED, "bad index", "Another"));
  EXPECT_EQ(read(x), Floats{1});
}

TEST_F(SharedStream, SoDoesOneThatIsHandedTheResult) {
  const Tensor spoilt = fault();
  let_another_thread_hear();
  const Tensor later = aten("view", spoilt, Sizes{1, 1});
  std::thread([&] {
    EXPECT_THAT([&] { read(later); }, Fails(OY_KERNEL_FAILED, "bad index"));
  }).join();
}

TEST_F(SharedStream, WorkThatBeginsAfterwardsIsSpared) {
  fault();
  let_another_thread_hear();
  std::thread([&] { EXPECT_EQ(read(make(lazy, {1}, {3})), Floats{3}); }).join();
}

TEST_F(Streams, EachThreadHasItsOwn) {
  const Tensor shared = make(lazy, {2, 2}, {-1, 2, -3, 4});
  std::vector<std::thread> threads(4);
  float last_factor = 0;
  for (std::thread& thread : threads) {
    thread = std::thread([&, factor = ++last_factor] {
      const Stream own = device.new_stream();
      const StreamGuard on_own(device, own);
      for (int round = 0; round < 20; ++round) {
        EXPECT_EQ(read(aten("mul.Scalar", aten("clone", shared), factor)),
                  (Floats{-factor, 2 * factor, -3 * factor, 4 * factor}));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_F(Layouts, OnlyTheOwnersKernelsSeeTiles) {
  const Tensor tiled =
      aten("relu", aten("relu", make(lazy, {3, 3}, {1, -2, 3, 4, 5, -6, 7, 8, 9})));
  EXPECT_EQ(sloth.conversions, 0);
  EXPECT_THAT([&] { tiled.as_strided({1}, {}, 0); }, Fails(OY_INVALID_ARGUMENT, "strided"));
  EXPECT_EQ(read(aten("mul.Scalar", tiled, 2)), (Floats{2, 0, 6, 8, 10, 0, 14, 16, 18}));
  EXPECT_STREQ(tiled.get()->layout->name, "tiles");
}

TEST_F(Layouts, AViewOrAWriteConvertsTheTensorItself) {
  const Tensor viewed = aten("relu", make(lazy, {2, 3}, {1, 2, 3, 4, 5, 6}));
  aten("fill_.Scalar", aten("select.int", viewed, 1, 2), 0);
  EXPECT_EQ(viewed.get()->layout, nullptr);
  EXPECT_EQ(read(viewed), (Floats{1, 2, 0, 4, 5, 0}));

  const Tensor written = aten("relu", viewed);
  EXPECT_EQ(aten("copy_", written, make(cpu, {3}, {7, 8, 9})).get(), written.get());
  EXPECT_EQ(read(written), (Floats{7, 8, 9, 7, 8, 9}));
  EXPECT_EQ(written.version(), 1U);
}

TEST_F(Layouts, ANetworkGivesTheCpusAnswer) {
  const auto network = [&](Device where) {
    const Tensor weight = make(where, {3, 3}, {1, -1, 0, 2, 1, -2, 0.5, 0, 1});
    Tensor x = make(where, {3, 3}, {1, 2, 3, -1, 0, 1, 2, -2, 1});
    for (int layer = 0; layer < 3; ++layer) {
      x = aten("relu", aten("linear", x, weight, make(where, {3}, {1, 0, -1})));
    }
    return read(aten("softmax.int", aten("t", x), 0));
  };
  EXPECT_EQ(network(lazy), network(cpu));
}

}  // namespace
}  // namespace opyard::test
