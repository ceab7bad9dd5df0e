#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "python/src/arrays.hpp"
#include "python/src/devices.hpp"
#include "python/src/dlpack.hpp"
#include "python/src/errors.hpp"
#include "python/src/loans.hpp"
#include "python/src/tensor.hpp"
#include "python/src/torch/addresses.hpp"

namespace opyard::python {
namespace {

using Owner = std::unique_ptr<Litter, decltype([](Litter* owner) {
                                discard(owner);
                                sweep();
                              })>;

// Memory as its owner describes it, which may be more than a tensor can say.
struct Array {
  Array(void* first, oy_dtype type, int32_t dimensions, const int64_t* shape)
      : data(static_cast<char*>(first)),
        dtype(type),
        item_bytes(static_cast<int64_t>(element_size(from_c(type)))),
        ndim(dimensions),
        sizes(shape) {
    if (ndim < 0 || ndim > OY_MAX_DIMS) {
      raise(PyExc_BufferError,
            "a tensor has 0 to 64 dimensions, not " + std::to_string(ndim) + '.');
    }
    if (item_bytes == 0) raise(PyExc_BufferError, "the array's elements have no size.");
  }

  // `given` counts in steps of `unit` bytes, and is null for a contiguous array.
  void set_steps(const int64_t* given, int64_t unit) {
    int64_t dense = item_bytes;
    for (int32_t i = ndim; i-- > 0;) {
      // Where there is no second element, libraries put any number.
      const bool matters = given != nullptr && sizes[i] > 1;
      steps[i] = dense;
      if ((matters && __builtin_mul_overflow(given[i], unit, &steps[i])) ||
          __builtin_mul_overflow(dense, std::max<int64_t>(sizes[i], 1), &dense)) {
        raise(PyExc_BufferError, "the array's size in bytes does not fit in 63 bits.");
      }
      is_empty |= sizes[i] == 0;
    }
  }

  char* data;
  oy_dtype dtype;
  int64_t item_bytes;
  int32_t ndim;
  const int64_t* sizes;
  std::array<int64_t, OY_MAX_DIMS> steps;  // in bytes
  bool is_empty = false;
  bool is_read_only = false;
  bool is_swapped = false;
  nb::handle lender;  // the PyTorch tensor that it is, if any

