// A program's arena on a device that does no work until it must.
#include <opyard/program.hpp>
#include <set>
#include <thread>

#include "tests/core/device/lazy_device.hpp"
#include "tests/programs/files.hpp"

namespace opyard::test {
namespace {

// layers.pt2 is relu(x @ first + bias) @ last * scale + constant. Each of its kernels only
// enqueues.
class DeviceArena : public testing::WithParamInterface<bool>, public testing::Test {
 protected:
  using Element = std::function<float(int64_t row, int64_t column)>;

  DeviceArena() {
    sloth.has_addresses = GetParam();
    sloth.add_driver_to(library, "lazy");
    library.impl("aten::add.Tensor", "lazy",
                 [this](const Call& call, const Tensor& a, const Tensor& b, const Scalar&) {
                   return combine(call, a, b, std::plus());
                 });
    library.impl("aten::mul.Tensor", "lazy",
                 [this](const Call& call, const Tensor& a, const Tensor& b) {
                   return combine(call, a, b, std::multiplies());
                 });
    library.impl("aten::relu", "lazy", [this](const Call& call, const Tensor& x) {
      if (in_relu) in_relu(x);
      return compute(call,
                     [x = reader(x)](int64_t i, int64_t j) { return std::max(x(i, j), 0.F); });
    });
    library.impl("aten::mm", "lazy", [this](const Call& call, const Tensor& a, const Tensor& b) {
      return compute(call, [a = reader(a), b = reader(b), inner = a.size(1)](int64_t i, int64_t j) {
        float sum = 0;
        for (int64_t k = 0; k < inner; ++k) sum += a(i, k) * b(k, j);
        return sum;
      });
    });
  }

  Tensor combine(const Call& call, const Tensor& a, const Tensor& b,
                 const std::function<float(float, float)>& how) {
    return compute(call, [how, a = reader(a), b = reader(b)](int64_t i, int64_t j) {
      return how(a(i, j), b(i, j));
    });
  }

  // It broadcasts.
  Element reader(const Tensor& tensor) {
    return [first = sloth.locate(tensor), down = tensor.dim() == 2 ? tensor.stride(0) : 0,
            across = tensor.dim() > 0 ? tensor.strides().back() : 0](int64_t row, int64_t column) {
      return first()[(row * down) + (column * across)];
    };
  }

  Tensor compute(const Call& call, const Element& element) {
    Tensor result = *call.prepare_results();
    EXPECT_EQ(result.storage_offset(), 0);
    const std::lock_guard lock(mutex);
    places.insert(result.get()->storage->base);
    sloth.enqueue(call.stream(), [element, out = sloth.locate(result), count = result.numel(),
                                  columns = result.size(1)] {
      for (int64_t i = 0; i < count; ++i) out()[i] = element(i / columns, i % columns);
    });
    return result;
  }

  Tensor to(Device target, const Tensor& tensor) const {
    return runtime.op("aten::_to_copy")(tensor, None, None, target);
  }
  Tensor input(uint32_t seed, int64_t rows = 4) const {
    return to(lazy, sample({rows, 4}, DType::Float32, seed));
  }
  Instance load(Device target) const {
    return Instance({runtime, program_file("layers.pt2"), target});
  }
  testing::AssertionResult is_answer_to(const Tensor& answer, const Tensor& x) {
    return holds(to(Device::cpu(), answer), values_of(on_cpu(to(Device::cpu(), x))[0]), 1e-4, 1e-4);
  }

