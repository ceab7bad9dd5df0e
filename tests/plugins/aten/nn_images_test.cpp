// Pooling and resampling.
#include <opyard/abstract.hpp>

#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Images = Operators;
using ImageLoops = Loops;
FOR_EACH_INSTRUCTION_SET(ImageLoops);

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

TEST_F(Images, BytesAreInterpolatedWithRoundingAndClamping) {
  const Tensor edge = tensor_of({1, 1, 1, 2}, {0, 255}, UInt8);
  EXPECT_TRUE(holds(both("upsample_bilinear2d", edge, Ints{1, 4}, false), {0, 64, 191, 255}));
  EXPECT_TRUE(holds(both("upsample_bicubic2d", edge, Ints{1, 4}, false), {0, 58, 197, 255}));
}

}  // namespace
}  // namespace opyard::test
