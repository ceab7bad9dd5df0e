// Making, copying and resizing tensors on any device.
#pragma once

#include <opyard/device.h>

#include <cstddef>
#include <memory>
#include <opyard/cxx/tensor.hpp>

#include "core/device/streams.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

// `slot` is null for cpu and meta.
Tensor allocate_tensor(const oy_tensor_spec& spec, const std::shared_ptr<const DeviceSlot>& slot);
// The part of that for a real, strided tensor on an added device. It gives one reference.
oy_tensor* new_device_tensor(const oy_tensor_spec& spec, std::shared_ptr<const DeviceSlot> slot);
// Moves a tensor of which is_bare_shape() holds to an added device, which saves making another.
void allocate_for_shape(oy_tensor* shape, oy_device device,
                        const std::shared_ptr<const DeviceSlot>& slot);
Tensor wrap_memory(const oy_tensor_spec& spec, const oy_memory& memory,
                   const std::shared_ptr<const DeviceSlot>& slot);

// Uninitialised bytes, as a uint8 tensor.
Tensor allocate_bytes(size_t count, oy_device device,
                      const std::shared_ptr<const DeviceSlot>& slot);

// A range of a tensor's storage, as a uint8 tensor.
Tensor view_bytes(const oy_tensor* tensor, size_t first, size_t count);

// The range from its first element to its last, gaps too.
Tensor view_span(const oy_tensor* tensor);

// Borrows the tensor's sizes and strides.
oy_tensor_spec spec_of(const oy_tensor* tensor);

// As copy_bytes() in <opyard/device.h>.
void copy_bytes(const oy_tensor* to, const oy_tensor* from);
// Writes the elements of a device's tensor from `mirror`, a CPU tensor with its sizes and strides
// whose gaps were copied from it too.
void write_from_mirror(const oy_tensor* to, const oy_tensor* mirror);
// All of a tensor's storage on `device`, as a uint8 tensor.
Tensor copy_storage(const oy_tensor* tensor, oy_device device,
                    const std::shared_ptr<const DeviceSlot>& slot);
void resize_tensor(oy_tensor* tensor, oy_tensor_spec spec);

// A contiguous copy of a tensor that has a layout of its owner's.
Tensor to_strided(const oy_tensor* tensor);

// The tensor's memory will not be reused before the stream's work so far is done.
void note_use(const oy_tensor* tensor, const oy_stream& stream);

}  // namespace opyard::core
