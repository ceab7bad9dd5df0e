#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "tests/plugins/cuda/stand_in/machine.hpp"

struct CUstream_st {
  explicit CUstream_st(int device) : device(device) {}

  void run_until(uint64_t position) {
    while (finished < position && !pending.empty()) {
      const std::function<void()> work = std::move(pending.front());
      pending.pop_front();
      work();
      ++finished;
    }
  }
  uint64_t end() const { return finished + pending.size(); }
  void drain() { run_until(end()); }

  int device;
  uint64_t finished = 0;
  std::deque<std::function<void()>> pending;
};

struct CUevent_st {
  int device;
  std::shared_ptr<CUstream_st> stream;
  uint64_t position = 0;
};

namespace opyard::stand_in {
namespace {

constexpr int kDevices = 2;

struct Block {
  size_t bytes;
  int device;
};

struct State {
  std::mutex mutex;
  std::map<const std::byte*, Block> blocks;
  std::array<size_t, kDevices> used{};
  std::map<cudaStream_t, std::shared_ptr<CUstream_st>> streams;
  std::array<std::shared_ptr<CUstream_st>, kDevices> legacy_streams = {
      std::make_shared<CUstream_st>(0), std::make_shared<CUstream_st>(1)};
};

// Never destroyed: a runtime may close while the process exits.
State& state() {
  static auto* const instance = new State;
  return *instance;
}

thread_local int current_device = 0;
thread_local bool has_context = false;

// Null unless it is a live stream of the current device.
std::shared_ptr<CUstream_st> find_stream(cudaStream_t stream) {
  if (stream == nullptr) return state().legacy_streams.at(current_device);
  const auto found = state().streams.find(stream);
  if (found == state().streams.end() || stream->device != current_device) return nullptr;
  return found->second;
}

template <class Use>
cudaError_t with_stream(cudaStream_t stream, const Use& use) {
  const std::scoped_lock lock(state().mutex);
  const auto found = find_stream(stream);
  if (found == nullptr) return cudaErrorInvalidResourceHandle;
  use(found);
  return cudaSuccess;
}

cudaError_t push(cudaStream_t stream, std::function<void()> work, int64_t& counter) {
  return with_stream(stream, [&](const auto& found) {
    constexpr size_t kLongestQueue = 1024;
    if (found->pending.size() == kLongestQueue) found->drain();
    found->pending.push_back(std::move(work));
    ++counter;
  });
}

int get_current_context(void** context) {
  *context = has_context ? &state() : nullptr;
  return 0;
}

}  // namespace

Machine* stand_in_machine() {
  static Machine instance;
  return &instance;
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  return push(stream, std::move(work), machine().launches);
}

bool is_device_memory(const void* first, size_t bytes) {
  const std::scoped_lock lock(state().mutex);
  const auto* begin = static_cast<const std::byte*>(first);
  const auto after = state().blocks.upper_bound(begin);
  if (after == state().blocks.begin()) return false;
  const auto& [base, block] = *std::prev(after);
  return block.device == current_device && begin + bytes <= base + block.bytes;
}

}  // namespace opyard::stand_in

using namespace opyard::stand_in;

const char* cudaGetErrorName(cudaError_t error) {
  if (error == cudaErrorMemoryAllocation) return "cudaErrorMemoryAllocation";
  if (error == cudaErrorInsufficientDriver) return "cudaErrorInsufficientDriver";
  if (error == cudaErrorNoDevice) return "cudaErrorNoDevice";
  if (error == cudaErrorIllegalAddress) return "cudaErrorIllegalAddress";
  if (error == cudaErrorInvalidResourceHandle) return "cudaErrorInvalidResourceHandle";
  return "cudaErrorInvalidValue, or the like";
}

const char* cudaGetErrorString(cudaError_t /*error*/) { return "the stand-in for CUDA refused"; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = machine().driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             void* /*status*/) {
  if (std::string_view(symbol) != "cuCtxGetCurrent") return cudaErrorInvalidValue;
  *function = reinterpret_cast<void*>(get_current_context);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return machine().start_status;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return cudaErrorInvalidDevice;
  const std::scoped_lock lock(state().mutex);
  current_device = device;
  has_context = true;
  machine().contexts |= 1U << static_cast<unsigned>(device);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  (void)std::snprintf(properties->name, sizeof properties->name, "Stand-in GPU %d", device);
  properties->totalGlobalMem = kMemoryBytes;
  return cudaSuccess;
}

// With one multiprocessor, grids are so small that threads soon have to loop.
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor   ? machine().architecture / 10
           : attribute == cudaDevAttrComputeCapabilityMinor ? machine().architecture % 10
                                                            : 1;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** block, size_t bytes) {
  const std::scoped_lock lock(state().mutex);
  size_t& used = state().used.at(current_device);
  if (bytes > kMemoryBytes - used || posix_memalign(block, 256, bytes) != 0) {
    return cudaErrorMemoryAllocation;
  }
  // NaN in every floating-point dtype. Huge blocks stay untouched, and so take no memory.
  std::memset(*block, 0xFF, std::min(bytes, size_t{1} << 20U));
  state().blocks[static_cast<std::byte*>(*block)] = {bytes, current_device};
  used += bytes;
  return cudaSuccess;
}

// CUDA may wait for the device here but does not promise to, so this does not.
cudaError_t cudaFree(void* block) {
  const std::scoped_lock lock(state().mutex);
  const auto found = state().blocks.find(static_cast<std::byte*>(block));
  if (found == state().blocks.end()) return cudaErrorInvalidValue;
  state().used.at(found->second.device) -= found->second.bytes;
  state().blocks.erase(found);
  std::free(block);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (is_device_memory(to, bytes) != (kind != cudaMemcpyDeviceToHost) ||
      is_device_memory(from, bytes) != (kind != cudaMemcpyHostToDevice)) {
    return cudaErrorInvalidValue;
  }
  return push(stream, [=] { std::memcpy(to, from, bytes); }, machine().copies);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  if (!is_device_memory(to, bytes)) return cudaErrorInvalidValue;
  return push(stream, [=] { std::memset(to, value, bytes); }, machine().copies);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const std::scoped_lock lock(state().mutex);
  const auto made = std::make_shared<CUstream_st>(current_device);
  *stream = made.get();
  state().streams[*stream] = made;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return with_stream(stream, [&](const auto& found) {
    found->drain();
    state().streams.erase(stream);
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const cudaError_t status = with_stream(stream, [](const auto& found) {
    found->drain();
    ++machine().waits;
  });
  return status != cudaSuccess ? status : machine().fault;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return with_stream(stream, [&](const auto& found) {
    if (event->stream == nullptr || event->stream == found) return;
    found->pending.emplace_back([now = *event] { now.stream->run_until(now.position); });
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st{current_device, nullptr};
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (event->device != current_device) return cudaErrorInvalidResourceHandle;
  return with_stream(stream, [&](const auto& found) {
    event->stream = found;
    event->position = found->end();
  });
}

// Each question lets the stream take one step, so that polling comes to an end.
cudaError_t cudaEventQuery(cudaEvent_t event) {
  const std::scoped_lock lock(state().mutex);
  if (event->stream == nullptr || event->stream->finished >= event->position) return cudaSuccess;
  event->stream->run_until(event->stream->finished + 1);
  return cudaErrorNotReady;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
