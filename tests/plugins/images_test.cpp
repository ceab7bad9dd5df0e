// Convolution, pooling and resampling.
#include <numeric>
#include <opyard/abstract.hpp>
#include <thread>

#include "tests/plugins/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Images = Operators;
using ImageLoops = Loops;
using Pair = std::tuple<Tensor, Tensor>;
using Triple = std::tuple<Tensor, Tensor, Tensor>;
FOR_EACH_INSTRUCTION_SET(ImageLoops);

// 0, 1, 2, ...
Tensor counting(const Ints& sizes, DType dtype = Float32) {
  Values values(std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies()));
  std::iota(values.begin(), values.end(), 0);
  return tensor_of(sizes, values, dtype);
}

// ---- Convolution --------------------------------------------------------------------------------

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
TEST_P(ImageLoops, ConvolutionFollowsItsDefinition) {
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

TEST_F(Images, ConvolutionsGradientsAndTransposeFollowItsDefinition) {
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

TEST_F(Images, ConvolutionTakesEveryRankWithOrWithoutABatch) {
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

TEST_F(Images, ConvolutionSeesNewWeightsAndRunsOnSeveralThreadsAtOnce) {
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

TEST_F(Images, ConvolutionSaysWhatIsWrong) {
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

TEST_F(Images, WindowsBecomeColumnsAndAddUpAgain) {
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

// ---- Pooling ------------------------------------------------------------------------------------

TEST_P(ImageLoops, MaxPoolingAgreesWithAndWithoutIndices) {
  for (const DType dtype : std::span(kNamedDTypes).subspan(1)) {
    const Tensor image = sample({2, 5, 9, 41}, dtype);
    const Values values = values_of(image);
    for (const Tensor& x : {image, aten("contiguous", image, MemoryFormat::ChannelsLast)}) {
      for (const int64_t stride : {1, 2, 5}) {
        const auto pool = [&]<class R>(const char* name, const R&) {
          return aten<R>(name, x, Ints{3}, Ints{stride}, Ints{1}, Ints{1, 2}, true);
        };
        const auto [maxima, indices] = pool("max_pool2d_with_indices", Pair());
        EXPECT_TRUE(holds(pool("max_pool2d", Tensor()), values_of(maxima)));
        Values picked = values_of(indices);
        for (size_t i = 0; i < picked.size(); ++i) {
          picked[i] = values[i / (picked.size() / 10) * 9 * 41 + static_cast<size_t>(picked[i])];
        }
        EXPECT_TRUE(holds(maxima, picked));
      }
    }
  }
}

TEST_P(ImageLoops, MaxPoolingTakesTheFirstMaximumOrANan) {
  const Tensor x = tensor_of({1, 2, 6}, {1, 7, kNan, 3, -kInf, -kInf, 7, 2, 9, 4, -kInf, -kInf});
  const auto [maxima, indices] = aten<Pair>("max_pool2d_with_indices", x, Ints{2});
  EXPECT_TRUE(holds(maxima, {7, kNan, -kInf}));
  EXPECT_TRUE(holds(indices, {1, 2, 4}));
  EXPECT_TRUE(holds(both("max_pool2d", x, Ints{2}), {7, kNan, -kInf}));
  EXPECT_TRUE(holds(both("max_pool1d", x, Ints{3}), {kNan, 3, 9, 4}));
  EXPECT_TRUE(holds(both("max_pool3d", counting({1, 4, 2, 2}), Ints{2}), {7, 15}));
}

TEST_F(Images, AWindowThatMissesTheImageGivesTheLowestValue) {
  for (const auto& [dtype, lowest] : {std::pair{Float32, -kInf}, {Int8, -128}, {UInt8, 0}}) {
    const Tensor x = sample({1, 1, 1}, dtype);
    EXPECT_TRUE(holds(both("max_pool2d", x, Ints{2}, Ints{1}, Ints{1}, Ints{2}), {lowest}));
  }
}

TEST_P(ImageLoops, AveragesCountWhatTheyAreToldTo) {
  const Ints two = {2};
  const Ints one = {1};
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = counting({1, 3, 3}, dtype);
    EXPECT_TRUE(holds(both("avg_pool2d", x, two, two, one), {0, 0.75, 2.25, 6}));
    EXPECT_TRUE(holds(both("avg_pool2d", x, two, two, one, false, false), {0, 1.5, 4.5, 6}));
    EXPECT_TRUE(holds(both("avg_pool2d", x, two, two, Ints{0}, true), {2, 3.5, 6.5, 8}));
    EXPECT_TRUE(
        holds(both("avg_pool2d", x, two, two, Ints{0}, true, true, -2), {-4, -3.5, -6.5, -4}));
    EXPECT_TRUE(holds(both("avg_pool1d", x, two), {0.5, 3.5, 6.5}));
    EXPECT_TRUE(holds(both("avg_pool3d", counting({1, 4, 2, 2}, dtype), two), {3.5, 11.5}));
  }
  EXPECT_TRUE(holds(both("avg_pool1d", tensor_of({1, 4}, {1, 2, -1, -2}, Int64), two), {1, -1}));
}

TEST_F(Images, AdaptiveWindowsCoverTheImage) {
  const Tensor x = counting({1, 2, 5});
  EXPECT_TRUE(holds(both("adaptive_avg_pool2d", x, Ints{1, 3}), {3, 4.5, 6}));
  EXPECT_TRUE(holds(both("adaptive_avg_pool2d", x, Ints{1, 1}), {4.5}));
  EXPECT_TRUE(holds(both("adaptive_avg_pool1d", x, Ints{2}), {1, 3, 6, 8}));
  EXPECT_TRUE(
      holds(both("adaptive_avg_pool3d", counting({1, 3, 1, 2}), Ints{2, 1, 1}), {1.5, 3.5}));
  const auto [maxima, indices] = aten<Pair>("adaptive_max_pool1d", x, Ints{3});
  EXPECT_TRUE(holds(maxima, {1, 3, 4, 6, 8, 9}));
  EXPECT_TRUE(holds(indices, {1, 3, 4, 1, 3, 4}));
  const auto cube = aten<Pair>("adaptive_max_pool3d", counting({1, 3, 1, 2}), Ints{2, 1, 1});
  EXPECT_TRUE(holds(std::get<1>(cube), {3, 5}));
}

TEST_F(Images, PoolingPassesGradientsBack) {
  const Tensor x = sample({1, 1, 3});
  const Tensor grad = tensor_of({1, 1, 2}, {2, 6});
  const Ints kernel = {1, 2};
  const Ints one = {1};
  const Ints zero = {0};
  EXPECT_TRUE(
      holds(both("avg_pool2d_backward", grad, x, kernel, one, zero, false, true, None), {1, 4, 3}));
  EXPECT_TRUE(holds(both("_adaptive_avg_pool2d_backward", grad, x), {1, 4, 3}));
  const auto scatter = [&](const Values& indices) {
    return aten("max_pool2d_with_indices_backward", grad, x, kernel, one, zero, one, false,
                tensor_of({1, 1, 2}, indices, Int64));
  };
  EXPECT_TRUE(holds(scatter({1, 1}), {0, 8, 0}));
  EXPECT_THAT([&] { scatter({0, 3}); }, Fails(OY_OUT_OF_RANGE, "holds 3", "only 3"));
}

TEST_F(Images, PoolingSaysWhatIsWrong) {
  const Tensor x = sample({1, 4, 4});
  const Ints two = {2};
  constexpr oy_code kInvalid = OY_INVALID_ARGUMENT;
  EXPECT_THAT(calling("max_pool2d", x, two, two, two), Fails(kInvalid, "at most half"));
  EXPECT_THAT(calling("max_pool2d", x, Ints{5}), Fails(kInvalid, "does not fit", "[4, 4]"));
  EXPECT_THAT(calling("max_pool2d", x, Ints{1, 1, 1}), Fails(kInvalid, "'kernel_size'"));
  EXPECT_THAT(calling("avg_pool2d", sample({0, 4, 4}), two), Fails(kInvalid, "only its batch"));
  EXPECT_THAT(calling("avg_pool2d", x, two, two, Ints{0}, false, true, 0), Fails(kInvalid, "is 0"));
  EXPECT_THAT(calling("adaptive_avg_pool2d", x, two), Fails(kInvalid, "needs 2 values"));
}

// ---- Resampling ---------------------------------------------------------------------------------

TEST_P(ImageLoops, ResizingGivesPyTorchsValues) {
  for (const DType dtype : {Float32, Float64}) {
    const Tensor line = tensor_of({1, 1, 3}, {0, 4, 16}, dtype);
    const Tensor row = tensor_of({1, 1, 1, 3}, {0, 4, 16}, dtype);
    const auto resized = [&](const char* name, int64_t width) {
      return both(name, row, Ints{1, width}, false);
    };
    EXPECT_TRUE(holds(both("upsample_nearest1d", line, Ints{2}), {0, 4}));
    EXPECT_TRUE(holds(both("_upsample_nearest_exact1d", line, Ints{2}), {0, 16}));
    EXPECT_TRUE(holds(both("upsample_linear1d", line, Ints{5}, true), {0, 2, 4, 10, 16}));
    EXPECT_TRUE(holds(resized("upsample_bilinear2d", 6), {0, 1, 3, 7, 13, 16}));
    EXPECT_TRUE(holds(resized("upsample_bicubic2d", 2), {0.484375, 13.421875}, 1e-6));
    EXPECT_TRUE(holds(resized("_upsample_bilinear2d_aa", 2), {1.5, 11.5}, 1e-6));
    EXPECT_TRUE(holds(both("upsample_nearest2d.vec", row, None, Values{2, 1.5}),
                      {0, 0, 4, 16, 0, 0, 4, 16}));
    EXPECT_TRUE(
        holds(both("upsample_trilinear3d", counting({1, 1, 2, 1, 2}, dtype), Ints{3, 1, 1}, true),
              {0, 1, 2}));
  }
}

TEST_P(ImageLoops, ALinearResizeMakesNanOfInfinityAlongASizeThatStays) {
  const Tensor image = tensor_of({1, 1, 2, 2}, {1, kInf, 3, 4});
  EXPECT_TRUE(holds(both("upsample_bilinear2d", image, Ints{1, 2}, false), {2, kNan}));
  EXPECT_TRUE(holds(both("upsample_bilinear2d", image, Ints{2, 1}, false), {kNan, 3.5}));
}

TEST_F(Images, ResizingSaysWhatIsWrong) {
  const Tensor x = sample({1, 1, 2, 2});
  constexpr oy_code kInvalid = OY_INVALID_ARGUMENT;
  EXPECT_THAT(calling("upsample_nearest2d.vec", x, None, None), Fails(kInvalid, "give one of"));
  EXPECT_THAT(calling("upsample_nearest2d.vec", x, None, Values{kNan, 1}),
              Fails(kInvalid, "scaled"));
  EXPECT_THAT(calling("upsample_nearest2d", x, Ints{0, 2}), Fails(kInvalid, "at least 1"));
  EXPECT_TRUE(
      holds(both("upsample_bicubic2d", sample({1, 1, 1, 1}), Ints{1, 2}, false, 1e-300, 1e300),
            broadcast_values(sample({1}), {2}), 1e-6));
}

TEST_F(Images, GridsSampleInsideAndOutside) {
  const Tensor x = tensor_of({1, 1, 1, 3}, {2, 4, 16});
  const Tensor grid = tensor_of({1, 1, 4, 2}, {0.5, 0, 1.5, 0, -3, 0, 0x1p100, 0});
  EXPECT_TRUE(holds(both("grid_sampler", x, grid, 0, 0, true), {10, 8, 0, 0}));
  EXPECT_TRUE(holds(both("grid_sampler", x, grid, 0, 1, true), {10, 16, 2, 16}));
  EXPECT_TRUE(holds(both("grid_sampler", x, grid, 0, 2, true), {10, 10, 16, 2}));
  EXPECT_TRUE(holds(both("grid_sampler", x, grid, 1, 0, true), {16, 16, 0, 0}));
  EXPECT_TRUE(holds(both("grid_sampler", x, grid, 2, 1, true), {10.1875, 17.125, 2, 16}));
  EXPECT_TRUE(
      holds(both("grid_sampler", x, tensor_of({1, 1, 1, 2}, {kNan, 0}), 0, 0, true), {kNan}));
  EXPECT_TRUE(holds(both("grid_sampler", counting({1, 1, 2, 2, 2}),
                         tensor_of({1, 1, 1, 1, 3}, {1, -1, 0}), 0, 0, true),
                    {3}));
  EXPECT_THAT(calling("grid_sampler", x, sample({1, 2, 2, 3}), 0, 0, true),
              Fails(OY_INVALID_ARGUMENT, "needs [1, H, W, 2]"));
  EXPECT_THAT(calling("grid_sampler", x, grid, 3, 0, true),
              Fails(OY_INVALID_ARGUMENT, "'interpolation_mode' is 3"));
}

// ---- Symbolic sizes -----------------------------------------------------------------------------

TEST_F(Images, TheBatchAndTheWidthMayBeSymbols) {
  const FakeMode mode(runtime);
  const SymInt n = aten("nonzero", mode.empty({99}, Float32)).sym_size(0);
  Tensor x = mode.empty({n, 3, 8, 2 * n + 4}, Float32);
  x = aten("conv2d", x, mode.empty({5, 3, 3, 3}, Float32));
  EXPECT_EQ(to_string(x.sym_sizes()), "[u0, 5, 6, 2*u0 + 2]");
  x = aten("max_pool2d", x, Ints{2});
  EXPECT_EQ(to_string(x.sym_sizes()), "[u0, 5, 3, u0 + 1]");
  x = aten("upsample_nearest2d.vec", x, None, Values{1.5, 3});
  EXPECT_EQ(to_string(x.sym_sizes()), "[u0, 5, 4, 3*u0 + 3]");
  EXPECT_EQ(to_string(aten("adaptive_avg_pool2d", x, Ints{2, 2}).sym_sizes()), "[u0, 5, 2, 2]");
}

}  // namespace
}  // namespace opyard::test
