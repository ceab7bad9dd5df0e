// A device type with two devices, streams and graphs, whose work is done at once.
#pragma once

#include <cstdlib>
#include <deque>
#include <string>
#include <utility>

#include "core/support/abi.hpp"
#include "tests/core/registry/fixture.hpp"

namespace opyard::test {

struct Chip {
  static Chip& at(void* self) { return *static_cast<Chip*>(self); }

  oy_device_driver driver() {
    return {
        .self = this,
        .allocate = [](void*, int32_t, size_t bytes, void** block) -> oy_error* {
          *block = std::malloc(bytes);
          return nullptr;
        },
        .release = [](void*, int32_t, void* block) { std::free(block); },
        .copy = [](void* self, const oy_copy*) -> oy_error* {
          ++at(self).copies;
          return nullptr;
        },
        .start = [](void*, int32_t* count) -> oy_error* {
          *count = 2;
          return nullptr;
        },
        .synchronize =
            [](void* self, int32_t, void*) {
              const bool fails = std::exchange(at(self).fails_next_wait, false);
              return fails ? core::new_error(OY_KERNEL_FAILED, "overheated") : nullptr;
            },
        .stream_new = [](void* self, int32_t, void** stream) -> oy_error* {
          *stream = &at(self).streams.emplace_back();
          return nullptr;
        },
        .stream_free = [](void*, int32_t, void*) {},
        .event_record = [](void* self, int32_t, void*, void** event) -> oy_error* {
          *event = self;
          return nullptr;
        },
        .event_is_done = [](void*, int32_t, void*) { return 1; },
        .stream_wait = [](void*, int32_t, void*, void*) -> oy_error* { return nullptr; },
        .event_free = [](void*, int32_t, void*) {},
        .graph_begin = [](void* self, int32_t, void*, void** graph, void** stream) -> oy_error* {
          *graph = *stream = &at(self).capturing_stream;
          return nullptr;
        },
        .graph_end = [](void*, int32_t, void*) -> oy_error* { return nullptr; },
        .graph_launch = [](void*, int32_t, void*) -> oy_error* { return nullptr; },
        .graph_free = [](void*, int32_t, void*) {},
    };
  }

  std::deque<char> streams;  // their addresses
  char capturing_stream = 0;
  int copies = 0;
  bool fails_next_wait = false;
};

// The chip comes first, so that it outlives the runtime.
class ChipTest : protected Chip, public DispatchTest {
 protected:
  explicit ChipTest(core::Barrier barrier = core::Barrier::BestAvailable) : DispatchTest(barrier) {}

  oy_registration add_chip(const Library& to) {
    return to.add_device_type("chip", driver(), {DType::Float32, DType::Int32, DType::Int64});
  }

  Tensor on_chip(DType dtype = DType::Float32, int32_t index = 0) const {
    return runtime.empty({2}, dtype, runtime.device("chip:" + std::to_string(index)));
  }

  Tensor number() const { return runtime.empty({}, DType::Float64); }

  oy_registration chip = add_chip(library);
  const DeviceRef device{runtime, runtime.device("chip")};
};

}  // namespace opyard::test
