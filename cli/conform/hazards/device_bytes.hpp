// A device's memory as plain bytes, which need nothing but its driver.
#pragma once

#include <optional>
#include <opyard/cxx/devices.hpp>
#include <span>

#include "cli/conform/hazards/head_start.hpp"

namespace opyard::cli::conform {

class DeviceBytes {
 public:
  DeviceBytes(const RuntimeRef& runtime, Device device) : runtime_(runtime), device_(device) {}

  const RuntimeRef& runtime() const { return runtime_; }
  Device device() const { return device_; }
  DeviceRef api() const { return {runtime_, device_}; }
  bool has_streams() const;

  Tensor allocate(int64_t count) const;
  // These two wait for the device.
  Tensor upload(const Tensor& bytes) const;
  static Tensor download(const Tensor& bytes);

  // Of contiguous tensors. It waits unless both are on the device.
  static void copy(const Tensor& to, const Tensor& from);
  // On cpu. They differ for each seed, and no shift by a power of two matches them.
  static Tensor pattern(int64_t count, uint64_t seed);
  static Tensor slice(const Tensor& bytes, int64_t first, int64_t count);

 private:
  RuntimeRef runtime_;
  Device device_;
};

// Work that keeps the thread's stream busy while the calls after it are made.
class Backlog {
 public:
  explicit Backlog(const DeviceBytes& device);

  void enqueue();
  // To be called once the calls are made, as threads are slower to wake until then.
  void end() { head_start_.reset(); }

 private:
  Tensor from_;
  Tensor to_;
  std::optional<HeadStart> head_start_;
};

}  // namespace opyard::cli::conform
