// Puts a 0-dimensional CPU tensor on a device, for a kernel that does not take it as it is.
#pragma once

#include <memory>
#include <opyard/cxx/tensor.hpp>

#include "core/registry/table.hpp"

namespace opyard::core {

// The device's fill_ writes the value, so that nothing is copied. Without such a kernel the value
// passes through the host, as any fill_ then does.
Tensor move_scalar(const Table& table, const oy_tensor* scalar, DType dtype, oy_device device,
                   const std::shared_ptr<const DeviceSlot>& slot);

}  // namespace opyard::core
