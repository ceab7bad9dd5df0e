#include "cuda/runtime.hpp"

#include <opyard/cxx/devices.hpp>
#include <opyard/cxx/kernel.hpp>

#include "common/fail.hpp"

namespace opyard::cuda {
namespace {

// Only the driver's own API can tell without making a context, and the plugin does not link it.
bool thread_has_context() {
  using GetCurrent = int (*)(void** context);
  static const auto get_current = [] {
    constexpr unsigned kApiVersion = 12000;
    void* function = nullptr;
    check(cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", &function, kApiVersion,
                                           cudaEnableDefault, nullptr),
          "look up cuCtxGetCurrent");
    return reinterpret_cast<GetCurrent>(function);
  }();
  void* context = nullptr;
  return get_current != nullptr && get_current(&context) == 0 && context != nullptr;
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) [[likely]] {
    return;
  }
  const char* advice = status == cudaErrorNoKernelImageForDevice
                           ? ". Rebuild the cuda plugin with this GPU in CMAKE_CUDA_ARCHITECTURES"
                           : "";
  common::fail(status == cudaErrorMemoryAllocation ? OY_OUT_OF_MEMORY : OY_KERNEL_FAILED,
               "cannot {}: {} ({}){}", action, cudaGetErrorString(status), cudaGetErrorName(status),
               advice);
}

int attribute_of(int device, cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, device), "read an attribute of the GPU");
  return value;
}

// A thread that has not used CUDA yet reports device 0. Going back to that would make a context
// there, which takes memory on a GPU that the program may never use.
CurrentDevice::CurrentDevice(int device) {
  int current = kNone;
  if (thread_has_context()) check(cudaGetDevice(&current), "find the current GPU");
  if (current == device) return;
  check(cudaSetDevice(device), "select the GPU");
  before_ = current;
}

CurrentDevice::~CurrentDevice() {
  if (before_ != kNone) unreported(cudaSetDevice(before_));
}

Queue::Queue(const Call& call, int device) : Queue(device, call.stream()) { call_ = call.get(); }

bool Queue::made_room_after(const Error& error) const {
  if (error.code() != OY_OUT_OF_MEMORY || call_ == nullptr) return false;
  DeviceRef({call_->host, call_->op->runtime}, {OY_DEVICE_CUDA, device_}).empty_cache();
  return true;
}

void Queue::copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) const {
  check(cudaMemcpyAsync(to, from, bytes, kind, stream_), "copy memory");
}

void Queue::clear(void* to, size_t bytes) const {
  check(cudaMemsetAsync(to, 0, bytes, stream_), "clear memory");
}

}  // namespace opyard::cuda
