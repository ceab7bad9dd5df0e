// The CUDA runtime as the rest of the plugin uses it: checked, and on the right device.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace opyard::cuda {

// Throws an Error that says "cannot <action>" and gives CUDA's reason.
void check(cudaError_t status, const char* action);

// For calls that free something, and have nobody to tell. They fail only once the device has, which
// the next synchronisation reports, or while the process exits.
inline void unreported(cudaError_t /*status*/) noexcept {}

int attribute_of(int device, cudaDeviceAttr attribute);

// Makes a device this thread's current one, until it goes out of scope.
class [[nodiscard]] CurrentDevice {
 public:
  explicit CurrentDevice(int device);
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

 private:
  static constexpr int kNone = -1;
  int before_ = kNone;
};

// Where one call's work goes. Its device is current for as long as it lives.
class Queue {
 public:
  Queue(int device, void* stream)
      : current_(device), device_(device), stream_(static_cast<cudaStream_t>(stream)) {}

  int device() const noexcept { return device_; }
  cudaStream_t stream() const noexcept { return stream_; }

  void copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) const;
  void clear(void* to, size_t bytes) const;

 private:
  CurrentDevice current_;
  int device_;
  cudaStream_t stream_;
};

}  // namespace opyard::cuda
