// Copies, casts and fills.
#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using testing::ElementsAre;
using Copies = Operators;
using CastLoops = Loops;
FOR_EACH_INSTRUCTION_SET(CastLoops);

TEST_P(CastLoops, EveryDTypeConvertsToEveryOther) {
  for (const DType from : kNamedDTypes) {
    for (const Tensor& source : layouts_of({9, 37}, from)) {
      for (const DType to : kNamedDTypes) {
        Values expected = values_of(source);
        for (double& value : expected) value = to == Bool && value != 0 ? 1 : value;
        const Tensor result =
            both("_to_copy", source, to, None, None, None, false, MemoryFormat::Contiguous);
        EXPECT_EQ(result.dtype(), to);
        EXPECT_TRUE(holds(result, expected));
      }
    }
  }
}

TEST_P(CastLoops, EveryShortFloatSurvivesARoundTrip) {
  for (const DType dtype : {Float16, BFloat16}) {
    const Tensor all = runtime.empty({65536}, dtype);
    for (uint32_t bits = 0; bits < 65536; ++bits) static_cast<uint16_t*>(all.data())[bits] = bits;
    const Values expected = values_of(all);
    for (const DType wide : {Float32, Float64}) {
      EXPECT_TRUE(holds(aten("to.dtype", all, wide), expected));
      EXPECT_TRUE(holds(aten("to.dtype", aten("to.dtype", all, wide), dtype), expected));
    }
  }
}

TEST_P(CastLoops, ShortFloatsRoundToEven) {
  // Expanded, so that each value passes through both whole vectors and the remainder.
  const auto expect = [&](DType dtype, double value, double rounded) {
    const Tensor many = aten("expand", vector_of({value}), Ints{35});
    EXPECT_TRUE(holds(aten("to.dtype", many, dtype), Values(35, rounded))) << value;
  };
  for (const auto [value, rounded] : {std::array<double, 2>{2049, 2048},
                                      {2051, 2052},
                                      {2049.01, 2050},
                                      {65519, 65504},
                                      {65520, kInf},
                                      {-1e30, -kInf},
                                      {0x1p-25, 0},
                                      {0x3p-25, 0x1p-23},
                                      {0x1.FFFp-15, 0x1p-14}}) {
    expect(Float16, value, rounded);
  }
  for (const auto [value, rounded] :
       {std::array<double, 2>{257, 256}, {259, 260}, {3.4e38, kInf}}) {
    expect(BFloat16, value, rounded);
  }
}

