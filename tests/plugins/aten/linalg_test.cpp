// Matrix products, contractions and solvers.
#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Matrices = Operators;
using MatrixLoops = Loops;
FOR_EACH_INSTRUCTION_SET(MatrixLoops);

// Of row-major batches of [m, k] and [k, n] matrices. Sums of small whole numbers are exact.
Values product_of(const Values& left, const Values& right, size_t m, size_t k, size_t n) {
  Values out(left.size() / k * n);
  for (size_t row = 0; row < left.size() / k; ++row) {
    const double* a = &left[row * k];
    const double* b = &right[row / m * k * n];
    for (size_t j = 0; j < n; ++j) {
      double sum = 0;
      for (size_t i = 0; i < k; ++i) sum += a[i] * b[i * n + j];
      out[row * n + j] = sum;
    }
  }
  return out;
}

Values product_of(const Tensor& a, const Tensor& b) {
  return product_of(values_of(a), values_of(b), a.size(-2), a.size(-1), b.size(-1));
}

TEST_P(MatrixLoops, MmIsRightInEveryDType) {
  for (const DType dtype : std::span(kNamedDTypes).subspan(1)) {
    for (const auto [m, k, n] : {std::array{1, 1, 1}, {9, 5, 3}, {13, 7, 83}, {3, 270, 270}}) {
      const Tensor a = sample({m, k}, dtype, 1);
      const Tensor b = sample({k, n}, dtype, 2);
      Values expected = product_of(a, b);
      for (double& value : expected) {
        if (dtype == UInt8) value = static_cast<uint8_t>(static_cast<int>(value));
        if (dtype == Int8) value = static_cast<int8_t>(static_cast<int>(value));
      }
      EXPECT_TRUE(holds(both("mm", a, b), expected, epsilon(dtype) / 2));
    }
  }
}

TEST_P(MatrixLoops, Int64ProductsKeepAllBits) {
  const Tensor a = aten("view", int64s_of({(int64_t{1} << 60) + 1, INT64_MAX}), Ints{1, 2});
  const Tensor b = aten("view", int64s_of({3, 2}), Ints{2, 1});
  EXPECT_EQ(aten("mm", a, b).values<int64_t>()[0], (int64_t{3} << 60) + 1);
}

TEST_P(MatrixLoops, ProductsReadEveryLayout) {
  for (const DType dtype : {Float32, Float64}) {
    for (const auto [m, k, n] : {std::array{7, 5, 19}, {150, 61, 90}, {1, 40, 70}, {70, 40, 1}}) {
      const std::vector<Tensor> lefts = layouts_of({m, k}, dtype, 1);
      const std::vector<Tensor> rights = layouts_of({k, n}, dtype, 2);
      const Values expected = product_of(lefts[0], rights[0]);
      for (const Tensor& a : lefts) {
        for (const Tensor& b : rights) EXPECT_TRUE(holds(aten("mm", a, b), expected));
      }
    }
  }
}

TEST_P(MatrixLoops, DeepProductsAddTheirBiasOnce) {
  for (const auto [m, k, n] : {std::array{17, 790, 150}, {9, 400, 32}, {3, 400, 200}}) {
    const Tensor a = sample({m, k}, Float32, 1);
    const Tensor bias = sample({n}, Float32, 3);
    Values expected = product_of(a, sample({k, n}, Float32, 2));
    std::ranges::transform(expected, broadcast_values(bias, {m, n}), expected.begin(), std::plus());
    for (const Tensor& b : layouts_of({k, n}, Float32, 2)) {
      EXPECT_TRUE(holds(aten("addmm", bias, a, b), expected));
    }
  }
}

