// PyTorch calls the method where an exception would abort the process. Yet the call fails if the
// exception of a backward's hook is set, and pybind11's look at the current frame runs the handler
// of Ctrl-C. So looking the method up hides the exception and the frame, and letting go of what was
// looked up puts them back. No Python code runs in between.
#include "python/src/torch/guard.hpp"

#include <utility>

namespace opyard::python::torch {
namespace {

auto& current_frame() {
#if PY_VERSION_HEX >= 0x030D0000
  return PyThreadState_Get()->current_frame;
#else
  return PyThreadState_Get()->cframe->current_frame;
#endif
}

struct Method {
  PyObject ob_base;
  PyObject* answer;  // never freed
  PyObject* error_type;
  PyObject* error_value;
  PyObject* traceback;
  _PyInterpreterFrame* frame;
};

PyTypeObject* method_type = nullptr;

Method& as_method(PyObject* object) { return *reinterpret_cast<Method*>(object); }

PyObject* look_up_method(PyObject* self, PyObject* guard, PyObject* /*type*/) {
  if (guard == nullptr) return Py_NewRef(self);
  PyObject* keeper = PyType_GenericAlloc(method_type, 0);
  if (keeper == nullptr) return nullptr;
  Method& method = as_method(keeper);
  method.answer = as_method(self).answer;
  PyErr_Fetch(&method.error_type, &method.error_value, &method.traceback);
  method.frame = std::exchange(current_frame(), nullptr);
  return keeper;
}

// Having this makes Python skip the guard's own dictionary, which fails while an exception is set.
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
  if (method.frame != nullptr) current_frame() = method.frame;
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
