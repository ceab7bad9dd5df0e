// The interpreter on the plugin's own kernels, behind the stand-in for the CUDA runtime.
#include <iostream>

#include "tests/plugins/cuda/stand_in_fixture.hpp"

namespace opyard::test {
namespace {

// Replaces each such text in the PTX that ships.
auto replacing(const std::string& old_text, const std::string& new_text) {
  return [=](std::string ptx) {
    for (size_t at = 0; (at = ptx.find(old_text, at)) != std::string::npos; at += new_text.size()) {
      ptx.replace(at, old_text.size(), new_text);
    }
    return ptx;
  };
}

TEST_F(CudaStandIn, CatchesABarrierThatIsDeletedFromTheShippedPtx) {
  const Tensor x = to_gpu(sample({1 << 16}));
  const auto sum = [&] { return aten<Scalar>("item", aten("sum", x)); };
  sum();
  machine.edit_ptx = replacing("bar.sync", "// deleted");
  EXPECT_THAT(sum, Fails(OY_KERNEL_FAILED, "a race", "no barrier", "That is thread (",
                         "of the PTX: ", "in the kernel void opyard::cuda::kernels::"));
  EXPECT_THAT([&] { gpu().synchronize(); }, Fails(OY_KERNEL_FAILED, "cudaErrorLaunchFailure"))
      << "the error stays";
}

TEST_F(CudaStandIn, AnUnknownInstructionFailsTheNextWait) {
  const Tensor x = to_gpu(sample({4}));
  machine.edit_ptx = replacing("\nret;", "\nbrkpt;");
  const Tensor y = aten("relu", x);
  EXPECT_THAT([&] { gpu().synchronize(); },
              Fails(OY_KERNEL_FAILED, "does not know the instruction brkpt", "in the kernel"));
}

TEST_F(CudaStandIn, FreshMemoryIsPoisonToItsEnd) {
  constexpr int64_t kCount = 1 << 24;
  const Tensor fresh = empty(runtime.host(), {kCount}, DType::Float32, kGpu, runtime.get());
  EXPECT_TRUE(std::isnan(aten<Scalar>("item", fresh.as_strided({}, {}, kCount - 1)).to<double>()));
}

TEST_F(CudaStandIn, TheHostFaultsOnDeviceMemory) {
  const Tensor x = to_gpu(sample({4}));
  auto* const data = static_cast<volatile float*>(x.data());
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(std::cout << data[0], "");
  EXPECT_DEATH(data[0] = 1, "");
}

TEST_F(CudaStandIn, CountsInstructionsWhenTheyRun) {
  const Tensor x = to_gpu(sample({1 << 14}));
  machine = {};
  const Tensor y = aten("add.Tensor", x, x);
  EXPECT_EQ(machine.instructions, 0);
  gpu().synchronize();
  EXPECT_GT(machine.instructions, 1 << 14);
  EXPECT_EQ(machine.product_instructions, 0);
}

}  // namespace
}  // namespace opyard::test
