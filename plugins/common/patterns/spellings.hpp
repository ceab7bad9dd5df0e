// How models spell out functions that several backends have a kernel for.
#pragma once

#include <string>

namespace opyard::common::patterns {

// The RMS norm of `input`, with `eps`. The last line starts with `lead`, such as "y = ".
inline std::string rms_norm(const std::string& lead = "") {
  return "\n  power = aten::mean.dim(aten::pow.Tensor_Scalar(input, 2), [-1], True)\n  " + lead +
         "aten::mul.Tensor(input, aten::rsqrt(aten::add.Tensor(power, eps)))";
}

// These two are functions of `y`.
inline constexpr const char* kDecomposedSilu = "aten::mul.Tensor(y, aten::sigmoid(y))";
inline constexpr const char* kSpelledGeluTanh =
    "cubic = aten::add.Tensor(y, aten::mul.Tensor(aten::pow.Tensor_Scalar(y, 3.0), 0.044715))\n"
    "curve = aten::tanh(aten::mul.Tensor(cubic, 0.7978845608028654))\n"
    "aten::mul.Tensor(aten::mul.Tensor(y, 0.5), aten::add.Tensor(curve, 1.0))";

}  // namespace opyard::common::patterns
