// The launches that the stand-in refuses, as CUDA does.
#include "tests/plugins/cuda/stand_in_fixture.hpp"

namespace opyard::test {
namespace {

constexpr size_t kKibibyte = 1024;

// Registers a kernel as nvcc's code does, in a fat binary that is not compressed.
class CudaStandInLaunches : public CudaStandIn {
 protected:
  CudaStandInLaunches() {
    stand_in_function<void(void**, const void*, char*, const char*)>("__cudaRegisterFunction")(
        handle_, this, nullptr, "kernel");
  }
  ~CudaStandInLaunches() override {
    stand_in_function<void(void**)>("__cudaUnregisterFatBinary")(handle_);
  }

  cudaError_t launch(dim3 grid, dim3 block, size_t shared_bytes = 0) const {
    const cudaLaunchConfig_t config = {grid, block, shared_bytes};
    return stand_in_function<decltype(cudaLaunchKernelExC)>("cudaLaunchKernelExC")(&config, this,
                                                                                   nullptr);
  }

  cudaError_t allow_shared_bytes(size_t bytes) const {
    return stand_in_function<decltype(cudaFuncSetAttribute)>("cudaFuncSetAttribute")(
        this, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(bytes));
  }

 private:
  struct {
    uint32_t header[4] = {0xBA55'ED50, 0x0010'0001, sizeof entry + sizeof text};
    uint32_t entry[8] = {1, sizeof entry, sizeof text, 0, 0, 0, 0, 90};
    char text[80] = ".entry kernel() .maxntid 128, 1, 1 { .shared .b8 tile[1024]; }";
  } binary_;
  const void* wrapper_[2] = {nullptr, &binary_};
  void** handle_ = stand_in_function<void**(void*)>("__cudaRegisterFatBinary")(wrapper_);
};

TEST_F(CudaStandInLaunches, SizesMustBeWithinTheLimits) {
  machine.skips_work = true;
  EXPECT_EQ(launch({1, 65535}, {2, 1, 64}), cudaSuccess);
  EXPECT_EQ(launch({1, 65536}, 1), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch(0, 1), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch(1, {1, 1, 65}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch(1, 129), cudaErrorInvalidConfiguration);
  stand_in_function<decltype(cudaStreamSynchronize)>("cudaStreamSynchronize")(nullptr);
}

TEST_F(CudaStandInLaunches, MuchSharedMemoryMustBeAskedFor) {
  EXPECT_EQ(launch(1, 1, 47 * kKibibyte), cudaSuccess);
  EXPECT_EQ(launch(1, 1, 47 * kKibibyte + 1), cudaErrorInvalidValue);
  EXPECT_EQ(allow_shared_bytes(228 * kKibibyte), cudaErrorInvalidValue);
  EXPECT_EQ(allow_shared_bytes(100 * kKibibyte), cudaSuccess);
  EXPECT_EQ(launch(1, 1, 100 * kKibibyte), cudaSuccess);
  EXPECT_EQ(launch(1, 1, 100 * kKibibyte + 1), cudaErrorInvalidValue);
  EXPECT_EQ(stand_in_function<decltype(cudaStreamSynchronize)>("cudaStreamSynchronize")(nullptr),
            cudaSuccess);
}

}  // namespace
}  // namespace opyard::test
