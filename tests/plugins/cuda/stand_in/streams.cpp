// Streams, events and graphs.
#include <array>
#include <cstdio>
#include <deque>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"
#include "tests/plugins/cuda/stand_in/state.hpp"

struct CUgraph_st {
  std::vector<std::function<void()>> work;
  bool is_broken = false;
};
struct CUgraphExec_st : CUgraph_st {};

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
  std::unique_ptr<CUgraph_st> captured;  // while it is being captured
};

struct CUevent_st {
  int device;
  std::shared_ptr<CUstream_st> stream;
  uint64_t position = 0;
};

namespace opyard::stand_in {
namespace {

struct Streams {
  std::map<cudaStream_t, std::shared_ptr<CUstream_st>> made;
  std::array<std::shared_ptr<CUstream_st>, kDevices> legacy = {std::make_shared<CUstream_st>(0),
                                                               std::make_shared<CUstream_st>(1)};
};

Streams& streams() { return lasting<Streams>(); }

// Null unless it is a live stream of the current device.
std::shared_ptr<CUstream_st> find_stream(cudaStream_t stream) {
  if (!is_in_primary_context()) return nullptr;
  if (stream == nullptr) return streams().legacy.at(current_device());
  const auto found = streams().made.find(stream);
  if (found == streams().made.end() || stream->device != current_device()) return nullptr;
  return found->second;
}

template <class Use>
cudaError_t with_stream(cudaStream_t stream, const Use& use) {
  const auto lock = lock_machine();
  const auto found = find_stream(stream);
  if (found == nullptr) return cudaErrorInvalidResourceHandle;
  use(found);
  return cudaSuccess;
}

cudaError_t status_for(ptx::FaultKind kind) {
  if (kind == ptx::FaultKind::IllegalAddress) return cudaErrorIllegalAddress;
  if (kind == ptx::FaultKind::Misaligned) return cudaErrorMisalignedAddress;
  return kind == ptx::FaultKind::Unsupported ? cudaErrorIllegalInstruction : cudaErrorLaunchFailure;
}

// The message is printed too, in case nobody waits for the stream.
void attempt(const std::function<void()>& work) {
  if (machine().fault != cudaSuccess || machine().skips_work) return;
  try {
    work();
  } catch (const ptx::Fault& fault) {
    machine().fault = status_for(fault.kind);
    machine().fault_message = fault.what();
    (void)std::fprintf(stderr, "the stand-in for CUDA: %s\n", fault.what());
  }
}

cudaError_t push(cudaStream_t stream, std::function<void()> work, int64_t& counter) {
  return with_stream(stream, [&](const auto& found) {
    if (found->captured != nullptr) return found->captured->work.push_back(std::move(work));
    constexpr size_t kLongestQueue = 1024;
    if (found->pending.size() == kLongestQueue) found->drain();
    found->pending.emplace_back([work = std::move(work)] { attempt(work); });
    ++counter;
  });
}

}  // namespace

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  return push(stream, std::move(work), machine().launches);
}

cudaError_t enqueue_copy(cudaStream_t stream, std::function<void()> work) {
  return push(stream, std::move(work), machine().copies);
}

}  // namespace opyard::stand_in

using namespace opyard::stand_in;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const auto lock = lock_machine();
  const auto made = std::make_shared<CUstream_st>(current_device());
  *stream = made.get();
  streams().made[*stream] = made;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return with_stream(stream, [&](const auto& found) {
    found->drain();
    streams().made.erase(stream);
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  bool is_capturing = false;
  const cudaError_t status = with_stream(stream, [&](const auto& found) {
    is_capturing = found->captured != nullptr;
    if (is_capturing) found->captured->is_broken = true;
    found->drain();
    ++machine().waits;
  });
  if (is_capturing) return cudaErrorStreamCaptureUnsupported;
  if (machine().after_wait) machine().after_wait();
  return status != cudaSuccess ? status : machine().fault;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return with_stream(stream, [&](const auto& found) {
    if (event->stream == nullptr || event->stream == found) return;
    found->pending.emplace_back([now = *event] { now.stream->run_until(now.position); });
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st{current_device(), nullptr};
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (event->device != current_device()) return cudaErrorInvalidResourceHandle;
  return with_stream(stream, [&](const auto& found) {
    event->stream = found;
    event->position = found->end();
  });
}

// Each question lets the stream take one step, so that polling comes to an end.
cudaError_t cudaEventQuery(cudaEvent_t event) {
  const auto lock = lock_machine();
  if (event->stream == nullptr || event->stream->finished >= event->position) return cudaSuccess;
  event->stream->run_until(event->stream->finished + 1);
  return cudaErrorNotReady;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

// The other modes forbid calls that the host makes during a capture, such as cudaMalloc().
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  if (mode != cudaStreamCaptureModeRelaxed) return cudaErrorStreamCaptureUnsupported;
  return with_stream(stream,
                     [](const auto& found) { found->captured = std::make_unique<CUgraph_st>(); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  std::unique_ptr<CUgraph_st> captured;
  with_stream(stream, [&](const auto& found) { captured = std::move(found->captured); });
  if (captured == nullptr) return cudaErrorIllegalState;
  if (captured->is_broken) return cudaErrorStreamCaptureInvalidated;
  *graph = captured.release();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return enqueue(stream, [all = executable->work] {
    for (const std::function<void()>& work : all) work();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
