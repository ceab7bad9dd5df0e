// A device that has addresses but no memory behind them, so that gigabytes cost nothing. It counts
// what the host holds, and fails the test when the host breaks a rule of <opyard/device.h>.
#pragma once

#include <deque>
#include <map>
#include <opyard/plugin.hpp>
#include <vector>

namespace opyard::test {

// For one thread.
class LedgerDevice {
 public:
  struct Range {
    explicit Range(const Tensor& tensor);
    Range(uintptr_t first, size_t bytes) : begin(first), end(first + bytes) {}
    bool meets(const Range& other) const { return begin < other.end && other.begin < end; }

    uintptr_t begin;
    uintptr_t end;
  };

  // With the device type goes a kernel for aten::cat.
  void add_to(const Library& library, const std::string& type, bool is_opaque);

  // The work stays pending until its stream is synchronised, or finish_oldest() comes to it.
  void enqueue(void* stream, const Tensor& used);
  void finish_oldest(size_t stream_number);
  bool is_pending_elsewhere(const Range& range, const void* stream) const;
  bool lies_in_a_block(const Range& range) const;

  size_t capacity = SIZE_MAX;
  size_t held = 0;
  size_t most_held = 0;
  size_t allocations = 0;
  bool refuses_events = false;
  std::vector<oy_copy> copies;

 private:
  struct Queue {
    std::deque<Range> pending;
    size_t finished = 0;
  };
  struct Mark {
    const Queue* queue;
    size_t position;
  };

  oy_error* allocate(size_t bytes, void** block);
  void release(void* block);
  void copy(const oy_copy& request);

  const oy_host* host_ = nullptr;
  uintptr_t next_address_ = uintptr_t{1} << 40;
  std::map<uintptr_t, size_t> blocks_;
  std::deque<Queue> queues_;
};

}  // namespace opyard::test
