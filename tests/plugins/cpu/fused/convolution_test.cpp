#include "tests/plugins/cpu/fused/fixture.hpp"

namespace opyard::test {
namespace {

struct Layer {
  Ints input;
  Ints weight;
  Ints stride = {1, 1};
  Ints padding = {0, 0};
  Ints dilation = {1, 1};

  int64_t groups() const { return input[1] / weight[1]; }
};

class FusedConvolution : public Fused {
 protected:
  Packed pack(const Layer& layer, const MaybeTensor& bias = None) const {
    return cpu<Packed>("pack_conv2d", noise(layer.weight), bias, layer.stride, layer.dilation,
                       layer.groups());
  }

  Tensor fused(const Layer& layer, const Tensor& x, const Packed& packed,
               const MaybeTensor& residual = None, const char* activation = "none") const {
    return cpu("packed_conv2d", x, get<0>(packed), get<1>(packed), layer.stride, layer.padding,
               layer.dilation, layer.groups(), residual, activation);
  }

  Tensor plain(const Layer& layer, const Tensor& x, const MaybeTensor& bias = None) const {
    return aten("conv2d", wide(x), wide(noise(layer.weight)), wide(bias), layer.stride,
                layer.padding, layer.dilation, layer.groups());
  }

  void allow_winograd() {
    runtime = bundled_runtime("threads = 2, winograd = true, max_instruction_set = '" +
                              std::string(GetParam()) + "'");
  }

  Tensor channels_last(const Tensor& image) const {
    return aten("contiguous", image, MemoryFormat::ChannelsLast);
  }