// Each thread's share of the rows is too large for the cache, and so takes loops of its own.
TEST_P(MatrixLoops, TallProductsAgreeWithTheirStrips) {
  constexpr int64_t kRows = 2203;
  constexpr int64_t kDepth = 760;
  constexpr int64_t kStrip = 100;
  for (const auto& [dtype, n] : {std::pair{Float32, 530}, {Float64, 37}, {Int32, 9}}) {
    const Tensor a = sample({kRows, kDepth}, dtype, 1);
    const Tensor b = sample({kDepth, n}, dtype, 2);
    const Tensor bias = sample({n}, dtype, 3);
    Values expected;
    for (int64_t row = 0; row < kRows; row += kStrip) {
      const Tensor strip = aten("slice.Tensor", a, 0, row, row + kStrip);
      const Values part = values_of(aten("addmm", bias, strip, b, 2, 3));
      expected.insert(expected.end(), part.begin(), part.end());
    }
    const Tensor by_columns = aten("t", aten("contiguous", aten("t", b)));
    for (const Tensor& right : {b, by_columns}) {
      EXPECT_TRUE(holds(aten("addmm", bias, a, right, 2, 3), expected));
    }
  }
}

TEST_F(Matrices, LargeProductsReadEveryLayout) {
  for (const auto [m, k, n] : {std::array{200, 210, 220}, {1, 600, 900}, {900, 600, 1}}) {
    const Values expected = product_of(sample({m, k}, Float32, 1), sample({k, n}, Float32, 2));
    for (const DType dtype : {Float32, BFloat16}) {
      const std::vector<Tensor> rights = layouts_of({k, n}, dtype, 2);
      for (const Tensor& a : layouts_of({m, k}, dtype, 1)) {
        for (const Tensor& b : rights) {
          EXPECT_TRUE(holds(aten("mm", a, b), expected, epsilon(dtype) / 2));
        }
      }
    }
  }
}

TEST_F(Matrices, BmmMultipliesEachPair) {
  for (const DType dtype : {Float32, Int32}) {
    for (const int64_t size : {3, 130}) {
      const Tensor b = sample({3, size + 1, size + 2}, dtype, 2);
      const std::vector<Tensor> lefts = layouts_of({3, size, size + 1}, dtype);
      const Values expected = product_of(lefts[0], b);
      for (const Tensor& a : lefts) EXPECT_TRUE(holds(both("bmm", a, b), expected));
    }
  }
}

TEST_F(Matrices, AddmmScalesAndBroadcasts) {
  for (const DType dtype : {Float32, Float64, BFloat16, Int32}) {
    for (const auto [m, k, n] : {std::array{2, 3, 4}, {130, 300, 140}}) {
      const Tensor a = sample({m, k}, dtype, 1);
      const Tensor b = sample({k, n}, dtype, 2);
      const Values product = product_of(a, b);
      for (const Ints& sizes : {Ints{}, {n}, {m, 1}, {m, n}}) {
        const Tensor addend = sample(sizes, dtype, 3);
        for (const int alpha : {1, 3}) {
          Values expected = broadcast_values(addend, {m, n});
          std::ranges::transform(expected, product, expected.begin(),
                                 [&](double x, double y) { return -20 * x + alpha * y; });
          EXPECT_TRUE(holds(both("addmm", addend, a, b, -20, alpha), expected, epsilon(dtype) / 2));
        }
      }
    }
  }
}

TEST_F(Matrices, AddmmReadsNothingThatIsScaledByZero) {
  const Tensor nan = tensor_of({1, 1}, {kNan});
  const Tensor two = tensor_of({1, 1}, {2});
  EXPECT_TRUE(holds(both("addmm", nan, two, two, 0), {4}));
  EXPECT_TRUE(holds(both("addmm", two, nan, nan, 3, 0), {6}));
  EXPECT_TRUE(holds(both("addmm", nan, two, two), {kNan}));
}

TEST_F(Matrices, EmptyProductsAreZero) {
  const Tensor a = sample({2, 0});
  const Tensor b = sample({0, 2});
  EXPECT_TRUE(holds(both("mm", a, b), {0, 0, 0, 0}));
  EXPECT_TRUE(holds(both("addmm", vector_of({1, 2}), a, b, 3), {3, 6, 3, 6}));
  EXPECT_EQ(layout_of(both("mm", b, a)), "float32 [0, 0] [1, 1]");
  EXPECT_TRUE(holds(both("matmul", sample({2, 1, 0}), sample({0})), {0, 0}));
}

