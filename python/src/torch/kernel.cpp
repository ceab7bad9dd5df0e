#include "python/src/torch/kernel.hpp"

#include <structmember.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <string_view>

#include "python/src/torch/tensors.hpp"
#include "python/src/values.hpp"

namespace opyard::python::torch {
namespace {

template <class T>
using Few = boost::container::small_vector<T, 8>;

// It lives as long as PyTorch's dispatcher, so it is never freed.
struct Kernel {
  PyObject ob_base;
  vectorcallfunc call;
  Session* session;
  const oy_operator* op;
  const Signature* signature;
  // Takes the error or None, the arguments and the keywords, for a call that did not run here.
  PyObject* recover;
};

PyTypeObject* kernel_type = nullptr;
PyObject* has_usual_default_dtype = nullptr;
PyObject* adopt_resized = nullptr;

bool holds_tensors(const Type& type) {
  return type.kind == Kind::Tensor || std::ranges::any_of(type.items, holds_tensors);
}

bool is_floating(oy_dtype dtype) {
  return dtype.code == OY_DTYPE_FLOAT || dtype.code == OY_DTYPE_BFLOAT;
}

class Call {
 public:
  explicit Call(const Kernel& kernel)
      : kernel_(kernel),
        signature_(*kernel.signature),
        count_(signature_.arguments.size()),
        objects_(count_, nullptr),
        owned_(count_),
        arguments_(count_) {}

  // Null if only PyTorch can serve the call.
  nb::object run(PyObject* const* given, size_t positional_count, PyObject* keywords) {
    const InUse use(*kernel_.session);
    kernel_.session->runtime();
    if (!place(given, positional_count, keywords) || !convert_all()) return {};
    if (needs_float_dtype_ && !decides_float_dtype_ && !default_dtype_is_ours()) return {};
    const Values results(signature_.results.size());
    run_released([&] {
      return host->call(kernel_.op, arguments_.data(), count_, results.data(),
                        results.all().size());
    });
    if (!decides_float_dtype_ && written_.empty() &&
        std::ranges::any_of(results.all(), is_float32) && !default_dtype_is_ours()) {
      return {};
    }
    for (const Written& each : written_) follow_resize(each);
    if (results.all().size() == 1) return result_at(0, results[0]);
    nb::list all;
    for (size_t i = 0; i < results.all().size(); ++i) all.append(result_at(i, results[i]));
    return results.all().empty() ? nb::none() : nb::object(nb::tuple(all));
  }

 private:
  struct Written {
    PyObject* object;
    Tensor tensor;
    Few<int64_t> sizes;
  };

  static bool is_float32(const oy_value& value) {
    return value.tag == OY_TAG_TENSOR && from_c(value.as_tensor->dtype) == DType::Float32;
  }

  // opyard promotes integers to float32, and PyTorch to its default dtype.
  static bool default_dtype_is_ours() {
    return call_python(has_usual_default_dtype, nullptr, 0).ptr() == Py_True;
  }

  bool place(PyObject* const* given, size_t positional_count, PyObject* keywords) {
    if (positional_count > count_) return false;
    std::copy_n(given, positional_count, objects_.begin());
    for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
      const auto found = std::ranges::find_if(signature_.arguments, [&](const Parameter& each) {
        return PyUnicode_Compare(each.name.ptr(), PyTuple_GET_ITEM(keywords, i)) == 0;
      });
      if (found == signature_.arguments.end()) return false;
      objects_[found - signature_.arguments.begin()] = given[positional_count + i];
    }
    return true;
  }

  bool convert_all() {
    for (size_t i = 0; i < count_; ++i) {
      const Parameter& parameter = signature_.arguments[i];
      const oy_value* value = parameter.described->default_value;
      if (objects_[i] != nullptr) {
        const bool is_written = (parameter.described->flags & OY_PARAMETER_WRITTEN) != 0;
        if (!convert(objects_[i], parameter.type, is_written, owned_[i])) return false;
        value = &owned_[i];
      }
      if (value == nullptr) return false;
      arguments_[i] = *value;
    }
    return true;
  }

  bool convert(PyObject* object, const Type& type, bool is_written, oy_value& out) {
    if (object == Py_None || !holds_tensors(type)) return convert_plain(object, type, out);
    if (type.kind == Kind::Optional) return convert(object, type.items[0], is_written, out);
    if (type.kind == Kind::Tensor) return convert_tensor(object, is_written, out);
    if (type.kind != Kind::List || !PyList_Check(object)) return false;
    const auto count = static_cast<uint32_t>(PyList_GET_SIZE(object));
    const Values items(count);
    for (uint32_t i = 0; i < count; ++i) {
      if (!convert(PyList_GET_ITEM(object, i), type.items[0], is_written, items[i])) return false;
    }
    const oy_value list = oy_value_list(items.data(), count);
    check(host->value_copy(&list, &out));
    return true;
  }

  bool convert_plain(PyObject* object, const Type& type, oy_value& out) {
    if (PyComplex_Check(object) || !to_value(object, type, {}, out)) return false;
    decides_float_dtype_ |= out.tag == OY_TAG_DTYPE;
    needs_float_dtype_ |= out.tag == OY_TAG_FLOAT;
    return true;
  }

