// A device whose kernels are those of cpu, and which notes each call that reaches one.
#pragma once

#include <set>
#include <utility>

#include "core/tensor/value.hpp"
#include "tests/plugins/fixture.hpp"

namespace opyard::test {

using Arguments = std::vector<core::Value>;

// Gives each of the operator's results.
std::vector<Tensor> call_with(const Operator& op, const Arguments& arguments);

// The dtypes of the call's tensors, but for its masks, its indices and what is on cpu.
std::set<DType> dtypes_on_device(std::string_view op, const Arguments& arguments);

class Probe {
 public:
  Probe(const Runtime& runtime, const std::set<std::string>& operators);

  // Copies with the same layouts. Wrapped numbers stay on cpu.
  Arguments upload(const Arguments& arguments) const;
  // It shares the tensor's memory, but does not keep it alive.
  static Tensor seen_on_cpu(const Tensor& tensor);

  std::set<std::pair<std::string, DType>> calls;

 private:
  Tensor upload(const Tensor& tensor) const;
  oy_error* forward(const Call& call, oy_value* results);

  Runtime runtime_;
  ScopedLibrary library_;
  Device device_;
};

}  // namespace opyard::test
