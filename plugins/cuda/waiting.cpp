#include "cuda/waiting.hpp"

#include <utility>

#include "common/fail.hpp"

namespace opyard::cuda {

using kernels::BadIndex;

BadIndex* Waiter::record_of(const Queue& queue) {
  const std::scoped_lock lock(mutex_);
  BadIndex*& record = records_[queue.stream()].on_device;
  if (record == nullptr) {
    void* block = nullptr;
    check(cudaMalloc(&block, sizeof(BadIndex)), "allocate GPU memory");
    record = static_cast<BadIndex*>(block);
    queue.clear(record, sizeof(BadIndex));
  }
  return record;
}

BadIndex* Waiter::take_due_record(const Queue& queue) {
  const std::scoped_lock lock(mutex_);
  const auto found = records_.find(queue.stream());
  if (found == records_.end() || !std::exchange(found->second.is_due, false)) return nullptr;
  return found->second.on_device;
}

void Waiter::wait(const Queue& queue) {
  BadIndex bad{};
  BadIndex* record = take_due_record(queue);
  if (record != nullptr) queue.copy(&bad, record, sizeof bad, cudaMemcpyDeviceToHost);
  check(cudaStreamSynchronize(queue.stream()), "finish the work that was queued on the GPU");
  if (bad.is_met == 0) return;
  queue.clear(record, sizeof bad);
  common::fail(
      OY_OUT_OF_RANGE,
      "index {} is out of range for dimension {}, whose size is {}. An earlier call met it, "
      "such as of aten::embedding or aten::index: run on cpu to see which",
      bad.index, bad.dim, bad.size);
}

void* Waiter::forget(cudaStream_t stream) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto record = records_.extract(stream);
  return record.empty() ? nullptr : record.mapped().on_device;
}

}  // namespace opyard::cuda
