#include "cuda/driver.hpp"

#include <algorithm>
#include <cstdio>
#include <string>

#include "common/fail.hpp"
#include "cuda/graph.hpp"
#include "cuda/kernels/kernels.hpp"
#include "cuda/process.hpp"
#include "cuda/runtime.hpp"

namespace opyard::cuda {
namespace {

// The table's `self`.
struct Self {
  const oy_host* host;
  std::shared_ptr<Waiter> waiter;
};

// Turns a function that throws into an entry of the table.
template <auto kFunction, class... Args>
oy_error* reported(void* self, Args... args) noexcept {
  const Self& state = *static_cast<Self*>(self);
  try {
    if constexpr (std::is_invocable_v<decltype(kFunction), Args...>) {
      kFunction(args...);
    } else {
      kFunction(*state.waiter, args...);
    }
    return nullptr;
  } catch (...) {
    return detail::caught_error(state.host, OY_KERNEL_FAILED);
  }
}

template <class Handle, cudaError_t (*kFree)(Handle)>
void freed(void* /*self*/, int32_t index, void* handle) noexcept {
  try {
    const CurrentDevice current(index);
    unreported(kFree(static_cast<Handle>(handle)));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): as for unreported()
  }
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
}

// CUDA gives one status for a driver that is too old and for none at all.
std::string advice_on(cudaError_t status) {
  if (status == cudaErrorNoDevice) return ". Check nvidia-smi and $CUDA_VISIBLE_DEVICES";
  if (status == cudaErrorInitializationError) {
    return ". If this process was forked after another library had started CUDA, fork earlier, or "
           "spawn it instead";
  }
  if (status != cudaErrorInsufficientDriver) return "";
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "read the driver's version");
  const std::string found = driver == 0 ? "No NVIDIA driver was found (libcuda.so.1)"
                                        : "The NVIDIA driver is for CUDA " + version_text(driver);
  return ". " + found + ": install one for CUDA " + version_text(CUDART_VERSION) + " or later";
}

int architecture_of(int device) {
  return 10 * attribute_of(device, cudaDevAttrComputeCapabilityMajor) +
         attribute_of(device, cudaDevAttrComputeCapabilityMinor);
}

void start(int32_t* device_count) {
  require_cuda();
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) {
    common::fail(OY_NOT_FOUND, "{} ({}){}", cudaGetErrorString(status), cudaGetErrorName(status),
                 advice_on(status));
  }
  watch_process();
  // Failing now lets the device "auto" go on to the next type.
  int newest = 0;
  for (int device = 0; device < count; ++device) newest = std::max(newest, architecture_of(device));
  if (newest < kernels::oldest_architecture()) {
    common::fail(OY_NOT_FOUND,
                 "the newest GPU here is sm_{}, but the kernels need sm_{} or later. Rebuild with "
                 "-DCMAKE_CUDA_ARCHITECTURES={}",
                 newest, kernels::oldest_architecture(), newest);
  }
  *device_count = count;
}

void describe(int32_t index, oy_device_info* info) {
  require_cuda();
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "read the properties of the GPU");
  constexpr int kLongest = sizeof info->name - 1;
  (void)std::snprintf(info->name, sizeof info->name, "%.*s", kLongest, properties.name);
  info->memory_bytes = properties.totalGlobalMem;
}

void allocate(int32_t index, size_t bytes, void** block) {
  const CurrentDevice current(index);
  check(cudaMalloc(block, bytes), "allocate GPU memory");
}

Queue queue_on(int32_t index, void* stream) { return {index, static_cast<cudaStream_t>(stream)}; }

void copy_bytes(const oy_copy* job) {
  const cudaMemcpyKind kind = job->kind == OY_COPY_TO_DEVICE ? cudaMemcpyHostToDevice
                              : job->kind == OY_COPY_TO_HOST ? cudaMemcpyDeviceToHost
                                                             : cudaMemcpyDeviceToDevice;
  queue_on(job->index, job->stream)
      .copy(static_cast<std::byte*>(job->to) + job->to_offset,
            static_cast<const std::byte*>(job->from) + job->from_offset, job->bytes, kind);
}

