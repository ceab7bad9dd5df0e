// The CUDA runtime as the rest of the plugin uses it: checked, and on the right device.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <opyard/cxx/error.hpp>

namespace opyard {
class Call;
}  // namespace opyard

namespace opyard::cuda {

// Throws an Error that says "cannot <action>" and gives CUDA's reason.
void check(cudaError_t status, const char* action);

// For calls that free something, and have nobody to tell. They fail only once the device has, which
// the next synchronisation reports, or while the process exits.
inline void unreported(cudaError_t /*status*/) noexcept {}

int attribute_of(int device, cudaDeviceAttr attribute);

// Makes a device's primary context this thread's current one, and then restores the one before. A
// thread that had none keeps it. Throws in a process that may not use CUDA: see process.hpp.
class [[nodiscard]] CurrentDevice {
 public:
  explicit CurrentDevice(int device);
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

 private:
  void* before_ = nullptr;  // a CUcontext
};

// Where one call's work goes. Its device is current for as long as it lives.
class Queue {
 public:
  Queue(const Call& call, int device);
  // For the driver's functions, which may not call back into the host, and so cannot make room.
  Queue(int device, cudaStream_t stream) : current_(device), device_(device), stream_(stream) {}

  int device() const noexcept { return device_; }
  cudaStream_t stream() const noexcept { return stream_; }

  void copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) const;
  void clear(void* to, size_t bytes) const;

  // Gives `attempt()`. If that throws OY_OUT_OF_MEMORY, this empties the host's cache of blocks,
  // which waits for the device, and tries once more. It is for whatever takes GPU memory without
  // asking the host: the start of a library, or the first launch of a kernel, which loads it.
  template <class Attempt>
  decltype(auto) retry_with_room(const Attempt& attempt) const {
    try {
      return attempt();
    } catch (const Error& error) {
      if (!made_room_after(error)) throw;
    }
    return attempt();
  }

 private:
  bool made_room_after(const Error& error) const;

  CurrentDevice current_;
  int device_;
  cudaStream_t stream_;
  const oy_call* call_ = nullptr;
};

}  // namespace opyard::cuda
