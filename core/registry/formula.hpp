// An operator's save_for_backward and backward. Nodes share them with their registrations, so a
// graph keeps working, and its plugin stays open, after those are released.
#pragma once

#include <opyard/custom_op.h>

#include <memory>
#include <optional>
#include <vector>

#include "core/registry/kernel.hpp"

namespace opyard::core {

struct Formula {
  Formula(void* state, void (*destroy_state)(void*)) : state(state), destroy_state(destroy_state) {}
  Formula(const Formula&) = delete;
  Formula& operator=(const Formula&) = delete;
  ~Formula() {
    if (destroy_state != nullptr) destroy_state(state);
  }

  // What the state of a kernel with the role Save or Backward points to.
  using Shared = std::shared_ptr<const Formula>;
  static const Shared& in(const void* kernel_state) {
    return *static_cast<const Shared*>(kernel_state);
  }

  void* state;
  void (*destroy_state)(void*);
  Origin origin;
  uint32_t flags = 0;
  // One of the two.
  oy_save_fn save = nullptr;
  oy_backward_fn backward = nullptr;
  std::optional<std::vector<uint8_t>> differentiable;  // for each result
};

}  // namespace opyard::core