void synchronize(Waiter& waiter, int32_t index, void* stream) {
  waiter.wait(queue_on(index, stream));
}

void stream_new(Waiter& waiter, int32_t index, void** stream) {
  *stream = new_stream(waiter, index);
}

void event_record(int32_t index, void* stream, void** event) {
  const Queue queue = queue_on(index, stream);
  cudaEvent_t made = nullptr;
  check(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "create an event");
  const cudaError_t status = cudaEventRecord(made, queue.stream());
  if (status != cudaSuccess) unreported(cudaEventDestroy(made));
  check(status, "record an event");
  *event = made;
}

// Work that has failed counts as done. The error stays, for the next synchronisation.
int event_is_done(void* /*self*/, int32_t index, void* event) noexcept {
  try {
    const CurrentDevice current(index);
    return static_cast<int>(cudaEventQuery(static_cast<cudaEvent_t>(event)) != cudaErrorNotReady);
  } catch (const std::exception&) {
    return 1;
  }
}

void stream_wait(int32_t index, void* stream, void* event) {
  const Queue queue = queue_on(index, stream);
  check(cudaStreamWaitEvent(queue.stream(), static_cast<cudaEvent_t>(event), 0),
        "make a stream wait for an event");
}

void graph_begin(Waiter& waiter, int32_t index, void* stream, void** graph, void** capturing) {
  auto* made = new Graph(waiter, queue_on(index, stream));
  *graph = made;
  *capturing = made->capturing_stream();
}

void graph_end(int32_t /*index*/, void* graph) { static_cast<Graph*>(graph)->end(); }
void graph_launch(int32_t /*index*/, void* graph) { static_cast<Graph*>(graph)->launch(); }

}  // namespace

void free_stream(Waiter& waiter, int32_t index, void* stream) noexcept {
  if (!may_use_cuda()) return;  // after a fork, a thread that is gone may hold the waiter's lock
  void* record = waiter.forget(static_cast<cudaStream_t>(stream));
  freed<cudaStream_t, cudaStreamDestroy>(nullptr, index, stream);
  if (record != nullptr) freed<void*, cudaFree>(nullptr, index, record);
}

// Non-blocking, so that what the program does on CUDA's legacy stream does not hold it up.
cudaStream_t new_stream(Waiter& waiter, int32_t index) {
  const CurrentDevice current(index);
  cudaStream_t made = nullptr;
  check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), "create a stream");
  try {
    waiter.add(Queue(index, made));
  } catch (...) {
    free_stream(waiter, index, made);
    throw;
  }
  return made;
}

oy_device_driver make_driver(const oy_host* host, std::shared_ptr<Waiter> waiter, bool has_graphs) {
  oy_device_driver driver{};
  driver.self = new Self{host, std::move(waiter)};
  driver.destroy = [](void* self) { delete static_cast<Self*>(self); };
  driver.allocate = reported<allocate>;
  driver.release = freed<void*, cudaFree>;
  driver.copy = reported<copy_bytes>;
  driver.start = reported<start>;
  driver.describe = reported<describe>;
  driver.synchronize = reported<synchronize>;
  driver.stream_new = reported<stream_new>;
  driver.stream_free = [](void* self, int32_t index, void* stream) {
    free_stream(*static_cast<Self*>(self)->waiter, index, stream);
  };
  driver.event_record = reported<event_record>;
  driver.event_is_done = event_is_done;
  driver.stream_wait = reported<stream_wait>;
  driver.event_free = freed<cudaEvent_t, cudaEventDestroy>;
  driver.dlpack_type = 2;  // kDLCUDA
  if (!has_graphs) return driver;
  driver.graph_begin = reported<graph_begin>;
  driver.graph_end = reported<graph_end>;
  driver.graph_launch = reported<graph_launch>;
  driver.graph_free = [](void* /*self*/, int32_t /*index*/, void* graph) {
    delete static_cast<Graph*>(graph);
  };
  return driver;
}

}  // namespace opyard::cuda
