// The plugin as a device: streams, memory, options, and what it does without a GPU.
#include <thread>

#include "tests/plugins/cuda/fixture.hpp"
#include "tests/support/files.hpp"
#include "tests/support/shell.hpp"

namespace opyard::test {
namespace {

Outcome run_opyard(const std::string& arguments, const std::string& manifest) {
  const TempDir folder;
  folder.write("cuda.toml", manifest);
  return run_shell(
      shell_word(build_dir() / "bin/opyard") + ' ' + arguments + " --manifest cuda.toml",
      folder.path());
}

void expect_conformance(Build build, const std::string& options) {
  const Outcome outcome = run_opyard("conform cuda " + options, cuda_manifest(build, ""));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, HasAll("aten::bmm", " 0 failed, 0 not checked"));
}

TEST_F(Cuda, PassesConform) { expect_conformance(build, "--quick --as-written"); }

// Numbers in place of all tensors, mixed dtypes in a pattern, and its overflows are no faults.
TEST_F(Cuda, PassesConformWhereSamplesGoBeyondTheirReference) {
  for (const std::string op : {"maximum", "gated_silu", "widened_rms_norm", "bmm_attention"}) {
    const Outcome outcome = run_opyard("conform cuda --op " + op, cuda_manifest(build, ""));
    EXPECT_EQ(outcome.status, 0) << outcome;
  }
}

// The interpreter takes long over these two, so `./dev release-check` runs them.
TEST_F(Cuda, DISABLED_PassesConformOnLargeSamples) { expect_conformance(build, "--as-written"); }
TEST_F(Cuda, DISABLED_PassesConformOnVariations) { expect_conformance(build, "--quick"); }

TEST_F(Cuda, TakesOffsetsBeyond31Bits) {
  constexpr int64_t kFar = (int64_t{1} << 31U) + 5;
  const Tensor ends = empty(runtime.host(), {kFar + 1}, DType::UInt8, kGpu, runtime.get())
                          .as_strided({2}, {kFar}, 0);
  aten("copy_", ends, to_gpu(vector_of({3, 4})));
  EXPECT_EQ(aten<Scalar>("item", ends.as_strided({}, {}, kFar)).to<int64_t>(), 4);
  EXPECT_TRUE(holds(to_cpu(aten("mul.Tensor", ends, ends)), {9, 16}));
  EXPECT_TRUE(holds(to_cpu(aten("sum", ends)), {7}));
}

TEST_F(Cuda, OneStreamCanWaitForAnother) {
  const Tensor x = to_gpu(vector_of({1, 2, 3}));
  const Stream side = gpu().new_stream();
  const auto [doubled, done] = [&] {
    const StreamGuard guard(gpu(), side);
    const Tensor sum = aten("add.Tensor", x, x);
    return std::pair(sum, gpu().record());
  }();
  gpu().wait_for(done);
  EXPECT_TRUE(holds(to_cpu(aten("mul.Tensor", doubled, x)), {2, 8, 18}));
}

TEST_F(Cuda, ThreadsMultiplyOnStreamsOfTheirOwn) {
  const auto work = [&](uint32_t seed) {
    const Stream stream = gpu().new_stream();
    const StreamGuard guard(gpu(), stream);
    const Tensor x = sample({6, 6}, DType::Float32, seed);
    for (int round = 0; round < 20; ++round) {
      EXPECT_TRUE(holds(to_cpu(aten("mm", to_gpu(x), to_gpu(x))), values_of(aten("mm", x, x))));
    }
  };
  const std::jthread other(work, 1);
  work(2);
}

TEST_F(Cuda, GoesOnAfterRunningOutOfMemory) {
  const auto ask_too_much = [&] {
    empty(runtime.host(), {int64_t{1} << 44U}, DType::UInt8, kGpu, runtime.get());
  };
  EXPECT_THAT(ask_too_much, Fails(OY_OUT_OF_MEMORY, "cuda"));
  compare("relu", sample({3}));
}

TEST_F(Cuda, Float32ProductsKeepTheirDigits) {
  const Tensor x = aten("full", Ints{64, 64}, 1 + 0x1p-12, None, None, kGpu);
  const Tensor ones = aten("ones", Ints{64, 64}, None, None, kGpu);
  EXPECT_TRUE(holds(to_cpu(aten("mm", x, ones)), Values(4096, 64 + 0x1p-6)));
}

TEST_F(Cuda, IntegerProductsGoToTheCpuFallback) {
  const Tensor x = sample({3, 3}, DType::Int32);
  EXPECT_THAT([&] { aten("mm", to_gpu(x), to_gpu(x)); }, Fails(OY_NOT_IMPLEMENTED, "aten::mm"));
  load("cpu_fallback = 'allow'");
  compare("mm", x, x);
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, MovesStridedTensorsBetweenAllDevices) {
  const Tensor x = layouts_of({3, 4})[1];
  Tensor moved = x;
  for (int32_t index = 0; index < device_count(runtime, kGpu); ++index) {
    moved = aten("to.device", moved, Device{OY_DEVICE_CUDA, index}, DType::Float64);
  }
  EXPECT_TRUE(holds(aten("to.device", moved, Device::cpu(), DType::Int32), values_of(x)));
}

// The real plugin with its GPUs hidden, if there are any.
class CudaWithoutGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(plugin_path(Build::Real))) GTEST_SKIP() << kNotBuilt;
  }

  static auto GivesTheReason() {
    return testing::ContainsRegex("cudaError(InsufficientDriver|NoDevice|StubLibrary)");
  }

  ScopedEnv hidden{"CUDA_VISIBLE_DEVICES", ""};
  std::string manifest = cuda_manifest(Build::Real, "optional = true");
};

TEST_F(CudaWithoutGpu, LoadsAndPassesTheAuditWithoutNvidiasLibraries) {
  const Runtime runtime = Runtime::from_text(manifest);
  EXPECT_THAT(read_file("/proc/self/maps"),
              AllOf(HasAll("plugins/libcuda.so"), Not(HasAll("libcublas")),
                    Not(testing::ContainsRegex("libcuda\\.so\\.[0-9]"))));
  const Outcome audit = run_opyard("audit --strict", manifest);
  EXPECT_EQ(audit.status, 0) << audit;
}

TEST_F(CudaWithoutGpu, TheFirstUseAndDoctorGiveTheDriversReason) {
  const Outcome call = run_opyard("call aten::ones [2] --device cuda", manifest);
  EXPECT_EQ(call.status, 1) << call;
  EXPECT_THAT(call.err, GivesTheReason());
  const Outcome doctor = run_opyard("doctor", manifest);
  EXPECT_EQ(doctor.status, 0) << doctor;
  EXPECT_THAT(doctor.out, GivesTheReason());
  EXPECT_EQ(run_opyard("doctor --require-device cuda", manifest).status, 1);
}

TEST_F(CudaWithoutGpu, TheFleetsManifestChoosesTheCpu) {
  const Outcome call = run_opyard("call aten::ones [2] --device auto",
                                  read_file(source_dir() / "configs/gpu_fleet.toml"));
  EXPECT_EQ(call.status, 0) << call;
}

}  // namespace
}  // namespace opyard::test
