#include "python/src/torch/tensors.hpp"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>
#include <unordered_set>
#include <vector>

#include "python/src/constants.hpp"
#include "python/src/devices.hpp"
#include "python/src/tensor.hpp"
#include "python/src/torch/addresses.hpp"
#include "python/src/values.hpp"

namespace opyard::python::torch {
namespace {

PyTypeObject* torch_tensor_type = nullptr;
const dlpack::Exchange* exchange = nullptr;

// Kernels read these as they lie in memory, whereas a complex one may be lazily conjugated.
bool is_known(oy_dtype dtype) { return std::ranges::count(kNamedDTypes, from_c(dtype)) != 0; }

Tensor borrow_from_cpu(PyObject* tensor, const dlpack::View& view) {
  const oy_tensor_spec spec = dlpack::spec_of(view);
  if (!dlpack::has_elements(view)) return Tensor::create(host, spec);
  char* const first = static_cast<char*>(view.data) + view.byte_offset;
  const size_t width = element_size(from_c(spec.dtype));
  // A gradient that is known to be zero has no memory. A weight that is mapped may be misaligned.
  if (first == nullptr || reinterpret_cast<uintptr_t>(first) % width != 0) return {};
  size_t reach = 1;
  for (int32_t i = 0; i < view.ndim; ++i) reach += (view.shape[i] - 1) * view.strides[i];
  auto held = std::make_unique<HeldObject>(nb::borrow(tensor));
  const oy_memory memory{sizeof memory, first, reach * width, discard, held.get()};
  oy_tensor* wrapped = nullptr;
  if (oy_error* error = host->tensor_wrap(&spec, &memory, &wrapped)) {
    held->release();
    check(error);
  }
  static_cast<void>(held.release());  // NOLINT(bugprone-unused-return-value): the tensor has it
  return Tensor::adopt(wrapped);
}

dlpack::Versioned* describe_on_cpu(Tensor tensor) {
  const oy_tensor& given = *tensor.get();
  return new dlpack::Versioned{.major = dlpack::kMajor,
                               .minor = dlpack::kMinor,
                               .context = tensor.release(),
                               .deleter =
                                   [](dlpack::Versioned* self) {
                                     host->tensor_release(static_cast<oy_tensor*>(self->context));
                                     delete self;
                                   },
                               .view = dlpack::view_of(given, given.data, {dlpack::kCpu, 0})};
}

Tensor cloned(Session& session, const Tensor& tensor) {
  const InUse use(session);
  const oy_operator* clone = nullptr;
  check(host->operator_find(session.runtime(), "aten::clone", &clone));
  const oy_value argument = oy_value_tensor(tensor.get());
  const Values result(1);
  run_released([&] { return host->call(clone, &argument, 1, result.data(), 1); });
  return Tensor::share(result[0].as_tensor);
}

void connect(nb::handle tensor_class) {
  const nb::object capsule = tensor_class.attr("__dlpack_c_exchange_api__");
  const auto* table = static_cast<const dlpack::Exchange*>(
      PyCapsule_GetPointer(capsule.ptr(), dlpack::Exchange::kName));
  if (table == nullptr) nb::raise_python_error();
  while (table != nullptr && table->major != dlpack::kMajor) table = table->older;
  if (table == nullptr || table->describe == nullptr) {
    raise(PyExc_RuntimeError, "its tensors lack the C functions of DLPack 1.");
  }
  exchange = table;
  torch_tensor_type = reinterpret_cast<PyTypeObject*>(tensor_class.inc_ref().ptr());
}

nb::object new_empty(Session& session, const std::vector<int64_t>& sizes,
                     const std::vector<int64_t>& strides, nb::handle dtype) {
  const InUse use(session);
  oy_value named{};
  if (!to_constant(dtype.ptr(), OY_TAG_DTYPE, false, named)) raise(PyExc_TypeError, "no dtype.");
  oy_tensor_spec spec = Tensor::describe(IntList(sizes), from_c(named.as_dtype), IntList(strides));
  spec.device = registered_device;
  spec.runtime = session.runtime();
  oy_tensor* made = nullptr;
  Tensor tensor;
  run_released([&] {
    oy_error* outcome = host->tensor_new(&spec, &made);
    tensor = Tensor::adopt(made);
    return outcome;
  });
  return hand_over(session, std::move(tensor), {});
}

// These two are for a program's inputs and outputs, among which are numbers.
// `copy` gets a tensor that cannot be borrowed, and gives one that can.
nb::tuple borrow_all(Session& session, const nb::sequence& values, nb::handle copy) {
  session.runtime();
  nb::list borrowed;
  for (const nb::handle value : values) {
    Tensor tensor;
    if (is_torch_tensor(value.ptr())) {
      tensor = borrow(value.ptr(), Access::Read);
      if (!tensor.defined()) tensor = borrow(copy(value).ptr(), Access::Read);
    }
    borrowed.append(tensor.defined() ? tensor_to_python(std::move(tensor), &session) : value);
  }
  return nb::tuple(borrowed);
}

nb::list hand_over_all(Session& session, const nb::list& results, const nb::tuple& inputs) {
  std::unordered_set<const oy_storage*> taken;
  for (const nb::handle input : inputs) {
    if (is_tensor(input.ptr())) taken.insert(handle_of(input.ptr())->storage);
  }
  nb::list given;
  for (const nb::handle result : results) {
    if (!is_tensor(result.ptr())) {
      given.append(result);
      continue;
    }
    const Tensor tensor = Tensor::share(handle_of(result.ptr()));
    const bool is_first = taken.insert(tensor.get()->storage).second;
    given.append(hand_over(session, is_first ? tensor : cloned(session, tensor), {}));
  }
  return given;
}

}  // namespace

bool is_torch_tensor(PyObject* object) {
  return PyObject_TypeCheck(object, torch_tensor_type) != 0;
}

Tensor borrow(PyObject* tensor, Access access) {
  dlpack::View view;
  if (exchange->describe(tensor, &view) != 0) {
    PyErr_Clear();  // DLPack has no words for it
    return {};
  }
  if (!is_known(dlpack::spec_of(view).dtype) || view.ndim > OY_MAX_DIMS) return {};
  if (dlpack::is_on_cpu(view.device)) return borrow_from_cpu(tensor, view);
  if (is_on_device(view)) return access == Access::Read ? tensor_at(view) : view_at(view);
  throw Error(OY_INVALID_ARGUMENT,
              view.device.device_type == dlpack::kExtension
                  ? "the tensor has no memory that opyard gave to PyTorch. Its storage was freed, "
                    "or it came through DLPack, and should come through the CPU instead."
                  : "the tensor is on another device. Move it with .to() first.");
}

nb::object hand_over(Session& session, Tensor result, std::span<const oy_storage* const> others) {
  const bool is_on_cpu = result.device().type == OY_DEVICE_CPU;
  if (result.is_read_only() || result.storage_offset() != 0 ||
      (is_on_cpu && result.get()->layout != nullptr) ||
      (result.numel() > 0 && std::ranges::count(others, result.get()->storage) != 0)) {
    result = cloned(session, result);
  }
  const Tensor kept = result;  // PyTorch reads its shape
  void* object = nullptr;
  if (exchange->import_array(
          is_on_cpu ? describe_on_cpu(std::move(result)) : give_address(std::move(result)),
          &object) != 0) {
    nb::raise_python_error();
  }
  return nb::steal(static_cast<PyObject*>(object));
}

void bind_tensors(nb::module_& module) {
  module.def("torch_connect", connect);
  module.def("torch_use_device", [](const Session& session, nb::handle device) {
    registered_device = to_device(session, device);
    device_runtime = session.runtime();
  });
  module.def("torch_empty", new_empty);
  module.def("torch_borrow_all", borrow_all);
  module.def("torch_hand_over_all", hand_over_all);
}

}  // namespace opyard::python::torch
