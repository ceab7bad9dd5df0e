// Memory, streams and events for the host. A stream is a plain cudaStream_t and a block a plain
// device address, so that other plugins can launch kernels of their own on this device type.
#pragma once

#include <opyard/device.h>

#include <memory>

#include "cuda/waiting.hpp"

namespace opyard::cuda {

// The caller owns it until the host does.
oy_device_driver make_driver(const oy_host* host, std::shared_ptr<Waiter> waiter);

}  // namespace opyard::cuda
