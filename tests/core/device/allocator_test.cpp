// The caching allocator: splitting, joining, its limit, and what the driver sees of that.
#include <gmock/gmock.h>

#include <algorithm>
#include <opyard/runtime.hpp>
#include <random>
#include <thread>

#include "tests/core/device/ledger_device.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace opyard::test {
namespace {

constexpr int64_t kMiB = int64_t{1} << 20;
constexpr int64_t kGiB = int64_t{1} << 30;

class Allocator : public testing::Test {
 protected:
  explicit Allocator(bool is_opaque = false) {
    ledger.add_to(library, "ledger", is_opaque);
    library.def("test::use(Tensor x) -> ()");
    library.impl("test::use", "ledger",
                 [this](const Call& call, const Tensor& x) { ledger.enqueue(call.stream(), x); });
  }

  Tensor bytes(int64_t count) const { return runtime.empty({count}, DType::UInt8, where); }
  void use(const Tensor& tensor) const { runtime.op("test::use").call<void>(tensor); }

  std::vector<Tensor> several(int count, int64_t each) const {
    std::vector<Tensor> tensors(count);
    for (Tensor& tensor : tensors) tensor = bytes(each);
    return tensors;
  }

  // As in a Python loop, each part is made while the one before is still alive.
  Tensor grow_to_a_gibibyte(const std::function<int64_t(int64_t)>& step_after) const {
    const Operator cat = runtime.op("aten::cat");
    Tensor whole = bytes(step_after(kMiB));
    Tensor part;
    while (whole.numel() < kGiB) {
      part = bytes(std::min(step_after(whole.numel()), kGiB - whole.numel()));
      whole = cat(std::vector{whole, part});
    }
    return whole;
  }

  void* native_stream() const {
    void* native = nullptr;
    check(runtime.host()->devices->stream_native(runtime.get(), to_c(where), &native));
    return native;
  }

  // The driver's allocations in three more rounds of a loop.
  size_t allocations_after(int warm_up, const std::function<void()>& round) {
    for (int i = 0; i < warm_up; ++i) round();
    const size_t before = ledger.allocations;
    for (int i = 0; i < 3; ++i) round();
    return ledger.allocations - before;
  }

