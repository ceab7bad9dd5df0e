// Programs under the option `graphs`, whose later runs are one launch each.
#include <opyard/program.hpp>
#include <thread>

#include "tests/plugins/cuda/stand_in_fixture.hpp"
#include "tests/programs/files.hpp"

namespace opyard::test {
namespace {

constexpr const char* kWithGraphs = "options = { graphs = true }";

template <class Base>
class WithGraphs : public Base {
 protected:
  void SetUp() override {
    Base::SetUp();
    this->load(kWithGraphs);
  }

  Instance instance_of(const std::string& name, Device device = kGpu) const {
    return Instance(Program(this->runtime, program_file(name + ".pt2"), device));
  }

  // Runs both on the same inputs.
  template <class... Inputs>
  void expect_same_run(Instance& on_gpu, Instance& on_cpu, const Inputs&... inputs) const {
    const std::vector<Tensor> results = on_gpu(inputs...);
    const std::vector<Tensor> expected = on_cpu(inputs...);
    for (size_t i = 0; i < expected.size(); ++i) {
      if (!expected[i].defined()) continue;
      EXPECT_EQ(layout_of(results.at(i)), layout_of(expected[i]));
      EXPECT_TRUE(holds(this->to_cpu(results.at(i)), values_of(expected[i]), 1e-4, 1e-4)) << i;
    }
  }
};

using CudaGraphs = WithGraphs<Cuda>;
using CudaStandInGraphs = WithGraphs<CudaStandIn>;

TEST_F(CudaGraphs, EachRunGetsItsOwnInputsAtEverySize) {
  Instance on_gpu = instance_of("fusions");
  Instance on_cpu = instance_of("fusions", Device::cpu());
  Instance dynamic_on_gpu = instance_of("dynamic");
  Instance dynamic_on_cpu = instance_of("dynamic", Device::cpu());
  for (uint32_t run = 0; run < 40; ++run) {
    const int64_t batch = 1 + run % 2;
    const int64_t length = 2 + run % 5;  // more sizes than get a graph
    if (run < 8) expect_same_run(on_gpu, on_cpu, sample({batch, 2, 7, 8}, DType::Float32, run));
    expect_same_run(dynamic_on_gpu, dynamic_on_cpu,
                    layouts_of({batch, length}, DType::Float32, run)[run % 3],
                    sample({batch, 2 * length}), sample({length + 1}));
  }
}

TEST_F(CudaGraphs, BuffersAreWrittenOnceARunAndOutputsLast) {
  for (const char* name : {"cache", "cache.core"}) {
    Instance instance = instance_of(name);
    std::vector<Tensor> totals(5);
    for (Tensor& total : totals) total = instance(vector_of({1, 1, 1}))[0];
    for (int run = 1; const Tensor& total : totals) {
      EXPECT_TRUE(holds(to_cpu(total), {10.0 + run, 20.0 + 2 * run, 30.0 + 3 * run}));
      ++run;
    }
  }
}

TEST_F(CudaGraphs, WhatCannotBeCapturedRunsNodeByNode) {
  Instance on_gpu = instance_of("branches");
  Instance on_cpu = instance_of("branches", Device::cpu());
  Instance overwrite = instance_of("overwrite");
  Instance noise = instance_of("noise");
  const Tensor written = to_gpu(vector_of({1, 2, 3}));
  std::set<Values> drawn;
  for (const double first : {9, 9, -9, 9, -9}) {
    expect_same_run(on_gpu, on_cpu, vector_of({first, 1, 2}));
    overwrite(written);
    drawn.insert(values_of(to_cpu(noise()[0])));
  }
  EXPECT_TRUE(holds(to_cpu(written), {32, 64, 96}));
  EXPECT_EQ(drawn.size(), 5);
}

TEST_F(CudaGraphs, EachLaunchReportsItsOwnBadIndex) {
  Instance instance = instance_of("lookup");
  for (const int64_t index : {0, 1, 7, 7, 2, 9, 3}) {
    instance(int64s_of({0, index}));
    const auto wait = [&] { gpu().synchronize(); };
    if (index > 3) {
      EXPECT_THAT(wait, Fails(OY_OUT_OF_RANGE, "index " + std::to_string(index)));
    }
    wait();
  }
}

TEST_F(CudaGraphs, ThreadsShareAnInstance) {
  Instance on_gpu = instance_of("layers");
  Instance on_cpu = instance_of("layers", Device::cpu());
  const auto work = [&](uint32_t seed) {
    for (uint32_t run = 0; run < 30; ++run) {
      expect_same_run(on_gpu, on_cpu, sample({2, 4}, DType::Float32, seed + run));
    }
  };
  const std::jthread on_the_same_stream(work, 100);
  const std::jthread on_its_own([&] {
    const Stream stream = gpu().new_stream();
    const StreamGuard guard(gpu(), stream);
    work(200);
  });
  work(300);
}

TEST_F(CudaGraphs, TheirMemoryGoesWithTheInstance) {
  const uint64_t before = gpu().memory_stats().used_bytes;
  {
    Instance instance = instance_of("layers");
    instance(sample({2, 4}));
    const uint64_t for_weights = gpu().memory_stats().used_bytes;
    for (int run = 0; run < 2; ++run) instance(sample({2, 4}));
    EXPECT_GT(gpu().memory_stats().used_bytes, for_weights) << "nothing was captured";
  }
  EXPECT_EQ(gpu().memory_stats().used_bytes, before);
}

TEST_F(CudaStandInGraphs, ALaterRunIsOneLaunchOnlyWithTheOption) {
  const auto launches_of_third_run = [&] {
    Instance instance = instance_of("fusions");
    const Tensor x = sample({2, 2, 7, 8});
    instance(x);
    instance(x);
    machine = {};
    instance(x);
    return machine.launches;
  };
  EXPECT_EQ(launches_of_third_run(), 1);
  load("");
  EXPECT_GT(launches_of_third_run(), 10);
}

TEST_F(CudaStandInGraphs, AKernelThatIsAddedLaterIsCalledInEachRun) {
  Instance instance = instance_of("lookup");
  const Tensor indices = int64s_of({0, 1});
  for (int run = 0; run < 3; ++run) instance(indices);
  int calls = 0;
  const auto counting = [&](const Call& /*call*/, oy_value* /*results*/) {
    ++calls;
    return runtime.host()->declined;
  };
  const ScopedLibrary library = runtime.library(LibraryKind::Impl, "aten");
  library.impl("embedding", key::CUDA, counting);
  for (int run = 0; run < 4; ++run) instance(indices);
  EXPECT_EQ(calls, 4);
}

}  // namespace
}  // namespace opyard::test
