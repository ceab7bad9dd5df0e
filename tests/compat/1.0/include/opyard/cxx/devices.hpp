// Using devices: their memory, streams and events. <opyard/device.h> has the details.
#pragma once

#include <opyard/device.h>

#include <cstdint>
#include <memory>
#include <opyard/cxx/error.hpp>
#include <opyard/cxx/operator.hpp>
#include <opyard/cxx/types.hpp>

namespace opyard {

using Stream = std::unique_ptr<oy_stream, void (*)(oy_stream*)>;
using Event = std::unique_ptr<oy_event, void (*)(oy_event*)>;

// A view of one device of one runtime.
class DeviceRef {
 public:
  DeviceRef(const RuntimeRef& runtime, Device device) noexcept
      : api_(runtime.host()->devices), runtime_(runtime.get()), device_(to_c(device)) {}

  oy_device_info info() const { return filled(api_->describe); }
  oy_memory_stats memory_stats() const { return filled(api_->memory_stats); }
  void empty_cache() const { check(api_->empty_cache(runtime_, device_)); }
  void synchronize() const { check(api_->synchronize(runtime_, device_)); }

  Stream new_stream() const {
    oy_stream* stream = nullptr;
    check(api_->stream_new(runtime_, device_, &stream));
    return {stream, api_->stream_free};
  }

  // Sends this thread's calls to the stream, or to the default one. Gives the one before.
  oy_stream* select(oy_stream* stream) const {
    oy_stream* before = nullptr;
    check(api_->stream_select(runtime_, device_, stream, &before));
    return before;
  }

  // Both act on this thread's stream.
  Event record() const {
    oy_event* event = nullptr;
    check(api_->event_record(runtime_, device_, &event));
    return {event, api_->event_free};
  }
  void wait_for(const Event& event) const {
    check(api_->event_wait(runtime_, device_, event.get()));
  }

 private:
  friend class StreamGuard;

  template <class Struct>
  Struct filled(oy_error* (*fill)(oy_runtime*, oy_device, Struct*)) const {
    Struct result{};
    result.struct_size = sizeof result;
    check(fill(runtime_, device_, &result));
    return result;
  }

  const oy_device_api* api_;
  oy_runtime* runtime_;
  oy_device device_;
};

// Selects a stream for this thread until it goes out of scope.
class [[nodiscard]] StreamGuard {
 public:
  StreamGuard(const DeviceRef& device, const Stream& stream)
      : device_(device), before_(device.select(stream.get())) {}
  StreamGuard(const StreamGuard&) = delete;
  StreamGuard& operator=(const StreamGuard&) = delete;
  ~StreamGuard() {
    oy_error* error =
        device_.api_->stream_select(device_.runtime_, device_.device_, before_, nullptr);
    if (error != nullptr) error->host->error_free(error);
  }

 private:
  DeviceRef device_;
  oy_stream* before_;
};

// How many devices of this one's type there are. Throws the reason if the type cannot start.
inline int32_t device_count(const RuntimeRef& runtime, Device device) {
  int32_t count = 0;
  check(runtime.host()->devices->count(runtime.get(), device.type, &count));
  return count;
}

}  // namespace opyard