  // PyTorch passes the tensor that it made of a number as that number again.
  bool convert_tensor(PyObject* object, bool is_written, oy_value& out) {
    if (!is_torch_tensor(object)) {
      oy_value number{};
      if (!convert_plain(object, Type{Kind::Scalar}, number)) return false;
      out = oy_value_tensor(wrap_number(host, Scalar(number)).release());
      return true;
    }
    Tensor tensor = borrow(object, is_written ? Access::Write : Access::Read);
    if (!tensor.defined()) return false;
    storages_.push_back(tensor.get()->storage);
    decides_float_dtype_ |= !is_written && is_floating(tensor.get()->dtype);
    if (is_written) {
      written_.push_back({object, tensor, {tensor.sizes().begin(), tensor.sizes().end()}});
      (object == objects_[0] ? decides_float_dtype_ : needs_float_dtype_) |=
          is_floating(tensor.get()->dtype);
    }
    out = oy_value_tensor(tensor.release());
    return true;
  }

  void follow_resize(const Written& written) {
    if (std::ranges::equal(written.sizes, written.tensor.sizes())) return;
    const nb::object value = give(written.tensor);
    PyObject* const pair[] = {written.object, value.ptr()};
    call_python(adopt_resized, pair, 2);
  }

  nb::object result_at(size_t index, const oy_value& value) {
    const std::string_view alias = signature_.results[index].described->alias;
    for (size_t i = 0; !alias.empty() && i < count_; ++i) {
      if (signature_.arguments[i].described->alias == alias) return nb::borrow(objects_[i]);
    }
    return give(value, signature_.results[index].type);
  }

  nb::object give(const Tensor& tensor) {
    nb::object given = hand_over(*kernel_.session, tensor, {storages_.data(), storages_.size()});
    storages_.push_back(tensor.get()->storage);
    return given;
  }

  nb::object give(const oy_value& value, const Type& type) {
    if (value.tag == OY_TAG_TENSOR) return give(Tensor::share(value.as_tensor));
    if (value.tag != OY_TAG_LIST || !holds_tensors(type)) return to_python(value, &type, nullptr);
    nb::list items;
    for (const oy_value& item : std::span(value.as_list, value.count)) {
      items.append(give(item, type));
    }
    return items;
  }

  const Kernel& kernel_;
  const Signature& signature_;
  const size_t count_;
  Few<PyObject*> objects_;  // null where the default serves
  Values owned_;
  Buffer<oy_value> arguments_;
  Few<const oy_storage*> storages_;  // that PyTorch already knows
  Few<Written> written_;
  bool needs_float_dtype_ = false;
  bool decides_float_dtype_ = false;
};

nb::object recover(const Kernel& kernel, nb::handle error, PyObject* const* given,
                   size_t positional_count, PyObject* keywords) {
  nb::list arguments;
  for (PyObject* argument : std::span(given, positional_count)) {
    arguments.append(nb::handle(argument));
  }
  nb::dict by_name;
  for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
    by_name[nb::handle(PyTuple_GET_ITEM(keywords, i))] = nb::handle(given[positional_count + i]);
  }
  PyObject* const all[] = {error.ptr(), arguments.ptr(), by_name.ptr()};
  return call_python(kernel.recover, all, 3);
}

PyObject* call_kernel(PyObject* self, PyObject* const* given, size_t count, PyObject* keywords) {
  const Kernel& kernel = *reinterpret_cast<Kernel*>(self);
  const size_t positional_count = PyVectorcall_NARGS(count);
  PyObject* result = or_null([&] { return Call(kernel).run(given, positional_count, keywords); });
  sweep();
  if (result != nullptr) [[likely]] {
    return result;
  }
  return or_null([&] {
    const nb::object error =
        PyErr_Occurred() != nullptr ? nb::borrow(nb::python_error().value()) : nb::none();
    return recover(kernel, error, given, positional_count, keywords);
  });
}

nb::object new_kernel(Session& session, const char* name, nb::handle on_failure) {
  const oy_operator* op = nullptr;
  const oy_schema* schema = nullptr;
  check(host->operator_find(session.runtime(), name, &op));
  check(host->operator_schema(op, nullptr, &schema));
  nb::object made = checked(PyType_GenericAlloc(kernel_type, 0));
  Kernel& kernel = *reinterpret_cast<Kernel*>(made.inc_ref().ptr());
  kernel.call = call_kernel;
  kernel.session = &session;
  kernel.op = op;
  kernel.signature = &session.signature_of(*schema);
  kernel.recover = on_failure.inc_ref().ptr();
  Py_INCREF(session.object);
  return made;
}

}  // namespace

void bind_kernel(nb::module_& module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Kernel, call), READONLY}, {}};
  PyType_Slot slots[] = {slot(Py_tp_call, PyVectorcall_Call), slot(Py_tp_members, members), {}};
  kernel_type = add_type(module, "opyard._core.TorchKernel", sizeof(Kernel),
                         Py_TPFLAGS_HAVE_VECTORCALL, slots);
  module.def("torch_kernel", new_kernel);
  module.def("torch_prepare_kernels", [](nb::handle is_usual, nb::handle on_resize) {
    has_usual_default_dtype = is_usual.inc_ref().ptr();
    adopt_resized = on_resize.inc_ref().ptr();
  });
}

}  // namespace opyard::python::torch