TEST_F(Matrices, MatmulTakesEveryRank) {
  struct Case {
    Ints left, right, batch, result;
  };
  const std::vector<Case> cases = {{{4}, {4}, {}, {}},
                                   {{4}, {4, 5}, {}, {5}},
                                   {{3, 4}, {4}, {}, {3}},
                                   {{3, 4}, {4, 5}, {}, {3, 5}},
                                   {{2, 3, 4}, {4}, {2}, {2, 3}},
                                   {{4}, {2, 4, 5}, {2}, {2, 5}},
                                   {{2, 3, 4}, {4, 5}, {2}, {2, 3, 5}},
                                   {{3, 4}, {2, 4, 5}, {2}, {2, 3, 5}},
                                   {{6, 1, 3, 4}, {2, 4, 5}, {6, 2}, {6, 2, 3, 5}}};
  for (const Case& each : cases) {
    const int64_t m = each.left.size() == 1 ? 1 : 3;
    const int64_t n = each.right.size() == 1 ? 1 : 5;
    const auto batched = [&](const Tensor& tensor, int64_t rows, int64_t columns) {
      Ints sizes = each.batch;
      sizes.insert(sizes.end(), {rows, columns});
      return broadcast_values(
          tensor.dim() == 1 ? aten("view", tensor, Ints{rows, columns}) : tensor, sizes);
    };
    const Tensor b = sample(each.right, Float32, 2);
    for (const Tensor& a : layouts_of(each.left)) {
      const Tensor result = both("matmul", a, b);
      EXPECT_EQ(sizes_of(result), each.result);
      EXPECT_TRUE(holds(result, product_of(batched(a, m, 4), batched(b, 4, n), m, 4, n)));
    }
  }
}

