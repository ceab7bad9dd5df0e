// Who hears that enqueued work has failed. A driver says so once, and not whose work it was. So
// the host tells each thread that had work in the stream, and the first to read each tensor that
// is older than the failure. No thread hears of one failure twice.
#pragma once

#include <cstdint>

#include "core/device/streams.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

// Comes before this thread enqueues work. The result counts the device's failures that cannot have
// touched this work, or any since the thread last waited.
uint64_t note_work(const DeviceSlot& slot, const oy_stream& stream);

// Waits for the streams, and throws the first failure that this thread must hear of. `read` is the
// memory that it has just copied to the host, if any.
void wait_for(const DeviceSlot& slot, Streams& streams, StreamSet which, Lease* read = nullptr);

}  // namespace opyard::core
