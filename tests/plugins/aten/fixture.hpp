// What the tests of several operator families share.
#pragma once

#include <numbers>
#include <numeric>

#include "tests/plugins/fixture.hpp"

namespace opyard::test {

using Pair = std::tuple<Tensor, Tensor>;
using Triple = std::tuple<Tensor, Tensor, Tensor>;
using Tensors = std::vector<Tensor>;
using Indices = std::vector<std::optional<Tensor>>;

inline constexpr double kClose = 1e-6;
inline constexpr double kSumError = 1e-5;
inline constexpr double kLn2 = std::numbers::ln2;

inline Values count_to(int64_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

// 0, 1, 2, ...
inline Tensor counting(const Ints& sizes, DType dtype = DType::Float32) {
  const int64_t count = std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
  return tensor_of(sizes, count_to(count), dtype);
}

inline Tensor two_by_three(DType dtype = DType::Float32) {
  return tensor_of({2, 3}, {3, 1, 3, 2, 7, 0}, dtype);
}

// For each element in row-major order, the index of the result that it counts towards.
inline Values groups_of(Ints sizes, const Ints& dims) {
  const Ints all = sizes;
  int64_t count = 1;
  for (const int64_t dim : dims) sizes[dim] = 1;
  for (const int64_t size : sizes) count *= size;
  Values indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return broadcast_values(tensor_of(sizes, indices, DType::Int64), all);
}

inline Values sums_of(const Values& values, const Values& groups) {
  Values sums(static_cast<size_t>(groups.back()) + 1);
  for (size_t i = 0; i < values.size(); ++i) sums[static_cast<size_t>(groups[i])] += values[i];
  return sums;
}

class AtenOperators : public Operators {
 protected:
  // As calling(), for errors that meta cannot give, and for results other than one tensor.
  template <class R = Tensor, class... Args>
  std::function<void()> running(const std::string& name, const Args&... args) const {
    return [=, this] { aten<R>(name, args...); };
  }

  const Tensor x = counting({2, 3});
};

}  // namespace opyard::test
