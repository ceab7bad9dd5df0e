#include "cuda/runtime.hpp"

#include <algorithm>
#include <array>
#include <opyard/cxx/devices.hpp>
#include <opyard/cxx/kernel.hpp>

#include "common/fail.hpp"
#include "cuda/process.hpp"

namespace opyard::cuda {
namespace {

template <class Function>
Function* driver_function(const char* name) {
  constexpr unsigned kApiVersion = 12000;
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, kApiVersion, cudaEnableDefault, nullptr),
        "look up a function of the NVIDIA driver");
  if (function == nullptr) {
    common::fail(OY_NOT_FOUND, "the NVIDIA driver lacks {}: install a newer one", name);
  }
  return reinterpret_cast<Function*>(function);
}

// Only the driver's own API knows contexts, and the plugin does not link it.
class Contexts {
 public:
  static const Contexts& api() {
    static const Contexts instance;
    return instance;
  }

  // Null for a thread that has none.
  void* current() const {
    void* context = nullptr;
    return get_(&context) == 0 ? context : nullptr;
  }

  // This fails only if the context's owner has destroyed it meanwhile.
  void restore(void* context) const noexcept { set_(context); }

 private:
  int (*get_)(void**) = driver_function<int(void**)>("cuCtxGetCurrent");
  int (*set_)(void*) = driver_function<int(void*)>("cuCtxSetCurrent");
};

// After one of these, every later call in the process fails too.
bool is_sticky(cudaError_t status) {
  constexpr std::array kSticky = {
      cudaErrorIllegalAddress,      cudaErrorLaunchTimeout,      cudaErrorAssert,
      cudaErrorHardwareStackError,  cudaErrorIllegalInstruction, cudaErrorMisalignedAddress,
      cudaErrorInvalidAddressSpace, cudaErrorInvalidPc,          cudaErrorLaunchFailure,
      cudaErrorECCUncorrectable};
  return std::ranges::find(kSticky, status) != kSticky.end();
}

const char* runtime_advice(cudaError_t status) {
  if (status == cudaErrorNoKernelImageForDevice) {
    return ". Rebuild the cuda plugin with this GPU in CMAKE_CUDA_ARCHITECTURES";
  }
  if (status == cudaErrorStreamCaptureUnsupported) {
    return ". This operator waits for a value, which a CUDA graph cannot do";
  }
  if (!is_sticky(status)) return "";
  return ". An earlier kernel, of opyard or of another library, has failed on the GPU. CUDA now "
         "refuses all work there, and the tensors on it are lost: restart the process. To find the "
         "kernel, run with CUDA_LAUNCH_BLOCKING=1 or under compute-sanitizer";
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) [[likely]] {
    return;
  }
  common::fail(status == cudaErrorMemoryAllocation ? OY_OUT_OF_MEMORY : OY_KERNEL_FAILED,
               "cannot {}: {} ({}){}", action, cudaGetErrorString(status), cudaGetErrorName(status),
               runtime_advice(status));
}

int attribute_of(int device, cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, device), "read an attribute of the GPU");
  return value;
}

// The number of the current device does not tell enough: another library may have a context of its
// own there, in which the plugin's streams are not valid.
CurrentDevice::CurrentDevice(int device) {
  // The primary context that this thread selected last. While it stays, one question is enough.
  thread_local struct {
    int device = -1;
    void* context = nullptr;
  } last;

  require_cuda();
  void* const current = Contexts::api().current();
  if (device == last.device && current == last.context) [[likely]] {
    return;
  }
  check(cudaSetDevice(device), "select the GPU");
  last = {device, Contexts::api().current()};
  if (current != last.context) before_ = current;
}

CurrentDevice::~CurrentDevice() {
  if (before_ != nullptr) Contexts::api().restore(before_);
}

Queue::Queue(const Call& call, int device)
    : Queue(device, static_cast<cudaStream_t>(call.stream())) {
  call_ = call.get();
}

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
