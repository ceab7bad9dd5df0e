// An added device type that has a driver, and its devices.
#pragma once

#include <opyard/device.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/device/allocator.hpp"
#include "core/device/driver.hpp"
#include "core/device/streams.hpp"
#include "core/support/forks.hpp"
#include "core/support/policy.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

struct DeviceContext {
  DeviceContext(const oy_device_driver& table, int32_t index, std::string name)
      : driver(table, index, std::move(name)) {}

  const Driver driver;
  Streams streams{driver};
  CachingAllocator allocator{driver, streams};
};

struct FallbackCounts {
  uint64_t calls = 0;
  uint64_t declines = 0;
  uint64_t bytes_to_host = 0;
  uint64_t bytes_to_device = 0;
};

class Backend {
 public:
  // `owner` is for errors: `plugin "cuda"`.
  Backend(std::string name, std::string owner, std::shared_ptr<const oy_device_driver> driver,
          CpuFallback policy);

  // Each of these three starts the type if need be, or throws the reason why it cannot start.
  int32_t device_count();
  oy_device_info describe(int32_t index);
  // A device gets its first stream only here, so that listing devices claims none.
  DeviceContext& device(int32_t index) {
    DeviceContext* ready = index == 0 ? first_.load(std::memory_order_acquire) : nullptr;
    return ready != nullptr ? *ready : find_or_open(index);
  }

  // Hears of a call that is about to pass through the host.
  using Listener = std::function<void(const std::string& op, std::span<const oy_value> arguments)>;
  // For an audit, before the type starts: `driver` takes the vendor's place for good, and
  // `listener`, until it is replaced by an empty one, that of the policy.
  void stand_in(const oy_device_driver& driver) { table_ = &driver; }
  void listen(Listener listener) { listener_ = std::move(listener); }
  const Listener& listener() const { return listener_; }

  const std::string& name() const { return name_; }
  const std::string& owner() const { return owner_; }
  bool splits_blocks() const { return may_split_blocks(*table_); }
  bool has_opaque_blocks() const { return (table_->flags & OY_DRIVER_OPAQUE_BLOCKS) != 0; }
  int32_t dlpack_type() const { return static_cast<int32_t>(table_->dlpack_type); }
  CpuFallback fallback_policy() const { return policy_; }

  // Whether it is the operator's first.
  bool count_fallback(const std::string& op, const FallbackCounts& more);
  std::map<std::string, FallbackCounts> fallback_counts() const;

 private:
  struct Place {
    std::atomic<DeviceContext*> ready{nullptr};
    std::unique_ptr<DeviceContext> owned;
  };

  void start();
  void require_index(int32_t index);
  DeviceContext& find_or_open(int32_t index);

  const std::string name_;
  const std::string owner_;
  const std::shared_ptr<const oy_device_driver> driver_;
  const oy_device_driver* table_ = driver_.get();
  const CpuFallback policy_;
  Listener listener_;

  std::once_flag started_;
  std::optional<Error> cannot_start_;
  std::vector<Place> devices_;
  std::atomic<DeviceContext*> first_{nullptr};  // a shortcut to device 0, once it is open

  mutable Mutex mutex_;
  std::map<std::string, FallbackCounts> fallback_counts_;
};

// Throws if the type has no driver.
Backend& backend_of(const DeviceSlot& slot);

// The one that this thread has selected on the device, or else the default one.
oy_stream& current_stream(const DeviceSlot& slot, DeviceContext& device);

}  // namespace opyard::core
