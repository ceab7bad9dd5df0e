#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "python/src/arrays.hpp"
#include "python/src/devices.hpp"
#include "python/src/dlpack.hpp"
#include "python/src/errors.hpp"
#include "python/src/kernel.hpp"
#include "python/src/loans.hpp"
#include "python/src/tensor.hpp"

namespace opyard::python {
namespace {

constexpr auto kFormats = std::to_array<std::pair<oy_dtype, const char*>>({
    {OY_FLOAT32, "f"},
    {OY_FLOAT64, "d"},
    {OY_INT64, "l"},
    {OY_INT32, "i"},
    {OY_BOOL, "?"},
    {OY_FLOAT16, "e"},
    {OY_INT16, "h"},
    {OY_INT8, "b"},
    {OY_UINT8, "B"},
    {{OY_DTYPE_UINT, 16, 1}, "H"},
    {{OY_DTYPE_UINT, 32, 1}, "I"},
    {{OY_DTYPE_UINT, 64, 1}, "L"},
    {{OY_DTYPE_COMPLEX, 64, 1}, "Zf"},
    {{OY_DTYPE_COMPLEX, 128, 1}, "Zd"},
});

void require_data(const oy_tensor& tensor) {
  if (tensor.fake_mode != nullptr || tensor.device.type == OY_DEVICE_META) {
    raise(PyExc_BufferError, std::string(tensor.fake_mode != nullptr ? "a fake" : "a meta") +
                                 " tensor has no data. Use only its shape, dtype and device.");
  }
  if (tensor.layout != nullptr) {
    raise(PyExc_BufferError, "the tensor is in a plugin's own layout. Call .clone() first.");
  }
}

bool is_opaque(const oy_tensor& tensor) { return tensor.data == nullptr && tensor.numel > 0; }

// PyTorch drops DLPack's read-only mark, and would write to a constant or a mapped file.
bool is_called_by_pytorch() {
  PyObject* globals = PyEval_GetGlobals();
  PyObject* module = globals != nullptr ? PyDict_GetItemString(globals, "__name__") : nullptr;
  return module != nullptr && to_text(module).starts_with("torch.");
}

// PyTorch takes a handle for an address. With OpenCL it fails halfway, and frees the capsule twice.
void require_address_for_pytorch(const oy_tensor& tensor) {
  const bool is_handle =
      is_opaque(tensor) || dlpack_device_of(tensor).device_type == dlpack::kOpenCl;
  if (!is_handle || !is_called_by_pytorch()) return;
  raise(PyExc_BufferError, "PyTorch cannot share memory on " +
                               to_string(host, from_c(tensor.device)) +
                               ", which has handles and no addresses. Call .cpu() first.");
}

// It lives exactly as long as the array.
using Exported = std::shared_ptr<const Tensor>;

Exported hand_out(PyObject* self, Tensor pinned) {
  auto exported = std::make_shared<const Tensor>(std::move(pinned));
  if (as_tensor(self).is_borrower) secure_loan(exported);
  return exported;
}

struct LentBuffer {
  Exported tensor;
  std::vector<Py_ssize_t> steps;
};

const char* format_of(oy_dtype dtype) {
  for (const auto& [each, format] : kFormats) {
    if (oy_dtype_equal(each, dtype) != 0) return format;
  }
  raise(PyExc_BufferError, "NumPy and the buffer protocol have no " + to_string(from_c(dtype)) +
                               ". Use .to(opyard.float32), or DLPack.");
}

// The order that the consumer needs, as PyBuffer_IsContiguous() names it; 0 for any strides.
char order_for(int flags) {
  const auto has = [&](int wanted) { return (flags & wanted) == wanted; };
  if (!has(PyBUF_STRIDES) || has(PyBUF_C_CONTIGUOUS)) return 'C';
  if (has(PyBUF_F_CONTIGUOUS)) return 'F';
  return has(PyBUF_ANY_CONTIGUOUS) ? 'A' : '\0';
}

// torch.asarray() prefers a buffer to DLPack, and takes its bytes for a vector of float32. It asks
// for bare writable bytes, and then for bare bytes while the first refusal is still pending. Other
// readers of bytes, such as file.write(), ask with no error pending, and are served.
void refuse_torch_asarray(int flags) {
  if (flags == PyBUF_WRITABLE) {
    raise(PyExc_BufferError, "a tensor gives no bare bytes to write to. Pass memoryview(tensor).");
  }
  if (flags != PyBUF_SIMPLE || PyErr_Occurred() == nullptr) return;
  constexpr const char* kAdvice =
      "torch.asarray() and torch.frombuffer() would ignore an opyard.Tensor's dtype and shape. "
      "Use torch.as_tensor() or torch.from_dlpack().";
  // PyTorch puts an error of its own in the place of ours, so only a warning reaches the user.
  PyErr_Clear();
  const nb::object category = nb::module_::import_("opyard").attr("OpyardWarning");
  if (PyErr_WarnEx(category.ptr(), kAdvice, 1) != 0) nb::raise_python_error();
  raise(PyExc_BufferError, kAdvice);
}

void fill_buffer(PyObject* self, Py_buffer& buffer, int flags) {
  refuse_torch_asarray(flags);
  auto lent = std::make_unique<LentBuffer>(LentBuffer{hand_out(self, pin(self))});
  const Tensor& tensor = *lent->tensor;
  if ((flags & PyBUF_WRITABLE) != 0 && tensor.is_read_only()) {
    raise(PyExc_BufferError, "the tensor is read-only.");
  }
  buffer.itemsize = static_cast<Py_ssize_t>(element_size(tensor.dtype()));
  if (__builtin_mul_overflow(tensor.numel(), buffer.itemsize, &buffer.len)) {
    raise(PyExc_BufferError, "the tensor has too many elements for a buffer.");
  }
  for (const int64_t stride : tensor.strides()) lent->steps.push_back(stride * buffer.itemsize);
  buffer.buf = tensor.data() != nullptr ? tensor.data() : lent.get();  // an empty one has none
  buffer.readonly = tensor.is_read_only() ? 1 : 0;
  buffer.ndim = tensor.get()->ndim;
  const bool wants_format = (flags & PyBUF_FORMAT) != 0;
  buffer.format = wants_format ? const_cast<char*>(format_of(tensor.get()->dtype)) : nullptr;
  buffer.shape = buffer.ndim > 0 ? const_cast<int64_t*>(tensor.get()->sizes) : nullptr;
  buffer.strides = lent->steps.data();
  buffer.suboffsets = nullptr;
  const char order = order_for(flags);
  if (order != '\0' && PyBuffer_IsContiguous(&buffer, order) == 0) {
    raise(PyExc_BufferError, "the tensor is not contiguous. Call .contiguous() first.");
  }
  if ((flags & PyBUF_STRIDES) != PyBUF_STRIDES) buffer.strides = nullptr;
  if ((flags & PyBUF_ND) == 0) {
    buffer.ndim = 1;
    buffer.shape = nullptr;
  }
  buffer.internal = lent.release();
  buffer.obj = Py_NewRef(self);
}

// Runs on any thread, with or without the GIL.
template <class Managed>
void delete_managed(Managed* managed) {
  delete static_cast<Exported*>(managed->context);
  delete managed;
  sweep_if_holding_gil();
}

template <class Managed>
void delete_if_unused(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Managed::kName) == 0) return;
  delete_managed(static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName)));
}