TEST_P(CastLoops, FloatsThatNoIntegerHoldsHaveOneResult) {
  const Tensor x = vector_of({-1.9, 300.5, kNan, kInf, -kInf, 1e30});
  constexpr double kLow32 = INT32_MIN;
  constexpr double kLow64 = INT64_MIN;
  EXPECT_TRUE(holds(aten("to.dtype", x, UInt8), {255, 44, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(aten("to.dtype", x, Int8), {-1, 44, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(aten("to.dtype", x, Int32), {-1, 300, kLow32, kLow32, kLow32, kLow32}));
  EXPECT_TRUE(holds(aten("to.dtype", x, Int64), {-1, 300, kLow64, kLow64, kLow64, kLow64}));
  EXPECT_TRUE(holds(aten("to.dtype", x, Bool), Values(6, 1)));
}

TEST_F(Copies, CopyBroadcastsBetweenAnyLayouts) {
  for (const DType dtype : {Int8, Int16, Float32, Float64}) {
    for (const Tensor& to : layouts_of({3, 41, 67}, dtype, 2)) {
      for (const Ints& sizes : {Ints{3, 41, 67}, {41, 1}, {}}) {
        for (const Tensor& from : layouts_of(sizes, dtype)) {
          aten("zero_", to);
          EXPECT_EQ(both("copy_", to, from).get(), to.get());
          EXPECT_TRUE(holds(to, broadcast_values(from, {3, 41, 67})));
        }
      }
    }
  }
}

TEST_F(Copies, LargeTensorsAreSharedBetweenThreads) {
  for (const Tensor& from : layouts_of({301, 299})) {
    EXPECT_TRUE(holds(aten("clone", from, MemoryFormat::Contiguous), values_of(from)));
  }
}

TEST_F(Copies, WritesLeaveTheGapsAlone) {
  const Tensor x = tensor_of({2, 3}, {1, 2, 3, 4, 5, 6});
  const Tensor middle = aten("select.int", x, 1, 1);
  both("fill_.Scalar", middle, 9);
  EXPECT_TRUE(holds(x, {1, 9, 3, 4, 9, 6}));
  both("copy_", middle, vector_of({7, 8}, Int64));
  EXPECT_TRUE(holds(x, {1, 7, 3, 4, 8, 6}));
  both("zero_", aten("expand", middle, Ints{5, 2}));
  EXPECT_TRUE(holds(x, {1, 0, 3, 4, 0, 6}));
}

TEST_F(Copies, OverlapIsRefusedOrHarmless) {
  const Tensor x = tensor_of({3, 2}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(holds(aten("copy_", x, x), {1, 2, 3, 4, 5, 6}));
  EXPECT_THAT([&] { aten("copy_", x.as_strided({5}, {1}, 1), x.as_strided({5}, {1}, 0)); },
              Fails(OY_INVALID_ARGUMENT, "overlap in memory", "clone 'src'"));
  EXPECT_THAT(calling("copy_", x.as_strided({2}, {0}, 0), sample({2})),
              Fails(OY_INVALID_ARGUMENT, "share one place in memory"));
  aten("copy_", x.as_strided({2}, {2}, 2), x.as_strided({2}, {2}, 0));
  EXPECT_TRUE(holds(x, {1, 2, 1, 4, 3, 6}));
}

TEST_F(Copies, CloneKeepsTheOrderOfDimensions) {
  const Tensor base = sample({24});
  EXPECT_THAT(strides_of(both("clone", base.as_strided({2, 3}, {1, 2}, 0))), ElementsAre(1, 2));
  EXPECT_THAT(strides_of(both("clone", base.as_strided({2, 3}, {2, 8}, 0))), ElementsAre(1, 2));
  EXPECT_THAT(strides_of(both("clone", base.as_strided({2, 3}, {0, 1}, 0))), ElementsAre(3, 1));
  EXPECT_FALSE(both("clone", base).shares_storage(base));
}

TEST_F(Copies, ToAndContiguousCopyOnlyWhenTheyMust) {
  const Tensor x = sample({2, 3, 4, 5});
  EXPECT_EQ(both("contiguous", x).get(), x.get());
  EXPECT_EQ(both("to.dtype", x, Float32).get(), x.get());
  EXPECT_EQ(both("to.device", x, Device::cpu(), Float32).get(), x.get());
  EXPECT_EQ(both("to.dtype_layout", x).get(), x.get());
  EXPECT_FALSE(both("to.dtype", x, Float32, false, true).shares_storage(x));

  const Tensor image = both("contiguous", x, MemoryFormat::ChannelsLast);
  EXPECT_THAT(strides_of(image), ElementsAre(60, 1, 15, 3));
  EXPECT_TRUE(holds(image, values_of(x)));
  EXPECT_EQ(both("to.dtype", image, Float32, false, false, MemoryFormat::ChannelsLast).get(),
            image.get());
  EXPECT_TRUE(
      both("to.dtype", image, Float32, false, false, MemoryFormat::Contiguous).is_contiguous());
}

TEST_F(Copies, ItemKeepsTheKindOfNumber) {
  EXPECT_TRUE(aten<Scalar>("item", vector_of({1}, Bool)).is_bool());
  EXPECT_EQ(aten<int64_t>("item", int64s_of({INT64_MAX})), INT64_MAX);
  EXPECT_EQ(aten<int64_t>("item", vector_of({-3}, Int8)), -3);
  EXPECT_EQ(aten<double>("item", tensor_of({1, 1}, {-1.5}, Float16)), -1.5);
  EXPECT_THAT([&] { aten<Scalar>("item", sample({2})); }, Fails(OY_INVALID_ARGUMENT, "2 elements"));
  EXPECT_THAT([&] { aten<Scalar>("_local_scalar_dense", sample({0})); },
              Fails(OY_INVALID_ARGUMENT, "no element"));
}

TEST_F(Copies, SayWhatIsWrongWithTheirArguments) {
  EXPECT_THAT(calling("copy_", sample({3}), sample({1, 3})),
              Fails(OY_INVALID_ARGUMENT, "[1, 3]", "[3]"));
  EXPECT_THAT(calling("fill_.Scalar", sample({3}, Int8), 128),
              Fails(OY_INVALID_ARGUMENT, "'value' is 128", "int8"));
  EXPECT_THAT(calling("fill_.Scalar", sample({3}, Int64), kNan), Fails(OY_INVALID_ARGUMENT, "nan"));
  EXPECT_THAT(calling("clone", sample({2, 3}), MemoryFormat::ChannelsLast),
              Fails(OY_INVALID_ARGUMENT, "needs 4 dimensions", "[2, 3]"));
}

}  // namespace
}  // namespace opyard::test