  LedgerDevice ledger;
  Runtime runtime{oy_runtime_options{.manifest_text = "[plugins.aten]"}};
  ScopedLibrary library = runtime.library();
  const Device where = runtime.device("ledger");
  const DeviceRef device{runtime, where};
};

class EitherAllocator : public testing::WithParamInterface<bool>, public Allocator {
 protected:
  EitherAllocator() : Allocator(GetParam()) {}
};

INSTANTIATE_TEST_SUITE_P(, EitherAllocator, testing::Bool(),
                         [](const auto& each) { return each.param ? "Opaque" : "Addresses"; });

TEST_F(Allocator, SplitsAFreeBlockAndJoinsItsPiecesInAnyOrder) {
  const void* first = bytes(64 * kMiB).data();
  std::vector<Tensor> pieces = several(64, kMiB);
  EXPECT_EQ(pieces[63].data(), static_cast<const char*>(first) + (63 * kMiB));
  EXPECT_EQ(pieces[63].get()->storage->base, pieces[63].data());
  EXPECT_EQ(device.memory_stats().cached_bytes, 0U);
  std::shuffle(pieces.begin(), pieces.end(), std::mt19937(1));
  pieces.clear();
  EXPECT_EQ(bytes(64 * kMiB).data(), first);
  EXPECT_EQ(ledger.allocations, 1U);
}

TEST_F(Allocator, KeepsABlockWhileATensorLiesInIt) {
  bytes(64 * kMiB);
  Tensor piece = bytes(kMiB);
  device.empty_cache();
  EXPECT_EQ(ledger.held, 64 * kMiB);
  EXPECT_EQ(device.memory_stats().used_bytes, kMiB);
  EXPECT_EQ(device.memory_stats().cached_bytes, 63 * kMiB);
  piece = Tensor();
  device.empty_cache();
  EXPECT_EQ(ledger.held, 0U);
}

TEST_F(Allocator, SplitsAHugeBlockUnlessItWasMadeForAGrowingTensor) {
  bytes(kGiB);
  several(8, 128 * kMiB);
  EXPECT_EQ(ledger.allocations, 1U);

  device.empty_cache();
  Tensor growing = bytes(768 * kMiB);
  growing = bytes(kGiB);
  const Tensor other = bytes(768 * kMiB);
  growing = Tensor();
  const Tensor part = bytes(16 * kMiB);
  device.empty_cache();
  EXPECT_EQ(ledger.held, (768 + 16) * kMiB);
}

TEST_F(Allocator, LetsNoTinyTensorPinALargeBlock) {
  bytes(kGiB);
  const Tensor loss = bytes(4);
  device.empty_cache();
  EXPECT_EQ(ledger.held, 512U);
}

TEST_F(Allocator, TheDriverCopiesWithItsOwnBlockAndAnOffset) {
  void* block = bytes(4096).data();
  const std::vector<Tensor> pieces = several(3, 1000);
  const auto copy = [&](const Tensor& to, const Tensor& from) {
    check(runtime.host()->devices->copy_bytes(to.get(), from.get()));
    return ledger.copies.back();
  };
  const oy_copy within = copy(pieces[2].as_strided({8}, {1}, 5), pieces[1].as_strided({8}, {1}, 0));
  EXPECT_EQ(within.kind, OY_COPY_WITHIN_DEVICE);
  EXPECT_EQ(std::tie(within.to, within.to_offset), std::tuple(block, 2053));
  EXPECT_EQ(std::tie(within.from, within.from_offset), std::tuple(block, 1024));

  // So it does for a tensor's memory that comes back wrapped, which overlaps that tensor.
  const oy_memory memory{sizeof memory, static_cast<char*>(pieces[1].data()) + 4, 8};
  const std::array<int64_t, 1> size = {8};
  oy_tensor_spec spec = Tensor::describe(size, DType::UInt8);
  spec.device = to_c(where);
  spec.runtime = runtime.get();
  oy_tensor* wrapped = nullptr;
  check(runtime.host()->tensor_wrap(&spec, &memory, &wrapped));
  const oy_copy staged = copy(Tensor::adopt(wrapped), pieces[1].as_strided({8}, {1}, 0));
  EXPECT_EQ(staged.kind, OY_COPY_TO_DEVICE);
  EXPECT_EQ(std::tie(staged.to, staged.to_offset), std::tuple(block, 1028));
}

TEST_F(Allocator, AGapInAnotherStreamsBlockServesWhenMemoryRunsOut) {
  ledger.capacity = 64 * kMiB;
  use(bytes(64 * kMiB));
  const Tensor first = bytes(16 * kMiB);
  const Stream side = device.new_stream();
  {
    const StreamGuard on_side(device, side);
    const Tensor guest = bytes(32 * kMiB);
    EXPECT_FALSE(ledger.is_pending_elsewhere(LedgerDevice::Range(guest), native_stream()));
    EXPECT_THAT([&] { bytes(32 * kMiB); },
                Fails(OY_OUT_OF_MEMORY, "hold 50331648 bytes", "16777216 more lie between"));
    use(guest);
  }
  const Tensor second = bytes(16 * kMiB);
  EXPECT_FALSE(ledger.is_pending_elsewhere(LedgerDevice::Range(second), native_stream()));
}

TEST_F(Allocator, WithoutTheCacheEachTensorHasABlockOfItsExactSize) {
  const ScopedEnv off("OPYARD_NO_DEVICE_CACHE", "1");
  bytes(4096);
  const std::vector<Tensor> tensors = several(2, 100);
  EXPECT_EQ(ledger.held, 200U);
  EXPECT_EQ(ledger.allocations, 3U);
}

TEST_F(Allocator, ThreadsFreeEachOthersPieces) {
  bytes(8 * kMiB);
  std::vector<Tensor> made = several(4, 4096);
  {
    std::vector<std::jthread> threads;
    threads.reserve(made.size());
    for (Tensor& own : made) {
      threads.emplace_back([&] {
        for (int64_t round = 1; round <= 500; ++round) own = bytes(512 * (1 + round % 7));
      });
    }
  }
  made.clear();
  bytes(8 * kMiB);
  EXPECT_EQ(ledger.allocations, 1U);
}

TEST_P(EitherAllocator, ATensorGrownToAGibibyteHoldsAtMostTwoAndAHalf) {
  std::vector<std::function<int64_t(int64_t)>> steps;
  for (const int64_t step : {1, 3, 16, 50, 64, 100, 128, 200, 256}) {
    steps.emplace_back([step](int64_t) { return step * kMiB; });
  }
  for (const int64_t part : {1, 2, 3, 5, 10}) {
    steps.emplace_back([part](int64_t so_far) { return so_far / part; });
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    device.empty_cache();
    ledger.most_held = 0;
    grow_to_a_gibibyte(steps[i]);
    EXPECT_LE(ledger.most_held, 5 * kGiB / 2) << "with step number " << i;
  }
}

TEST_P(EitherAllocator, NorDoesItHoldMoreWhenThatIsRepeated) {
  for (const int64_t step : {16, 16, 16, 4, 64, 16}) {
    grow_to_a_gibibyte([step](int64_t) { return step * kMiB; });
    EXPECT_LE(ledger.most_held, 5 * kGiB / 2) << "in steps of " << step << " MiB";
  }
}

TEST_P(EitherAllocator, MemoryThatWaitsForAnotherStreamCountsTowardsTheLimit) {
  const Stream side = device.new_stream();
  for (int round = 0; round < 50; ++round) {
    const Tensor batch = bytes(100 * kMiB);
    const StreamGuard on_side(device, side);
    use(batch);
  }
  EXPECT_LE(ledger.most_held, 200 * kMiB);
}

TEST_P(EitherAllocator, ALoopSettlesThoughItsPhasesNeedDifferentSizes) {
  const auto phases = [&] {
    several(256, kMiB);
    several(16, 16 * kMiB);
    several(1, 256 * kMiB);
  };
  EXPECT_EQ(allocations_after(2, phases), 0U);
  device.empty_cache();
  const auto rising = [&] {
    for (int64_t size = 1; size <= 100; ++size) bytes(size * kMiB);
  };
  EXPECT_EQ(allocations_after(2, rising), 0U);
}

TEST_P(EitherAllocator, ALoopSettlesThoughItWidensHugeTensors) {
  const auto round = [&] {
    for (const int64_t size : {160, 400, 1000}) {
      const Tensor narrow = bytes(size * kMiB);
      bytes(2 * size * kMiB);
    }
  };
  EXPECT_EQ(allocations_after(4, round), 0U);
}

TEST_P(EitherAllocator, ALoopSettlesThoughItGoesRoundSeveralStreams) {
  std::vector<Stream> streams;
  while (streams.size() < 8) streams.push_back(device.new_stream());
  const auto round = [&] {
    for (const Stream& stream : streams) {
      const StreamGuard on_it(device, stream);
      use(bytes(100 * kMiB));
    }
  };
  EXPECT_EQ(allocations_after(2, round), 0U);
}

TEST_P(EitherAllocator, LoopsOfRandomSizesAndLifetimesSettle) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    device.empty_cache();
    const auto round = [&] {
      std::mt19937 random(seed);
      std::vector<Tensor> live(8);
      for (int i = 0; i < 100; ++i) {
        const auto size = static_cast<int64_t>((1024 + random() % 1024) << (random() % 18));
        live[random() % live.size()] = bytes(size);
      }
    };
    EXPECT_EQ(allocations_after(10, round), 0U) << "with the seed " << seed;
  }
}

