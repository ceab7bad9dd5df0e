// Convolution, its gradients and its transpose.
#include <thread>

#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Convolution = Operators;
using ConvolutionLoops = Loops;
FOR_EACH_INSTRUCTION_SET(ConvolutionLoops);

struct Layer {
  Ints input;  // [N, C, H, W]
  Ints weight;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  int64_t groups = 1;

  int64_t windows(size_t dim) const {
    return (input[dim] + 2 * padding - dilation * (weight[dim] - 1) - 1) / stride + 1;
  }
  Ints output() const { return {input[0], weight[0], windows(2), windows(3)}; }

  // Calls `visit(output, input, weight)` with the places of each product in the definition.
  void for_each_product(const std::function<void(size_t, size_t, size_t)>& visit) const {
    const Ints out = output();
    const int64_t depth = weight[1] * weight[2] * weight[3];
    for (int64_t i = 0; i < out[0] * out[1] * out[2] * out[3]; ++i) {
      const int64_t filter = i / out[3] / out[2] % out[1];
      const int64_t first =
          i / out[3] / out[2] / out[1] * input[1] + filter / (out[1] / groups) * weight[1];
      for (int64_t k = 0; k < depth; ++k) {
        const int64_t y =
            i / out[3] % out[2] * stride - padding + k / weight[3] % weight[2] * dilation;
        const int64_t x = i % out[3] * stride - padding + k % weight[3] * dilation;
        if (y < 0 || y >= input[2] || x < 0 || x >= input[3]) continue;
        visit(i, ((first + k / weight[3] / weight[2]) * input[2] + y) * input[3] + x,
              filter * depth + k);
      }
    }
  }
};

// Between them, they take each way of computing: directly, by oneDNN and by columns.
std::vector<Layer> layers() {
  return {{{2, 3, 5, 6}, {4, 3, 2, 3}},
          {{1, 4, 7, 5}, {6, 2, 3, 2}, 2, 1, 2, 2},
          {{1, 2, 2, 2}, {9, 2, 3, 3}, 1, 4, 4},
          {{2, 5, 14, 14}, {19, 5, 3, 3}, 1, 1},
          {{1, 3, 61, 70}, {8, 3, 5, 5}, 2, 2},
          {{1, 6, 20, 23}, {18, 3, 3, 4}, 3, 2, 2, 2},
          {{1, 20, 31, 29}, {16, 20, 1, 1}},
          {{1, 3, 16, 16}, {8, 3, 4, 4}, 4},
          {{2, 16, 18, 17}, {16, 1, 3, 3}, 1, 1, 1, 16}};
}

// Sums of small whole numbers are exact.
TEST_P(ConvolutionLoops, ConvolutionFollowsItsDefinition) {
  for (const Layer& layer : layers()) {
    const Values x = values_of(sample(layer.input));
    const Values w = values_of(sample(layer.weight, Float32, 2));
    Values expected = broadcast_values(sample({layer.weight[0], 1, 1}, Float32, 3), layer.output());
    layer.for_each_product([&](size_t o, size_t i, size_t k) { expected[o] += x[i] * w[k]; });
    for (const DType dtype : {Float32, Float64, BFloat16, Int32}) {
      const Tensor input = layouts_of(layer.input, dtype)[1];
      for (const Tensor& each : {input, aten("contiguous", input, MemoryFormat::ChannelsLast)}) {
        const Tensor out = both("conv2d", each, sample(layer.weight, dtype, 2),
                                sample({layer.weight[0]}, dtype, 3), Ints{layer.stride},
                                Ints{layer.padding}, Ints{layer.dilation}, layer.groups);
        EXPECT_TRUE(holds(out, expected, dtype == BFloat16 ? epsilon(dtype) : 0))
            << layout_of(each) << " by " << to_string(layer.weight);
        EXPECT_EQ(out.stride(1) == 1, each.stride(1) == 1);
      }
    }
  }
}

TEST_F(Convolution, ConvolutionsGradientsAndTransposeFollowItsDefinition) {
  for (const Layer& layer : layers()) {
    for (const DType dtype : {Float32, Float64}) {
      const Tensor input = sample(layer.input, dtype);
      const Tensor weight = sample(layer.weight, dtype, 2);
      const Tensor grad = sample(layer.output(), dtype, 3);
      const Values x = values_of(input);
      const Values w = values_of(weight);
      const Values g = values_of(grad);
      Values dx(x.size());
      Values dw(w.size());
      Values db(layer.weight[0]);
      layer.for_each_product([&](size_t o, size_t i, size_t k) {
        dx[i] += g[o] * w[k];
        dw[k] += g[o] * x[i];
      });
      const int64_t pixels = layer.windows(2) * layer.windows(3);
      for (size_t o = 0; o < g.size(); ++o) db[o / pixels % db.size()] += g[o];

      const Ints stride = {layer.stride};
      const Ints padding = {layer.padding};
      const Ints dilation = {layer.dilation};
      const auto found =
          aten<Triple>("convolution_backward", grad, input, weight, None, stride, padding, dilation,
                       false, Ints{0}, layer.groups, std::vector{true, true, true});
      EXPECT_TRUE(holds(std::get<0>(found), dx));
      EXPECT_TRUE(holds(std::get<1>(found), dw));
      EXPECT_TRUE(holds(std::get<2>(found), db));

      Ints left_over;
      for (const size_t dim : {2, 3}) {
        const int64_t extent = layer.dilation * (layer.weight[dim] - 1) + 1;
        left_over.push_back((layer.input[dim] + 2 * layer.padding - extent) % layer.stride);
      }
      EXPECT_TRUE(holds(both("conv_transpose2d.input", grad, weight, None, stride, padding,
                             left_over, layer.groups, dilation),
                        dx));
      const auto back =
          aten<Triple>("convolution_backward", input, grad, weight, None, stride, padding, dilation,
                       true, left_over, layer.groups, std::vector{false, true, false});
      EXPECT_EQ(sizes_of(std::get<0>(back)), Ints{0});
      EXPECT_TRUE(holds(std::get<1>(back), dw));
    }
  }
}

