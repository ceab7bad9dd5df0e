#include "core/device/planned_memory.hpp"

#include "core/device/backend.hpp"
#include "core/device/capture.hpp"
#include "core/device/memory.hpp"
#include "core/registry/look_up.hpp"

namespace opyard::core {
namespace {

// The arena gives a place to its next tensor at once, which is safe because its stream's work runs
// in order. So that stream must come after any other that has used this one.
class PlaceInArena : public Lease {
 public:
  PlaceInArena(const Arena::Grant& grant, const oy_stream& stream) : stream_(stream) {
    const Lease& whole = *TensorObject::from(grant.block).shared_storage().lease;
    block = whole.block;
    offset = whole.offset + grant.offset;
    streams.store(only(stream), std::memory_order_relaxed);
  }
  ~PlaceInArena() override {
    if (streams != only(stream_)) stream_.all->put_behind(stream_, streams);
  }

 private:
  const oy_stream& stream_;
};

}  // namespace

Packing packing_on(const DeviceSlot* slot) {
  if (slot == nullptr) return kCpuPacking;
  constexpr size_t kAlignment = 512;  // as in the allocator's blocks
  const bool splits = slot->backend == nullptr || slot->backend->splits_blocks();
  return {.least_bytes = 1, .alignment = kAlignment, .splits_blocks = splits};
}

std::optional<Arena::Home> arena_home_on(oy_runtime* runtime, oy_device device) {
  const std::shared_ptr<const DeviceSlot> slot = find_device(runtime, device);
  Arena::Home home{nullptr, packing_on(slot.get()),
                   [device, slot](size_t bytes) { return allocate_bytes(bytes, device, slot); }};
  if (slot == nullptr) return home;
  DeviceContext& context = backend_of(*slot).device(device.index);
  if (context.allocator.is_cache_off() || DeviceGraph::in_capture() != nullptr) return std::nullopt;
  home.stream = &current_stream(*slot, context);
  home.shelf = &context.allocator.shelf();
  return home;
}

Lease::Held lease_in_arena(const Arena::Grant& grant, const oy_stream& stream) {
  return Lease::Held(new PlaceInArena(grant, stream));
}

}  // namespace opyard::core
