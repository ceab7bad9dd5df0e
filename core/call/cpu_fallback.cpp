#include "core/call/cpu_fallback.hpp"

#include <algorithm>
#include <vector>

#include "core/call/device_call.hpp"
#include "core/call/fallback_policy.hpp"
#include "core/call/frame.hpp"
#include "core/call/mirror.hpp"
#include "core/device/memory.hpp"
#include "core/registry/hooks.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

bool mentions(const Type& type, TypeKind kind) {
  return type.kind == kind || std::any_of(type.elements.begin(), type.elements.end(),
                                          [&](const Type& inner) { return mentions(inner, kind); });
}

class Fallback {
 public:
  Fallback(const Frame& frame, const oy_value* arguments)
      : table_(frame.table),
        schema_(table_.definition->schema),
        arguments_(arguments, table_.argument_count),
        stop_(next_stop(table_, frame.keys)),
        device_(device_of_call(table_, stop_.key, arguments)),
        slot_(table_.layout->find_device(device_.type)) {}

  std::vector<Value> run() {
    if (slot_ == nullptr) {
      fail(OY_INVALID_ARGUMENT, "the CPU fallback serves only the key of an added device type.");
    }
    for (const Parameter& result : schema_.results) {
      if (!mentions(result.type, TypeKind::Device)) continue;
      fail(OY_NOT_IMPLEMENTED,
           "{} has no kernel for {}, and it cannot fall back: it returns a device, which would be "
           "cpu.",
           backend_of(*slot_).name(), table_.op->name);
    }
    const HostPassage passage(*slot_, table_, stop_.entry, arguments_.data());
    return run_over_copies();
  }

 private:
  template <class Visit>
  void for_each_written(const Visit& visit) const {
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (!schema_.arguments[i].is_written()) continue;
      for_each_tensor(arguments_[i], [&](oy_tensor* tensor) {
        if (!is_on_host(tensor->device)) visit(tensor);
      });
    }
  }

  std::vector<Value> call_on_cpu(const Mirror& mirror) const {
    const auto twin_of = [&](oy_tensor* tensor) {
      Tensor twin = mirror.on_cpu(tensor);
      kHooks.inherit_history(table_.op, twin.get(), tensor);
      return twin.release();
    };
    std::vector<Value> twins;
    twins.reserve(arguments_.size());
    for (const oy_value& argument : arguments_) {
      const bool is_device = argument.tag == OY_TAG_DEVICE;
      twins.push_back(
          map_tensors(is_device ? oy_value_device(to_c(Device::cpu())) : argument, twin_of));
    }
    return results_at(table_, bit(kCpuSlot), twins);
  }

  // A Device argument says where new results go, as in a factory.
  oy_device device_of_results() const {
    for (const oy_value& argument : arguments_) {
      if (argument.tag != OY_TAG_DEVICE) continue;
      if (argument.as_device.type == OY_DEVICE_CPU || argument.as_device.type == device_.type) {
        return argument.as_device;
      }
      fail(OY_NOT_IMPLEMENTED, "{} cannot fall back from {}: its results are wanted on {}.",
           table_.op->name, to_string(&kHost, from_c(device_)),
           to_string(&kHost, from_c(argument.as_device)));
    }
    return device_;
  }

  std::vector<Value> run_over_copies() const {
    const oy_device target = device_of_results();
    Mirror mirror(schema_, arguments_);
    const std::vector<Value> on_cpu = call_on_cpu(mirror);
    for_each_written([&](oy_tensor* tensor) { mirror.write_back(tensor); });
    std::vector<Value> results;
    results.reserve(on_cpu.size());
    for (const Value& each : on_cpu) {
      results.push_back(map_tensors(each.get(), [&](oy_tensor* result) {
        Tensor moved = mirror.result_on(target, slot_, result);
        kHooks.inherit_history(table_.op, moved.get(), result);
        return moved.release();
      }));
    }
    return results;
  }

  const Table& table_;
  const Schema& schema_;
  const std::span<const oy_value> arguments_;
  const Stop stop_;
  const oy_device device_;
  const std::shared_ptr<const DeviceSlot> slot_;
};

}  // namespace

oy_error* cpu_fallback(const oy_call* call, const oy_value* arguments, oy_value* results) {
  return guarded([&] {
    std::vector<Value> made = Fallback(Frame::from(call), arguments).run();
    std::transform(made.begin(), made.end(), results, [](Value& each) { return each.release(); });
  });
}

}  // namespace opyard::core
