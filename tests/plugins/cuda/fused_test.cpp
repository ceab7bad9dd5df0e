// The fused norms and activations, against their patterns on cpu.
#include "tests/plugins/cuda/stand_in_fixture.hpp"

namespace opyard::test {
namespace {

TEST_F(Cuda, FusedNormsMatchTheirPatterns) {
  ulps = 16;
  least_magnitude = 4;
  for (const DType dtype : kFloatDTypes) {
    for (const Ints& sizes : std::vector<Ints>{{19, 576}, {3, 13}, {2, 8200}}) {
      const Ints length = {sizes[1]};
      const Tensor a = sample(sizes, dtype);
      const Tensor b = layouts_of(sizes, dtype, 2)[sizes[1] == 13 ? 1 : 0];
      const Tensor weight = sample(length, dtype, 3);
      compare("cuda::rms_norm", a, 0.5);
      compare("cuda::weighted_rms_norm", b, weight, 0.5);
      compare("cuda::widened_rms_norm", a, weight, 0.5, dtype);
      compare("cuda::add_weighted_rms_norm", a, b, weight, 0.5);
      compare("cuda::add_widened_rms_norm", a, b, weight, 0.5, dtype);
      compare("cuda::add_layer_norm", a, b, length, weight, None, 0.5);
      compare("cuda::add_layer_norm_with_sum", a, b, length, None, weight, 0.5);
    }
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, FusedActivationsMatchTheirPatterns) {
  ulps = 16;
  least_magnitude = 1;
  for (const DType dtype : kFloatDTypes) {
    for (const Tensor& positive : layouts_of({3, 701}, dtype)) {
      const Tensor x = aten("sub_.Scalar", positive, 4);
      compare("cuda::gated_silu", x, sample({3, 701}, dtype, 2));
      compare("cuda::gelu_tanh", x);
      // This pattern computes in float32, whatever it is given.
      if (dtype == DType::Float64) ulps *= epsilon(DType::Float32) / epsilon(dtype);
      compare("cuda::widened_gated_silu", x, sample({701}, dtype, 2), dtype);
      ulps = 16;
    }
    for (const int64_t width : {6, 32}) {
      const Tensor heads = aten("transpose.int", sample({2, 25, 3, width}, dtype), 1, 2);
      compare("cuda::rotary_positions", heads, sample({2, 1, 25, width}, dtype, 2),
              sample({25, width}, dtype, 3), width / 2);
      compare("cuda::rotary_positions", heads, sample({1}, dtype), sample({width}, dtype),
              width / 2);
    }
  }
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, FusedKernelsLeaveOtherCallsToTheirPatterns) {
  ulps = 16;
  least_magnitude = 1;
  const Tensor x = sample({1, 2, 3, 8});
  const Tensor row = sample({8}, DType::Float32, 2);
  const Tensor half = sample({8}, DType::Float16, 2);
  compare("cuda::rms_norm", sample({}), 0.5);
  compare("cuda::rms_norm", sample({0, 3}), 0.5);
  compare("cuda::weighted_rms_norm", x, x, 0.5);
  compare("cuda::weighted_rms_norm", x, half, 0.5);
  compare("cuda::widened_rms_norm", half, half, 0.5, DType::Float32);
  compare("cuda::add_weighted_rms_norm", row, x, row, 0.5);
  compare("cuda::add_layer_norm", row, x, Ints{8}, None, None, 0.5);
  compare("cuda::gated_silu", x, half);
  compare("cuda::gated_silu", x, number(2));
  compare("cuda::widened_gated_silu", half, half, DType::Float32);
  compare("cuda::rotary_positions", x, row, row, 3);
  compare("cuda::rotary_positions", x, sample({2, 1, 1, 8}), row, 4);
  EXPECT_EQ(errors, 0);
}

TEST_F(CudaStandIn, EachFusedOperatorIsOneLaunch) {
  const Tensor x = to_gpu(sample({1, 2, 3, 16}, DType::BFloat16));
  const Tensor row = to_gpu(sample({16}, DType::BFloat16));
  using Two = std::tuple<Tensor, Tensor>;
  machine = {};
  runtime.op("cuda::add_widened_rms_norm").call<Two>(x, x, row, 0.5, DType::BFloat16);
  runtime.op("cuda::add_layer_norm_with_sum").call<Two>(x, x, Ints{16}, row, row, 0.5);
  runtime.op("cuda::widened_gated_silu")(x, x, DType::BFloat16);
  runtime.op("cuda::gelu_tanh")(x);
  runtime.op("cuda::rotary_positions")(x, row, row, 8);
  EXPECT_EQ(machine.launches + machine.copies, 5);
}

}  // namespace
}  // namespace opyard::test
