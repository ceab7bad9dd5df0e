// What a shape rule says about a result.
//
// An operator's rule takes the operator's arguments, makes all of its checks and
// returns a plan: the arguments in normal form, and an output(). A backend allocates that output
// and computes the plan into it; meta only allocates. The plan of an operator with several results
// has outputs() instead, which gives a std::array of them.
//
// Each header of rules ends in a plan_...() function that gives a backend all of its operators.
#pragma once

#include <array>
#include <opyard/cxx/tensor.hpp>
#include <tuple>

#include "common/dims.hpp"

namespace opyard::common {

template <class Size>
struct Output {
  DType dtype;
  Dims<Size> sizes;
  Dims<Size> strides;  // empty for contiguous
};

// Devices other than cpu and meta need their `runtime`.
template <class Size>
Tensor allocate(const oy_host* host, const Output<Size>& output, Device device,
                oy_runtime* runtime = nullptr) {
  oy_tensor_spec spec = Tensor::describe(output.sizes, output.dtype, output.strides);
  spec.device = to_c(device);
  spec.runtime = runtime;
  return Tensor::create(host, spec);
}

// A std::tuple with one tensor for each.
template <class Size, size_t kCount>
auto allocate(const oy_host* host, const std::array<Output<Size>, kCount>& outputs, Device device,
              oy_runtime* runtime = nullptr) {
  return std::apply(
      [&](const auto&... each) { return std::tuple{allocate(host, each, device, runtime)...}; },
      outputs);
}

template <class Plan>
concept HasSeveralOutputs = requires(const Plan& plan) { plan.outputs(); };

template <HasSeveralOutputs Plan>
using ResultsOf = decltype(allocate(nullptr, std::declval<const Plan&>().outputs(), Device::cpu()));

}  // namespace opyard::common
