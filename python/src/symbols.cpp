#include "python/src/symbols.hpp"

#include <opyard/abstract.h>

#include <array>
#include <memory>
#include <opyard/cxx/sym_int.hpp>
#include <string>

#include "python/src/kernel.hpp"
#include "python/src/tensor.hpp"
#include "python/src/values.hpp"

namespace opyard::python {
namespace {

struct Mode {
  // Takes a reference of its own.
  static Mode share(oy_fake_mode* mode) {
    host->abstract->mode_retain(mode);
    return adopt(mode);
  }
  static Mode adopt(oy_fake_mode* mode) { return {{mode, host->abstract->mode_release}}; }

  std::shared_ptr<oy_fake_mode> handle;
};

struct Symbol {
  SymInt size;
  Mode mode;
};

// Gives nothing for an object that is neither an int nor a SymInt.
std::optional<oy_sym_int> size_in(nb::handle object) {
  if (const auto symbol = symbol_in(object.ptr())) return symbol;
  oy_value number{};
  if (!to_value(object.ptr(), {Kind::Int}, {}, number)) return std::nullopt;
  return SymInt(number.as_int).get();
}

oy_sym_int required_size(nb::handle object) {
  if (const auto size = size_in(object)) return *size;
  raise(PyExc_TypeError,
        "expected an int or a SymInt, but got " + describe_type(object.ptr()) + '.');
}

nb::object compute(uint32_t operation, oy_sym_int a, oy_sym_int b) {
  if ((operation == OY_SYM_DIV || operation == OY_SYM_MOD) && b == 0) {
    raise(PyExc_ZeroDivisionError, "integer division or modulo by zero");
  }
  oy_sym_int result = 0;
  check(host->abstract->compute(operation, a, b, &result));
  return size_to_python(result);
}

bool compare(uint32_t relation, oy_sym_int a, oy_sym_int b) {
  int holds = 0;
  check(host->abstract->compare(relation, a, b, &holds));
  return holds != 0;
}

template <uint32_t kOperation>
PyObject* size_arithmetic(PyObject* left, PyObject* right) {
  return or_null([&] {
    const auto a = size_in(left);
    const auto b = size_in(right);
    return a && b ? compute(kOperation, *a, *b) : nb::borrow(Py_NotImplemented);
  });
}

PyObject* relate(PyObject* self, PyObject* other, int python_relation) {
  constexpr std::array<uint32_t, 6> kRelations = {OY_SYM_LT, OY_SYM_LE, OY_SYM_EQ,
                                                  OY_SYM_NE, OY_SYM_GT, OY_SYM_GE};
  return or_null([&]() -> nb::object {
    const auto size = size_in(other);
    if (!size) return nb::borrow(Py_NotImplemented);
    return nb::bool_(compare(kRelations.at(python_relation), *symbol_in(self), *size));
  });
}

nb::object bound(int64_t number) {
  return number == OY_UNBOUNDED || number == -OY_UNBOUNDED ? nb::none() : nb::cast(number);
}

void bind_symbol(nb::module_& module) {
  static PyType_Slot slots[] = {slot(Py_nb_add, size_arithmetic<OY_SYM_ADD>),
                                slot(Py_nb_subtract, size_arithmetic<OY_SYM_SUB>),
                                slot(Py_nb_multiply, size_arithmetic<OY_SYM_MUL>),
                                slot(Py_nb_floor_divide, size_arithmetic<OY_SYM_DIV>),
                                slot(Py_nb_remainder, size_arithmetic<OY_SYM_MOD>),
                                slot(Py_tp_richcompare, relate),
                                {}};
  nb::class_<Symbol>(module, "SymInt", nb::type_slots(slots), nb::is_final(),
                     "A size that is not a plain number, such as u0 + 1.")
      .def_prop_ro("min", [](const Symbol& self) { return bound(self.size.min()); })
      .def_prop_ro("max", [](const Symbol& self) { return bound(self.size.max()); })
      .def("__repr__", [](const Symbol& self) { return to_str(self.size.symbol()->text); })
      .def("__hash__", [](const Symbol& self) { return self.size.get(); })
      .def("__neg__", [](const Symbol& self) { return compute(OY_SYM_SUB, 0, self.size.get()); })
      .def("__bool__", [](const Symbol& self) { return compare(OY_SYM_NE, self.size.get(), 0); })
      .def("__index__",
           [](const Symbol& self) {
             return self.size.min() == self.size.max() ? self.size.min() : self.size.value();
           })
      .attr("__module__") = "opyard";
  module.def("sym_min", [](nb::handle a, nb::handle b) {
    return compute(OY_SYM_MIN, required_size(a), required_size(b));
  });
  module.def("sym_max", [](nb::handle a, nb::handle b) {
    return compute(OY_SYM_MAX, required_size(a), required_size(b));
  });
}

Mode new_mode(const Session& session, uint32_t shapes) {
  oy_fake_mode* mode = nullptr;
  check(host->abstract->mode_new(session.runtime(), shapes, &mode));
  return Mode::adopt(mode);
}

nb::object swap_mode(const Session& session, const Mode* after) {
  oy_fake_mode* before = nullptr;
  check(host->abstract->mode_swap(session.runtime(),
                                  after != nullptr ? after->handle.get() : nullptr, &before));
  return before != nullptr ? nb::cast(Mode::share(before)) : nb::none();
}

nb::object new_symbol(const Mode& mode, const char* name, int64_t min, int64_t max) {
  oy_sym_int size = 0;
  check(host->abstract->symbol_new(mode.handle.get(), name, min, max, &size));
  return size_to_python(size);
}

nb::object fake_like(const Mode& mode, Session& session, nb::handle like) {
  if (!is_tensor(like.ptr())) throw nb::type_error();
  const Tensor real = Tensor::share(handle_of(like.ptr()));
  oy_tensor_spec spec = Tensor::describe(real.sym_sizes(), real.dtype(), real.sym_strides());
  spec.device = to_c(real.device());
  spec.runtime = session.runtime();
  spec.fake_mode = mode.handle.get();
  return tensor_to_python(Tensor::create(host, spec), &session);
}

const oy_call* running_call() {
  const Frame* frame = Frame::current();
  return frame != nullptr ? frame->call : nullptr;
}

bool is_in_abstract_impl() {
  oy_fake_mode* mode = nullptr;
  if (const oy_call* call = running_call()) check(host->abstract->context(call, &mode));
  return mode != nullptr;
}

nb::object new_dynamic_size(nb::handle min, nb::handle max) {
  if (!is_in_abstract_impl()) {
    raise(PyExc_RuntimeError, "a dynamic size can be made only while an abstract impl runs.");
  }
  oy_sym_int size = 0;
  check(host->abstract->new_dynamic_size(running_call(), required_size(min), required_size(max),
                                         &size));
  return size_to_python(size);
}

}  // namespace

nb::object size_to_python(oy_sym_int size) {
  const oy_symbol* symbol = oy_symbol_of(size);
  if (symbol == nullptr) return checked(PyLong_FromLongLong(size));
  return nb::cast(Symbol{SymInt::from_c(size), Mode::share(symbol->mode)});
}

std::optional<oy_sym_int> symbol_in(PyObject* object) {
  if (PyLong_CheckExact(object) || !nb::isinstance<Symbol>(object)) return std::nullopt;
  return nb::cast<const Symbol&>(nb::handle(object)).size.get();
}

void bind_symbols(nb::module_& module) {
  bind_symbol(module);
  nb::class_<Mode>(module, "Mode").def("new_symbol", new_symbol).def("fake_like", fake_like);
  module.def("new_mode", new_mode);
  module.def("swap_mode", swap_mode, nb::arg(), nb::arg().none());
  module.def("is_in_abstract_impl", is_in_abstract_impl);
  module.def("new_dynamic_size", new_dynamic_size, nb::arg().none(), nb::arg().none());
}

}  // namespace opyard::python
