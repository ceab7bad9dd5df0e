// What a backend's kernel is promised beyond the schema: one device, a stream, and strided tensors.
#pragma once

#include <opyard/device.h>

#include <optional>
#include <vector>

#include "core/registry/running_device.hpp"
#include "core/registry/table.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {

// The device of the backend `key`, with the index of the first argument that is of its type.
oy_device device_of_call(const Table& table, Traits key, const oy_value* arguments);

// Whether the kernel takes tensors of several devices, or else leaves that to those that it calls.
bool takes_mixed_devices(const Kernel& kernel);

// Says which argument is where, if they are not all on the call's device.
std::optional<std::string> describe_mixed_devices(const Table& table, oy_device of_call,
                                                  const oy_value* arguments);

// The arguments as this kernel must get them, and its stream.
class DeviceCall {
 public:
  DeviceCall(const Table& table, const Kernel& kernel, Traits key, const oy_value* arguments);
  DeviceCall(const DeviceCall&) = delete;
  DeviceCall& operator=(const DeviceCall&) = delete;
  ~DeviceCall();

  const oy_value* arguments() const { return replaced_.empty() ? given_ : replaced_.data(); }
  void* stream() const { return stream_; }

 private:
  // `needs` picks tensors, and `make` gives what stands for each.
  template <class Needs, class Make>
  void replace(size_t index, const Needs& needs, const Make& make);
  void convert_layouts(const Kernel& kernel);

  const Table& table_;
  const oy_value* given_;
  std::vector<oy_value> replaced_;
  std::vector<Value> owned_;
  void* stream_ = nullptr;
  std::optional<RunningDevice> running_;
  const oy_stream* must_finish_ = nullptr;  // if its work may use memory that it does not guard
};

}  // namespace opyard::core
