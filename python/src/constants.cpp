#include "python/src/constants.hpp"

#include <array>
#include <map>
#include <opyard/cxx/types.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "python/src/errors.hpp"

namespace opyard::python {
namespace {

struct Constant {
  PyObject ob_base;
  oy_value value;
  PyObject* name;
};

constexpr std::array kFormatNames = {"contiguous_format", "preserve_format", "channels_last",
                                     "channels_last_3d"};

std::array<PyTypeObject*, OY_TAG_MEMORY_FORMAT + 1> constant_types{};  // by tag
// Both are kept for good.
auto& by_value = *new std::map<std::pair<oy_tag, int64_t>, PyObject*>;
auto& by_text = *new std::map<std::string, oy_value>;

Constant& as_constant(PyObject* object) { return *reinterpret_cast<Constant*>(object); }

std::string name_of(const oy_value& value) {
  if (value.tag == OY_TAG_DTYPE) return to_string(from_c(value.as_dtype));
  if (value.tag == OY_TAG_DEVICE) return to_string(host, from_c(value.as_device));
  const auto number = static_cast<uint64_t>(value.as_int);
  if (value.tag == OY_TAG_LAYOUT && number == OY_LAYOUT_STRIDED) return "strided";
  if (value.tag == OY_TAG_MEMORY_FORMAT && number < kFormatNames.size()) {
    return kFormatNames.at(number);
  }
  return std::string(constant_types.at(value.tag)->tp_name).substr(sizeof "opyard") + '_' +
         std::to_string(number);
}

// "float32" for "float32", torch.float32, numpy.float32 and numpy.dtype("float32"); else null.
nb::object foreign_name(nb::handle object, oy_tag tag) {
  if (PyUnicode_Check(object.ptr())) return nb::borrow(object);
  const std::string_view type = Py_TYPE(object.ptr())->tp_name;
  const std::string_view own = constant_types.at(tag)->tp_name;
  if (type.starts_with("torch.") && type.substr(type.find('.')) == own.substr(own.find('.'))) {
    return nb::str(object).attr("removeprefix")("torch.");
  }
  if (tag != OY_TAG_DTYPE) return {};
  if (type.starts_with("numpy.dtype")) return nb::str(object);
  const bool is_numpy_type =
      PyType_Check(object.ptr()) &&
      std::string_view(reinterpret_cast<PyTypeObject*>(object.ptr())->tp_name)
          .starts_with("numpy.");
  return is_numpy_type ? nb::object(object.attr("__name__")) : nb::object();
}

PyObject* new_device(PyTypeObject* /*type*/, PyObject* arguments, PyObject* keywords) {
  return or_null([&] {
    PyObject* given = nullptr;
    PyObject* index = Py_None;
    const char* names[] = {"type", "index", nullptr};
    if (PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O:device", const_cast<char**>(names),
                                    &given, &index) == 0) {
      nb::raise_python_error();
    }
    const nb::object whole =
        index == Py_None ? nb::borrow(given) : checked(PyUnicode_FromFormat("%S:%R", given, index));
    oy_value device{};
    if (!to_constant(whole.ptr(), OY_TAG_DEVICE, true, device)) {
      raise(PyExc_TypeError, R"(a device is named by a string, such as "cpu" or "cuda:1".)");
    }
    return constant_to_python(device);
  });
}

PyObject* plain_name(PyObject* self) { return Py_NewRef(as_constant(self).name); }

PyObject* show(PyObject* self) {
  const Constant& constant = as_constant(self);
  return PyUnicode_FromFormat(
      constant.value.tag == OY_TAG_DEVICE ? "opyard.device(%R)" : "opyard.%U", constant.name);
}

// For pickle and copy: a string stands for the package's attribute of that name.
PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
  if (as_constant(self).value.tag != OY_TAG_DEVICE) return plain_name(self);
  return Py_BuildValue("O(O)", Py_TYPE(self), as_constant(self).name);
}

PyMethodDef constant_methods[] = {{"__reduce__", reduce, METH_NOARGS}, {}};

