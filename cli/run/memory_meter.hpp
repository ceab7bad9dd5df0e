#pragma once

#include <cstddef>
#include <span>

#include "program/run/instance.hpp"

namespace opyard::cli {

// In bytes.
struct MemoryUse {
  size_t weights = 0;
  size_t inputs = 0;
  size_t activations = 0;  // the most that were alive at once

  size_t peak() const { return weights + inputs + activations; }
};

// Counts the meta tensors that are made while it lives. There may be one at a time.
class MemoryMeter {
 public:
  MemoryMeter();
  MemoryMeter(const MemoryMeter&) = delete;
  MemoryMeter& operator=(const MemoryMeter&) = delete;
  ~MemoryMeter();

  static MemoryUse read(const core::graph::Instance& instance, std::span<const oy_value> inputs);
};

}  // namespace opyard::cli
