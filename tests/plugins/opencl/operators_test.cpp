#include <cmath>

#include "tests/plugins/opencl/fixture.hpp"

namespace opyard::test {
namespace {

constexpr std::array kFloats = {DType::Float32, DType::Float64};
constexpr std::array kNumbers = {DType::Float32, DType::Float64, DType::Int32, DType::Int64};

TEST_F(OpenCl, ArithmeticTakesAnyLayoutsAndBroadcasts) {
  for (const DType dtype : kNumbers) {
    for (const Ints& sizes : {Ints{3, 5, 7}, Ints{5, 1}, Ints{7}, Ints{}, Ints{0, 1, 1, 1}}) {
      for (const Tensor& a : layouts_of({3, 5, 7}, dtype)) {
        for (const Tensor& b : layouts_of(sizes, dtype, 2)) {
          expect_native("add.Tensor", a, b, 3);
          expect_native("sub.Tensor", b, a, 2);
          expect_native("mul.Tensor", a, b);
          expect_native("div.Tensor", a, b);
        }
      }
    }
  }
}

TEST_F(OpenCl, ArithmeticPromotesTensorsAndNumbers) {
  for (const DType dtype : kNumbers) {
    const Tensor a = sample({9}, dtype);
    for (const DType other : kNumbers) expect_native("add.Tensor", a, sample({9}, other, 2));
    for (const Scalar& value : {Scalar(-3), Scalar(0.1), Scalar(true)}) {
      expect_native("mul.Tensor", number(value), a);
      expect_native("div.Scalar", a, value);
    }
    expect_native("exp", a);
  }
}

TEST_F(OpenCl, ACpuScalarIsNotCopiedToTheDevice) {
  const Tensor x = up(vector_of({1, 2}));
  const uint64_t before = DeviceRef(runtime, device).memory_stats().allocations;
  const Tensor sum = aten("add.Tensor", x, tensor_of({}, {0.5}, DType::Float64));
  EXPECT_EQ(DeviceRef(runtime, device).memory_stats().allocations, before + 1);
  EXPECT_TRUE(holds(down(sum), {1.5, 2.5}));
}

TEST_F(OpenCl, IntegersWrapAndKeepEveryBit) {
  const Tensor largest = vector_of({2147483647, -2147483648.0}, DType::Int32);
  expect_native("add.Tensor", largest, largest, 3);
  expect_native("relu", largest);
  const Tensor odd = up(int64s_of({(int64_t{1} << 62) + 1}));
  EXPECT_EQ(down(aten("mul.Scalar", odd, 4)).values<int64_t>()[0], 4);
}

TEST_F(OpenCl, SpecialValuesComeOutAsOnTheCpu) {
  for (const DType dtype : kFloats) {
    const Values values = {kNan, kInf, -kInf, 0, -0.0, 1, -2, 0.5, 0x1p100, -0x1p100};
    const Tensor x = vector_of(values, dtype);
    for (const char* name : {"relu", "exp", "gelu"}) expect_native(name, x);
    expect_native("gelu", x, "tanh");
    for (const char* name : {"add.Tensor", "sub.Tensor", "mul.Tensor", "div.Tensor"}) {
      expect_native(name, x, tensor_of({std::ssize(values), 1}, values, dtype));
    }
    const Tensor rows =
        tensor_of({5, 2}, {kNan, 1, kInf, 1, -kInf, 1, -kInf, -kInf, 1000, 1001}, dtype);
    expect_native("_softmax", rows, 1, false);
    expect_native("sum.dim_IntList", rows, Ints{1});
  }
}

TEST_F(OpenCl, SumsAndSoftmaxGoAlongAnyDimensions) {
  for (const DType dtype : kNumbers) {
    for (const Ints& sizes : {Ints{3, 70, 67}, Ints{2, 0, 3}, Ints{1, 4, 1}}) {
      for (const Tensor& x : layouts_of(sizes, dtype)) {
        for (const Ints& dims : {Ints{}, Ints{0}, Ints{1}, Ints{-1}, Ints{2, 0}}) {
          expect_native("sum.dim_IntList", x, dims, dims.size() == 1);
          if (is_floating(dtype) && dims.size() == 1) expect_native("_softmax", x, dims[0], false);
        }
      }
    }
  }
  expect_native("sum.dim_IntList", sample({}), Ints{-1});
  expect_native("_softmax", sample({}), -1, false);
  expect_native("sum", sample({100}), DType::Float64);
}

TEST_F(OpenCl, LongRowsLoseFewDigits) {
  constexpr int64_t kLength = 1 << 20;
  const Tensor x = aten("full", Ints{kLength}, 0.1, DType::Float32, None, device);
  EXPECT_TRUE(holds(down(aten("sum", x)), {kLength * double{0.1F}}, 2e-6));

  aten("fill_.Scalar", aten("select.int", x, 0, 0), 1);
  const Tensor largest = aten("select.int", aten("_softmax", x, 0, false), 0, 0);
  EXPECT_TRUE(holds(down(largest), {1 / (1 + (kLength - 1) * std::exp(0.1F - 1.0))}, 2e-6));
}

TEST_F(OpenCl, CopiesAndFillsWriteOnlyTheirOwnElements) {
  for (const DType dtype : kNamedDTypes) {
    const Tensor storage = sample({40}, dtype);
    const Tensor on_device = up(storage);
    const auto part = [](const Tensor& all) { return all.as_strided({3, 4}, {2, 8}, 5); };
    const auto expect_equal = [&] { EXPECT_TRUE(holds(down(on_device), values_of(storage))); };
    for (const Tensor& from : {sample({3, 4}, dtype, 2), sample({4}, dtype, 3), sample({3, 1})}) {
      aten("copy_", part(storage), from);
      aten("copy_", part(on_device), up(from));
      expect_equal();
    }
    aten("fill_.Scalar", part(storage), 9.5);
    aten("fill_.Scalar", part(on_device), 9.5);
    expect_equal();
  }
}

TEST_F(OpenCl, ACopyWithinOneTensorReadsTheValuesFromBefore) {
  const Tensor x = up(vector_of({0, 1, 2, 3, 4, 5, 6}));
  aten("copy_", x.as_strided({3}, {2}, 2), x.as_strided({3}, {2}, 0));
  EXPECT_TRUE(holds(down(x), {0, 1, 0, 3, 2, 5, 4}));
  aten("copy_", x.as_strided({2}, {}, 0), x.as_strided({2}, {}, 5));
  EXPECT_TRUE(holds(down(x), {5, 4, 0, 3, 2, 5, 4}));
}

TEST_F(OpenCl, ProductsTakeAnyLayoutsAndSizes) {
  for (const DType dtype : kFloats) {
    for (const auto [m, k, n] :
         {std::array<int64_t, 3>{35, 67, 33}, {1, 5, 1}, {4, 1, 3}, {3, 0, 2}, {0, 3, 2}}) {
      for (const Tensor& a : layouts_of({m, k}, dtype)) {
        for (const Tensor& b : layouts_of({k, n}, dtype, 2)) {
          expect_native("mm", a, b);
          expect_native("addmm", sample({n}, dtype, 3), a, b, -2, 3);
        }
      }
      for (const Tensor& a : layouts_of({3, m, k}, dtype)) {
        expect_native("bmm", a, sample({3, k, n}, dtype, 2));
        expect_native("bmm", a, sample({k * n + 1}, dtype).as_strided({3, k, n}, {0, 1, k}, 1));
      }
    }
  }
}

TEST_F(OpenCl, ProductsReadTransposesAndSlicesInPlace) {
  const Tensor all = sample({5000});
  const Tensor a = all.as_strided({64, 64}, {1, 68}, 3);
  const Tensor b = all.as_strided({64, 64}, {72, 1}, 1);
  const uint64_t before = DeviceRef(runtime, device).memory_stats().allocations;
  expect_native("mm", a, b);
  EXPECT_EQ(DeviceRef(runtime, device).memory_stats().allocations, before + 3);  // a, b, the result
}

TEST_F(OpenCl, ProductsDoNotReadWhatIsScaledByZero) {
  const Tensor nans = tensor_of({2, 2}, Values(4, kNan));
  const Tensor x = sample({2, 2});
  expect_native("addmm", nans, x, x, 0, 1);
  expect_native("addmm", x, nans, x, 2, 0);
  expect_native("addmm", nans, nans, x, 0, 0);

  // The result gets a block that has held NaNs.
  const Tensor on_device = up(x);
  up(nans);
  EXPECT_TRUE(holds(down(aten("mm", on_device, on_device)), values_of(aten("mm", x, x))));
}

TEST_F(OpenCl, WhatItDeclinesOrLacksReachesTheFallback) {
  const Tensor half = sample({2, 2}, DType::Float16);
  expect_fallback("add.Tensor", sample({2}, DType::Int8), sample({2}, DType::Int8));
  expect_fallback("mul.Tensor", sample({2, 2}), half);
  expect_fallback("sum", sample({5}, DType::Bool));
  expect_fallback("sum", vector_of({1.5, 2.5}), DType::Int64);
  expect_fallback("mm", sample({2, 2}, DType::Int64), sample({2, 2}, DType::Int64));
  expect_fallback("div.Tensor_mode", sample({4}), sample({4}, DType::Float32, 2), "floor");

  // Many dimensions are only too many if they cannot be merged.
  const std::vector<Tensor> deep = layouts_of(Ints(9, 2));
  expect_native("add.Tensor", deep[0], deep[1]);
  expect_fallback("add.Tensor", deep[0], deep[2]);
}

TEST_F(OpenCl, CastsToAndFromSixteenBitsAndBoolAsCpuDoes) {
  // Among them are ties, and numbers that overflow or vanish in 16 bits.
  const Tensor x = vector_of({0, 2049, 2051, 257, -259, 65520, 1e-7, 1e-30, -kInf, kNan});
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Bool}) {
    const Tensor narrow = aten("_to_copy", x, dtype);
    const Tensor on_device = aten("_to_copy", up(x), dtype);
    EXPECT_TRUE(holds(down(on_device), values_of(narrow)));
    EXPECT_TRUE(holds(down(aten("_to_copy", on_device, DType::Float32)), values_of(narrow)));
  }
  expect_native("_to_copy", vector_of({0, 1e-300}, DType::Float64), DType::Bool);
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenCl, DecompositionsKeepOtherOperatorsAndDtypesOnTheDevice) {
  const Tensor x = layouts_of({2, 3})[2];
  const Tensor half = sample({2, 2}, DType::Float16);
  expect_native("neg", x);
  expect_native("silu", x);
  expect_native("_softmax_backward_data", x, x, 1, DType::Float32);
  expect_native("add.Tensor", half, half);
  expect_native("_softmax", half, 0, false);
  expect_native("logical_and", sample({4}, DType::Bool), sample({4}, DType::Bool, 2));
}

