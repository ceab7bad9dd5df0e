// Runs on meta the very composites that a device would run, and tells what they call.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "core/support/forks.hpp"
#include "program/passes/coverage.hpp"
#include "program/passes/scoped_layer.hpp"

namespace opyard::core::graph {

struct TracedCall {
  const std::string& op;
  DTypes dtypes;
  bool is_inner;       // a composite makes it
  bool is_on_numbers;  // which stay on cpu
};

// For the thread that made it.
class CompositeTracer {
 public:
  using Listener = std::function<void(const TracedCall& call)>;

  CompositeTracer(Runtime& runtime, Device device);
  ~CompositeTracer();

  // Tells of each call that is made while `body` runs. Gives false if a composite declined.
  bool trace(const std::function<void()>& body, const Listener& listener);

 private:
  oy_error* intercept(const Call& call, oy_value* results);

  const std::lock_guard<TurnMutex> only_one_;  // or the layers' names would clash
  Runtime& runtime_;
  const Device device_;
  const Listener* listener_ = nullptr;
  int depth_ = 0;
  bool has_decline_ = false;
  std::optional<ScopedLayer> layer_;
};

}  // namespace opyard::core::graph
