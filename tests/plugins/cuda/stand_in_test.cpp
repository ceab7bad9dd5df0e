// What only the stand-in lets a test see or arrange.
#include <thread>

#include "tests/plugins/cuda/stand_in_fixture.hpp"

namespace opyard::test {
namespace {

TEST_F(CudaStandIn, DescribesEachDevice) {
  EXPECT_EQ(device_count(runtime, kGpu), 2);
  const oy_device_info info = DeviceRef(runtime, {OY_DEVICE_CUDA, 1}).info();
  EXPECT_STREQ(info.name, "Stand-in GPU 1");
  EXPECT_EQ(info.memory_bytes, stand_in::kMemoryBytes);
}

TEST_F(CudaStandIn, KnowsEveryInstructionOfEveryKernel) {
  std::vector<std::string> unknown;
  const size_t kernels = stand_in_function<decltype(stand_in::stand_in_decode_all)>(
      "stand_in_decode_all")([&](const char* reason) { unknown.emplace_back(reason); });
  EXPECT_GT(kernels, 100);
  EXPECT_THAT(unknown, testing::IsEmpty());
}

TEST_F(CudaStandIn, AddingANumberIsOneLaunchAndNoCopy) {
  const Tensor x = to_gpu(sample({8}));
  machine = {};
  aten("add.Scalar", x, 2);
  EXPECT_EQ(machine.launches, 1);
  EXPECT_EQ(machine.copies, 0);
}

TEST_F(CudaStandIn, OperatorsDoNotWaitForTheDevice) {
  const Tensor x = to_gpu(sample({40, 40}));
  machine = {};
  const Tensor y = aten("linear", x, x, aten("sum.dim_IntList", x, Ints{0}));
  aten("softmax.int", aten("gelu", aten("t", y)), 1);
  aten("div.Scalar_mode", aten("arange", 5, None, None, kGpu), 2, "floor");
  EXPECT_GE(machine.launches, 7);
  EXPECT_EQ(machine.waits, 0);
}

TEST_F(CudaStandIn, CheckingIndicesDoesNotWaitForTheDevice) {
  const Tensor x = to_gpu(sample({8, 8}));
  const Tensor index = to_gpu(sample({8, 8}, DType::Int64));
  machine = {};
  aten("scatter_add", aten("gather", x, 0, index), 1, index, x);
  aten("embedding", x, index);
  EXPECT_GE(machine.launches, 3);
  EXPECT_EQ(machine.waits, 0);
  gpu().synchronize();
  machine = {};
  gpu().synchronize();
  EXPECT_EQ(machine.copies, 0) << "the record of bad indices is read only after a use";
}

TEST_F(CudaStandIn, APointwiseConvolutionIsOneProduct) {
  const Tensor images = to_gpu(sample({3, 4, 5, 6}));
  const Tensor weight = to_gpu(sample({2, 4, 1, 1}));
  machine = {};
  aten("conv2d", images, weight);
  EXPECT_EQ(machine.launches + machine.copies, 1);
}

TEST_F(CudaStandIn, TransposedAndPaddedMatricesAreReadInPlace) {
  const Tensor x = to_gpu(sample({8, 8}));
  machine = {};
  aten("mm", x.as_strided({3, 4}, {1, 8}, 1), x.as_strided({4, 5}, {8, 1}, 2));
  EXPECT_EQ(machine.launches + machine.copies, 1);
}

TEST_F(CudaStandIn, UsesTheTensorsDeviceAndLeavesTheOtherAlone) {
  const auto multiply_on_second = [&] {
    const Tensor x = to_gpu(tensor_of({1, 1}, {3}), {OY_DEVICE_CUDA, 1});
    EXPECT_TRUE(holds(to_cpu(aten("mm", x, aten("relu", x))), {9}));
  };
  machine = {};
  std::thread(multiply_on_second).join();
  EXPECT_EQ(machine.contexts, 0b10U);

  stand_in_function<decltype(cudaSetDevice)>("cudaSetDevice")(0);
  multiply_on_second();
  int current = -1;
  stand_in_function<decltype(cudaGetDevice)>("cudaGetDevice")(&current);
  EXPECT_EQ(current, 0);
}

TEST_F(CudaStandIn, Tf32IsUsedWhenTheOptionAsks) {
  load("options = { allow_tf32 = true }");
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    const Tensor x = to_gpu(tensor_of({1, 1}, {1 + 0x1p-12}, dtype));
    const Tensor product = aten("mm", x, to_gpu(tensor_of({1, 1}, {1}, dtype)));
    EXPECT_TRUE(holds(to_cpu(product), {dtype == DType::Float32 ? 1 : 1 + 0x1p-12}));
  }
}

TEST_F(CudaStandIn, AFaultSurfacesAtTheNextSynchronisation) {
  const Tensor x = to_gpu(sample({1}));
  machine.fault = cudaErrorIllegalAddress;
  const Tensor y = aten("relu", x);
  EXPECT_THAT([&] { gpu().synchronize(); }, Fails(OY_KERNEL_FAILED, "cudaErrorIllegalAddress"));
  EXPECT_THAT([&] { aten<Scalar>("item", y); }, Fails(OY_KERNEL_FAILED, "cudaErrorIllegalAddress"));
}

TEST_F(CudaStandIn, SaysWhyItCannotStart) {
  machine = {.start_status = cudaErrorInsufficientDriver, .driver_version = 12040};
  EXPECT_THAT(starting(), Fails(OY_NOT_FOUND, "is for CUDA 12.4", "install one for CUDA 13.0"));
  machine.driver_version = 0;
  EXPECT_THAT(starting(), Fails(OY_NOT_FOUND, "No NVIDIA driver"));
  machine = {.start_status = cudaErrorNoDevice};
  EXPECT_THAT(starting(), Fails(OY_NOT_FOUND, "CUDA_VISIBLE_DEVICES"));
  machine = {.architecture = 75};
  EXPECT_THAT(starting(),
              Fails(OY_NOT_FOUND, "is sm_75", "need sm_", "CMAKE_CUDA_ARCHITECTURES=75"));
}

}  // namespace
}  // namespace opyard::test
