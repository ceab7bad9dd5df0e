// A thread's lane is the device and the stream of its latest call, with what calls there need.
//
// While the lane is open, these hold, and a call on it need not check them:
//  - the stream is the thread's current one on that device;
//  - the thread's failure account says that it has work in the stream;
//  - the thread is not capturing a graph;
//  - the thread is in no kernel of another edition of the device type.
// Whatever could change one of them closes the lane.
//
// A storage that bears the lane's ticket is on that device, and its lease knows that this thread
// and this stream use it.
#pragma once

#include <opyard/device.h>

#include <cstdint>
#include <memory>

#include "core/tensor/traits.hpp"

namespace opyard::core {

struct DeviceSlot;

struct Lane {
  static constexpr Traits kClosed = ~Traits{0};

  bool is_open() const noexcept { return key != kClosed; }
  bool leads_to(const DeviceSlot* type, int32_t device_index) const noexcept {
    return is_open() && slot == type && index == device_index;
  }
  // It keeps its ticket, which is good again if it reopens on the same stream.
  void close() noexcept { key = kClosed; }

  Traits key = kClosed;  // of the device type
  uint64_t ticket = 0;   // no other thread or stream ever has the same
  void* native_stream = nullptr;
  DTypeBits other_dtypes = 0;  // as in DeviceSlot
  int32_t index = 0;
  uint64_t known_failures = 0;  // as note_work() gives them while it is open
  size_t entry = 0;             // of the device type, in each dispatch table

  // These two are followed only in a call that holds the device type.
  const oy_stream* stream = nullptr;
  const DeviceSlot* slot = nullptr;
  std::weak_ptr<const void> reserved;  // keeps another DeviceSlot from getting that address
};

}  // namespace opyard::core
