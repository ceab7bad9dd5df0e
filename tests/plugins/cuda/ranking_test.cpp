// Extremes and topk of lines so long that several blocks share each, against cpu.
#include "tests/plugins/cuda/fixture.hpp"

namespace opyard::test {
namespace {

using Pair = std::tuple<Tensor, Tensor>;

// No two are equal, and they are in no order.
Tensor shuffled(const Ints& sizes, int64_t count) {
  constexpr int64_t kPrime = 1'000'003;
  Values values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<double>(i * 7919 % kPrime - 400'000);
  return tensor_of(sizes, values);
}

TEST_F(Cuda, TheFirstExtremeOfALongLineIsFoundInAnyPart) {
  constexpr int64_t kLength = 17'001;  // three parts, and a second row that is not aligned
  for (const DType dtype : {DType::Int8, DType::BFloat16, DType::Float64}) {
    for (const int64_t place : {int64_t{0}, int64_t{8191}, int64_t{8192}, kLength - 1}) {
      Values values(2 * kLength, 1);
      values[place] = values[kLength - 1] = 2;
      values[kLength + place] = values[2 * kLength - 1] = is_floating(dtype) ? kNan : -128;
      const Tensor x = tensor_of({2, kLength}, values, dtype);
      compare("max.dim", x, 1);
      compare("min.dim", x, 1);
    }
  }
  compare("argmax", tensor_of({kLength}, Values(kLength, -kInf)));
  compare("argmin", shuffled({300, 40}, 12'000), 0);
  compare("argmax", shuffled({9000, 2}, 18'000), 0);
  EXPECT_EQ(errors, 0);
}

TEST_F(Cuda, TopkOfLongLinesMatches) {
  // The last tile has fewer elements than are kept.
  const Tensor rows = shuffled({2, 4099}, 8198);
  for (const int64_t k : {1, 7, 128}) compare("topk", rows, k, 1, k != 7);
  compare("topk", shuffled({600, 2}, 1200), 5, 0);
  compare("topk", shuffled({1100}, 1100), 129);
  EXPECT_EQ(errors, 0);
}

// cpu may choose any of equal elements, so this compares with its stable sort.
TEST_F(Cuda, TopkTakesTheFirstOfEqualElements) {
  constexpr int64_t kKept = 128;
  // All of the largest are with half of a block's threads, so the most candidates come up.
  Values crowded(4096);
  for (size_t i = 0; i < crowded.size(); ++i) {
    const auto thread = static_cast<int64_t>(i % 256);
    if (thread < kKept) crowded[i] = thread == kKept - 1 ? 8 : 9;
  }
  Values special(5000, -kInf);
  special[4999] = special[17] = kNan;
  for (const Tensor& x : {vector_of(crowded), vector_of(special, DType::Float16),
                          sample({5000}, DType::Int16), int64s_of(Ints(600, INT64_MAX))}) {
    for (const bool largest : {true, false}) {
      const Tensor order = std::get<1>(aten<Pair>("sort.stable", x, true, 0, largest));
      const Tensor places = std::get<1>(aten<Pair>("topk", to_gpu(x), kKept, 0, largest));
      EXPECT_TRUE(is_near(places, order.as_strided({kKept}, {1}, 0))) << layout_of(x) << largest;
    }
  }
}

}  // namespace
}  // namespace opyard::test
