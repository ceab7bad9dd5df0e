// Whether a backend's value agrees with the CPU's, as far as rounding lets one tell.
#pragma once

#include <opyard/cxx/tensor.hpp>
#include <string>

#include "core/ir/graph.hpp"
#include "core/registry/runtime.hpp"

namespace opyard::cli {

struct Divergence {
  const core::graph::Node* node;
  std::string difference;  // "its result is 1.5 at [0, 2], but 2 on cpu"
  std::string part;        // the delegate's that the node is in, if any
};

struct Differences {
  // "is 1.5 at [0, 2], but 2 on cpu", or nothing. `slack` multiplies what one call may be off by.
  std::string between(const oy_value& actual, const oy_value& wanted, double slack = 1) const;
  std::string between(const Tensor& actual, const Tensor& wanted, double slack) const;

  Tensor on_cpu(const Tensor& tensor) const;

  core::Runtime& tested;
  core::Runtime& reference;  // it has the bundled plugins alone
};

}  // namespace opyard::cli