  LazyDevice sloth;
  Runtime runtime = bundled_runtime("threads = 1");
  const ScopedLibrary library = runtime.library();
  const Device lazy = runtime.device("lazy");
  const DeviceRef device{runtime, lazy};
  Instance on_cpu = load(Device::cpu());
  std::mutex mutex;
  std::set<const void*> places;  // of the kernels' results
  std::function<void(const Tensor&)> in_relu;
};

INSTANTIATE_TEST_SUITE_P(, DeviceArena, testing::Bool(),
                         [](const auto& each) { return each.param ? "Addresses" : "Opaque"; });

TEST_P(DeviceArena, LaterRunsAllocateOnlyTheirOutputsWhichStayTheCallers) {
  Instance instance = load(lazy);
  for (const int64_t rows : {4, 8, 1}) {
    const std::array inputs = {input(1, rows), input(2, rows), input(3, rows)};
    const Tensor first = instance(inputs[0])[0];
    places.clear();
    const Tensor second = instance(inputs[1])[0];
    const uint64_t before = device.memory_stats().allocations;
    const Tensor third = instance(inputs[2])[0];
    EXPECT_EQ(device.memory_stats().allocations, before + 1);
    EXPECT_EQ(places.size(), 4U) << "five intermediates take turns at two places";
    EXPECT_EQ(sloth.pending_work(), 18U);
    EXPECT_TRUE(is_answer_to(first, inputs[0]));
    EXPECT_TRUE(is_answer_to(second, inputs[1]));
    EXPECT_TRUE(is_answer_to(third, inputs[2]));
  }
}

TEST_P(DeviceArena, ItTakesNoMemoryUntilSizesRepeat) {
  Instance instance = load(lazy);
  const uint64_t weights = device.memory_stats().used_bytes;
  for (const int64_t rows : {2, 3, 4}) {
    instance(input(1, rows));
    EXPECT_EQ(device.memory_stats().used_bytes, weights);
  }
  instance(input(1, 4));
  EXPECT_EQ(device.memory_stats().used_bytes, weights + 1024);
}

TEST_P(DeviceArena, BetweenRunsItsMemoryServesADeviceThatHasNoOther) {
  Instance instance = load(lazy);
  const Tensor x = input(1);
  instance(x);
  const Tensor pending = instance(x)[0];
  const oy_memory_stats stats = device.memory_stats();
  sloth.capacity = stats.used_bytes + stats.cached_bytes;
  const auto room = static_cast<int64_t>(stats.cached_bytes + 1024);
  EXPECT_NO_THROW(runtime.empty({room}, DType::UInt8, lazy));
  EXPECT_TRUE(is_answer_to(pending, x));
  sloth.capacity *= 2;
  EXPECT_TRUE(is_answer_to(instance(x)[0], x));
  EXPECT_EQ(device.memory_stats().used_bytes, stats.used_bytes);
}

TEST_P(DeviceArena, RunsDoWithoutItIfItLeavesNoRoomForTheOutput) {
  Instance instance = load(lazy);
  const Tensor x = input(1);
  device.empty_cache();
  sloth.capacity = device.memory_stats().used_bytes + 1024;
  for (int run = 0; run < 3; ++run) EXPECT_TRUE(is_answer_to(instance(x)[0], x));
}

TEST_P(DeviceArena, ItsMemoryGoesWithTheInstanceThoughWorkIsPending) {
  const Tensor x = input(1);
  const uint64_t before = device.memory_stats().used_bytes;
  Tensor answer;
  {
    Instance instance = load(lazy);
    instance(x);
    answer = instance(x)[0];
  }
  EXPECT_EQ(device.memory_stats().used_bytes, before + 512);
  device.empty_cache();
  EXPECT_TRUE(is_answer_to(answer, x));
}

TEST_P(DeviceArena, ARunOnAnotherStreamHasOtherMemory) {
  Instance instance = load(lazy);
  const Tensor x = input(1);
  instance(x);
  instance(x);
  const std::set<const void*> pending = std::exchange(places, {});
  const Stream side = device.new_stream();
  const StreamGuard on_side(device, side);
  const Tensor answer = instance(x)[0];
  EXPECT_EQ(places.size(), 3U);
  for (const void* place : places) EXPECT_FALSE(pending.contains(place));
  EXPECT_TRUE(is_answer_to(answer, x));
}

TEST_P(DeviceArena, APlaceWaitsForAnotherStreamThatAKernelUsedItOn) {
  Instance instance = load(lazy);
  const Tensor x = input(1);
  const Stream side = device.new_stream();
  std::vector<Tensor> copies;
  in_relu = [&](const Tensor& hidden) {
    const Event ready = device.record();
    const StreamGuard on_side(device, side);
    device.wait_for(ready);
    copies.push_back(runtime.op("aten::clone")(hidden));
  };
  instance(x);
  device.synchronize();
  instance(x);
  device.synchronize();
  EXPECT_EQ(values_of(to(Device::cpu(), copies.at(1))), values_of(to(Device::cpu(), copies.at(0))));
}

TEST_P(DeviceArena, ATensorThatAKernelKeepsIsNotOverwritten) {
  Instance instance = load(lazy);
  instance(input(1));
  Tensor kept;
  in_relu = [&](const Tensor& hidden) { kept = hidden; };
  instance(input(2));
  in_relu = nullptr;
  const Values before = values_of(to(Device::cpu(), kept));
  const Tensor x = input(3);
  EXPECT_TRUE(is_answer_to(instance(x)[0], x));
  EXPECT_EQ(values_of(to(Device::cpu(), kept)), before);
}

TEST_P(DeviceArena, TensorsOnOtherDevicesStayOutOfIt) {
  Instance instance = load(lazy);
  const Tensor x = input(1);
  in_relu = [&](const Tensor& hidden) {
    const Tensor on_host = to(Device::cpu(), hidden);
    const Tensor elsewhere = to(runtime.device("lazy:1"), on_host);
    EXPECT_EQ(values_of(to(Device::cpu(), elsewhere)), values_of(on_host));
  };
  for (int run = 0; run < 3; ++run) EXPECT_TRUE(is_answer_to(instance(x)[0], x));
  EXPECT_EQ(DeviceRef(runtime, runtime.device("lazy:1")).memory_stats().allocations, 3U);
}

TEST_P(DeviceArena, ThreadsShareAnInstanceOnOneStreamOrSeveral) {
  Instance instance = load(lazy);
  std::vector<std::jthread> threads;
  for (const uint32_t seed : {1, 2, 3, 4}) {
    threads.emplace_back([&, seed] {
      const Stream own = device.new_stream();
      if (seed > 2) device.select(own.get());
      const Tensor x = input(seed);
      for (int run = 0; run < 20; ++run) EXPECT_TRUE(is_answer_to(instance(x)[0], x));
    });
  }
}

TEST_P(DeviceArena, ThereIsNoneWithoutTheCache) {
  const ScopedEnv off("OPYARD_NO_DEVICE_CACHE", "1");
  Instance instance = load(lazy);
  const Tensor x = input(1);
  instance(x);
  const uint64_t before = device.memory_stats().driver_allocations;
  instance(x);
  EXPECT_EQ(device.memory_stats().driver_allocations, before + 6);
}

}  // namespace
}  // namespace opyard::test
