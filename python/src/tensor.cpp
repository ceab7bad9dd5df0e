#include "python/src/tensor.hpp"

#include <structmember.h>

#include <array>
#include <cstddef>

#include "python/src/arrays.hpp"
#include "python/src/call.hpp"
#include "python/src/constants.hpp"
#include "python/src/kernel.hpp"
#include "python/src/ops.hpp"
#include "python/src/symbols.hpp"
#include "python/src/values.hpp"

namespace opyard::python {
namespace {

void destroy(PyObject* self) {
  const TensorObject& tensor = as_tensor(self);
  if (tensor.weak_references != nullptr) PyObject_ClearWeakRefs(self);
  host->tensor_release(tensor.handle);
  if (tensor.session != nullptr) Py_DECREF(tensor.session->object);
  PyObject_Free(self);
  Py_DECREF(tensor_type);
  sweep();
}

// PyTorch's `a * b` is mul.Tensor even for a number, and so is this.
constexpr std::array kArithmetic = {"aten::add.Tensor", "aten::sub.Tensor", "aten::mul.Tensor",
                                    "aten::div.Tensor", "aten::matmul.default"};
constexpr size_t kProduct = 2;

bool is_matrix(PyObject* operand) {
  return !is_tensor(operand) && is_instance_of(operand, "matrix");
}

PyObject* operate(size_t which, PyObject* left, PyObject* right) {
  return or_null([&] {
    if (which == kProduct && is_matrix(is_tensor(left) ? right : left)) [[unlikely]] {
      raise(PyExc_TypeError,
            "`*` is the matrix product for a numpy.matrix, and elementwise for a tensor. Use `@`, "
            "or numpy.asarray(matrix).");
    }
    Session& session = session_for(left, right);
    Name*& name = session.arithmetic.at(which);
    if (name == nullptr) name = &session.name(kArithmetic.at(which));
    PyObject* const operands[] = {left, right};
    nb::object result = try_call(session, *name, {operands, 2});
    return result.is_valid() ? result : nb::borrow(Py_NotImplemented);
  });
}

template <size_t kWhich>
PyObject* arithmetic(PyObject* left, PyObject* right) {
  return operate(kWhich, left, right);
}

PyObject* sizes_to_python(const oy_sym_int* sizes, int32_t count) {
  return or_null([&] {
    nb::object tuple = checked(PyTuple_New(count));
    for (int32_t i = 0; i < count; ++i) {
      PyTuple_SET_ITEM(tuple.ptr(), i, size_to_python(sizes[i]).release().ptr());
    }
    return tuple;
  });
}

PyObject* get_constant(const oy_value& value) {
  return or_null([&] { return constant_to_python(value); });
}

PyObject* get_truth(bool truth) { return Py_NewRef(truth ? Py_True : Py_False); }

template <uint32_t kFlag>
PyObject* get_flag(PyObject* self, void* /*unused*/) {
  return get_truth((handle_of(self)->flags & kFlag) != 0);
}

PyGetSetDef fields[] = {
    {"shape",
     [](PyObject* self, void*) {
       return sizes_to_python(oy_sym_sizes(handle_of(self)), handle_of(self)->ndim);
     }},
    {"ndim", [](PyObject* self, void*) { return PyLong_FromLong(handle_of(self)->ndim); }},
    {"dtype",
     [](PyObject* self, void*) { return get_constant(oy_value_dtype(handle_of(self)->dtype)); }},
    {"device",
     [](PyObject* self, void*) { return get_constant(oy_value_device(handle_of(self)->device)); }},
    {"is_read_only", get_flag<OY_TENSOR_READ_ONLY>},
    {"is_fake",
     [](PyObject* self, void*) { return get_truth(handle_of(self)->fake_mode != nullptr); }},
    {"_strides",
     [](PyObject* self, void*) {
       return sizes_to_python(oy_sym_strides(handle_of(self)), handle_of(self)->ndim);
     }},
    {"_is_contiguous", get_flag<OY_TENSOR_CONTIGUOUS>},
    {"_requires_grad", get_flag<OY_TENSOR_REQUIRES_GRAD>},
    {"_is_borrower",
     [](PyObject* self, void*) { return PyBool_FromLong(as_tensor(self).is_borrower ? 1 : 0); }},
    {"_must_stay_in_graph",
     [](PyObject* self, void*) {
       return or_null([&] { return nb::object(nb::bool_(must_stay_in_graph(self))); });
     }},
    {"_session",
     [](PyObject* self, void*) {
       return or_null([&] { return nb::borrow(session_for(self).object); });
     }},
    {"_ops", [](PyObject* self,
                void*) { return or_null([&] { return node_for(session_for(self), ""); }); }},
    {}};

PyMethodDef methods[] = {
    {"__dlpack__", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(export_dlpack)),
     METH_VARARGS | METH_KEYWORDS},
    {"__dlpack_device__", dlpack_device, METH_NOARGS},
    {}};

PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(TensorObject, weak_references), READONLY}, {}};

