#include "cuda/waiting.hpp"

#include <utility>

#include "common/fail.hpp"

namespace opyard::cuda {

using kernels::BadIndex;

void Waiter::add(const Queue& queue) {
  void* block = nullptr;
  check(cudaMalloc(&block, sizeof(BadIndex)), "allocate GPU memory");
  {
    const std::scoped_lock lock(mutex_);
    records_[queue.stream()].on_device = static_cast<BadIndex*>(block);
  }
  queue.clear(block, sizeof(BadIndex));
}

void* Waiter::forget(cudaStream_t stream) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto record = records_.extract(stream);
  return record.empty() ? nullptr : record.mapped().on_device;
}

Waiter::Record& Waiter::record_of(const Queue& queue) {
  const std::scoped_lock lock(mutex_);
  return records_.at(queue.stream());
}

bool Waiter::forward_reports(const Queue& capturing, cudaStream_t target) {
  const Record& own = record_of(capturing);
  if (own.calls == 0) return false;
  kernels::forward_report(capturing, own.on_device,
                          record_of(Queue(capturing.device(), target)).on_device);
  return true;
}

void Waiter::wait(const Queue& queue) {
  Record& record = record_of(queue);
  const std::scoped_lock in_turn(record.waiting);
  BadIndex bad{.call = record.reported_call};
  if (record.is_due.exchange(false)) {
    queue.copy(&bad, record.on_device, sizeof bad, cudaMemcpyDeviceToHost);
  }
  check(cudaStreamSynchronize(queue.stream()), "finish the work that was queued on the GPU");
  if (std::exchange(record.reported_call, bad.call) == bad.call) return;
  common::fail(
      OY_OUT_OF_RANGE,
      "index {} is out of range for dimension {}, whose size is {}. An earlier call met it, "
      "such as of aten::embedding or aten::index: run on cpu to see which",
      bad.index, bad.dim, bad.size);
}

}  // namespace opyard::cuda
