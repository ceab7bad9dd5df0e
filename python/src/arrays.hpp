// Other libraries' arrays, in and out, by the buffer protocol and DLPack.
#pragma once

#include <opyard/cxx/tensor.hpp>
#include <string_view>

#include "python/src/interpreter.hpp"

namespace opyard::python {

class Session;

// Where an array that is not on the CPU may go.
struct DeviceChoice {
  Session& runtime();

  Session* session;   // if null, runtime() sets it to the running kernel's or the default one
  nb::handle device;  // None, unless the caller has named it
};

// A tensor over the array's memory, or an undefined one if the object is no array. Where no tensor
// can lie over it, that is a copy with `may_copy`, and otherwise an error. Without `choice`, the
// array must be on the CPU.
Tensor import_array(PyObject* object, bool may_copy, DeviceChoice* choice = nullptr);

// Whether the object's class is one that Python code has defined under this name, or derives from
// it.
bool is_instance_of(PyObject* object, std::string_view class_name);

// A contiguous copy of a strided tensor on cpu.
Tensor copy_of(const oy_tensor& tensor);

// Whether a gradient would be lost unseen if this opyard.Tensor were read outside the operators.
bool must_stay_in_graph(PyObject* tensor);

// A view of this opyard.Tensor for reading outside the operators, or an error that says why not. It
// keeps its memory and its shape when the tensor is resized, and holds no history.
Tensor pin(PyObject* self);

// The slots and methods of opyard.Tensor.
int export_buffer(PyObject* self, Py_buffer* buffer, int flags);
void release_buffer(PyObject* self, Py_buffer* buffer);
PyObject* export_dlpack(PyObject* self, PyObject* arguments, PyObject* keywords);
PyObject* dlpack_device(PyObject* self, PyObject* unused);

}  // namespace opyard::python
