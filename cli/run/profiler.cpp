#include "cli/run/profiler.hpp"

#include <bit>
#include <opyard/cxx/devices.hpp>

#include "core/call/frame.hpp"
#include "core/device/backend.hpp"
#include "core/registry/look_up.hpp"

namespace opyard::cli {

using namespace core;

Profiler::Profiler(Runtime& runtime, Device device)
    : runtime_(runtime),
      device_(device),
      slot_(find_device(&runtime, to_c(device))),
      layer_(runtime, "Profile",
             [this](const Call& call, oy_value* results) { return time(call, results); }) {}

// As redispatch(), but it learns who took the call: the first candidate may have declined.
oy_error* Profiler::pass_on(const Call& call, oy_value* results, const Kernel*& taker) const {
  const Frame& frame = Frame::from(call.get());
  Traits traits = kEveryCall | (frame.keys ^ std::bit_floor(frame.keys));
  Device target = device_;
  for (const oy_value& argument : call.arguments()) {
    if (argument.tag == OY_TAG_DEVICE) target = from_c(argument.as_device);
    for_each_tensor(argument, [&](const oy_tensor* tensor) {
      traits |= TensorObject::from(tensor).traits & ~kAllKeys;
    });
  }
  oy_error* outcome = offer_and_name(frame.table, call.arguments().data(), results, traits, taker);
  if (outcome != nullptr ||
      (taker->key != nullptr && (taker->only_calls() || taker->key->kind == KeyKind::Backend))) {
    return outcome;
  }
  // BackendSelect or another layer has passed it on, and does not say to whom.
  runtime_.read([&](const Registry& registry) {
    const graph::Coverage coverage =
        graph::cover(registry, frame.op->name, graph::backend_key(registry, target),
                     dtype_uses(call.arguments()));
    if (coverage.kernel != nullptr) taker = coverage.kernel;
  });
  return nullptr;
}

oy_error* Profiler::time(const Call& call, oy_value* results) {
  ProfiledCall record{.op = call.op().get(), .node = std::exchange(node_, nullptr)};
  return measure(record, [&] { return pass_on(call, results, record.kernel); });
}

std::vector<Value> Profiler::time_part(const graph::PartCall& call,
                                       const std::function<std::vector<Value>()>& run) {
  ProfiledCall record{.part = &call.runner.part(), .node = &call.node};
  const size_t fallbacks = call.runner.counts().fallbacks;
  std::vector<Value> results;
  check(measure(record, [&] {
    oy_error* outcome = guarded([&] { results = run(); });
    record.has_fallen_back = call.runner.counts().fallbacks != fallbacks;
    return outcome;
  }));
  return results;
}

oy_error* Profiler::measure(ProfiledCall& record, const std::function<oy_error*()>& run) {
  const auto now = [this] { return Microseconds(std::chrono::steady_clock::now() - origin_); };
  const Microseconds entered = now();
  const size_t index = calls_.size();
  calls_.emplace_back();
  const bool was_on_host = is_on_host_;
  is_on_host_ |= record.node != nullptr && record.node->runs_on_host;
  record.is_on_host = is_on_host_;
  const CopyCounts before = copies_of_this_thread();
  const uint64_t copied_by_siblings = std::exchange(copied_by_inner_calls_, 0);
  const Microseconds in_siblings = std::exchange(in_inner_calls_, {});

  record.start = now();
  oy_error* outcome = run();
  if (outcome == nullptr && slot_ != nullptr) {
    outcome = kHost.devices->synchronize(&runtime_, to_c(device_));
  }
  record.total = now() - record.start;

  record.own = record.total - in_inner_calls_;
  const CopyCounts copied = copies_of_this_thread().since(before);
  record.copied_bytes = copied.bytes_to_host + copied.bytes_to_device - copied_by_inner_calls_;
  copied_by_inner_calls_ += copied_by_siblings + record.copied_bytes;
  is_on_host_ = was_on_host;
  calls_[index] = record;
  in_inner_calls_ = in_siblings + (now() - entered);
  return outcome;
}

}  // namespace opyard::cli
