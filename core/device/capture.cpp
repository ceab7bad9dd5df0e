#include "core/device/capture.hpp"

#include <utility>

#include "core/device/failures.hpp"
#include "core/registry/operator_entry.hpp"
#include "core/registry/threads.hpp"
#include "core/support/fail.hpp"

namespace opyard::core {

class GraphMemory::Turn : public Lease {
 public:
  Turn(std::shared_ptr<GraphMemory> memory, decltype(idle_)::node_type entry)
      : memory_(std::move(memory)), entry_(std::move(entry)) {
    block = entry_.mapped()->block;
    offset = entry_.mapped()->offset;
  }
  ~Turn() override { memory_->idle_.insert(std::move(entry_)); }

 private:
  std::shared_ptr<GraphMemory> memory_;
  decltype(idle_)::node_type entry_;
};

Lease::Held GraphMemory::lease(size_t bytes) {
  constexpr size_t kSmall = 4096;
  auto found = idle_.lower_bound(bytes);
  if (found == idle_.end() || found->first > 2 * bytes + kSmall) {
    found = idle_.emplace(bytes, allocator_.allocate(bytes, stream_));
  }
  return Lease::Held(new Turn(shared_from_this(), idle_.extract(found)));
}

constinit thread_local DeviceGraph* DeviceGraph::in_capture_ = nullptr;

DeviceGraph::DeviceGraph(std::shared_ptr<const DeviceSlot> slot, int32_t index)
    : slot_(std::move(slot)),
      device_(backend_of(*slot_).device(index)),
      stream_(current_stream(*slot_, device_)),
      memory_(std::make_shared<GraphMemory>(device_.allocator, stream_.number)) {}

DeviceGraph::~DeviceGraph() {
  if (graph_ != nullptr) device_.driver.free_graph(graph_);
}

void DeviceGraph::capture(const std::function<void()>& enqueue) {
  graph_ = device_.driver.begin_capture(stream_.native, &capturing_stream_);
  Threads::close_lanes_of_this_thread();
  in_capture_ = this;
  try {
    enqueue();
  } catch (...) {
    in_capture_ = nullptr;
    throw;
  }
  in_capture_ = nullptr;
  if (!refusal_.empty()) refuse(refusal_);
  device_.driver.end_capture(graph_);
}

void DeviceGraph::launch() const {
  note_work(*slot_, stream_);
  device_.driver.launch_graph(graph_);
}

// The device's own plugin answers for its kernels. Patterns and aten's composites only make further
// calls. Any other kernel may count, log or draw numbers on the host.
void DeviceGraph::admit(const Table& table, const Kernel& kernel) {
  const Owner* owner = kernel.origin.owner.get();
  if (kernel.falls_back()) refuse(fmt::format("{} goes to a fallback", table.op->name));
  const bool is_atens = std::string_view(table.op->name).starts_with("aten::") &&
                        owner == table.definition->origin.owner.get();
  if (owner == slot_->owner.get() || kernel.pattern != nullptr || is_atens) return;
  refuse(fmt::format("{} is served by {}", table.op->name, owner->describe()));
}

void* DeviceGraph::stream_on(const DeviceContext& device) {
  if (&device != &device_) refuse("it also uses " + device.driver.name());
  return capturing_stream_;
}

Lease::Held DeviceGraph::allocate_on(const DeviceContext& device, size_t bytes) {
  stream_on(device);
  return memory_->lease(bytes);
}

void DeviceGraph::refuse(const std::string& reason) {
  refusal_ = reason;
  fail(OY_CONFLICT, "{}.", reason);
}

}  // namespace opyard::core
