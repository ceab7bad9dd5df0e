// Added devices: waiting for them, their memory, and how DLPack names them and their streams.
#pragma once

#include "python/src/dlpack.hpp"
#include "python/src/session.hpp"

namespace opyard::python {

// Takes an opyard.device, its name, or "auto".
oy_device to_device(const Session& session, nb::handle device);

dlpack::Device dlpack_device_of(const oy_tensor& tensor);

// Makes the work so far on a device's tensor safe for a consumer that has passed this `stream` to
// __dlpack__.
void hand_over(const oy_tensor& tensor, nb::handle stream);

// The runtime's device that DLPack calls so. `named` chooses among types that share a number.
oy_device find_dlpack_device(const Session& session, dlpack::Device wanted, nb::handle named);

// What to pass as `stream` to a producer's __dlpack__, for this thread's stream on the device.
nb::object stream_for_producer(const Session& session, oy_device device, int32_t dlpack_type);

void bind_devices(nb::module_& module);

}  // namespace opyard::python