nb::object from_array(nb::handle array, bool may_copy, Session* session, nb::handle device) {
  if (is_tensor(array.ptr())) return nb::borrow(array);
  DeviceChoice choice{session, device};
  Tensor tensor = import_array(array.ptr(), may_copy, &choice);
  if (!tensor.defined()) {
    raise(PyExc_TypeError, "expected an array with __dlpack__ or the buffer protocol, but got " +
                               describe_type(array.ptr()) + '.');
  }
  const bool is_on_cpu = tensor.device() == Device::cpu();
  return tensor_to_python(std::move(tensor), is_on_cpu ? nullptr : choice.session);
}

nb::object in_session(Session& session, nb::handle tensor) {
  if (!is_tensor(tensor.ptr())) throw nb::type_error();
  return tensor_to_python(Tensor::share(handle_of(tensor.ptr())), &session);
}

nb::object new_like(nb::handle like, nb::handle shape, nb::handle dtype) {
  const Values given(2);
  if (!is_tensor(like.ptr()) ||
      !to_value(shape.ptr(), {Kind::List, {Type{Kind::SymInt}}}, {}, given[0]) ||
      !to_value(dtype.ptr(), {Kind::Optional, {Type{Kind::DType}}}, {}, given[1])) {
    raise(PyExc_TypeError, "expected sizes that are ints or SymInts, and a dtype, but got " +
                               describe_type(shape.ptr()) + " and " + describe_type(dtype.ptr()) +
                               '.');
  }
  const Tensor model = Tensor::share(handle_of(like.ptr()));
  Sizes sizes(IntList(given[0].as_ints, given[0].count));
  sizes.is_symbolic = given[0].tag == OY_TAG_SYM_INT_LIST;
  const DType type = given[1].tag == OY_TAG_NONE ? model.dtype() : from_c(given[1].as_dtype);
  return tensor_to_python(model.new_empty(sizes, type), as_tensor(like.ptr()).session);
}

}  // namespace

Session& session_for(PyObject* first, PyObject* second) {
  for (PyObject* operand : {first, second}) {
    Session* session = is_tensor(operand) ? as_tensor(operand).session : nullptr;
    if (session != nullptr && session->is_open()) return *session;
  }
  const Frame* frame = Frame::current();
  return frame != nullptr ? frame->session : Session::standard();
}

void bind_tensor(nb::module_& module) {
  PyType_Slot slots[] = {doc_slot("An array of the runtime. Views share their memory."),
                         slot(Py_tp_dealloc, destroy),
                         slot(Py_tp_getset, fields),
                         slot(Py_tp_methods, methods),
                         slot(Py_tp_members, members),
                         slot(Py_bf_getbuffer, export_buffer),
                         slot(Py_bf_releasebuffer, release_buffer),
                         slot(Py_nb_add, arithmetic<0>),
                         slot(Py_nb_subtract, arithmetic<1>),
                         slot(Py_nb_multiply, arithmetic<kProduct>),
                         slot(Py_nb_true_divide, arithmetic<3>),
                         slot(Py_nb_matrix_multiply, arithmetic<4>),
                         {}};
  tensor_type = add_type(module, "opyard.Tensor", sizeof(TensorObject), 0, slots);
  module.def("in_session", in_session);
  module.def("new_like", new_like, nb::arg(), nb::arg(), nb::arg().none());
  module.def("from_array", from_array, nb::arg("array").none(), nb::arg("may_copy"),
             nb::arg("session").none() = nb::none(), nb::arg("device").none() = nb::none());
}

}  // namespace opyard::python
