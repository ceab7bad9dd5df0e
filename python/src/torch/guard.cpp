// PyTorch calls the method from destructors, also while an exception of a backward's hook is set.
// Python fails any call in that state, which would abort the process. So looking the method up sets
// the exception aside, and letting go of what was looked up puts it back.
#include "python/src/torch/guard.hpp"

namespace opyard::python::torch {
namespace {

struct Method {
  PyObject ob_base;
  PyObject* answer;  // never freed
  PyObject* error_type;
  PyObject* error_value;
  PyObject* traceback;
};

PyTypeObject* method_type = nullptr;

Method& as_method(PyObject* object) { return *reinterpret_cast<Method*>(object); }

PyObject* look_up_method(PyObject* self, PyObject* /*guard*/, PyObject* /*type*/) {
  if (PyErr_Occurred() == nullptr) return Py_NewRef(self);
  PyObject* keeper = PyType_GenericAlloc(method_type, 0);
  if (keeper == nullptr) return nullptr;
  Method& method = as_method(keeper);
  method.answer = as_method(self).answer;
  PyErr_Fetch(&method.error_type, &method.error_value, &method.traceback);
  return keeper;
}

// Having this makes Python skip the guard's own dictionary, which fails in the same state.
int refuse_to_set(PyObject* /*self*/, PyObject* /*guard*/, PyObject* /*value*/) {
  PyErr_SetString(PyExc_AttributeError, "the device's type cannot change.");
  return -1;
}

PyObject* call_method(PyObject* self, PyObject* /*arguments*/, PyObject* /*keywords*/) {
  return Py_NewRef(as_method(self).answer);
}

void free_method(PyObject* self) {
  const Method method = as_method(self);
  PyObject_Free(self);
  Py_DECREF(method_type);
  if (method.error_type != nullptr) {
    PyErr_Restore(method.error_type, method.error_value, method.traceback);
  }
}

}  // namespace

void bind_guard(nb::module_& module) {
  PyType_Slot slots[] = {slot(Py_tp_descr_get, look_up_method),
                         slot(Py_tp_descr_set, refuse_to_set),
                         slot(Py_tp_call, call_method),
                         slot(Py_tp_dealloc, free_method),
                         {}};
  method_type = add_type(module, "opyard._core.TorchGuardMethod", sizeof(Method), 0, slots);
  module.def("torch_guard_method", [](nb::handle answer) {
    nb::object made = checked(PyType_GenericAlloc(method_type, 0));
    as_method(made.ptr()).answer = answer.inc_ref().ptr();
    return made;
  });
}

}  // namespace opyard::python::torch
