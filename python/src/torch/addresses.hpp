// The addresses under which PyTorch knows a device's memory.
//
// PyTorch finds a view by adding to its storage's address, but a driver may have only handles. So
// each block gets a range of made-up addresses, which no process can map.
#pragma once

#include <opyard/cxx/tensor.hpp>

#include "python/src/dlpack.hpp"
#include "python/src/interpreter.hpp"

namespace opyard::python::torch {

// Describes a tensor that starts its storage, which it keeps until the deleter runs. Needs the GIL,
// but the deleter does not.
dlpack::Versioned* give_address(Tensor tensor);

// Whether this has an address from give_address(), or has no elements and could have had one.
bool is_on_device(const dlpack::View& view);
// The same for an array that has only said where it is.
bool may_be_on_device(PyObject* array, dlpack::Device where);

// A new handle for what is_on_device(). Both need the GIL.
Tensor view_at(const dlpack::View& view);
// For a reader: the tensor that was given the address, if this is all of it. That saves a view,
// and keeps a plugin's own layout.
Tensor tensor_at(const dlpack::View& view);

// Where tensors without elements go, which have no address. Null until a device is registered.
inline oy_runtime* device_runtime = nullptr;
inline oy_device registered_device{};

}  // namespace opyard::python::torch