  // On an added device, `data` may be a handle, so the offset is kept apart from it.
  oy_device device = to_c(Device::cpu());
  oy_runtime* runtime = nullptr;
  uint64_t byte_offset = 0;
};

const char* obstacle_in(const Array& array) {
  if (array.is_empty) return nullptr;
  if (array.is_swapped) return "its bytes are not in this machine's order";
  const auto alignment = std::bit_floor<uintptr_t>(std::max(array.dtype.bits / 8, 1));
  const uintptr_t address = array.runtime == nullptr ? reinterpret_cast<uintptr_t>(array.data) : 0;
  if ((address & (alignment - 1)) != 0 || array.byte_offset % array.item_bytes != 0) {
    return "it is misaligned";
  }
  for (int32_t i = 0; i < array.ndim; ++i) {
    if (array.steps[i] < 0) return "it has a negative stride";
    if (array.steps[i] % array.item_bytes != 0) return "a stride is not a whole number of elements";
  }
  return nullptr;
}

// Gives the end of what it wrote.
char* gather(const Array& array, int32_t dimension, const char* from, char* to) {
  if (dimension == array.ndim) return std::copy_n(from, array.item_bytes, to);
  const int64_t size = array.sizes[dimension];
  if (dimension + 1 == array.ndim && array.steps[dimension] == array.item_bytes) {
    return std::copy_n(from, size * array.item_bytes, to);
  }
  for (int64_t i = 0; i < size; ++i) {
    to = gather(array, dimension + 1, from + (i * array.steps[dimension]), to);
  }
  return to;
}

oy_tensor_spec spec_for(const Array& array) {
  return Tensor::describe(IntList(array.sizes, array.ndim), from_c(array.dtype));
}

Tensor copy(const Array& array) {
  Tensor tensor = Tensor::create(host, spec_for(array));
  if (array.is_empty) return tensor;
  char* const first = static_cast<char*>(tensor.data());
  const char* const end = gather(array, 0, array.data, first);
  const int64_t width = array.item_bytes / (array.dtype.code == OY_DTYPE_COMPLEX ? 2 : 1);
  for (char* next = first; array.is_swapped && next != end; next += width) {
    std::reverse(next, next + width);
  }
  return tensor;
}

Tensor adopt(const Array& array, Owner owner, bool may_copy) {
  if (const char* obstacle = obstacle_in(array)) {
    const bool is_on_cpu = array.runtime == nullptr;
    if (may_copy && is_on_cpu) return copy(array);
    raise(PyExc_BufferError, std::string("a tensor cannot share the array's memory, because ") +
                                 obstacle +
                                 (is_on_cpu ? ". opyard.tensor(array) makes a copy."
                                            : ". Pass a contiguous copy of it."));
  }
  std::array<int64_t, OY_MAX_DIMS> strides;
  oy_tensor_spec spec = spec_for(array);
  spec.flags = array.is_read_only ? OY_TENSOR_READ_ONLY : 0;
  spec.device = array.device;
  spec.runtime = array.runtime;
  oy_memory memory{sizeof memory, array.data, 0, discard, owner.get()};
  if (!array.is_empty) {
    spec.strides = strides.data();
    spec.storage_offset = static_cast<int64_t>(array.byte_offset / array.item_bytes);
    memory.bytes = array.byte_offset + array.item_bytes;
    for (int32_t i = 0; i < array.ndim; ++i) {
      strides[i] = array.steps[i] / array.item_bytes;
      memory.bytes += static_cast<size_t>(array.sizes[i] - 1) * array.steps[i];
    }
  }
  oy_tensor* tensor = nullptr;
  if (array.lender.is_valid() && !array.is_empty) {
    tensor = wrap_loan(spec, memory, array.lender).release();
  } else {
    check(host->tensor_wrap(&spec, &memory, &tensor));
  }
  static_cast<void>(owner.release());  // NOLINT(bugprone-unused-return-value): the tensor has it
  return Tensor::adopt(tensor);
}

struct HeldBuffer : Litter {
  void release() override { PyBuffer_Release(&view); }

  Py_buffer view{};
};

// `format` is in the language of the struct module, without its byte order.
std::optional<uint8_t> dtype_code(std::string_view format) {
  if (format == "Zf" || format == "Zd") return OY_DTYPE_COMPLEX;
  if (format.size() != 1) return std::nullopt;
  const auto is_among = [&](std::string_view set) { return set.find(format[0]) != set.npos; };
  if (is_among("fde")) return OY_DTYPE_FLOAT;
  if (is_among("bhilqn")) return OY_DTYPE_INT;
  if (is_among("BHILQN")) return OY_DTYPE_UINT;
  if (is_among("?")) return OY_DTYPE_BOOL;
  return std::nullopt;
}

Tensor from_buffer(const Py_buffer& view, Owner owner, bool may_copy) {
  const char* const whole = view.format != nullptr ? view.format : "B";
  std::string_view format = whole;
  constexpr std::string_view kSwapped = std::endian::native == std::endian::little ? ">!" : "<";
  const bool is_swapped = kSwapped.find(whole[0]) != kSwapped.npos && view.itemsize > 1;
  if (std::string_view("@=<>!^").find(whole[0]) != format.npos) format.remove_prefix(1);
  const std::optional<uint8_t> code = dtype_code(format);
  if (!code) {
    raise(PyExc_TypeError, std::string("a tensor cannot hold the array's elements, of format \"") +
                               whole + "\". Convert it to bools, integers or floats.");
  }
  Array array(view.buf, {*code, static_cast<uint8_t>(view.itemsize * 8), 1}, view.ndim, view.shape);
  array.set_steps(view.strides, 1);
  array.is_read_only = view.readonly != 0;
  array.is_swapped = is_swapped;
  return adopt(array, std::move(owner), may_copy);
}

template <class Managed>
struct HeldCapsule : Litter {
  void release() override {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }

