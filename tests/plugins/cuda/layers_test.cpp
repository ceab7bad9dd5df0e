// The fused linear layers and convolutions, against the operators that they stand in for.
#include "tests/plugins/cpu/fused/fixture.hpp"
#include "tests/plugins/cuda/fixture.hpp"

namespace opyard::test {
namespace {

constexpr std::array kFusedDTypes = {DType::Float16, DType::BFloat16, DType::Float32};

class CudaLayers : public Cuda {
 protected:
  Tensor noise_of(const Ints& sizes, DType dtype, uint32_t seed = 1) const {
    return aten("to.dtype", noise(sizes, seed), dtype);
  }
  MaybeTensor placed(const MaybeTensor& tensor) const {
    return tensor ? to_gpu(*tensor) : MaybeTensor();
  }
  MaybeTensor wide(const MaybeTensor& tensor) const {
    return tensor ? aten("to.dtype", *tensor, DType::Float64) : MaybeTensor();
  }

  // `y` is the layer's result in float64.
  testing::AssertionResult ends_so(const Tensor& result, Tensor y, const MaybeTensor& residual,
                                   const std::string& activation) const {
    if (residual) y = aten("add.Tensor", y, *residual);
    if (activation != "none") {
      y = activation == "gelu_tanh" ? aten("gelu", y, "tanh") : aten(activation, y);
    }
    const double ulps = element_size(result.dtype()) == 2 ? 1.5 : 16;
    return test::is_near(to_cpu(result), y, ulps * epsilon(result.dtype()))
           << ' ' << layout_of(result) << ' ' << activation;
  }

  void expect_linear(const Tensor& x, const Tensor& weight, const MaybeTensor& bias,
                     const MaybeTensor& residual, const char* activation) const {
    const Tensor result = runtime.op("cuda::fused_linear")(to_gpu(x), to_gpu(weight), placed(bias),
                                                           placed(residual), activation);
    EXPECT_TRUE(
        ends_so(result, aten("linear", wide(x), wide(weight), wide(bias)), residual, activation));
  }

  void expect_convolution(const Tensor& x, const Tensor& weight, int64_t groups, bool has_norm,
                          bool has_residual, const char* activation) const {
    const DType dtype = x.dtype();
    const Ints list = {weight.size(0)};
    const Ints ones = {1, 1};
    const MaybeTensor bias = has_norm != has_residual ? noise_of(list, dtype, 3) : MaybeTensor();
    Tensor y = aten("conv2d", wide(x), wide(weight), wide(bias), Ints{2, 1}, ones, ones, groups);
    std::array<MaybeTensor, 4> norm;
    if (has_norm) {
      norm = {noise_of(list, dtype, 4), noise_of(list, dtype, 5), noise_of(list, dtype, 6),
              sample(list, dtype)};
      y = aten("batch_norm", y, wide(norm[0]), wide(norm[1]), wide(norm[2]), wide(norm[3]), false,
               0.1, 0.01, false);
    }
    const MaybeTensor residual = has_residual ? noise_of(sizes_of(y), dtype, 7) : MaybeTensor();
    const auto [packed, terms] =
        runtime.op("cuda::pack_conv2d")
            .call<Packed>(to_gpu(weight), placed(bias), placed(norm[0]), placed(norm[1]),
                          placed(norm[2]), placed(norm[3]), 0.01);
    const Tensor result = runtime.op("cuda::packed_conv2d")(
        to_gpu(x), packed, terms, Ints{2, 1}, ones, ones, groups, placed(residual), activation);
    EXPECT_TRUE(ends_so(result, y, residual, activation));
  }