PyGetSetDef dtype_fields[] = {
    {"name", [](PyObject* self, void*) { return plain_name(self); }},
    {"itemsize",
     [](PyObject* self, void*) {
       return PyLong_FromSize_t(element_size(from_c(as_constant(self).value.as_dtype)));
     }},
    {"is_floating_point",
     [](PyObject* self, void*) {
       return PyBool_FromLong(is_floating(from_c(as_constant(self).value.as_dtype)) ? 1 : 0);
     }},
    {}};

PyGetSetDef device_fields[] = {
    {"type",
     [](PyObject* self, void*) {
       const char* name = host->device_type_name(as_constant(self).value.as_device.type);
       return name != nullptr ? PyUnicode_FromString(name) : plain_name(self);
     }},
    {"index", [](PyObject* self,
                 void*) { return PyLong_FromLong(as_constant(self).value.as_device.index); }},
    {}};

void add_types(const nb::module_& module) {
  PyType_Slot plain[] = {slot(Py_tp_repr, show), slot(Py_tp_methods, constant_methods), {}};
  constant_types[OY_TAG_LAYOUT] = add_type(module, "opyard.layout", sizeof(Constant), 0, plain);
  constant_types[OY_TAG_MEMORY_FORMAT] =
      add_type(module, "opyard.memory_format", sizeof(Constant), 0, plain);
  PyType_Slot dtype[] = {doc_slot("The type of a tensor's elements, such as opyard.float32."),
                         plain[0],
                         plain[1],
                         slot(Py_tp_getset, dtype_fields),
                         {}};
  constant_types[OY_TAG_DTYPE] = add_type(module, "opyard.dtype", sizeof(Constant), 0, dtype);
  PyType_Slot device[] = {doc_slot("device(type, index=None)\n--\n\nWhere a tensor lies."),
                          plain[0],
                          plain[1],
                          slot(Py_tp_str, plain_name),
                          slot(Py_tp_new, new_device),
                          slot(Py_tp_getset, device_fields),
                          {}};
  constant_types[OY_TAG_DEVICE] = add_type(module, "opyard.device", sizeof(Constant), 0, device);
}

}  // namespace

nb::object constant_to_python(const oy_value& value) {
  const std::pair key(value.tag, value.tag == OY_TAG_DTYPE
                                     ? static_cast<int64_t>(from_c(value.as_dtype))
                                     : value.as_int);
  if (const auto known = by_value.find(key); known != by_value.end()) {
    return nb::borrow(known->second);
  }
  nb::str name = to_str(name_of(value));
  nb::object made = checked(PyType_GenericAlloc(constant_types.at(value.tag), 0));
  as_constant(made.ptr()).value = value;
  as_constant(made.ptr()).name = name.release().ptr();
  by_value.emplace(key, made.inc_ref().ptr());
  return made;
}

bool to_constant(PyObject* object, oy_tag tag, bool by_name, oy_value& out) {
  if (Py_TYPE(object) == constant_types.at(tag)) {
    out = as_constant(object).value;
    return true;
  }
  const nb::object name = by_name ? foreign_name(object, tag) : nb::object();
  if (!name.is_valid()) return false;
  const std::string text = to_text(name);
  if (tag == OY_TAG_DEVICE) {
    if (text.find('\0') != std::string::npos) return false;
    out = oy_value_device(to_c(Device::parse(host, text)));
    return true;
  }
  const auto known = by_text.find(text);
  if (known == by_text.end() || known->second.tag != tag) return false;
  out = known->second;
  return true;
}

void bind_constants(nb::module_& module) {
  add_types(module);
  const auto add = [&](const oy_value& value) {
    by_text.emplace(name_of(value), value);
    module.attr(name_of(value).c_str()) = constant_to_python(value);
  };
  for (const DType dtype : kNamedDTypes) add(oy_value_dtype(to_c(dtype)));
  add(oy_value_tagged(OY_TAG_LAYOUT, OY_LAYOUT_STRIDED));
  for (size_t i = 0; i < kFormatNames.size(); ++i) {
    add(oy_value_tagged(OY_TAG_MEMORY_FORMAT, static_cast<int64_t>(i)));
  }
}

}  // namespace opyard::python