template <class Managed>
nb::object to_capsule(const Exported& tensor, Managed header) {
  auto context = std::make_unique<Exported>(tensor);
  auto managed = std::make_unique<Managed>(header);
  const oy_tensor& handle = *tensor->get();
  void* data = is_opaque(handle) ? handle.storage->base : handle.data;
  managed->view = dlpack::view_of(handle, data, dlpack_device_of(handle));
  if (is_opaque(handle)) {
    managed->view.byte_offset = handle.storage_offset * element_size(tensor->dtype());
  }
  managed->deleter = delete_managed<Managed>;
  nb::object capsule =
      checked(PyCapsule_New(managed.get(), Managed::kName, delete_if_unused<Managed>));
  managed.release()->context = context.release();
  return capsule;
}

Tensor pin_on_any_device(PyObject* self) {
  require_data(*handle_of(self));
  if (must_stay_in_graph(self)) {
    raise(PyExc_BufferError,
          "the tensor requires grad, and autograd cannot follow an array over it. Use opyard's "
          "operators, or export its .detach().");
  }
  const Tensor tensor = Tensor::share(usable_handle_of(self));
  check(host->autograd->report_read(tensor.get()));
  return tensor.as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset());
}

nb::tuple as_tuple(dlpack::Device device) {
  return nb::make_tuple(device.device_type, device.device_id);
}

// Whether the consumer's `dl_device` asks for a device's tensor on the CPU.
bool must_move(const oy_tensor& tensor, nb::handle wanted) {
  if (wanted.is_none() || wanted.equal(as_tuple(dlpack_device_of(tensor)))) return false;
  if (wanted.equal(as_tuple({dlpack::kCpu, 0}))) return true;
  raise(PyExc_BufferError, "a tensor can be exported only to its own device, or to the CPU.");
}

