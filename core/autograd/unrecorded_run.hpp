// A loaded program records nothing, although its results depend on its inputs.
#pragma once

#include <opyard/plugin.h>

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "core/autograd/node.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {

// It is made before the run, and does nothing unless an input needs a gradient.
class UnrecordedRun {
 public:
  UnrecordedRun(oy_runtime* runtime, std::span<const oy_value> inputs);

  // Makes a pass fail that comes through the results, or through an input that was written to.
  void mark(std::span<Value> results) const {
    if (!histories_.empty()) mark_all(results);
  }

 private:
  void mark_all(std::span<Value> results) const;

  oy_runtime* runtime_;
  std::vector<Edge> histories_;
  std::vector<std::pair<oy_tensor*, uint64_t>> versions_;
};

}  // namespace opyard::core
