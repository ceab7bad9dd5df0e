// Waiting for a stream, which is when the errors of its work surface.
//
// A kernel cannot throw, and a device-side assertion would end the process's use of the GPU. So a
// kernel that meets a bad index leaves the element out, and describes it in its stream's record.
#pragma once

#include <map>
#include <mutex>

#include "cuda/kernels/indexing.hpp"

namespace opyard::cuda {

class Waiter {
 public:
  // Calls `launch(record)`, which enqueues kernels that check indices.
  template <class Launch>
  void with_record(const Queue& queue, const Launch& launch) {
    launch(record_of(queue));
    // Only now, or another thread's wait could read the record ahead of those kernels.
    const std::scoped_lock lock(mutex_);
    records_.at(queue.stream()).is_due = true;
  }

  // Waits for all work so far. It throws for a bad index, once.
  void wait(const Queue& queue);

  void read(const Queue& queue, void* to_host, const void* from_device, size_t bytes) {
    queue.copy(to_host, from_device, bytes, cudaMemcpyDeviceToHost);
    wait(queue);
  }

  // Gives up the stream's record, if it has one, for the caller to free.
  void* forget(cudaStream_t stream) noexcept;

 private:
  struct Record {
    kernels::BadIndex* on_device;
    bool is_due = false;  // kernels may have written to it since it was last read
  };

  kernels::BadIndex* record_of(const Queue& queue);
  kernels::BadIndex* take_due_record(const Queue& queue);

  std::mutex mutex_;
  std::map<cudaStream_t, Record> records_;
};

}  // namespace opyard::cuda