TEST_P(EitherAllocator, NoTensorMeetsAnotherOrTheWorkOfAnotherStream) {
  ledger.capacity = 600 * kMiB;
  const std::array streams = {device.new_stream(), device.new_stream(), device.new_stream()};
  std::mt19937 random(7);
  std::vector<Tensor> live(24);
  const auto renew = [&](Tensor& tensor) {
    tensor = Tensor();
    try {
      tensor = bytes(static_cast<int64_t>((1 + random() % 1000) << (random() % 18)));
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), OY_OUT_OF_MEMORY);
      return;
    }
    const LedgerDevice::Range range(tensor);
    ASSERT_TRUE(ledger.lies_in_a_block(range));
    ASSERT_EQ(range.begin % 512, 0U);
    ASSERT_FALSE(ledger.is_pending_elsewhere(range, native_stream()));
    const auto meets = [&](const Tensor& other) {
      return other.defined() && range.meets(LedgerDevice::Range(other));
    };
    ASSERT_EQ(std::ranges::count_if(live, meets), 1);
    use(tensor);
  };
  for (int round = 0; round < 10'000 && !HasFailure(); ++round) {
    const StreamGuard on_it(device, streams.at(random() % streams.size()));
    ledger.refuses_events = random() % 50 == 0;
    renew(live[random() % live.size()]);
    if (const Tensor& shared = live[random() % live.size()]; shared.defined()) use(shared);
    for (int i = 0; i < 2; ++i) ledger.finish_oldest(1 + random() % streams.size());
    if (random() % 1000 == 0) device.empty_cache();
  }
  const oy_memory_stats stats = device.memory_stats();
  EXPECT_EQ(stats.used_bytes + stats.cached_bytes, ledger.held);
  EXPECT_GT(stats.retries, 0U);
  live.clear();
  device.empty_cache();
  EXPECT_EQ(ledger.held, 0U);
}

}  // namespace
}  // namespace opyard::test
