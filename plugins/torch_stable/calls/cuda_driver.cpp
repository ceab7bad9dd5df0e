#include "torch_stable/calls/cuda_driver.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "common/fail.hpp"

namespace opyard::torch_stable {
namespace {

void* driver_function(const char* name) {
  static void* const driver = [] {
    if (void* handle = dlopen("libcuda.so.1", RTLD_NOW)) return handle;
    common::fail(OY_NOT_FOUND, "NVIDIA's driver, libcuda.so.1, cannot be loaded. Install it.");
  }();
  if (void* function = dlsym(driver, name)) return function;
  common::fail(OY_NOT_FOUND, "NVIDIA's driver lacks {}. Upgrade it.", name);
}

template <class... Args>
class DriverFunction {
 public:
  explicit DriverFunction(const char* name)
      : name_(name), function_(reinterpret_cast<int (*)(Args...)>(driver_function(name))) {}

  int unchecked(Args... args) const noexcept { return function_(args...); }

  void operator()(Args... args) const {
    if (const int status = function_(args...)) {
      common::fail(OY_KERNEL_FAILED, "{} failed: {}", name_, describe_cuda_status(status));
    }
  }

 private:
  const char* name_;
  int (*function_)(Args...);
};

// Contexts, streams and events are pointers.
struct Driver {
  static const Driver& get() {
    static const Driver driver;
    return driver;
  }

  DriverFunction<unsigned> start{"cuInit"};
  DriverFunction<int*, int> device{"cuDeviceGet"};
  DriverFunction<void**, int> retain_primary_context{"cuDevicePrimaryCtxRetain"};
  DriverFunction<void**> current_context{"cuCtxGetCurrent"};
  DriverFunction<void*> set_context{"cuCtxSetCurrent"};
  DriverFunction<void**, unsigned> new_event{"cuEventCreate"};
  DriverFunction<void*, void*> record_event{"cuEventRecord"};
  DriverFunction<void*> free_event{"cuEventDestroy_v2"};
  DriverFunction<void**, unsigned, int> new_stream{"cuStreamCreateWithPriority"};
  DriverFunction<void*, void*, unsigned> wait_for_event{"cuStreamWaitEvent"};
  DriverFunction<void*> synchronize{"cuStreamSynchronize"};
  DriverFunction<int, const char**> status_text{"cuGetErrorString"};
};

// What the process makes once for each key, and never frees.
template <class Key>
class Kept {
 public:
  template <class Make>
  void* get(const Key& key, const Make& make) {
    const std::lock_guard lock(mutex_);
    void*& handle = handles_[key];
    if (handle == nullptr) make(&handle);
    return handle;
  }

 private:
  std::mutex mutex_;
  std::map<Key, void*> handles_;
};

void* primary_context(int32_t gpu) {
  static auto& contexts = *new Kept<int32_t>;
  return contexts.get(gpu, [&](void** context) {
    int device = 0;
    Driver::get().start(0);
    Driver::get().device(&device, gpu);
    Driver::get().retain_primary_context(context, device);
  });
}

// A library that does not link cuBLAS opens it by one of these names.
template <class... Args>
void call_blas(void* library, const char* name, Args... args) {
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  for (const int flags : {RTLD_NOW | RTLD_NOLOAD, RTLD_NOW}) {
    for (const char* file : {"libcublas.so.13", "libcublas.so.12"}) {
      void* blas = function == nullptr ? dlopen(file, flags) : nullptr;
      if (blas != nullptr) function = dlsym(blas, name);
    }
  }
  if (function == nullptr) {
    common::fail(OY_NOT_FOUND, "cuBLAS is not found. Add its folder to LD_LIBRARY_PATH.");
  }
  if (const int status = reinterpret_cast<int (*)(Args...)>(function)(args...)) {
    common::fail(OY_KERNEL_FAILED, "{} failed with the status {}.", name, status);
  }
}

thread_local int32_t current_gpu = -1;

}  // namespace

CurrentGpu::CurrentGpu(int32_t index) : index_before_(current_gpu) {
  primary_context(index);  // which starts the driver
  Driver::get().current_context(&context_before_);
  change_to(index);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has opened the driver
CurrentGpu::~CurrentGpu() {
  Driver::get().set_context.unchecked(context_before_);
  current_gpu = index_before_;
}

int32_t CurrentGpu::index() noexcept { return std::max(current_gpu, 0); }

bool CurrentGpu::is_chosen() noexcept { return current_gpu >= 0; }

void CurrentGpu::change_to(int32_t index) {
  Driver::get().set_context(primary_context(index));
  current_gpu = index;
}

void* default_cuda_stream() noexcept {
  return reinterpret_cast<void*>(1);  // NOLINT(performance-no-int-to-ptr): CU_STREAM_LEGACY
}

void order_streams(int32_t gpu, void* first, void* then) {
  constexpr unsigned kWithoutTiming = 2;
  const CurrentGpu current(gpu);
  const Driver& driver = Driver::get();
  void* event = nullptr;
  driver.new_event(&event, kWithoutTiming);
  try {
    driver.record_event(event, first);
    driver.wait_for_event(then, event, 0);
  } catch (...) {
    driver.free_event.unchecked(event);
    throw;
  }
  driver.free_event(event);
}

void synchronize_stream(int32_t gpu, void* stream) {
  const CurrentGpu current(gpu);
  Driver::get().synchronize(stream);
}

void* pooled_stream(int32_t gpu, bool is_urgent) {
  constexpr unsigned kNonBlocking = 1;
  static auto& streams = *new Kept<std::pair<int32_t, bool>>;
  return streams.get({gpu, is_urgent}, [&](void** stream) {
    const CurrentGpu current(gpu);
    Driver::get().new_stream(stream, kNonBlocking, is_urgent ? -1 : 0);
  });
}

void* blas_handle(void* library, int32_t gpu, void* stream) {
  // A new thread mostly has the id of one that has ended, and so takes over its handles.
  static auto& handles = *new Kept<std::tuple<void*, int32_t, std::thread::id>>;
  const CurrentGpu current(gpu);
  void* handle = handles.get({library, gpu, std::this_thread::get_id()},
                             [&](void** made) { call_blas(library, "cublasCreate_v2", made); });
  call_blas(library, "cublasSetStream_v2", handle, stream);
  return handle;
}

std::string describe_cuda_status(int32_t status) {
  const std::string number = "CUDA error " + std::to_string(status);
  try {
    const char* text = nullptr;
    Driver::get().status_text.unchecked(status, &text);
    return text != nullptr ? number + ", " + text : number;
  } catch (const Error& error) {
    return number + ". " + error.what();
  }
}

}  // namespace opyard::torch_stable
