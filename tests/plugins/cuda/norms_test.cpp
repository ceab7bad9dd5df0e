// Norms and softmax on each of their paths: in registers or in parts, in packs or not.
#include <opyard/autograd.hpp>

#include "tests/plugins/cuda/stand_in_fixture.hpp"

namespace opyard::test {
namespace {

Tensor misaligned(const Ints& sizes, DType dtype) {
  return sample({sizes[0] * sizes[1] + 1}, dtype).as_strided(sizes, {sizes[1], 1}, 1);
}

// Teams within a warp, of a warp, of several and of a block; and rows too long for registers.
std::vector<Ints> row_shapes() {
  return {{300, 1},  {70, 8},   {37, 40},  {9, 197},  {9, 768},
          {5, 1600}, {2, 4096}, {2, 4099}, {2, 17000}};
}

TEST_F(Cuda, LayerAndRmsNormsMatchAtEachLength) {
  ulps = 16;
  least_magnitude = 4;
  for (const DType dtype : kFloatDTypes) {
    for (const Ints& sizes : row_shapes()) {
      const Ints length = {sizes[1]};
      const Tensor weight = sample(length, dtype, 2);
      compare("native_layer_norm", sample(sizes, dtype), length, weight, sample(length, dtype, 3),
              1e-5);
      compare("rms_norm", sample(sizes, dtype), length, weight, 0.25);
    }
    compare("native_layer_norm", misaligned({3, 64}, dtype), Ints{64}, None, None, 1e-5);
    compare("rms_norm", misaligned({3, 64}, dtype), Ints{3, 64});
    compare("rms_norm", sample({3, 64}, dtype), Ints{64}, sample({64}, DType::Float32));
  }
  compare("native_layer_norm", sample({3, 64}, DType::BFloat16), Ints{64}, sample({64}), None,
          1e-5);
  compare("rms_norm", sample({0, 4}), Ints{4});
  compare("layer_norm", tensor_of({3, 2}, {kNan, 1, kInf, 1, 2, 3}), Ints{2});
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, RmsNormKeepsItsGradient) {
  ulps = 16;
  least_magnitude = 1;
  const auto gradient_at = [&](const Tensor& x) {
    backward(aten("sum", aten("rms_norm", require_grad(x), Ints{8})));
    return grad_of(x);
  };
  EXPECT_TRUE(is_near(gradient_at(to_gpu(sample({2, 8}))), gradient_at(sample({2, 8}))));
}

TEST_F(Cuda, GroupAndBatchNormsOfLongSetsMatch) {
  ulps = 16;
  least_magnitude = 4;
  for (const DType dtype : {DType::BFloat16, DType::Float32}) {
    for (const Ints& sizes : std::vector<Ints>{{2, 2, 96, 96}, {3, 2, 77, 77}, {3, 40, 12, 8}}) {
      const Tensor weight = sample({sizes[1]}, dtype, 2);
      const Tensor bias = sample({sizes[1]}, dtype, 3);
      for (const auto format : {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast}) {
        const Tensor x = aten("clone", sample(sizes, dtype), format);
        compare("native_group_norm", x, weight, bias, sizes[0], sizes[1], sizes[2] * sizes[3],
                sizes[1] / 2, 1e-5);
        compare("_native_batch_norm_legit.no_stats", x, weight, bias, true, 0.1, 1e-5);
        compare("_native_batch_norm_legit_no_training", x, weight, bias, bias, weight, 0.1, 1e-5);
      }
    }
  }
  const Tensor wide = sample({16}, DType::Float32, 2);
  compare("_native_batch_norm_legit_no_training", sample({9, 16}, DType::Float16), wide, wide, wide,
          wide, 0.1, 1e-5);
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, AFlatInputCentresToExactlyZero) {
  for (const DType dtype : {DType::BFloat16, DType::Float32, DType::Float64}) {
    for (const double value : {0.1, -12345.678, 3e37}) {
      for (const int64_t length : {7, 768, 4500}) {
        const Tensor x = aten("full", Ints{2, 2, length}, value, dtype, None, kGpu);
        const Values zeros(x.numel());
        EXPECT_TRUE(holds(to_cpu(aten("layer_norm", x, Ints{length})), zeros));
        EXPECT_TRUE(holds(to_cpu(aten("group_norm", x, 1)), zeros));
        for (const char* name : {"batch_norm", "instance_norm"}) {
          const Tensor y = aten(name, x, None, None, None, None, true, 0.1, 1e-5, false);
          EXPECT_TRUE(holds(to_cpu(y), zeros)) << name << " of " << layout_of(x);
        }
      }
    }
  }
}

TEST_F(Cuda, NeitherALargeMeanNorAnOutlierCostsDigits) {
  for (const int64_t length : {1000, 40000}) {
    const Tensor shifted = aten("add.Scalar", sample({1, 1, length}), 4e6);
    const Tensor spiked = aten("div.Scalar", sample({1, 1, length}), 3);
    aten("fill_.Scalar", spiked.as_strided({}, {}, 0), 1e4);
    for (const Tensor& x : {shifted, spiked}) {
      const Values exact = values_of(aten("group_norm", aten("to.dtype", x, DType::Float64), 1));
      EXPECT_TRUE(holds(to_cpu(aten("group_norm", to_gpu(x), 1)), exact, 2e-6, 1e-6));
      EXPECT_TRUE(holds(to_cpu(aten("layer_norm", to_gpu(x), Ints{length})), exact, 2e-6, 1e-6));
    }
  }
}

TEST_F(Cuda, SoftmaxAndItsLogarithmMatchAtEachLength) {
  ulps = 32;
  least_magnitude = 1e-4;
  for (const char* name : {"_softmax", "_log_softmax"}) {
    for (const DType dtype : kFloatDTypes) {
      for (const Ints& sizes : row_shapes()) compare(name, sample(sizes, dtype), 1, false);
      compare(name, misaligned({3, 64}, dtype), 1, false);
    }
    compare(name, sample({9000, 2}), 0, false);
    compare(name, sample({3, 24}, DType::Float16), 1, true);
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, SoftmaxInPartsMatchesOnSpecialValues) {
  ulps = 32;
  constexpr int64_t kLength = 8200;
  const Tensor x = sample({5, kLength});
  const auto fill = [&](int64_t row, int64_t first, int64_t count, double value) {
    aten("fill_.Scalar", x.as_strided({count}, {1}, row * kLength + first), value);
  };
  fill(0, 0, kLength, -kInf);
  fill(1, 0, 8192, -kInf);
  fill(2, 8192, 8, kNan);
  fill(3, 5, 1, kInf);
  fill(4, 8199, 1, 500);
  compare("_softmax", x, 1, false);
  compare("_log_softmax", x, 1, false);
  EXPECT_EQ(errors, 0);
}

TEST_F(CudaStandIn, ALayerNormIsOneShortKernel) {
  const Tensor x = to_gpu(sample({64, 768}, DType::BFloat16));
  const Tensor weight = to_gpu(sample({768}, DType::BFloat16));
  gpu().synchronize();
  machine = {};
  aten("layer_norm", x, Ints{768}, weight, weight);
  gpu().synchronize();
  EXPECT_LE(machine.instructions, 40 * x.numel());
  aten("rms_norm", x, Ints{768}, weight);
  aten("log_softmax.int", x, 1);
  EXPECT_EQ(machine.launches + machine.copies, 3);
}

}  // namespace
}  // namespace opyard::test
