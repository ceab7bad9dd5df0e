// opyard.Tensor. Most of its methods are in opyard/_methods.py.
#pragma once

#include <opyard/cxx/tensor.hpp>

#include "python/src/loans.hpp"
#include "python/src/session.hpp"

namespace opyard::python {

// For speed, the garbage collector does not track it.
struct TensorObject {
  PyObject ob_base;
  oy_tensor* handle;
  Session* session;  // owned: the one whose operator made it; null for an imported array
  PyObject* weak_references;
  bool is_borrower;  // of a PyTorch tensor's memory
};

inline PyTypeObject* tensor_type = nullptr;

inline bool is_tensor(PyObject* object) { return Py_TYPE(object) == tensor_type; }
inline TensorObject& as_tensor(PyObject* object) {
  return *reinterpret_cast<TensorObject*>(object);
}
inline oy_tensor* handle_of(PyObject* object) { return as_tensor(object).handle; }

// For whoever may read or write its elements.
inline oy_tensor* usable_handle_of(PyObject* object) {
  if (as_tensor(object).is_borrower) require_loan(*handle_of(object));
  return handle_of(object);
}

inline nb::object tensor_to_python(Tensor tensor, Session* session) {
  const bool is_borrower = loan_count != 0 && watch_loan(*tensor.get());
  TensorObject* object = PyObject_New(TensorObject, tensor_type);
  if (object == nullptr) nb::raise_python_error();
  object->handle = tensor.release();
  object->session = session;
  object->weak_references = nullptr;
  object->is_borrower = is_borrower;
  if (session != nullptr) Py_INCREF(session->object);
  return nb::steal(&object->ob_base);
}

// Who serves the methods of a tensor, or of one of two operands: the first session among them that
// is open, else that of the running kernel, else the default one.
Session& session_for(PyObject* first, PyObject* second = Py_None);

void bind_tensor(nb::module_& module);

}  // namespace opyard::python