// The result of one of the tensor's methods, such as "clone".
Tensor copy_by(PyObject* self, const char* method) {
  const nb::object copy = call_python(nb::getattr(self, method), nullptr, 0);
  return pin_on_any_device(copy.ptr());
}

// What a consumer gets for these arguments of __dlpack__, and whether that is a copy.
std::pair<Tensor, bool> prepare_export(PyObject* self, nb::handle stream, nb::handle device,
                                       nb::handle copy) {
  Tensor tensor = pin_on_any_device(self);
  const bool is_on_cpu = tensor.device() == Device::cpu();
  const bool moves = must_move(*tensor.get(), device);
  const bool stays_on_device = !is_on_cpu && !moves;
  // A consumer chooses its stream by where the tensor is, even if it asks for a copy on the CPU.
  if (is_on_cpu && !stream.is_none()) raise(PyExc_ValueError, "a tensor on cpu takes no stream.");
  if (stays_on_device) require_address_for_pytorch(*tensor.get());
  const bool needs_copy = moves || (tensor.is_read_only() && is_called_by_pytorch());
  const bool copies = copy.is_none() ? needs_copy : static_cast<bool>(nb::bool_(copy));
  if (needs_copy && !copies) {
    raise(PyExc_BufferError, moves
                                 ? "the tensor is not on the CPU. Allow a copy."
                                 : "the tensor is read-only, which PyTorch ignores. Allow a copy.");
  }
  if (copies) tensor = is_on_cpu ? copy_of(*tensor.get()) : copy_by(self, moves ? "cpu" : "clone");
  if (stays_on_device) hand_over(*tensor.get(), stream);
  return {std::move(tensor), copies};
}

}  // namespace

// What a kernel does with a tensor that requires grad is for the runtime to judge.
bool must_stay_in_graph(PyObject* tensor) {
  if ((handle_of(tensor)->flags & OY_TENSOR_REQUIRES_GRAD) == 0) return false;
  const Frame* frame = Frame::current();
  if (frame != nullptr && frame->needs_gradient) return false;
  const Session& session = frame != nullptr ? frame->session : session_for(tensor);
  oy_grad_mode mode = OY_GRAD_ENABLED;
  check(host->autograd->grad_mode(session.runtime(), nullptr, &mode));
  return mode == OY_GRAD_ENABLED;
}

Tensor pin(PyObject* self) {
  const oy_tensor& tensor = *handle_of(self);
  require_data(tensor);
  if (tensor.device.type != OY_DEVICE_CPU) {
    raise(PyExc_BufferError, "the tensor is on " + to_string(host, from_c(tensor.device)) +
                                 ", whose memory only DLPack can share. Call .cpu() first.");
  }
  return pin_on_any_device(self);
}

int export_buffer(PyObject* self, Py_buffer* buffer, int flags) {
  buffer->obj = nullptr;
  return or_else(-1, [&] {
    fill_buffer(self, *buffer, flags);
    return 0;
  });
}

void release_buffer(PyObject* /*self*/, Py_buffer* buffer) {
  delete static_cast<LentBuffer*>(buffer->internal);
}

PyObject* export_dlpack(PyObject* self, PyObject* arguments, PyObject* keywords) {
  return or_null([&] {
    PyObject* stream = Py_None;
    PyObject* version = Py_None;
    PyObject* device = Py_None;
    PyObject* copy = Py_None;
    const char* names[] = {"stream", "max_version", "dl_device", "copy", nullptr};
    int major = 0;
    int minor = 0;
    if (PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOO:__dlpack__",
                                    const_cast<char**>(names), &stream, &version, &device,
                                    &copy) == 0 ||
        (version != Py_None && PyArg_Parse(version, "(ii)", &major, &minor) == 0)) {
      nb::raise_python_error();
    }
    auto [tensor, copies] = prepare_export(self, stream, device, copy);
    if (major < 1 && tensor.is_read_only()) {
      raise(PyExc_BufferError,
            "the tensor is read-only, which DLPack before 1.0 cannot say. Pass a .clone().");
    }
    if (major < 1) return to_capsule(hand_out(self, std::move(tensor)), dlpack::Legacy{});
    const uint64_t flags =
        (tensor.is_read_only() ? dlpack::kReadOnly : 0) | (copies ? dlpack::kCopied : 0);
    return to_capsule(hand_out(self, std::move(tensor)),
                      dlpack::Versioned{dlpack::kMajor, dlpack::kMinor, nullptr, nullptr, flags});
  });
}

PyObject* dlpack_device(PyObject* self, PyObject* /*unused*/) {
  return or_null([&] {
    require_data(*handle_of(self));
    return as_tuple(dlpack_device_of(*handle_of(self)));
  });
}

}  // namespace opyard::python