TEST_F(Matrices, LinearMultipliesByTheTransposedWeight) {
  const Tensor weight = tensor_of({3, 2}, {1, 0, 0, 1, 1, 1});
  const Tensor bias = vector_of({10, 20, 30});
  const Tensor input = tensor_of({2, 1, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(holds(both("linear", input, weight), {1, 2, 3, 3, 4, 7}));
  EXPECT_TRUE(holds(both("linear", input, weight, bias), {11, 22, 33, 13, 24, 37}));
  EXPECT_EQ(sizes_of(both("linear", input, weight, bias)), (Ints{2, 1, 3}));
  EXPECT_TRUE(holds(both("linear", vector_of({1, 2}), weight, bias), {11, 22, 33}));
  EXPECT_TRUE(holds(both("linear", input, weight, tensor_of({2, 1, 1}, {10, 20})),
                    {11, 12, 13, 23, 24, 27}));
}

TEST_F(Matrices, SayWhatIsWrongWithTheirArguments) {
  const Tensor a = sample({2, 3});
  const Tensor b = sample({3, 4});
  EXPECT_THAT(calling("mm", a, a),
              Fails(OY_INVALID_ARGUMENT, "[2, 3] and [2, 3]", "3 columns", "2 rows"));
  EXPECT_THAT(calling("mm", a, sample({3})), Fails(OY_INVALID_ARGUMENT, "need 2 dimensions"));
  EXPECT_THAT(calling("mm", a, sample({3, 4}, Float64)),
              Fails(OY_TYPE_MISMATCH, "float32 by float64"));
  EXPECT_THAT(calling("mm", sample({1, 1}, Bool), sample({1, 1}, Bool)),
              Fails(OY_TYPE_MISMATCH, "bool"));
  EXPECT_THAT(calling("bmm", sample({2, 1, 1}), sample({3, 1, 1})),
              Fails(OY_INVALID_ARGUMENT, "batch"));
  EXPECT_THAT(calling("addmm", sample({2}), a, b), Fails(OY_INVALID_ARGUMENT, "[2]", "[2, 4]"));
  EXPECT_THAT(calling("addmm", sample({4}, Int8), a, b), Fails(OY_TYPE_MISMATCH, "'self' is int8"));
  EXPECT_THAT(calling("matmul", sample({}), a), Fails(OY_INVALID_ARGUMENT, "at least 1 dimension"));
  EXPECT_THAT(calling("matmul", sample({5, 2, 3}), sample({4})),
              Fails(OY_INVALID_ARGUMENT, "[5, 2, 3] and [4]"));
  EXPECT_THAT(calling("linear", a, b), Fails(OY_INVALID_ARGUMENT, "[3, 4]", "[out_features, 3]"));
  EXPECT_THAT(calling("linear", a, a, sample({3})),
              Fails(OY_INVALID_ARGUMENT, "'bias' has shape [3]"));
}

TEST_F(Matrices, Contractions) {
  const Tensor a = tensor_of({2, 2}, {1, 2, 3, 4});
  const Tensor v = vector_of({1, 10});
  const auto einsum = [&](const char* equation, const std::vector<Tensor>& operands) {
    return aten("einsum", equation, operands);
  };
  EXPECT_TRUE(holds(einsum("ij,jk->ki", {a, a}), {7, 15, 10, 22}));
  EXPECT_TRUE(holds(einsum("i, ij, j", {v, a, v}), {451}));
  EXPECT_TRUE(holds(einsum("...j,j", {a, v}), {21, 43}));
  EXPECT_TRUE(holds(einsum("ii", {a}), {5}));
  EXPECT_THAT([&] { einsum("ij,j", {a, sample({3})}); },
              Fails(OY_INVALID_ARGUMENT, "subscript 'j' has size 3 in operand 1, but 2"));
  EXPECT_THAT([&] { einsum("ij->k", {a}); },
              Fails(OY_INVALID_ARGUMENT, "subscript 'k' must appear"));
  EXPECT_THAT([&] { einsum("i", {a}); }, Fails(OY_INVALID_ARGUMENT, "name 1 dimensions"));
  EXPECT_TRUE(holds(both("mv", a, v), {21, 43}));
  EXPECT_TRUE(holds(both("dot", v, v), {101}));
  EXPECT_TRUE(holds(both("outer", v, v), {1, 10, 10, 100}));
  const Tensor batch = aten("unsqueeze", a, 0);
  EXPECT_TRUE(holds(both("baddbmm", v, batch, batch, 2), {9, 30, 17, 42}));
}

TEST_F(Matrices, GroupedProductsCheckWhereTheGroupsEnd) {
  const Tensor rows = tensor_of({4, 1}, {1, 2, 3, 4});
  const Tensor experts = tensor_of({3, 1, 1}, {10, 20, 30});
  EXPECT_TRUE(holds(both("_grouped_mm", rows, experts, int64s_of({1, 1, 3})), {10, 60, 90, 0}));
  EXPECT_TRUE(holds(both("_grouped_mm", experts, aten("t", rows), int64s_of({1, 2, 4})),
                    {10, 40, 90, 120}));
  EXPECT_TRUE(holds(both("_grouped_mm", aten("t", rows), rows, int64s_of({1, 4})), {1, 29}));
  EXPECT_THAT([&] { aten("_grouped_mm", rows, experts, int64s_of({1, 2, 5})); },
              Fails(OY_INVALID_ARGUMENT, "do not lie within"));
  EXPECT_THAT([&] { aten("_grouped_mm", rows, experts, int64s_of({2, 1, 4})); },
              Fails(OY_INVALID_ARGUMENT, "falls from 2 to 1"));
}

TEST_F(Matrices, ATriangularSolutionReadsOneTriangle) {
  const Tensor a = tensor_of({2, 2}, {2, 1, 3, 4});
  const Tensor b = tensor_of({2, 1}, {4, 8});
  EXPECT_TRUE(holds(both("linalg_solve_triangular", a, b, true), {1, 2}));
  EXPECT_TRUE(holds(both("linalg_solve_triangular", a, b, false, true, true), {4, -4}));
  EXPECT_TRUE(holds(both("linalg_solve_triangular", a, aten("t", b), true, false), {2, 1.5}));
}

}  // namespace
}  // namespace opyard::test
