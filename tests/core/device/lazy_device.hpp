// A device that makes a host's mistakes show. It does no work until it is forced to, runs its
// streams in the worst order, poisons new memory, and hands out blocks that are not addresses.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <opyard/plugin.hpp>
#include <string>
#include <vector>

namespace opyard::test {

class LazyDevice {
 public:
  // With the device type go a CPU fallback and one kernel: aten::relu for float32, which takes and
  // gives matrices in tiles.
  void add_to(const Library& library, const std::string& type);
  void add_driver_to(const Library& library, const std::string& type);

  // Work that throws is a deferred error.
  void enqueue(void* stream, std::function<void()> work);

  // For enqueued work: where a tensor's first element is. It must not hold the tensor.
  std::function<float*()> locate(const Tensor& tensor);

  size_t pending_work() const;
  size_t live_blocks() const { return blocks_.size(); }

  bool has_addresses = false;  // to be set before it is added
  int32_t device_count = 2;
  std::string start_failure;
  size_t capacity = size_t{1} << 30;
  int starts = 0;
  int conversions = 0;
  int destroyed = 0;

 private:
  struct Queue {
    std::deque<std::function<void()>> work;
    size_t finished = 0;
    std::string error;
  };
  struct Mark {
    Queue* queue;
    size_t position;
  };

  oy_device_driver driver();
  oy_error* allocate(size_t bytes, void** block);
  void copy(const oy_copy& request);
  void run_until(Mark mark);
  char* address(const void* block) { return blocks_.at(block).data(); }
  OrDecline<Tensor> relu(const Call& call, const Tensor& self);
  void untile(const Tensor& tiled, const Tensor& strided, void* stream);

  const oy_host* host_ = nullptr;
  oy_layout tiles_{};
  std::recursive_mutex mutex_;
  std::map<const void*, std::vector<char>> blocks_;
  std::deque<char> handles_;
  std::deque<Queue> queues_;
};

}  // namespace opyard::test
