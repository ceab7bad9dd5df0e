#include "tests/plugins/cpu/fused/fixture.hpp"

#include <cmath>
#include <random>

namespace opyard::test {

Tensor noise(const Ints& sizes, uint32_t seed) {
  const Tensor tensor = empty(oy_host_table(), sizes, DType::Float32);
  std::mt19937 bits(seed);
  std::uniform_real_distribution<float> between(-1, 1);
  for (float& value : tensor.mutable_values<float>()) value = between(bits);
  return tensor;
}

Tensor Fused::ended(const Tensor& y, const MaybeTensor& residual,
                    const std::string& activation) const {
  Tensor sum = residual ? aten("add.Tensor", y, *residual) : y;
  if (activation == "none") return sum;
  return activation == "gelu_tanh" ? aten("gelu", sum, "tanh") : aten(activation, sum);
}

testing::AssertionResult is_near(const Tensor& result, const Tensor& expected, double share) {
  if (sizes_of(result) != sizes_of(expected)) {
    return testing::AssertionFailure() << layout_of(result) << " for " << layout_of(expected);
  }
  const Values values = values_of(expected);
  double largest = 1;
  for (const double value : values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return holds(result, values, 0, share * largest);
}

}  // namespace opyard::test
