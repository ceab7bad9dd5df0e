// The fused operators of cpu are held against the operators that they stand in for, in float64.
#pragma once

#include "tests/plugins/fixture.hpp"

namespace opyard::test {

using Packed = std::tuple<Tensor, Tensor>;
using MaybeTensor = std::optional<Tensor>;

inline constexpr std::array kActivations = {"none", "relu", "relu6", "gelu", "gelu_tanh", "silu"};

// Float32 numbers from -1 to 1.
Tensor noise(const Ints& sizes, uint32_t seed = 1);

class Fused : public Loops {
 protected:
  template <class R = Tensor, class... Args>
  R cpu(const std::string& name, const Args&... args) const {
    return runtime.op("cpu::" + name).call<R>(args...);
  }

  Tensor wide(const Tensor& tensor) const { return aten("to.dtype", tensor, DType::Float64); }
  MaybeTensor wide(const MaybeTensor& tensor) const {
    return tensor ? wide(*tensor) : MaybeTensor();
  }

  // activation(y + residual)
  Tensor ended(const Tensor& y, const MaybeTensor& residual, const std::string& activation) const;
};

// The same shape, and no error above `share` of the largest finite value.
testing::AssertionResult is_near(const Tensor& result, const Tensor& expected, double share = 2e-6);

}  // namespace opyard::test
