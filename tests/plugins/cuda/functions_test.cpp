// The pointwise functions beyond plain arithmetic, and the variants, against cpu.
#include "tests/plugins/cuda/fixture.hpp"

namespace opyard::test {
namespace {

constexpr std::array kUnary = {
    "abs",         "acos",        "acosh",    "asin",       "asinh", "atan",
    "atanh",       "bitwise_not", "ceil",     "cos",        "cosh",  "elu",
    "erf",         "erfc",        "exp2",     "expm1",      "floor", "frac",
    "hardsigmoid", "hardswish",   "hardtanh", "isinf",      "isnan", "leaky_relu",
    "lgamma",      "log",         "log10",    "log1p",      "log2",  "logical_not",
    "mish",        "nan_to_num",  "neg",      "reciprocal", "round", "rsqrt",
    "sigmoid",     "sign",        "signbit",  "silu",       "sin",   "sinh",
    "softplus",    "sqrt",        "square",   "tan",        "tanh",  "trunc"};

constexpr std::array kBinary = {"atan2",
                                "bitwise_and.Tensor",
                                "bitwise_or.Tensor",
                                "bitwise_xor.Tensor",
                                "bitwise_left_shift.Tensor",
                                "bitwise_right_shift.Tensor",
                                "eq.Tensor",
                                "ne.Tensor",
                                "lt.Tensor",
                                "le.Tensor",
                                "gt.Tensor",
                                "ge.Tensor",
                                "floor_divide",
                                "fmod.Tensor",
                                "remainder.Tensor",
                                "logical_and",
                                "logical_or",
                                "logical_xor",
                                "maximum",
                                "minimum",
                                "pow.Tensor_Tensor",
                                "_prelu_kernel",
                                "gelu_backward"};

TEST_F(Cuda, EveryFunctionMatchesInEachDtypeAndLayout) {
  ulps = 64;
  int calls = 0;
  for (const DType dtype : kNamedDTypes) {
    const Tensor b = sample({3, 7}, dtype, 2);
    const Tensor mask = aten("gt.Scalar", sample({7}), 3);
    for (const Tensor& a : layouts_of({3, 7}, dtype)) {
      for (const char* name : kUnary) compare(name, a);
      for (const char* name : kBinary) compare(name, a, b);
      calls += kUnary.size() + kBinary.size();
      for (const double exponent : {3.0, 1.5}) compare("pow.Tensor_Scalar", a, exponent);
      compare("where.self", mask, a, b);
      compare("masked_fill.Scalar", a, mask, 1);
      compare("clamp", a, 2, 5);
      compare("clamp.Tensor", a, b, sample({7}, dtype, 3));
      compare("threshold", a, 3, 9);
      compare("threshold_backward", a, b, 3);
      compare("addcmul", a, a, b, 2);
      compare("addcdiv", a, a, b, 2);
      compare("lerp.Tensor", a, b, a);
      compare("lerp.Scalar", a, b, 0.25);
      compare("round.decimals", a, -1);
    }
  }
  EXPECT_LT(errors, calls / 4) << "most functions take most dtypes";
}

TEST_F(Cuda, EveryFunctionMatchesOnSpecialValues) {
  ulps = 64;
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = vector_of({kNan, kInf, -kInf, 0, -0.0, 1, -1, 2.5, -2.5, 0.125, 200}, dtype);
    for (const char* name : kUnary) compare(name, x);
    compare("maximum", x.as_strided({11, 1}, {1, 1}, 0), x);
    compare("le.Tensor", x.as_strided({11, 1}, {1, 1}, 0), x);
  }
  EXPECT_EQ(errors, 4) << "only bitwise_not refuses floats";
}

TEST_F(Cuda, NumbersAreRoundedAsOnCpu) {
  compare("eq.Scalar", vector_of({0.0999755859375, 1}, DType::Float16), 0.1);
  compare("eq.Tensor", vector_of({200, 1}, DType::UInt8), tensor_of({}, {456}, DType::Int64));
  compare("where.ScalarOther", vector_of({1, 0}, DType::Bool), sample({2}, DType::Int8), 0.5);
  EXPECT_EQ(errors, 0);
  compare("remainder.Tensor", sample({2}, DType::Int32), vector_of({1, 0}, DType::Int32));
  EXPECT_EQ(errors, 1);
}

TEST_F(Cuda, VariantsWriteOnTheDevice) {
  for (const Tensor& x : layouts_of({3, 7})) {
    compare("add_.Tensor", x, sample({7}), 2);
    compare("gt_.Scalar", x, 3);
    compare("neg.out", sample({3, 7}), x);
  }
  const Tensor out = to_gpu(sample({1}));
  aten("neg.out", to_gpu(vector_of({1, 2, 3})), out);
  EXPECT_TRUE(holds(to_cpu(out), {-1, -2, -3}));
  EXPECT_EQ(errors, 0);
}

}  // namespace
}  // namespace opyard::test
