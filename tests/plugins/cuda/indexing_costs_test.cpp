// What indexing and ranking cost by the stand-in's counts, and a race that only it can arrange.
#include <thread>

#include "tests/plugins/cuda/stand_in_fixture.hpp"

namespace opyard::test {
namespace {

using Indices = std::vector<std::optional<Tensor>>;
using Pair = std::tuple<Tensor, Tensor>;

class CudaStandInIndexing : public CudaStandIn {
 protected:
  // Starts the counts afresh, and runs all work that `calls` enqueues. Gives the allocations.
  template <class Calls>
  uint64_t measure(const Calls& calls) {
    gpu().synchronize();
    machine = {};
    const uint64_t before = gpu().memory_stats().allocations;
    calls();
    const int64_t copies = machine.copies;
    gpu().synchronize();
    machine.copies = copies;  // without that of the record of bad indices
    return gpu().memory_stats().allocations - before;
  }

  Tensor filled(const Ints& sizes, const Scalar& value, DType dtype) const {
    return aten("full", sizes, value, dtype, None, kGpu);
  }
};

TEST_F(CudaStandInIndexing, ACacheIsUpdatedInOneLaunchWhateverItsLength) {
  const Tensor keys = filled({2, 8, 1, 128}, 1, DType::BFloat16);
  const Tensor position = to_gpu(int64s_of({5}));
  const Tensor cache = runtime.empty({2, 8, 4096, 128}, DType::BFloat16, kGpu);
  const auto expect_cheap = [&](const auto& update) {
    EXPECT_EQ(measure(update), 0);
    EXPECT_EQ(machine.launches, 1);
    EXPECT_EQ(machine.copies, 0);
    EXPECT_LT(machine.instructions, 30 * keys.numel());
  };
  expect_cheap([&] { aten("index_copy_", cache, 2, position, keys); });
  expect_cheap([&] { aten("index_put_", cache, Indices{None, None, position}, keys); });
  expect_cheap([&] { aten("index_copy_", aten("narrow", cache, 2, 4, 9), 2, position, keys); });
  for (const int64_t written : {5, 9}) {
    EXPECT_TRUE(holds(to_cpu(aten("sum", aten("select.int", cache, 2, written))), {2048}));
  }
}

TEST_F(CudaStandInIndexing, PuttingANumberDoesNotWaitForTheDevice) {
  const Tensor x = filled({64}, 0, DType::Int64);
  const Tensor index = to_gpu(int64s_of({5}));
  machine = {};
  aten("index_put_", x, Indices{index}, number(3));
  EXPECT_EQ(machine.waits + machine.copies, 0);
  EXPECT_TRUE(holds(to_cpu(aten("sum", x)), {3}));
}

TEST_F(CudaStandInIndexing, GathersAreOneLaunchThatMovesRowsInPacks) {
  const Tensor table = filled({8, 768}, 1, DType::BFloat16);
  const Tensor index = to_gpu(sample({16}, DType::Int64));
  EXPECT_EQ(measure([&] { aten("embedding", table, index); }), 1);
  EXPECT_EQ(machine.launches, 1);
  EXPECT_LT(machine.instructions, 16 * 16 * 768);

  const Tensor places = to_gpu(sample({8, 3}, DType::Int32));
  const auto others = [&] {
    aten("index_select", table, 0, index);
    aten("gather", table, 1, places);
  };
  EXPECT_EQ(measure(others), 2);
  EXPECT_EQ(machine.launches, 2);
}

// In these, a warp that was left with a whole line would take several steps for each element, and
// the warps of a single block would each take one for every few.
TEST_F(CudaStandInIndexing, BlocksShareTheExtremeOfALongLine) {
  constexpr int64_t kLength = 200'000;
  const Tensor x = filled({kLength}, 1, DType::BFloat16);
  measure([&] { aten("argmax", x); });
  EXPECT_EQ(machine.launches, 2);
  EXPECT_LT(machine.longest_warp, kLength / 100);
  EXPECT_LT(machine.instructions, 30 * kLength);
}

TEST_F(CudaStandInIndexing, TopkOfALongLineSortsNoMoreThanItKeeps) {
  constexpr int64_t kLength = 140'000;  // three rounds, for this k
  constexpr int64_t kKept = 128;
  const Tensor x = aten("arange", kLength, DType::Float32, None, kGpu);
  gpu().empty_cache();
  Tensor places;
  measure([&] { places = std::get<1>(aten<Pair>("topk", x, kKept)); });
  EXPECT_LT(machine.longest_warp, kLength / 10);
  EXPECT_LT(machine.instructions, 400 * kLength);
  EXPECT_LT(gpu().memory_stats().cached_bytes, kLength) << "of scratch memory";
  EXPECT_TRUE(is_near(places, aten("arange.start_step", kLength - 1, kLength - 1 - kKept, -1)));
}

TEST_F(CudaStandInIndexing, NoThreadIsLeftWithAllDuplicatesOfAnIndex) {
  constexpr int64_t kCount = 8192;
  const Tensor index = filled({kCount}, 1, DType::Int64);
  const Tensor x = filled({2}, 0, DType::Float32);
  const Tensor ones = filled({kCount}, 1, DType::Float32);
  measure([&] { aten("index_add_", x, 0, index, ones); });
  EXPECT_LT(machine.longest_warp, kCount);
  EXPECT_TRUE(holds(to_cpu(x), {0, kCount}));
}

TEST_F(CudaStandInIndexing, HistogramsAreSharedOutAndSortNothing) {
  constexpr int64_t kCount = 100'000;
  const Tensor same = filled({kCount}, 1, DType::Int64);
  Tensor counts;
  measure([&] { counts = aten("bincount", same); });
  EXPECT_LT(machine.longest_warp, kCount / 20);
  EXPECT_LT(machine.instructions, 200 * kCount);
  EXPECT_TRUE(holds(to_cpu(counts), {0, kCount}));

  const Tensor x = aten("arange", kCount, DType::Float32, None, kGpu);
  measure([&] { counts = aten("histc", x, 2, 0, kCount); });
  EXPECT_LT(machine.longest_warp, kCount / 20);
  EXPECT_TRUE(holds(to_cpu(counts), {kCount / 2.0, kCount / 2.0}));
}

TEST_F(CudaStandInIndexing, ABadIndexIsNotLostWhileAnotherThreadReportsOne) {
  const Tensor x = to_gpu(sample({2, 2}));
  const Tensor first = to_gpu(int64s_of({7}));
  const Tensor second = to_gpu(int64s_of({8}));
  const auto waiting = [&] { gpu().synchronize(); };
  aten("embedding", x, first);
  machine.after_wait = [&] { std::thread([&] { aten("embedding", x, second); }).join(); };
  EXPECT_THAT(waiting, Fails(OY_OUT_OF_RANGE, "index 7 "));
  machine.after_wait = nullptr;
  EXPECT_THAT(waiting, Fails(OY_OUT_OF_RANGE, "index 8 "));
  EXPECT_NO_THROW(waiting());
}

}  // namespace
}  // namespace opyard::test
