// Random numbers and dropout.
#include <cmath>
#include <numeric>

#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Random = AtenOperators;

// Enough for both threads, and odd.
constexpr std::array<int64_t, 1> kMany = {40001};

std::pair<double, double> mean_and_variance(const Tensor& tensor) {
  const Values values = values_of(tensor);
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  return {mean, std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count -
                    mean * mean};
}

TEST_F(Random, ASeedFixesTheNumbersWhateverTheThreadsAndStrides) {
  const Runtime serial = bundled_runtime("threads = 1");
  for (const std::string name : {"uniform_", "normal_", "bernoulli_.float"}) {
    serial.seed(7);
    const Values expected = values_of(serial.op("aten::" + name)(sample({201, 203})));
    for (const Tensor& target : layouts_of({201, 203})) {
      runtime.seed(7);
      EXPECT_TRUE(holds(both(name, target), expected)) << name;
      EXPECT_FALSE(holds(both(name, target), expected)) << name;
    }
  }
}

TEST_F(Random, AGeneratorHasASequenceOfItsOwn) {
  // The first word of Philox4x64-10 for a key and counter of 0, from its authors' test vectors.
  const Generator generator(runtime.host(), 0);
  const double first = static_cast<double>(0x16554D9ECA36314CU >> 11U) * 0x1p-53;
  aten("rand", Ints{3});
  EXPECT_TRUE(holds(aten("rand.generator", Ints{1}, generator, Float64), {first}));
}

TEST_F(Random, NumbersHaveTheirDistributions) {
  using namespace testing;
  runtime.seed(1);
  const auto moments = [](double mean, double variance) {
    return testing::Pair(DoubleNear(mean, 0.025 * std::sqrt(variance)),
                         DoubleNear(variance, 0.04 * variance));
  };
  for (const DType dtype : kFloatDTypes) {
    const Tensor uniform = aten("uniform_", sample({kMany[0]}, dtype), -1.0, 3.0);
    EXPECT_THAT(mean_and_variance(uniform), moments(1, 4.0 / 3));
    EXPECT_THAT(values_of(uniform), Each(AllOf(Ge(-1), Lt(3))));
    EXPECT_THAT(mean_and_variance(aten("randn", kMany, dtype)), moments(0, 1));
  }
  EXPECT_THAT(mean_and_variance(aten("randint.low", -2, 4, kMany)), moments(0.5, 35.0 / 12));
  EXPECT_THAT(mean_and_variance(aten("bernoulli", aten("full", kMany, 0.2))), moments(0.2, 0.16));
  EXPECT_THAT(mean_and_variance(aten("dropout", aten("ones", kMany), 0.75, true)), moments(1, 3));
  const Tensor weights = vector_of({1, 0, 3});
  EXPECT_THAT(mean_and_variance(both("multinomial", weights, kMany[0], true)), moments(1.5, 0.75));
  const Tensor draws = both("multinomial", aten("expand", weights, Ints{kMany[0], 3}), 2);
  EXPECT_THAT(mean_and_variance(aten("select.int", draws, 1, 0)), moments(1.5, 0.75));
  EXPECT_THAT(mean_and_variance(draws), moments(1, 1));
  Values order = values_of(both("randperm", 100, Int8, None, Device::cpu()));
  EXPECT_NE(order, count_to(100));
  std::ranges::sort(order);
  EXPECT_EQ(order, count_to(100));
}

TEST_F(Random, BadParametersAreRefused) {
  EXPECT_EQ(aten("dropout", x, 0.5, false).get(), x.get());
  EXPECT_THAT(calling("dropout", x, kNan, false), Fails(OY_INVALID_ARGUMENT, "from 0 to 1"));
  EXPECT_THAT(calling("uniform_", x, 2.0, 1.0), Fails(OY_INVALID_ARGUMENT, "in order"));
  EXPECT_THAT(calling("normal_", x, 0.0, -1.0), Fails(OY_INVALID_ARGUMENT, "'std' is -1.0"));
  EXPECT_THAT(calling("randint_like", x, 300, Int8), Fails(OY_INVALID_ARGUMENT, "-128 to 127"));
  EXPECT_THAT(calling("multinomial", x, 4), Fails(OY_INVALID_ARGUMENT, "4 samples from 3"));
  EXPECT_THAT(running("multinomial", vector_of({0, 0}), 1), Fails(OY_INVALID_ARGUMENT, "are 0"));
  EXPECT_THAT(running("bernoulli", x), Fails(OY_INVALID_ARGUMENT, "probability is 2.0"));
}

TEST_F(Random, FunctionalDrawsLeaveTheirArgumentAlone) {
  const Tensor zeros = aten("zeros", Ints{100000});
  EXPECT_TRUE(holds(aten("mean", aten("uniform", zeros, 2.0, 4.0)), {3}, 0, 0.03));
  EXPECT_TRUE(holds(aten("var", aten("normal_functional", zeros, 1.0, 0.5)), {0.25}, 0, 0.03));
  EXPECT_TRUE(holds(aten("mean", aten("exponential", zeros, 4.0)), {0.25}, 0, 0.03));
  EXPECT_TRUE(holds(aten("mean", aten("random.to", zeros, 3)), {1}, 0, 0.03));
  EXPECT_TRUE(holds(aten("count_nonzero", zeros), {0}));
  EXPECT_TRUE(holds(both("rrelu", vector_of({-4, 4}), 0.25, 0.75), {-2, 4}));
}

TEST_F(Random, DropoutsKeepChannelsWholeOrKeepTheMoments) {
  const Values dropped =
      values_of(aten("feature_dropout", aten("ones", Ints{1, 99, 2}), 0.5, true));
  for (size_t i = 0; i < dropped.size(); i += 2) EXPECT_EQ(dropped[i], dropped[i + 1]);
  EXPECT_THAT(dropped, testing::AllOf(testing::Contains(0), testing::Contains(2)));
  const Tensor noise = aten("alpha_dropout", aten("randn", Ints{100000}), 0.3, true);
  EXPECT_TRUE(holds(aten("mean", noise), {0}, 0, 0.03));
  EXPECT_TRUE(holds(aten("var", noise), {1}, 0, 0.03));
}

TEST_F(Random, RandomVariantsSaySo) {
  for (const char* name : {"dropout_", "feature_dropout_", "rand.out", "native_dropout.out"}) {
    EXPECT_STREQ(*runtime.op(std::string("aten::") + name).schema().tags,
                 "nondeterministic_seeded");
  }
}

}  // namespace
}  // namespace opyard::test
