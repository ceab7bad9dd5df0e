// Captures the work that one thread enqueues on a device as a graph, which can then be launched
// again and again. Nothing runs while it is captured.
//
// A launch repeats only the device's work, with the same addresses. So the graph keeps the memory
// that was allocated meanwhile, and a call that might do anything else ends the capture.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/device/backend.hpp"
#include "core/registry/table.hpp"

namespace opyard::core {

// The blocks of one graph. Its tensors take turns with them, as they would with the host's cache.
class GraphMemory : public std::enable_shared_from_this<GraphMemory> {
 public:
  GraphMemory(CachingAllocator& allocator, int stream) : allocator_(allocator), stream_(stream) {}
  GraphMemory(const GraphMemory&) = delete;
  GraphMemory& operator=(const GraphMemory&) = delete;

  Lease::Held lease(size_t bytes);

 private:
  class Turn;

  CachingAllocator& allocator_;
  int stream_;
  std::multimap<size_t, Lease::Held> idle_;  // by size
};

class DeviceGraph {
 public:
  // For this thread's stream. The driver must have graphs.
  DeviceGraph(std::shared_ptr<const DeviceSlot> slot, int32_t index);
  DeviceGraph(const DeviceGraph&) = delete;
  DeviceGraph& operator=(const DeviceGraph&) = delete;
  ~DeviceGraph();

  // Only once. It throws what `enqueue` throws, or the reason why its work cannot be captured.
  void capture(const std::function<void()>& enqueue);
  void launch() const;

  // The one that this thread is capturing, or null.
  static DeviceGraph* in_capture() { return in_capture_; }

  // While it is in capture, these throw for what a launch would not repeat.
  void admit(const Table& table, const Kernel& kernel);
  void* stream_on(const DeviceContext& device);
  Lease::Held allocate_on(const DeviceContext& device, size_t bytes);
  [[noreturn]] void refuse(const std::string& reason);

 private:
  static constinit thread_local DeviceGraph* in_capture_;

  std::shared_ptr<const DeviceSlot> slot_;
  DeviceContext& device_;
  const oy_stream& stream_;
  std::shared_ptr<GraphMemory> memory_;
  void* graph_ = nullptr;
  void* capturing_stream_ = nullptr;
  std::string refusal_;  // it stands even if a caller catches the error
};

}  // namespace opyard::core