TEST_F(Convolution, ConvolutionTakesEveryRankWithOrWithoutABatch) {
  const Tensor line = tensor_of({1, 4}, {1, 2, 3, 4});
  const Tensor taps = tensor_of({1, 1, 3}, {1, 10, 100});
  EXPECT_TRUE(holds(both("conv1d", line, taps), {321, 432}));
  EXPECT_TRUE(
      holds(both("conv1d.padding", line, taps, None, Ints{1}, "same"), {210, 321, 432, 43}));
  EXPECT_TRUE(
      holds(both("conv1d.padding", line, tensor_of({1, 1, 2}, {1, 10}), None, Ints{1}, "same"),
            {21, 32, 43, 4}));
  EXPECT_TRUE(holds(both("conv_transpose1d", line, taps), {1, 12, 123, 234, 340, 400}));
  const Tensor cube = both("conv3d", counting({1, 3, 2, 2}), counting({1, 1, 2, 2, 2}));
  EXPECT_EQ(sizes_of(cube), (Ints{1, 2, 1, 1}));
  EXPECT_TRUE(holds(cube, {140, 252}));
  EXPECT_EQ(sizes_of(both("conv2d", sample({0, 3, 5, 5}), sample({4, 3, 2, 2}))),
            (Ints{0, 4, 4, 4}));
}

TEST_F(Convolution, ConvolutionSeesNewWeightsAndRunsOnSeveralThreadsAtOnce) {
  const Tensor ones = aten("ones", Ints{1, 32, 20, 20});
  const auto convolve_often = [&](int64_t groups) {
    const Tensor weight = aten("zeros", Ints{32, 32 / groups, 3, 3});
    for (int value = 1; value < 6; ++value) {
      aten("fill_.Scalar", weight, value);
      EXPECT_TRUE(
          holds(aten("conv2d", ones, weight, None, Ints{1}, Ints{0}, Ints{1}, groups),
                Values(size_t{32} * 18 * 18, 9.0 * value * 32 / static_cast<double>(groups))));
    }
  };
  std::vector<std::jthread> threads;
  for (const int64_t groups : {1, 1, 32, 32}) threads.emplace_back(convolve_often, groups);
}

TEST_F(Convolution, ConvolutionSaysWhatIsWrong) {
  const Tensor x = sample({1, 4, 5, 5});
  const Tensor w = sample({6, 4, 3, 3});
  const Ints one = {1};
  constexpr oy_code kInvalid = OY_INVALID_ARGUMENT;
  EXPECT_THAT(calling("conv2d", x, sample({6, 3, 3, 3})), Fails(kInvalid, "4 channels", "needs 3"));
  EXPECT_THAT(calling("conv2d", sample({5, 5}), w), Fails(kInvalid, "[N, C, H, W] or [C, H, W]"));
  EXPECT_THAT(calling("conv2d", x, sample({6, 4, 6, 3})), Fails(kInvalid, "[6, 3] does not fit"));
  EXPECT_THAT(calling("conv2d", x, w, sample({5})), Fails(kInvalid, "'bias'", "need [6]"));
  EXPECT_THAT(calling("conv2d", x, w, None, Ints{0}), Fails(kInvalid, "'stride'", "at least 1"));
  EXPECT_THAT(calling("conv2d", x, w, None, one, one, one, 4), Fails(kInvalid, "'groups' is 4"));
  EXPECT_THAT(calling("conv2d", x, sample({6, 4, 3, 3}, Float64)),
              Fails(OY_TYPE_MISMATCH, "'weight' is float64"));
  EXPECT_THAT(calling("conv2d", x, w, None, one, Ints{INT64_MAX}),
              Fails(OY_LIMIT_EXCEEDED, "64 bits"));
  EXPECT_THAT(calling("conv2d.padding", x, w, None, Ints{2}, std::string("same")),
              Fails(kInvalid, "stride of 1"));
  EXPECT_THAT(calling("conv_transpose2d.input", x, sample({4, 2, 3, 3}), None, one, one, one),
              Fails(kInvalid, "'output_padding'"));
}

TEST_F(Convolution, WindowsBecomeColumnsAndAddUpAgain) {
  const Ints one = {1, 1};
  const Ints none = {0, 0};
  const Ints kernel = {2, 2};
  const Tensor columns = both("im2col", counting({1, 2, 3}), kernel, one, none, one);
  EXPECT_TRUE(holds(columns, {0, 1, 1, 2, 3, 4, 4, 5}));
  EXPECT_TRUE(
      holds(both("col2im", columns, Ints{2, 3}, kernel, one, none, one), {0, 2, 2, 3, 8, 5}));
  EXPECT_THAT(calling("col2im", columns, Ints{3, 3}, kernel, one, none, one),
              Fails(OY_INVALID_ARGUMENT, "the 4 windows"));
}

}  // namespace
}  // namespace opyard::test
