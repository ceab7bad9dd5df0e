// Waiting for a stream, which is when the errors of its work surface.
//
// A kernel cannot throw, and a device-side assertion would end the process's use of the GPU. So a
// kernel that meets a bad index leaves the element out, and describes it in its stream's record,
// under the serial number of its call. A wait reports a number that it has not seen before. Nothing
// ever clears the record, because that could wipe out what another thread's kernel had just
// written.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "cuda/kernels/indexing.hpp"

namespace opyard::cuda {

class Waiter {
 public:
  // Gives a new stream its record.
  void add(const Queue& queue);
  // Gives up the stream's record, for the caller to free.
  void* forget(cudaStream_t stream) noexcept;

  // Calls `launch(report)`, which enqueues kernels that check indices.
  template <class Launch>
  void with_report(const Queue& queue, const Launch& launch) {
    Record& record = record_of(queue);
    launch(kernels::Report{record.on_device, ++record.calls});
    // Only now, or another thread's wait could read the record ahead of those kernels.
    record.is_due = true;
  }

  // A graph's kernels have the same serial numbers in each launch. So if any that were captured
  // check indices, this adds one that passes their report on to `target`, under a new number.
  bool forward_reports(const Queue& capturing, cudaStream_t target);
  // After each launch of such a graph.
  void expect_report(const Queue& queue) { record_of(queue).is_due = true; }

  // Waits for all work so far. It throws for a bad index, once.
  void wait(const Queue& queue);

  void read(const Queue& queue, void* to_host, const void* from_device, size_t bytes) {
    queue.copy(to_host, from_device, bytes, cudaMemcpyDeviceToHost);
    wait(queue);
  }

 private:
  struct Record {
    kernels::BadIndex* on_device = nullptr;
    std::atomic<uint64_t> calls = 0;
    std::atomic<bool> is_due = false;  // kernels may have written to it since it was last read
    std::mutex waiting;
    uint64_t reported_call = 0;  // guarded by `waiting`
  };

  Record& record_of(const Queue& queue);

  std::mutex mutex_;
  std::map<cudaStream_t, Record> records_;
};

}  // namespace opyard::cuda
