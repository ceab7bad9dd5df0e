#include "python/src/values.hpp"

#include <limits>
#include <optional>
#include <opyard/cxx/tensor.hpp>
#include <set>
#include <string_view>

#include "python/src/arrays.hpp"
#include "python/src/constants.hpp"
#include "python/src/errors.hpp"
#include "python/src/symbols.hpp"
#include "python/src/tensor.hpp"
#include "python/src/written_arrays.hpp"

namespace opyard::python {
namespace {

bool copy_into(oy_value& out, const oy_value& borrowed) {
  check(host->value_copy(&borrowed, &out));
  return true;
}

uint32_t as_count(Py_ssize_t size) {
  if (size > std::numeric_limits<uint32_t>::max()) {
    raise(PyExc_OverflowError, "a string or a list can have at most 4,294,967,295 items.");
  }
  return static_cast<uint32_t>(size);
}

oy_value read_int(PyObject* object) {
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow != 0) raise(PyExc_OverflowError, "the integer does not fit in 64 bits.");
  if (number == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  return oy_value_int(number);
}

oy_value read_float(PyObject* object) {
  const double number = PyFloat_AsDouble(object);
  if (number == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  return oy_value_float(number);
}

// The tag of the Scalar that it is, or OY_TAG_UNSET. NumPy's scalars count; no array does.
oy_tag number_tag(PyObject* object) {
  if (PyLong_Check(object)) return PyBool_Check(object) ? OY_TAG_BOOL : OY_TAG_INT;
  const PyTypeObject& type = *Py_TYPE(object);
  if (type.tp_as_number == nullptr ||
      (type.tp_as_mapping != nullptr && type.tp_as_mapping->mp_length != nullptr)) {
    return OY_TAG_UNSET;
  }
  if (PyFloat_Check(object)) return OY_TAG_FLOAT;
  const std::string_view name = type.tp_name;
  if (name.starts_with("numpy.bool")) return OY_TAG_BOOL;
  if (type.tp_as_number->nb_index != nullptr) return OY_TAG_INT;
  const bool is_real = name.starts_with("numpy.")
                           ? name.starts_with("numpy.float") || name == "numpy.longdouble"
                           : type.tp_as_number->nb_float != nullptr;
  return is_real ? OY_TAG_FLOAT : OY_TAG_UNSET;
}

oy_value read_number(PyObject* object, oy_tag tag) {
  if (tag == OY_TAG_BOOL) return oy_value_bool(PyObject_IsTrue(object));
  return tag == OY_TAG_INT ? read_int(object) : read_float(object);
}

bool to_number(PyObject* object, Kind kind, bool is_lenient, oy_value& out) {
  const oy_tag tag = number_tag(object);
  if (tag == OY_TAG_UNSET) return false;
  oy_tag wanted = kind == Kind::Float  ? OY_TAG_FLOAT
                  : kind == Kind::Bool ? OY_TAG_BOOL
                                       : OY_TAG_INT;
  if (kind == Kind::Scalar) wanted = tag;
  if (tag != wanted && (!is_lenient || tag == OY_TAG_FLOAT)) return false;
  const oy_value number = read_number(object, wanted == OY_TAG_FLOAT ? wanted : tag);
  if (wanted == OY_TAG_BOOL && number.as_int != 0 && number.as_int != 1) return false;
  out = number;
  out.tag = wanted;
  return true;
}

bool to_tensor(PyObject* object, Leeway leeway, oy_value& out) {
  const Destination* destination = leeway.destination;
  if (is_tensor(object)) {
    if (destination != nullptr && as_tensor(object).is_borrower) {
      destination->arrays.add_borrower(*handle_of(object));
    }
    return copy_into(out, oy_value_tensor(usable_handle_of(object)));
  }
  const oy_tag tag = number_tag(object);
  Tensor tensor;
  if (tag == OY_TAG_UNSET) {
    tensor = import_array(object, leeway.may_copy);
    if (leeway.must_copy && tensor.defined()) tensor = copy_of(*tensor.get());
  } else if (!leeway.is_lenient) {
    return false;
  } else if (leeway.numbers_as_tensors) {
    tensor = wrap_number(host, Scalar(read_number(object, tag)));
  } else if (leeway.may_copy) {
    // NumPy's reductions give scalars, whose own memory is read-only.
    const Tensor scalar = import_array(object, true);
    if (scalar.defined()) tensor = copy_of(*scalar.get());
  }
  if (!tensor.defined()) return false;
  if (destination != nullptr) destination->arrays.add_array(*tensor.get(), destination->argument);
  out = oy_value_tensor(tensor.release());
  return true;
}

bool to_string_value(PyObject* object, oy_value& out) {
  if (!PyUnicode_Check(object)) return false;
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(object, &size);
  if (bytes == nullptr) nb::raise_python_error();
  return copy_into(out, oy_value_string(bytes, as_count(size)));
}

bool is_list_like(PyObject* object) {
  return PyList_Check(object) || PyTuple_Check(object) || PyRange_Check(object);
}

bool pack_ints(std::span<const oy_value> items, oy_value& out) {
  const Buffer<int64_t> numbers(items.size());
  oy_value list = oy_value_ints(numbers.data(), static_cast<uint32_t>(items.size()));
  for (size_t i = 0; i < items.size(); ++i) {
    numbers[i] = items[i].as_int;
    if (items[i].tag == OY_TAG_SYM_INT) list.tag = OY_TAG_SYM_INT_LIST;
  }
  for (size_t i = 0; list.tag == OY_TAG_SYM_INT_LIST && i < items.size(); ++i) {
    // This refuses a plain number that would pass for a symbol.
    if (items[i].tag == OY_TAG_INT) numbers[i] = SymInt(items[i].as_int).get();
  }
  return copy_into(out, list);
}

bool to_items(PyObject* object, const Type& type, Leeway leeway, oy_value& out) {
  const bool is_tuple = type.kind == Kind::Tuple;
  const bool holds_ints =
      !is_tuple && (type.items[0].kind == Kind::Int || type.items[0].kind == Kind::SymInt);
  if (!is_list_like(object)) {
    if (!holds_ints || type.length == 0 || !leeway.is_lenient) return false;
    const Values repeated(type.length);
    for (oy_value& item : repeated.all()) {
      if (!to_value(object, type.items[0], leeway, item)) return false;
    }
    return pack_ints(repeated.all(), out);
  }
  // A list could change while its items are converted.
  const nb::object given = checked(PySequence_Tuple(object));
  const uint32_t count = as_count(PyTuple_GET_SIZE(given.ptr()));
  if (is_tuple && count != type.items.size()) return false;
  const Values items(count);
  for (uint32_t i = 0; i < count; ++i) {
    const Type& item_type = type.items[is_tuple ? i : 0];
    if (!to_value(PyTuple_GET_ITEM(given.ptr(), i), item_type, leeway, items[i])) return false;
  }
  return holds_ints ? pack_ints(items.all(), out)
                    : copy_into(out, oy_value_list(items.data(), count));
}

nb::object items_to_python(const oy_value& value, const Type* type, Session* session) {
  while (type != nullptr && type->kind == Kind::Optional) type = type->items.data();
  const bool is_tuple = type != nullptr && type->kind == Kind::Tuple;
  nb::list items;
  for (uint32_t i = 0; i < value.count; ++i) {
    if (value.tag == OY_TAG_LIST) {
      const Type* item_type = type != nullptr ? &type->items[is_tuple ? i : 0] : nullptr;
      items.append(to_python(value.as_list[i], item_type, session));
    } else if (value.tag == OY_TAG_SYM_INT_LIST) {
      items.append(size_to_python(value.as_ints[i]));
    } else {
      items.append(value.as_ints[i]);
    }
  }
  if (is_tuple) return nb::tuple(items);
  return items;
}

}  // namespace

bool to_value(PyObject* object, const Type& type, Leeway leeway, oy_value& out) {
  switch (type.kind) {
    case Kind::Tensor:
      return to_tensor(object, leeway, out);
    case Kind::SymInt:
      if (const auto symbol = symbol_in(object)) return copy_into(out, oy_value_sym_int(*symbol));
      [[fallthrough]];
    case Kind::Int:
    case Kind::Float:
    case Kind::Bool:
    case Kind::Scalar:
      return to_number(object, type.kind, leeway.is_lenient, out);
    case Kind::String:
      return to_string_value(object, out);
    case Kind::DType:
      return to_constant(object, OY_TAG_DTYPE, leeway.is_lenient, out);
    case Kind::Layout:
      return to_constant(object, OY_TAG_LAYOUT, leeway.is_lenient, out);
    case Kind::MemoryFormat:
      return to_constant(object, OY_TAG_MEMORY_FORMAT, leeway.is_lenient, out);
    case Kind::Device:
      return to_constant(object, OY_TAG_DEVICE, leeway.is_lenient, out);
    case Kind::Optional:
      if (object != Py_None) return to_value(object, type.items[0], leeway, out);
      [[fallthrough]];
    case Kind::None:
      if (object == Py_None) out = oy_value_none();
      return object == Py_None;
    case Kind::List:
    case Kind::Tuple:
      return to_items(object, type, leeway, out);
    case Kind::Other:
      break;
  }
  return false;
}

bool to_tensors(PyObject* object, oy_value& out) {
  const Type one{Kind::Optional, {Type{Kind::Tensor}}};
  return to_value(object, is_list_like(object) ? Type{Kind::List, {one}} : one, {}, out);
}

nb::object to_python(const oy_value& value, const Type* type, Session* session) {
  switch (value.tag) {
    case OY_TAG_TENSOR:
      return tensor_to_python(Tensor::share(value.as_tensor), session);
    case OY_TAG_BOOL:
      return nb::bool_(value.as_int != 0);
    case OY_TAG_INT:
      return checked(PyLong_FromLongLong(value.as_int));
    case OY_TAG_SYM_INT:
      return size_to_python(value.as_int);
    case OY_TAG_FLOAT:
      return checked(PyFloat_FromDouble(value.as_float));
    case OY_TAG_STRING:
      return to_str({value.as_string, value.count});
    case OY_TAG_DTYPE:
    case OY_TAG_DEVICE:
    case OY_TAG_LAYOUT:
    case OY_TAG_MEMORY_FORMAT:
      return constant_to_python(value);
    case OY_TAG_INT_LIST:
    case OY_TAG_SYM_INT_LIST:
    case OY_TAG_LIST:
      return items_to_python(value, type, session);
    default:
      return nb::none();
  }
}

nb::object results_to_python(const oy_value* values, const Signature& signature, Session* session) {
  const std::vector<Parameter>& results = signature.results;
  if (results.empty()) return nb::none();
  if (results.size() == 1) return to_python(values[0], &results[0].type, session);
  nb::list all;
  for (size_t i = 0; i < results.size(); ++i) {
    all.append(to_python(values[i], &results[i].type, session));
  }
  return nb::tuple(all);
}

std::string describe_type(PyObject* object) {
  if (object == Py_None) return "None";
  std::string text = Py_TYPE(object)->tp_name;
  if (!PyList_Check(object) && !PyTuple_Check(object)) return text;
  std::set<std::string> kinds;
  for (const nb::handle item : nb::handle(object)) {
    kinds.insert(item.is_none() ? "None" : Py_TYPE(item.ptr())->tp_name);
  }
  text = "a " + text + " of " + std::to_string(nb::len(object));
  const char* separator = ": ";
  for (const std::string& kind : kinds) text += std::exchange(separator, ", ") + kind;
  return text;
}

}  // namespace opyard::python