TEST_F(OpenCl, GradientsAndIndexingWorkWithoutKernelsOfItsOwn) {
  const Tensor x = layouts_of({2, 3})[2];
  expect_fallback("threshold_backward", x, x, 3);
  expect_fallback("gelu_backward", x, x);
  expect_fallback("nonzero", aten("sub.Scalar", x, values_of(x)[0]));
  expect_native("slice_backward", x, Ints{2, 7}, 1, 1, 7, 2);
  expect_native("select_backward", x, Ints{2, 2, 3}, 1, -1);
  EXPECT_TRUE(holds(down(aten("cat", std::vector{up(x), up(x)}, 1)),
                    values_of(aten("cat", std::vector{x, x}, 1))));
}

TEST_F(OpenCl, BadArgumentsGetTheOperatorsOwnErrors) {
  const Tensor x = up(sample({2, 3}));
  EXPECT_THAT([&] { aten("mm", x, x); }, Fails(OY_INVALID_ARGUMENT, "[2, 3] and [2, 3]"));
  EXPECT_THAT([&] { aten("gelu", x, "fast"); }, Fails(OY_INVALID_ARGUMENT, "'approximate'"));
  EXPECT_THAT([&] { aten("_softmax", x, 2, false); }, Fails(OY_OUT_OF_RANGE, "2"));
  EXPECT_THAT([&] { aten("fill_.Scalar", x, 1e300); }, Fails(OY_INVALID_ARGUMENT, "does not fit"));
  EXPECT_EQ(fallbacks(), 0);
}

}  // namespace
}  // namespace opyard::test
