// The views that all others are made of.
#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;

class Views : public Operators {
 protected:
  // The sizes, strides and offset of a result that must share the storage of `base`.
  template <class... Args>
  std::string view(const std::string& name, const Tensor& base, const Args&... args) const {
    const Tensor result = both(name, base, args...);
    EXPECT_TRUE(result.shares_storage(base)) << name;
    return to_string(result.sizes()) + ' ' + to_string(result.strides()) + " +" +
           std::to_string(result.storage_offset());
  }

  Tensor x = sample({30}).as_strided({2, 3, 4}, {}, 5);
  Tensor scalar = sample({});
};

TEST_F(Views, ReorderDimensions) {
  EXPECT_EQ(view("alias", x), "[2, 3, 4] [12, 4, 1] +5");
  EXPECT_EQ(view("detach", x), "[2, 3, 4] [12, 4, 1] +5");
  EXPECT_EQ(view("permute", x, Ints{-1, 0, 1}), "[4, 2, 3] [1, 12, 4] +5");
  EXPECT_EQ(view("transpose.int", x, 0, -1), "[4, 3, 2] [1, 4, 12] +5");
  EXPECT_EQ(view("transpose.int", scalar, 0, -1), "[] [] +0");
  EXPECT_EQ(view("t", sample({2, 3})), "[3, 2] [1, 3] +0");
  EXPECT_EQ(view("t", sample({2})), "[2] [1] +0");
}

TEST_F(Views, AddAndRemoveDimensions) {
  const Tensor thin = sample({1, 3, 1});
  EXPECT_EQ(view("unsqueeze", x, 1), "[2, 1, 3, 4] [12, 12, 4, 1] +5");
  EXPECT_EQ(view("unsqueeze", scalar, -1), "[1] [1] +0");
  EXPECT_EQ(view("squeeze", thin), "[3] [1] +0");
  EXPECT_EQ(view("squeeze.dim", thin, -1), "[1, 3] [3, 1] +0");
  EXPECT_EQ(view("squeeze.dims", thin, Ints{0, 1}), "[3, 1] [1, 1] +0");
  EXPECT_EQ(view("expand", thin, Ints{2, -1, 3, 4}), "[2, 1, 3, 4] [0, 3, 1, 0] +0");
}

TEST_F(Views, PickElements) {
  EXPECT_EQ(view("select.int", x, 1, -1), "[2, 4] [12, 1] +13");
  EXPECT_EQ(view("slice.Tensor", x, 2, 1, INT64_MAX, 2), "[2, 3, 2] [12, 4, 2] +6");
  EXPECT_EQ(view("slice.Tensor", x, 1, INT64_MIN, -1), "[2, 2, 4] [12, 4, 1] +5");
  EXPECT_EQ(view("slice.Tensor", x, 0, 9, 1), "[0, 3, 4] [12, 4, 1] +29");
  EXPECT_EQ(view("as_strided", x, Ints{2, 2}, Ints{1, 0}), "[2, 2] [1, 0] +5");
  EXPECT_EQ(view("as_strided", x, Ints{30}, Ints{1}, 0), "[30] [1] +0");
}

TEST_F(Views, ReshapeCopiesOnlyWhenNoViewExists) {
  const Tensor gapped = aten("slice.Tensor", x, 2, 0, 2);
  EXPECT_EQ(view("view", x, Ints{-1, 2}), "[12, 2] [2, 1] +5");
  EXPECT_EQ(view("_unsafe_view", scalar, Ints{1, 1}), "[1, 1] [1, 1] +0");
  EXPECT_EQ(view("view", sample({0, 3}), Ints{2, -1}), "[2, 0] [1, 1] +0");
  EXPECT_EQ(view("reshape", gapped, Ints{3, 2, 1, 2}), "[3, 2, 1, 2] [8, 4, 2, 1] +5");
  const Tensor flat = both("reshape", gapped, Ints{-1});
  EXPECT_FALSE(flat.shares_storage(x));
  EXPECT_TRUE(holds(flat, values_of(gapped)));
  EXPECT_THAT(calling("view", gapped, Ints{-1}),
              Fails(OY_INVALID_ARGUMENT, "strides [12, 4, 1]", "shape [12]", "aten::reshape"));
}

TEST_F(Views, SayWhatIsWrongWithTheirArguments) {
  const auto invalid = [](const char* part) { return Fails(OY_INVALID_ARGUMENT, part); };
  EXPECT_THAT(calling("view", x, Ints{5, 5}), invalid("24 elements, not 25"));
  EXPECT_THAT(calling("reshape", x, Ints{5, -1}), invalid("no multiple of 5"));
  EXPECT_THAT(calling("view", x, Ints{-1, -1}), invalid("only one size"));
  EXPECT_THAT(calling("view", sample({0}), Ints{0, -1}), invalid("any size"));
  EXPECT_THAT(calling("permute", x, Ints{0, 1}), invalid("all 3 dimensions"));
  EXPECT_THAT(calling("permute", x, Ints{0, 1, -2}), invalid("appears twice"));
  EXPECT_THAT(calling("t", x), invalid("at most 2 dimensions"));
  EXPECT_THAT(calling("expand", x, Ints{2, 6, 4}), invalid("only a size of 1"));
  EXPECT_THAT(calling("expand", x, Ints{4}), invalid("fewer dimensions"));
  EXPECT_THAT(calling("expand", scalar, Ints{-1, 2}), invalid("existing dimension"));
  EXPECT_THAT(calling("slice.Tensor", x, 0, 0, 1, 0), invalid("'step' is 0"));
  EXPECT_THAT(calling("as_strided", x, Ints{2}, Ints{-1}), invalid("negative"));
  EXPECT_THAT(calling("as_strided", x, Ints{26}, Ints{1}), testing::Throws<Error>());
  EXPECT_THAT(calling("select.int", x, 1, 3), Fails(OY_OUT_OF_RANGE, "index 3", "[2, 3, 4]"));
  EXPECT_THAT(calling("select.int", scalar, 0, 0), Fails(OY_OUT_OF_RANGE, "0-dimensional"));
  EXPECT_THAT(calling("unsqueeze", x, 4), Fails(OY_OUT_OF_RANGE, "from -4 to 3"));
}

TEST_F(Views, RefuseSizesThatOverflow) {
  constexpr int64_t kHuge = int64_t{1} << 62;
  EXPECT_THAT(calling("view", x, Ints{kHuge, kHuge, -1}), Fails(OY_LIMIT_EXCEEDED, "64 bits"));
  EXPECT_THAT(calling("slice.Tensor", x, 0, 0, 2, kHuge), Fails(OY_LIMIT_EXCEEDED, "64 bits"));
  EXPECT_THAT(calling("view", scalar, Ints(65, 1)), Fails(OY_LIMIT_EXCEEDED, "64 dimensions"));
  const Tensor deepest = both("view", scalar, Ints(64, 1));
  EXPECT_THAT(calling("unsqueeze", deepest, 0), Fails(OY_LIMIT_EXCEEDED, "64 dimensions"));
  EXPECT_TRUE(holds(both("sum", both("mul.Scalar", deepest, 1)), values_of(scalar)));
}

}  // namespace
}  // namespace opyard::test
