// The node for results that depend on tensors that require grad, in a way that nobody recorded.
#pragma once

#include <opyard/plugin.h>

#include <functional>
#include <span>
#include <vector>

#include "core/autograd/node.hpp"

namespace opyard::core {

// What a pass says when it comes to such a node.
struct Excuse {
  const char* reason;
  const char* advice;
};

struct Unrecorded {
  oy_runtime* runtime;
  const oy_operator* op;
  Excuse excuse;
  bool fails;                // else a pass warns, and goes on through what was recorded
  std::vector<Edge> inputs;  // as they were before the call
};

// The histories of those of their tensors that require grad.
std::vector<Edge> histories_in(std::span<const oy_value> values);

// Makes the call the history of each floating-point or complex output that `is_affected` picks.
void mark_outputs(Unrecorded call, std::span<oy_tensor* const> written, std::span<oy_value> results,
                  const std::function<bool(const oy_tensor*)>& is_affected);

}  // namespace opyard::core
