// Memory, streams and events for the host. A stream is a plain cudaStream_t and a block a plain
// device address, so that other plugins can launch kernels of their own on this device type.
#pragma once

#include <opyard/device.h>

#include <memory>

#include "cuda/waiting.hpp"

namespace opyard::cuda {

// The caller owns it until the host does.
oy_device_driver make_driver(const oy_host* host, std::shared_ptr<Waiter> waiter, bool has_graphs);

// A stream that the waiter knows.
cudaStream_t new_stream(Waiter& waiter, int32_t index);
void free_stream(Waiter& waiter, int32_t index, void* stream) noexcept;

}  // namespace opyard::cuda
