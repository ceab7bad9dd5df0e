#include "tests/core/device/ledger_device.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace opyard::test {
namespace {

LedgerDevice& ledger_at(void* self) { return *static_cast<LedgerDevice*>(self); }

uintptr_t number_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace

LedgerDevice::Range::Range(const Tensor& tensor)
    : Range(number_of(tensor.get()->storage->base), tensor.get()->storage->bytes) {}

void LedgerDevice::add_to(const Library& library, const std::string& type, bool is_opaque) {
  host_ = library.host();
  const oy_device_driver driver = {
      .self = this,
      .flags = is_opaque ? uint32_t{OY_DRIVER_OPAQUE_BLOCKS} : 0,
      .allocate = [](void* self, int32_t, size_t bytes,
                     void** block) { return ledger_at(self).allocate(bytes, block); },
      .release = [](void* self, int32_t, void* block) { ledger_at(self).release(block); },
      .copy = [](void* self, const oy_copy* request) -> oy_error* {
        ledger_at(self).copy(*request);
        return nullptr;
      },
      .destroy = [](void* self) { EXPECT_EQ(ledger_at(self).held, 0U) << "never released"; },
      .synchronize = [](void*, int32_t, void* stream) -> oy_error* {
        Queue& queue = *static_cast<Queue*>(stream);
        queue.finished += queue.pending.size();
        queue.pending.clear();
        return nullptr;
      },
      .stream_new = [](void* self, int32_t, void** stream) -> oy_error* {
        *stream = &ledger_at(self).queues_.emplace_back();
        return nullptr;
      },
      .stream_free = [](void*, int32_t, void*) {},
      .event_record = [](void* self, int32_t, void* stream, void** event) -> oy_error* {
        const LedgerDevice& ledger = ledger_at(self);
        if (ledger.refuses_events) return ledger.host_->error_new(OY_OUT_OF_MEMORY, "no event");
        const auto* queue = static_cast<Queue*>(stream);
        *event = new Mark{queue, queue->finished + queue->pending.size()};
        return nullptr;
      },
      .event_is_done =
          [](void*, int32_t, void* event) {
            const Mark& mark = *static_cast<Mark*>(event);
            return mark.queue->finished >= mark.position ? 1 : 0;
          },
      .stream_wait = [](void*, int32_t, void*, void*) -> oy_error* { return nullptr; },
      .event_free = [](void*, int32_t, void* event) { delete static_cast<Mark*>(event); },
  };
  library.add_device_type(type, driver);
  library.impl("aten::cat", type,
               [this](const Call& call, const std::vector<Tensor>& parts, int64_t) {
                 int64_t count = 0;
                 for (const Tensor& part : parts) {
                   enqueue(call.stream(), part);
                   count += part.numel();
                 }
                 Tensor whole = parts[0].new_empty({count}, parts[0].dtype());
                 enqueue(call.stream(), whole);
                 return whole;
               });
}

oy_error* LedgerDevice::allocate(size_t bytes, void** block) {
  if (bytes > capacity - held) return host_->error_new(OY_OUT_OF_MEMORY, "the ledger is full");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): nobody follows it
  *block = reinterpret_cast<void*>(next_address_);
  blocks_[next_address_] = bytes;
  next_address_ += (bytes + 511) / 512 * 512;  // blocks touch, and yet must not be joined
  held += bytes;
  most_held = std::max(most_held, held);
  ++allocations;
  return nullptr;
}

void LedgerDevice::release(void* block) {
  const auto found = blocks_.find(number_of(block));
  ASSERT_NE(found, blocks_.end()) << "release() got what allocate() did not give";
  EXPECT_FALSE(is_pending_elsewhere({found->first, found->second}, nullptr)) << "released in use";
  held -= found->second;
  blocks_.erase(found);
}

void LedgerDevice::copy(const oy_copy& request) {
  const auto check = [&](const void* block, size_t offset) {
    const auto found = blocks_.find(number_of(block));
    ASSERT_NE(found, blocks_.end()) << "copy() got what allocate() did not give";
    EXPECT_LE(offset + request.bytes, found->second);
  };
  if (request.kind != OY_COPY_TO_HOST) check(request.to, request.to_offset);
  if (request.kind != OY_COPY_TO_DEVICE) check(request.from, request.from_offset);
  copies.push_back(request);
}

void LedgerDevice::enqueue(void* stream, const Tensor& used) {
  static_cast<Queue*>(stream)->pending.emplace_back(used);
}

void LedgerDevice::finish_oldest(size_t stream_number) {
  Queue& queue = queues_.at(stream_number);
  if (queue.pending.empty()) return;
  queue.pending.pop_front();
  ++queue.finished;
}

bool LedgerDevice::is_pending_elsewhere(const Range& range, const void* stream) const {
  const auto meets = [&](const Range& used) { return used.meets(range); };
  return std::ranges::any_of(queues_, [&](const Queue& queue) {
    return &queue != stream && std::ranges::any_of(queue.pending, meets);
  });
}

bool LedgerDevice::lies_in_a_block(const Range& range) const {
  const auto after = blocks_.upper_bound(range.begin);
  return after != blocks_.begin() &&
         range.end <= std::prev(after)->first + std::prev(after)->second;
}

}  // namespace opyard::test