  Managed* managed = nullptr;
};

template <class Managed>
const Managed* consume(PyObject* capsule, Owner& owner) {
  if (PyCapsule_IsValid(capsule, Managed::kName) == 0) return nullptr;
  auto* held = new HeldCapsule<Managed>;
  held->managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
  PyCapsule_SetName(capsule, Managed::kUsedName);
  owner.reset(held);
  return held->managed;
}

void put_on_device(Array& array, const dlpack::View& view, DeviceChoice* choice) {
  if (choice == nullptr) {
    raise(PyExc_BufferError, "the array is not on the CPU, but on DLPack's device type " +
                                 std::to_string(view.device.device_type) +
                                 ". Pass opyard.from_dlpack(array), or copy it to the CPU first.");
  }
  array.device = find_dlpack_device(choice->runtime(), view.device, choice->device);
  array.runtime = choice->runtime().runtime();
  array.data = static_cast<char*>(view.data);
  array.byte_offset = view.byte_offset;
}

// PyTorch's fake, masked and all-zero tensors have no memory. The address of a view of one is not
// null, but only its `storage_offset`.
Tensor from_capsule(PyObject* capsule, bool may_copy, DeviceChoice* choice,
                    uintptr_t storage_offset, nb::handle lender = {}) {
  Owner owner;
  const auto* versioned = consume<dlpack::Versioned>(capsule, owner);
  const auto* legacy = consume<dlpack::Legacy>(capsule, owner);
  if (owner == nullptr) {
    raise(PyExc_BufferError, "this is not a DLPack capsule, or it has been used already.");
  }
  if (versioned != nullptr && versioned->major != dlpack::kMajor) {
    raise(PyExc_BufferError,
          "the array uses DLPack " + std::to_string(versioned->major) + ", and opyard knows 1.");
  }
  const dlpack::View& view = versioned != nullptr ? versioned->view : legacy->view;
  if (choice != nullptr && torch::is_on_device(view)) return torch::view_at(view);
  Array array(static_cast<char*>(view.data) + view.byte_offset,
              {view.dtype.code, view.dtype.bits, view.dtype.lanes}, view.ndim, view.shape);
  array.set_steps(view.strides, array.item_bytes);
  array.is_read_only = versioned != nullptr && (versioned->flags & dlpack::kReadOnly) != 0;
  array.lender = lender;
  const uintptr_t skipped = storage_offset * static_cast<uintptr_t>(array.item_bytes);
  if (!dlpack::is_on_cpu(view.device)) put_on_device(array, view, choice);
  // A handle may be any number.
  const bool is_address = array.runtime == nullptr || lender.is_valid();
  if (is_address && reinterpret_cast<uintptr_t>(array.data) <= skipped && !array.is_empty) {
    raise(PyExc_BufferError, "the array has no data. Pass a plain, dense tensor.");
  }
  return adopt(array, std::move(owner), may_copy);
}

uintptr_t storage_offset_of(nb::handle object) {
  const nb::object method = nb::getattr(object, "storage_offset", nb::handle());
  uintptr_t offset = 0;
  return method.is_valid() && nb::try_cast(call_python(method, nullptr, 0), offset) ? offset : 0;
}

// None for an array on the CPU. One that cannot say where it is gives its reason in __dlpack__.
nb::object stream_for(nb::handle object, DeviceChoice& choice) {
  dlpack::Device where;
  try {
    const nb::tuple pair(call_python(nb::getattr(object, "__dlpack_device__"), nullptr, 0));
    if (pair.size() != 2 || !nb::try_cast(nb::int_(pair[0]), where.device_type) ||
        !nb::try_cast(nb::int_(pair[1]), where.device_id)) {
      return nb::none();
    }
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return nb::none();
  }
  if (dlpack::is_on_cpu(where) || torch::may_be_on_device(object.ptr(), where)) return nb::none();
  const InUse use(choice.runtime());
  const oy_device device = find_dlpack_device(choice.runtime(), where, choice.device);
  return stream_for_producer(choice.runtime(), device, where.device_type);
}

// Gives null if the object has no __dlpack__.
nb::object capsule_of(nb::handle object, DeviceChoice* choice) {
  const nb::object method = nb::getattr(object, "__dlpack__", nb::handle());
  if (!method.is_valid() || PyType_Check(object.ptr())) return {};
  // PyTorch exports the elements of such a view without their sign.
  const nb::object is_negated = nb::getattr(object, "is_neg", nb::handle());
  if (is_negated.is_valid() && call_python(is_negated, nullptr, 0).is(nb::handle(Py_True))) {
    raise(PyExc_BufferError, "the tensor is negated lazily. Call its resolve_neg() first.");
  }
  const nb::object version = nb::make_tuple(dlpack::kMajor, dlpack::kMinor);
  const nb::object stream = choice != nullptr ? stream_for(object, *choice) : nb::none();
  const bool has_stream = !stream.is_none();
  PyObject* const arguments[] = {version.ptr(), stream.ptr()};
  try {
    const nb::tuple names =
        has_stream ? nb::make_tuple("max_version", "stream") : nb::make_tuple("max_version");
    return call_python(method, arguments, 0, names.ptr());
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  if (!has_stream) return call_python(method, nullptr, 0);
  return call_python(method, &arguments[1], 0, nb::make_tuple("stream").ptr());
}

}  // namespace

bool is_instance_of(PyObject* object, std::string_view class_name) {
  const PyTypeObject& type = *Py_TYPE(object);
  if ((type.tp_flags & Py_TPFLAGS_HEAPTYPE) == 0) return false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(type.tp_mro); ++i) {
    const auto* base = reinterpret_cast<PyTypeObject*>(PyTuple_GET_ITEM(type.tp_mro, i));
    if (base->tp_name == class_name) return true;
  }
  return false;
}

Session& DeviceChoice::runtime() {
  if (session == nullptr) session = &session_for(Py_None);
  return *session;
}

Tensor import_array(PyObject* object, bool may_copy, DeviceChoice* choice) {
  if (PyCapsule_CheckExact(object)) return from_capsule(object, may_copy, choice, 0);
  // The buffers of these show the bytes of a time.
  for (const char* misleading : {"numpy.datetime64", "numpy.timedelta64"}) {
    if (std::strcmp(Py_TYPE(object)->tp_name, misleading) == 0) return {};
  }
  if (is_instance_of(object, "MaskedArray") || is_instance_of(object, "MaskedNDArray")) {
    raise(PyExc_TypeError, std::string("a tensor has no mask, and so cannot stand for a ") +
                               Py_TYPE(object)->tp_name + ". Pass its .filled(value).");
  }
  // The buffer protocol is the quicker, and describes more of NumPy's arrays.
  std::optional<nb::python_error> refusal;
  if (PyObject_CheckBuffer(object) != 0) {
    auto held = std::make_unique<HeldBuffer>();
    if (PyObject_GetBuffer(object, &held->view, PyBUF_RECORDS_RO) == 0) {
      const Py_buffer& view = held->view;
      return from_buffer(view, Owner(held.release()), may_copy);
    }
    refusal.emplace();
  }
  const nb::object capsule = capsule_of(object, choice);
  if (capsule.is_valid()) {
    PyObject* lender = is_instance_of(object, "torch._C.TensorBase") ? object : nullptr;
    return from_capsule(capsule.ptr(), may_copy, choice, storage_offset_of(object), lender);
  }
  if (refusal) throw std::move(*refusal);
  return {};
}

Tensor copy_of(const oy_tensor& tensor) {
  Array array(tensor.data, tensor.dtype, tensor.ndim, tensor.sizes);
  array.set_steps(tensor.strides, array.item_bytes);
  return copy(array);
}

}  // namespace opyard::python
