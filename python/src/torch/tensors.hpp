// PyTorch's tensors as opyard's, and back, through DLPack's table of C functions. All need the GIL.
#pragma once

#include <opyard/cxx/tensor.hpp>
#include <span>

#include "python/src/session.hpp"

namespace opyard::python::torch {

bool is_torch_tensor(PyObject* object);

enum class Access { Read, Write };

// A tensor over the same memory, on the CPU or the registered device. It is undefined for a dtype,
// a layout or an alignment that opyard lacks. One to be written is a handle that nobody else has.
Tensor borrow(PyObject* tensor, Access access);

// PyTorch takes a result for new memory. So this copies it if it starts inside its storage, is
// read-only, or shares its storage with one of `others`.
nb::object hand_over(Session& session, Tensor result, std::span<const oy_storage* const> others);

void bind_tensors(nb::module_& module);

}  // namespace opyard::python::torch
