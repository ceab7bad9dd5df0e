// A dispatch layer that times each call of this thread, those inside composites too.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "program/passes/coverage.hpp"
#include "program/passes/scoped_layer.hpp"
#include "program/run/delegation/part_runner.hpp"

namespace opyard::cli {

using Microseconds = std::chrono::duration<double, std::micro>;

struct ProfiledCall {
  const oy_operator* op = nullptr;  // null for a part
  const core::graph::Part* part = nullptr;
  const core::graph::Node* node = nullptr;  // for a call that the program makes itself
  const core::Kernel* kernel = nullptr;     // that took it
  Microseconds start{};
  Microseconds total{};
  Microseconds own{};            // without the calls that it made
  uint64_t copied_bytes = 0;     // between the host and the device, without those of its calls
  bool is_on_host = false;       // lowering has left its node on the CPU
  bool has_fallen_back = false;  // of a part
};

class Profiler {
 public:
  // On a device, each call is waited for, so that its time is its own.
  Profiler(core::Runtime& runtime, Device device);

  // The next call is this node's.
  void enter(const core::graph::Node& node) { node_ = &node; }

  // Times the run of a part, which no layer sees.
  std::vector<core::Value> time_part(const core::graph::PartCall& call,
                                     const std::function<std::vector<core::Value>()>& run);

  // In the order in which they began.
  const std::vector<ProfiledCall>& calls() const { return calls_; }

 private:
  oy_error* time(const Call& call, oy_value* results);
  oy_error* measure(ProfiledCall& record, const std::function<oy_error*()>& run);
  oy_error* pass_on(const Call& call, oy_value* results, const core::Kernel*& taker) const;

  core::Runtime& runtime_;
  const Device device_;
  const std::shared_ptr<const core::DeviceSlot> slot_;  // null on cpu and meta
  const std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  std::vector<ProfiledCall> calls_;
  // Of the call that is running.
  Microseconds in_inner_calls_{};
  uint64_t copied_by_inner_calls_ = 0;
  bool is_on_host_ = false;
  const core::graph::Node* node_ = nullptr;
  core::graph::ScopedLayer layer_;
};

}  // namespace opyard::cli
