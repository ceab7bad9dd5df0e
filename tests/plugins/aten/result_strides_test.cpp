// Strides that decide what a later view does, also those of dimensions of size 1. The expected ones
// are PyTorch's.
#include "tests/plugins/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;

class ResultStrides : public Operators {
 protected:
  static Tensor strided(const Ints& sizes, const Ints& strides, int64_t offset = 0) {
    return sample({512}).as_strided(sizes, strides, offset);
  }

  Ints convolved(const Tensor& input, const Tensor& weight) const {
    const size_t rank = input.sizes().size() - 2;
    return strides_of(both("convolution", input, weight, None, Ints(rank, 1), Ints(rank, 0),
                           Ints(rank, 1), false, Ints(rank, 0), 1));
  }
};

TEST_F(ResultStrides, AScatterCopiesTheWholeStorage) {
  const Tensor column = vector_of({0, 1, 2, 3, 4, 5}).as_strided({3}, {2}, 1);
  const auto storage_of = [](const Tensor& tensor) { return tensor.as_strided({6}, {1}, 0); };
  const Tensor sliced = both("slice_scatter", column, vector_of({8, 9}), 0, 1);
  EXPECT_TRUE(holds(sliced, {1, 8, 9}));
  EXPECT_TRUE(holds(storage_of(sliced), {0, 1, 2, 8, 4, 9}));
  EXPECT_TRUE(holds(storage_of(both("select_scatter", column, tensor_of({}, {7}), 0, 0)),
                    {0, 7, 2, 3, 4, 5}));
  EXPECT_TRUE(holds(storage_of(both("copy", column, vector_of({7}))), {0, 7, 2, 7, 4, 7}));
  const Tensor square = column.as_strided({2, 2}, {3, 1}, 1);
  EXPECT_TRUE(
      holds(storage_of(both("diagonal_scatter", square, vector_of({8, 9}))), {0, 8, 2, 3, 4, 9}));
  EXPECT_TRUE(holds(storage_of(column), {0, 1, 2, 3, 4, 5}));
}

TEST_F(ResultStrides, AScatterIntoAnExpandedTensorIsDense) {
  const Tensor rows = vector_of({1, 2}).as_strided({2, 2}, {0, 1}, 0);
  EXPECT_TRUE(holds(both("select_scatter", rows, vector_of({8, 9}), 0, 0), {8, 9, 1, 2}));
}

TEST_F(ResultStrides, AVolumeStaysChannelsLastUnlessItIsSmallAndAlone) {
  const Tensor weight = sample({4, 3, 2, 2, 2});
  const Ints channels_last = {81, 1, 27, 9, 3};
  EXPECT_THAT(convolved(strided({2, 3, 3, 3, 3}, channels_last), weight),
              ElementsAre(32, 1, 16, 8, 4));
  EXPECT_THAT(convolved(strided({1, 3, 3, 3, 3}, channels_last), weight),
              ElementsAre(32, 8, 4, 2, 1));
}

TEST_F(ResultStrides, ALineFollowsItsWeightAndNotItsInput) {
  const Tensor last = strided({2, 3, 5}, {15, 1, 3});
  const Tensor weight = strided({4, 3, 2}, {6, 1, 3});
  EXPECT_THAT(convolved(last, weight), ElementsAre(16, 1, 4));
  const Tensor plain = aten("contiguous", weight);
  EXPECT_THAT(convolved(last, plain), ElementsAre(16, 4, 1));
  EXPECT_TRUE(holds(aten("conv1d", last, weight), values_of(aten("conv1d", last, plain))));
}

TEST_F(ResultStrides, SomeOperatorsKeepOnePixelChannelsLast) {
  const Tensor pixel = strided({2, 3, 1, 1}, {3, 1, 3, 3});
  EXPECT_THAT(strides_of(both("hardtanh", pixel)), ElementsAre(3, 1, 3, 3));
  EXPECT_THAT(strides_of(both("nan_to_num", pixel)), ElementsAre(3, 1, 3, 3));
  EXPECT_THAT(strides_of(both("pixel_shuffle", pixel, 1)), ElementsAre(3, 1, 3, 3));
  EXPECT_THAT(strides_of(both("relu", pixel)), ElementsAre(3, 1, 1, 1));
}

TEST_F(ResultStrides, ThePowerOfANumberIsContiguous) {
  EXPECT_THAT(strides_of(both("pow.Scalar", 2, strided({2, 3}, {1, 2}))), ElementsAre(3, 1));
}

}  // namespace
}  // namespace opyard::test