  void expect_right(const std::vector<Layer>& layers, int64_t packed_rank, double share) const {
    for (size_t i = 0; const Layer& layer : layers) {
      const Tensor x = noise(layer.input, 2);
      const Tensor bias = noise({layer.weight[0]}, 3);
      const Packed packed = pack(layer, bias);
      EXPECT_EQ(get<0>(packed).dim(), packed_rank);
      const Tensor y = plain(layer, x, bias);
      EXPECT_TRUE(is_near(fused(layer, x, packed), y, share)) << layout_of(x);

      const Tensor residual = noise(sizes_of(y), 4);
      const char* activation = kActivations[++i % kActivations.size()];
      const Tensor result = fused(layer, channels_last(x), packed,
                                  i % 2 == 0 ? residual : channels_last(residual), activation);
      EXPECT_TRUE(is_near(result, ended(y, residual, activation), share)) << layout_of(x);
      EXPECT_EQ(result.stride(1), 1);
    }
  }
};
FOR_EACH_INSTRUCTION_SET(FusedConvolution);

TEST_P(FusedConvolution, MatchesConv2dDirectly) {
  expect_right({{{2, 3, 5, 6}, {4, 3, 2, 3}},
                {{1, 3, 45, 38}, {24, 3, 7, 7}, {2, 2}, {3, 3}},
                {{2, 4, 9, 11}, {70, 4, 3, 2}, {2, 3}, {1, 2}, {2, 3}},
                {{1, 2, 2, 2}, {9, 2, 3, 3}, {1, 1}, {4, 5}, {4, 1}},
                {{3, 20, 7, 5}, {16, 20, 1, 1}},
                {{1, 5, 8, 8}, {3, 5, 1, 1}, {2, 2}, {0, 1}},
                {{1, 200, 4, 5}, {130, 200, 3, 3}, {1, 1}, {1, 1}},
                {{1, 1, 20, 20}, {2, 1, 9, 9}, {1, 1}, {0, 0}, {2, 2}},
                {{1, 1, 1, 1}, {1, 1, 1, 1}, {int64_t{1} << 62, 1}}},
               5, 2e-6);
}

TEST_P(FusedConvolution, AHugePixelStaysInItsWindows) {
  const Layer layer{{1, 16, 8, 8}, {16, 16, 3, 3}};
  const Tensor x = noise(layer.input);
  x.mutable_values<float>()[0] = -1e9;
  const auto below_it = [&](const Tensor& y) { return aten("slice.Tensor", y, 2, 1); };
  EXPECT_TRUE(is_near(below_it(fused(layer, x, pack(layer))), below_it(plain(layer, x))));
}

TEST_P(FusedConvolution, KeepsWholeNumbersWhole) {
  const Layer layer{{1, 16, 9, 9}, {16, 16, 3, 3}, {1, 1}, {1, 1}};
  const Tensor x = sample(layer.input);
  const Tensor weight = sample(layer.weight, DType::Float32, 2);
  const auto packed = cpu<Packed>("pack_conv2d", weight, None, layer.stride, layer.dilation, 1);
  const Tensor exact = aten("conv2d", wide(x), wide(weight), None, layer.stride, layer.padding);
  EXPECT_TRUE(holds(fused(layer, x, packed), values_of(exact)));
}

TEST_P(FusedConvolution, ABatchNormKeepsSumsThatCancelAtZero) {
  const Layer layer{{1, 1, 2, 2}, {1, 1, 2, 2}};
  const Tensor x = tensor_of(layer.input, {1 << 30, 1 << 30, 1 << 30, 1 << 30});
  for (const double last : {-11, -10}) {
    const Tensor weight = tensor_of(layer.weight, {1, 3, 7, last});
    const Tensor mean = vector_of({(11 + last) * (1 << 30)});
    const auto packed = cpu<Packed>("pack_conv2d", weight, None, layer.stride, layer.dilation, 1,
                                    None, None, mean, vector_of({3}), 1e-5);
    EXPECT_TRUE(holds(fused(layer, x, packed), {0}));
  }
}

TEST_P(FusedConvolution, MatchesConv2dByWinograd) {
  allow_winograd();
  expect_right({{{2, 16, 9, 14}, {80, 16, 3, 3}, {1, 1}, {1, 1}},
                {{1, 32, 3, 3}, {16, 32, 3, 3}},
                {{1, 16, 41, 38}, {16, 16, 3, 3}, {1, 1}, {0, 5}},
                {{1, 160, 5, 7}, {208, 160, 3, 3}, {1, 1}, {1, 1}}},
               4, 5e-6);
}

TEST_P(FusedConvolution, MatchesConv2dDepthwise) {
  expect_right({{{2, 70, 9, 8}, {70, 1, 3, 3}, {1, 1}, {1, 1}},
                {{1, 16, 23, 19}, {16, 1, 5, 3}, {2, 1}, {2, 0}, {1, 2}},
                {{1, 3, 12, 12}, {3, 1, 9, 9}, {1, 1}, {1, 1}}},
               5, 2e-6);
}

TEST_P(FusedConvolution, AppliesTheBatchNorm) {
  allow_winograd();
  for (const Layer& layer : {Layer{{2, 3, 6, 6}, {20, 3, 2, 2}},
                             {{1, 16, 6, 6}, {32, 16, 3, 3}},
                             {{1, 70, 4, 5}, {70, 70, 3, 3}},
                             {{1, 70, 9, 10}, {70, 1, 9, 9}}}) {
    const Ints list = {layer.weight[0]};
    const Tensor x = noise(layer.input, 2);
    const Tensor bias = noise(list, 3);
    const Tensor mean = noise(list, 4);
    const Tensor variance = layouts_of(list)[1];
    for (const MaybeTensor& affine : {MaybeTensor(noise(list, 5)), MaybeTensor()}) {
      const Packed packed =
          cpu<Packed>("pack_conv2d", channels_last(noise(layer.weight)), bias, layer.stride,
                      layer.dilation, layer.groups(), affine, affine, mean, variance, 0.5);
      const Tensor y = aten("batch_norm", plain(layer, x, bias), wide(affine), wide(affine),
                            wide(mean), wide(variance), false, 0.1, 0.5, false);
      EXPECT_TRUE(is_near(fused(layer, x, packed), y, 5e-6));
      const Tensor residual = noise(sizes_of(y), 6);
      EXPECT_TRUE(
          is_near(fused(layer, x, packed, residual, "relu"), ended(y, residual, "relu"), 5e-6));
    }
  }
}

TEST_P(FusedConvolution, NeverSpreadsNanBeyondItsWindows) {
  allow_winograd();
  const Tensor x = noise({1, 16, 8, 8});
  for (const double value : {kNan, kInf}) {
    x.mutable_values<float>()[27] = static_cast<float>(value);
    const Layer direct{{1, 16, 8, 8}, {5, 16, 3, 3}};
    EXPECT_TRUE(is_near(fused(direct, x, pack(direct), None, "relu"),
                        ended(plain(direct, x), None, "relu")));
    const Layer winograd{{1, 16, 8, 8}, {16, 16, 3, 3}};
    EXPECT_THAT([&] { fused(winograd, x, pack(winograd), None, "relu"); },
                Fails(OY_NOT_IMPLEMENTED, "Declined"));
  }
}

TEST_P(FusedConvolution, RefusesWhatDoesNotFit) {
  allow_winograd();
  const Layer layer{{1, 16, 4, 4}, {16, 16, 3, 3}};
  const Packed packed = pack(layer);
  const Tensor x = noise(layer.input);
  const auto declines = Fails(OY_NOT_IMPLEMENTED, "Declined");
  EXPECT_THAT([&] { fused(layer, noise({1, 3, 4, 4}), packed); },
              Fails(OY_INVALID_ARGUMENT, "needs 16 channels"));
  EXPECT_THAT([&] { fused(layer, noise({1, 16, 2, 4}), packed); },
              Fails(OY_INVALID_ARGUMENT, "does not fit"));
  EXPECT_THAT([&] { fused({layer.input, layer.weight, {2, 2}}, x, packed); },
              Fails(OY_INVALID_ARGUMENT, "results of cpu::pack_conv2d"));
  EXPECT_THAT([&] { fused(layer, x, {noise(layer.weight), get<1>(packed)}); },
              Fails(OY_INVALID_ARGUMENT, "results of cpu::pack_conv2d"));
  EXPECT_THAT([&] { fused({layer.input, layer.weight, {1, 1}, {-1, 0}}, x, packed); },
              Fails(OY_INVALID_ARGUMENT, "'padding'"));
  EXPECT_THAT([&] { fused({layer.input, {16, 1, 3, 3}}, x, packed); },
              Fails(OY_INVALID_ARGUMENT, "results of cpu::pack_conv2d"));
  EXPECT_THAT([&] { fused(layer, x, packed, noise({16, 1, 1})); }, declines);
  EXPECT_THAT([&] { fused(layer, noise({16, 4, 4}), packed); }, declines);
  EXPECT_THAT([&] { fused(layer, noise({0, 16, 4, 4}), packed); }, declines);
  EXPECT_THAT([&] { pack({{1, 4, 4, 4}, {4, 2, 3, 3}}); }, declines);
  EXPECT_THAT([&] { pack(layer, noise({3})); }, declines);
  const Tensor zero = tensor_of({1}, {0});
  EXPECT_THAT(
      [&] {
        cpu<Packed>("pack_conv2d", noise({1, 1, 1, 1}), None, layer.stride, layer.dilation, 1, None,
                    None, zero, zero, 0.0);
      },
      declines);
}

TEST_P(FusedConvolution, GivesItsShapesOnMeta) {
  const Layer layer{{2, 3, 9, 8}, {5, 3, 3, 3}, {2, 1}, {1, 0}};
  const Packed packed = cpu<Packed>("pack_conv2d", meta_twin(noise(layer.weight)), None,
                                    layer.stride, layer.dilation, 1);
  EXPECT_EQ(layout_of(get<0>(packed)), layout_of(get<0>(pack(layer))));
  const Tensor result = fused(layer, meta_twin(noise(layer.input)), packed);
  EXPECT_EQ(result.device(), Device::meta());
  EXPECT_EQ(layout_of(result), "float32 [2, 5, 5, 6] [150, 1, 30, 5]");
}

}  // namespace
}  // namespace opyard::test
