#include "core/device/backend.hpp"

#include <cstdio>
#include <utility>

#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/support/float_mode.hpp"
#include "core/support/text.hpp"
#include "core/tensor/device_names.hpp"

namespace opyard::core {

Backend::Backend(std::string name, std::string owner,
                 std::shared_ptr<const oy_device_driver> driver, CpuFallback policy)
    : name_(std::move(name)),
      owner_(std::move(owner)),
      driver_(std::move(driver)),
      policy_(policy) {}

void Backend::start() {
  const KeptFloatMode float_mode;  // a driver loads its libraries now
  const ForkDelay starting;
  try {
    int32_t count = 1;
    if (table_->start != nullptr) check(table_->start(table_->self, &count));
    if (count <= 0) fail(OY_NOT_FOUND, "its driver found no device.");
    devices_ = std::vector<Place>(count);
  } catch (const std::exception& reason) {
    cannot_start_.emplace(OY_NOT_FOUND, fmt::format("cannot start the device type \"{}\" of {}: {}",
                                                    name_, owner_, reason.what()));
  }
}

int32_t Backend::device_count() {
  std::call_once(started_, &Backend::start, this);
  if (cannot_start_) throw Error(*cannot_start_);
  return static_cast<int32_t>(devices_.size());
}

void Backend::require_index(int32_t index) {
  const int32_t count = device_count();
  if (index >= 0 && index < count) return;
  fail(OY_OUT_OF_RANGE, "there is no device {}:{}. {} found {}, numbered from 0.", name_, index,
       owner_, count_of(count, "device"));
}

oy_device_info Backend::describe(int32_t index) {
  require_index(index);
  oy_device_info info{sizeof info};
  if (table_->describe != nullptr) check(table_->describe(table_->self, index, &info));
  if (info.name[0] == '\0') std::snprintf(info.name, sizeof info.name, "%s", name_.c_str());
  info.name[sizeof info.name - 1] = '\0';
  return info;
}

DeviceContext& Backend::find_or_open(int32_t index) {
  require_index(index);
  Place& place = devices_[index];
  if (DeviceContext* ready = place.ready.load(std::memory_order_acquire)) return *ready;
  const std::lock_guard lock(mutex_);
  if (place.owned == nullptr) {
    place.owned =
        std::make_unique<DeviceContext>(*table_, index, fmt::format("{}:{}", name_, index));
    place.ready.store(place.owned.get(), std::memory_order_release);
    if (index == 0) first_.store(place.owned.get(), std::memory_order_release);
  }
  return *place.owned;
}

bool Backend::count_fallback(const std::string& op, const FallbackCounts& more) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_first] = fallback_counts_.try_emplace(op);
  FallbackCounts& counts = entry->second;
  counts.calls += more.calls;
  counts.declines += more.declines;
  counts.bytes_to_host += more.bytes_to_host;
  counts.bytes_to_device += more.bytes_to_device;
  return is_first;
}

std::map<std::string, FallbackCounts> Backend::fallback_counts() const {
  const std::lock_guard lock(mutex_);
  return fallback_counts_;
}

Backend& backend_of(const DeviceSlot& slot) {
  if (slot.backend == nullptr) {
    fail(OY_NOT_IMPLEMENTED,
         "the device type \"{}\" has no driver, so the host can neither allocate nor copy there. "
         "Give it one in oy_device_type.driver.",
         device_type_name(slot.type));
  }
  return *slot.backend;
}

oy_stream& current_stream(const DeviceSlot& slot, DeviceContext& device) {
  for (oy_stream* selected : Runtime::from(slot.runtime.get()).this_thread().streams) {
    if (selected->all == &device.streams) return *selected;
  }
  return device.streams.default_stream();
}

}  // namespace opyard::core
