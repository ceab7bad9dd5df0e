// Inputs are laid out as the export's examples were, and those that share memory still do.
#include "tests/program/fixture.hpp"

namespace opyard::test {
namespace {

class Staging : public Programs {
 protected:
  static Tensor counting(size_t count) {
    Values values(count);
    for (size_t i = 0; i < count; ++i) values[i] = static_cast<double>(i);
    return vector_of(values);
  }
};

// The example was the second of two columns.
TEST_F(Staging, AsStridedReadsTheElementsThatItReadInTheExport) {
  for (const char* name : {"column", "column.core"}) {
    Instance instance(load(name));
    const Tensor dense = counting(4);
    EXPECT_TRUE(holds(instance(dense)[0], {11, 13})) << name;
    EXPECT_TRUE(holds(dense, {0, 11, 12, 13})) << name;
    const Tensor pairs = counting(8);
    EXPECT_TRUE(holds(instance(pairs.as_strided({4}, {2}, 0))[0], {12, 16})) << name;
    EXPECT_TRUE(holds(instance(pairs.as_strided({4}, {2}, 1))[0], {13, 17})) << name;
    EXPECT_TRUE(holds(pairs, {0, 1, 12, 13, 14, 15, 16, 17})) << name;
  }
}

TEST_F(Staging, WhatLiesBetweenTheElementsIsReadOrRefused) {
  Instance instance(load("between"));
  EXPECT_TRUE(holds(instance(counting(9).as_strided({4}, {2}, 1))[0], {1, 2, 3}));
  EXPECT_TRUE(holds(instance(counting(9).as_strided({4}, {2}, 2))[0], {2, 3, 4}));
  EXPECT_THAT([&] { instance(counting(4)); },
              Fails(OY_INVALID_ARGUMENT, "\"x\"", "needs the strides [2] and the offset 1",
                    "outside the input's elements"));
}

// The model is x.add_(1) + y.mul_(2), for two contiguous matrices.
TEST_F(Staging, InputsThatOverlapSeeEachOthersWrites) {
  Instance instance(load("two_writes"));
  const Tensor same = counting(4).as_strided({2, 2}, {1, 2}, 0);
  EXPECT_TRUE(holds(instance(same, same)[0], {4, 12, 8, 16}));
  EXPECT_TRUE(holds(same, {2, 6, 4, 8}));

  const Tensor square = counting(4).as_strided({2, 2}, {2, 1}, 0);
  EXPECT_TRUE(holds(instance(square, aten("t", square))[0], {4, 10, 10, 16}));

  const Tensor rows = counting(6);
  instance(rows.as_strided({2, 2}, {3, 1}, 0), rows.as_strided({2, 2}, {3, 1}, 1));
  EXPECT_TRUE(holds(rows, {1, 4, 4, 4, 10, 10}));
}

TEST_F(Staging, AFusedResultOfOnePixelLeavesTheNextRowMajor) {
  const Tensor ones = aten("ones", Ints{1, 3, 4, 4});
  const std::vector<Tensor> outputs = Instance(load("pixel"))(ones);
  EXPECT_TRUE(holds(outputs[0], Values(48, 8 * 48)));
  EXPECT_THAT(strides_of(outputs[1]), testing::ElementsAre(8, 1, 1, 1));
}

}  // namespace
}  // namespace opyard::test