  void expect_convolutions() const {
    size_t i = 0;
    for (const DType dtype : kFusedDTypes) {
      for (const auto& [channels, groups] : {std::pair(16, 1), {5, 1}, {8, 8}, {8, 2}}) {
        const Tensor x = noise_of({2, 8, 7, channels == 5 ? 5 : 8}, dtype);
        for (const Tensor& laid_out : {x, aten("contiguous", x, MemoryFormat::ChannelsLast)}) {
          expect_convolution(laid_out, noise_of({channels, 8 / groups, 3, 3}, dtype, 2), groups,
                             i % 5 < 3, i % 7 < 4, kActivations[i % kActivations.size()]);
          ++i;
        }
      }
    }
  }
};

TEST_F(CudaLayers, LinearLayersMatch) {
  size_t i = 0;
  for (const DType dtype : kFusedDTypes) {
    for (const auto& [rows, depth, columns] :
         {std::tuple(1, 1, 1), {1, 64, 24}, {7, 33, 1}, {5, 17, 31}, {40, 48, 64}}) {
      for (const Tensor& weight :
           {noise_of({columns, depth}, dtype), aten("t", noise_of({depth, columns}, dtype))}) {
        expect_linear(noise_of({1, rows, depth}, dtype, 2), weight,
                      i % 3 != 0 ? noise_of({columns}, dtype, 3) : MaybeTensor(),
                      i % 4 != 0 ? noise_of({1, rows, columns}, dtype, 4) : MaybeTensor(),
                      kActivations[i % 7 % kActivations.size()]);
        ++i;
      }
    }
  }
  for (size_t layout = 0; layout < 3; ++layout) {
    expect_linear(layouts_of({2, 3, 9})[layout], layouts_of({20, 9})[layout],
                  layouts_of({20})[layout], layouts_of({2, 3, 20})[layout], "none");
  }
}

TEST_F(CudaLayers, ConvolutionsMatch) { expect_convolutions(); }

TEST_F(CudaLayers, ConvolutionsMatchWithoutCudnn) {
  load("options = { cudnn = false }");
  expect_convolutions();
}

TEST_F(CudaLayers, WithCudnnNoColumnsAreMade) {
  const Tensor x =
      aten("contiguous", noise_of({2, 64, 48, 48}, DType::BFloat16), MemoryFormat::ChannelsLast);
  aten("conv2d", to_gpu(x), to_gpu(noise_of({8, 64, 3, 3}, DType::BFloat16)));
  if (read_file("/proc/self/maps").find("libcudnn") == std::string::npos) {
    GTEST_SKIP() << "cuDNN is absent";
  }
  EXPECT_LT(gpu().memory_stats().peak_used_bytes, 7 * x.numel() * element_size(x.dtype()));
}

TEST_F(CudaLayers, AVeryLargeBatchIsMultipliedInParts) {
  const Tensor left = sample({70000, 2, 3});
  compare("bmm", left, sample({70000, 3, 2}, DType::Float32, 2));
  compare("baddbmm", sample({70000, 1, 1}), left, sample({70000, 3, 1}), 2, 1);
  EXPECT_EQ(errors, 0);
}

TEST_F(CudaLayers, ANanPassesThroughEachActivation) {
  for (const DType dtype : kFusedDTypes) {
    const Tensor x = noise_of({1, 8, 4, 8}, dtype);
    aten("fill_.Scalar", x.as_strided({}, {}, 9), kNan);
    for (const char* activation : kActivations) {
      expect_linear(x, noise_of({8, 8}, dtype, 2), noise_of({8}, dtype, 3), None, activation);
      expect_convolution(x, noise_of({8, 8, 3, 3}, dtype, 2), 1, true, false, activation);
    }
  }
}

// Winograd's method or TF32 would lose these digits.
TEST_F(CudaLayers, Float32ConvolutionsOfWholeNumbersAreExact) {
  const Tensor x = aten("add.Scalar", sample({2, 32, 12, 12}), 4096);
  compare("conv2d", x, sample({32, 32, 3, 3}, DType::Float32, 2), None, Ints{1, 1}, Ints{1, 1});
  EXPECT_EQ(errors, 0);
}

TEST_F(CudaLayers, WhatDoesNotFitIsDeclinedOrRefused) {
  const Tensor x = to_gpu(sample({1, 2, 3, 3}));
  const Tensor weight = to_gpu(sample({4, 3}));
  const auto with_broadcast_residual = [&] {
    runtime.op("cuda::fused_linear")(x, weight, None, to_gpu(sample({4})));
  };
  EXPECT_THAT(with_broadcast_residual, Fails(OY_NOT_IMPLEMENTED, "cuda::fused_linear"));
  const auto with_other_terms = [&] {
    const Ints ones = {1, 1};
    runtime.op("cuda::packed_conv2d")(x, x, weight, ones, ones, ones, 1);
  };
  EXPECT_THAT(with_other_terms, Fails(OY_INVALID_ARGUMENT, "cuda::pack_conv2d"));
}

}  // namespace
}  // namespace opyard::test
