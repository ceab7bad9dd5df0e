// An owning handle to an oy_tensor.
#pragma once

#include <opyard/autograd.h>
#include <opyard/plugin.h>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <opyard/cxx/error.hpp>
#include <opyard/cxx/sym_int.hpp>
#include <opyard/cxx/types.hpp>
#include <span>
#include <string>
#include <utility>

namespace opyard {

// A parameter that takes integers or SymInts, in a braced list too: `empty(host, {2, 3}, dtype)`.
struct Sizes : IntList {
  using IntList::IntList;
  Sizes(IntList sizes) noexcept : IntList(sizes) {}
  Sizes(std::initializer_list<int64_t> sizes) noexcept : IntList(sizes.begin(), sizes.size()) {}
  Sizes(std::initializer_list<SymInt> sizes) noexcept
      : Sizes(SymIntList(sizes.begin(), sizes.size())) {}
  template <std::convertible_to<SymIntList> List>
  Sizes(const List& sizes) noexcept : IntList(detail::bits_of(sizes)) {
    for (const SymInt size : SymIntList(sizes)) is_symbolic |= size.is_symbolic();
  }

  bool is_symbolic = false;  // whether any of the numbers stands for a symbol
};

namespace detail {

// Code that has only backends' kernels can define this, so that its threads' reads are not taken
// for those of a composite that has called it.
#ifdef OY_NO_ACCESS_NOTES
constexpr bool kNotesAccess = false;
#else
constexpr bool kNotesAccess = true;
#endif

[[gnu::cold, gnu::noinline]] inline void note_access(const oy_host* host,
                                                     const oy_tensor* tensor) noexcept {
  if (host->abi_minor >= 1) host->autograd->note_access(tensor);
}

}  // namespace detail

// Copies share one tensor, and `const` protects the handle, not the elements. A default-constructed
// or moved-from handle is not defined(). Its elements and its plain shape throw, and the other
// members but get() need a defined one.
class Tensor {
 public:
  Tensor() noexcept = default;
  Tensor(const Tensor& other) noexcept : Tensor(share(other.handle_)) {}
  Tensor(Tensor&& other) noexcept : handle_(other.release()) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Tensor() {
    if (handle_ != nullptr) handle_->host->tensor_release(handle_);
  }

  // Takes over the caller's reference.
  static Tensor adopt(oy_tensor* handle) noexcept {
    Tensor tensor;
    tensor.handle_ = handle;
    return tensor;
  }
  // Takes a reference of its own.
  static Tensor share(oy_tensor* handle) noexcept {
    if (handle != nullptr) handle->host->tensor_retain(handle);
    return adopt(handle);
  }
  // Hands the reference to the caller.
  oy_tensor* release() noexcept { return std::exchange(handle_, nullptr); }
  oy_tensor* get() const noexcept {
    if (defined()) note();
    return handle_;
  }
  bool defined() const noexcept { return handle_ != nullptr; }

  const oy_host* host() const noexcept { return handle_->host; }
  DType dtype() const noexcept { return from_c(handle_->dtype); }
  Device device() const noexcept { return from_c(handle_->device); }
  int64_t dim() const noexcept { return handle_->ndim; }
  bool is_contiguous() const noexcept { return has(OY_TENSOR_CONTIGUOUS); }
  bool is_read_only() const noexcept { return has(OY_TENSOR_READ_ONLY); }
  bool is_wrapped_number() const noexcept { return has(OY_TENSOR_WRAPPED_NUMBER); }
  bool requires_grad() const noexcept { return has(OY_TENSOR_REQUIRES_GRAD); }
  bool is_fake() const noexcept { return handle_->fake_mode != nullptr; }
  bool is_symbolic() const noexcept { return handle_->sizes == nullptr; }
  uint64_t version() const noexcept { return host()->tensor_version(handle_); }
  bool shares_storage(const Tensor& other) const noexcept {
    return handle_->storage == other.handle_->storage;
  }

  // These throw for a symbolic tensor. A negative `dimension` counts from the end.
  int64_t numel() const { return plain().numel; }
  IntList sizes() const { return {plain().sizes, static_cast<size_t>(dim())}; }
  IntList strides() const { return {plain().strides, static_cast<size_t>(dim())}; }
  int64_t storage_offset() const { return plain().storage_offset; }
  int64_t size(int64_t dimension) const { return plain().sizes[wrap(dimension)]; }
  int64_t stride(int64_t dimension) const { return plain().strides[wrap(dimension)]; }

  // The same for any tensor.
  SymInt sym_numel() const noexcept {
    return SymInt::from_c(is_symbolic() ? handle_->symbolic->numel : handle_->numel);
  }
  SymIntList sym_sizes() const noexcept {
    return detail::as_sym_ints(oy_sym_sizes(handle_), static_cast<size_t>(dim()));
  }
  SymIntList sym_strides() const noexcept {
    return detail::as_sym_ints(oy_sym_strides(handle_), static_cast<size_t>(dim()));
  }
  SymInt sym_storage_offset() const noexcept {
    return SymInt::from_c(is_symbolic() ? handle_->symbolic->storage_offset
                                        : handle_->storage_offset);
  }
  SymInt sym_size(int64_t dimension) const { return sym_sizes()[wrap(dimension)]; }
  SymInt sym_stride(int64_t dimension) const { return sym_strides()[wrap(dimension)]; }

  // The first element, unchecked.
  void* data() const noexcept {
    note();
    return handle_->data;
  }

  // All elements of a contiguous CPU tensor whose dtype is T's.
  template <class T>
  std::span<const T> values() const {
    require_values(dtype_of<T>);
    return {static_cast<const T*>(data()), static_cast<size_t>(numel())};
  }
  template <class T>
  std::span<T> mutable_values() const {
    require_values(dtype_of<T>);
    if (is_read_only()) throw Error(OY_INVALID_ARGUMENT, "this tensor is read-only");
    return {static_cast<T*>(data()), static_cast<size_t>(numel())};
  }

  // An uninitialised tensor on this one's device, and fake if this is; contiguous by default.
  Tensor new_empty(Sizes sizes, DType dtype, Sizes strides = {}) const {
    oy_tensor_spec spec = describe(sizes, dtype, strides);
    spec.device = handle_->device;
    spec.runtime = handle_->runtime;
    spec.fake_mode = handle_->fake_mode;
    return create(host(), spec);
  }

  // Another shape over the same storage; contiguous if no strides are given.
  Tensor as_strided(Sizes sizes, Sizes strides, SymInt storage_offset) const {
    oy_tensor_spec spec = describe(sizes, dtype(), strides);
    spec.storage_offset = storage_offset.get();
    if (storage_offset.is_symbolic()) spec.flags |= OY_TENSOR_SYMBOLIC;
    note();  // the view has no history, so its own reads would go unnoted
    oy_tensor* view = nullptr;
    check(host()->tensor_view(handle_, &spec, &view));
    return adopt(view);
  }

  // Changes this tensor itself, for all its handles, as an `out=` kernel must.
  void resize(Sizes sizes, Sizes strides = {}) const {
    oy_tensor_spec spec = describe(sizes, dtype(), strides);
    spec.storage_offset = sym_storage_offset().get();
    if (sym_storage_offset().is_symbolic()) spec.flags |= OY_TENSOR_SYMBOLIC;
    check(host()->tensor_resize(handle_, &spec));
  }

  // A spec for a CPU tensor, to be adjusted and given to create(). It borrows both lists.
  static oy_tensor_spec describe(Sizes sizes, DType dtype, Sizes strides = {}) {
    if (!strides.empty() && strides.size() != sizes.size()) [[unlikely]] {
      refuse_strides(sizes, strides);
    }
    oy_tensor_spec spec{};
    spec.struct_size = sizeof spec;
    spec.sizes = sizes.data();
    spec.strides = strides.empty() ? nullptr : strides.data();
    spec.ndim = static_cast<int32_t>(sizes.size());
    spec.dtype = to_c(dtype);
    if (sizes.is_symbolic || strides.is_symbolic) spec.flags = OY_TENSOR_SYMBOLIC;
    return spec;
  }
  static Tensor create(const oy_host* host, const oy_tensor_spec& spec) {
    oy_tensor* handle = nullptr;
    check(host->tensor_new(&spec, &handle));
    return adopt(handle);
  }

 private:
  // For these headers' own calls of the host, which read no element.
  friend oy_tensor* unnoted_handle(const Tensor& tensor) noexcept { return tensor.handle_; }

  bool has(uint32_t flag) const noexcept { return (handle_->flags & flag) != 0; }

  void note() const noexcept {
    if (detail::kNotesAccess && requires_grad()) [[unlikely]] {
      detail::note_access(host(), handle_);
    }
  }

  void require_defined() const {
    if (!defined()) [[unlikely]] {
      refuse_undefined();
    }
  }

  const oy_tensor& plain() const {
    require_defined();
    if (is_symbolic()) [[unlikely]] {
      refuse_symbolic();
    }
    return *handle_;
  }

  int64_t wrap(int64_t dimension) const {
    require_defined();
    if (dimension < -dim() || dimension >= dim()) [[unlikely]] {
      refuse_dimension(dimension);
    }
    return dimension < 0 ? dimension + dim() : dimension;
  }

  void require_values(DType wanted) const {
    require_defined();
    const bool has_data = device().type == OY_DEVICE_CPU && !is_fake();
    if (dtype() != wanted || !is_contiguous() || !has_data) [[unlikely]] {
      refuse_values(wanted);
    }
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void refuse_undefined() {
    throw Error(OY_INVALID_ARGUMENT,
                "the tensor is undefined, as a gradient is before a backward pass has reached its "
                "leaf. Test defined() first");
  }
  [[noreturn, gnu::cold, gnu::noinline]] void refuse_symbolic() const {
    throw Error(OY_DATA_DEPENDENT, "the tensor of shape " + to_string(sym_sizes()) +
                                       " is symbolic. Use sym_sizes(), sym_numel() and the like");
  }
  [[noreturn, gnu::cold]] void refuse_dimension(int64_t dimension) const {
    throw Error(OY_OUT_OF_RANGE, "a tensor of shape " + to_string(sym_sizes()) +
                                     " has no dimension " + std::to_string(dimension));
  }
  [[noreturn, gnu::cold]] void refuse_values(DType wanted) const {
    throw Error(OY_TYPE_MISMATCH, "values() needs a contiguous " + to_string(wanted) +
                                      " tensor on cpu, but this is a " +
                                      (is_contiguous() ? "" : "non-contiguous ") +
                                      (is_fake() ? "fake " : "") + to_string(dtype()) + " one on " +
                                      to_string(host(), device()));
  }
  [[noreturn, gnu::cold]] static void refuse_strides(const Sizes& sizes, const Sizes& strides) {
    const auto show = [](const Sizes& list) {
      return list.is_symbolic ? to_string(detail::as_sym_ints(list.data(), list.size()))
                              : to_string(IntList(list));
    };
    throw Error(OY_INVALID_ARGUMENT,
                "sizes " + show(sizes) + " and strides " + show(strides) + " differ in length");
  }

  oy_tensor* handle_ = nullptr;
};

// An uninitialised contiguous tensor. Devices other than cpu and meta need their `runtime`.
inline Tensor empty(const oy_host* host, Sizes sizes, DType dtype, Device device = Device::cpu(),
                    oy_runtime* runtime = nullptr) {
  oy_tensor_spec spec = Tensor::describe(sizes, dtype);
  spec.device = to_c(device);
  spec.runtime = runtime;
  return Tensor::create(host, spec);
}

// An uninitialised contiguous tensor with the shape, dtype and device of `like`.
inline Tensor empty_like(const Tensor& like) {
  return like.new_empty(like.sym_sizes(), like.dtype());
}

// A plain number as a 0-dimensional CPU tensor, for the `other` of `x + 2`.
inline Tensor wrap_number(const oy_host* host, const Scalar& number) {
  const DType dtype = number.is_float() ? DType::Float64
                      : number.is_int() ? DType::Int64
                                        : DType::Bool;
  oy_tensor_spec spec = Tensor::describe({}, dtype);
  spec.flags = OY_TENSOR_WRAPPED_NUMBER;
  Tensor tensor = Tensor::create(host, spec);
  if (number.is_float()) *static_cast<double*>(tensor.data()) = number.to<double>();
  if (number.is_int()) *static_cast<int64_t*>(tensor.data()) = number.to<int64_t>();
  if (number.is_bool()) *static_cast<bool*>(tensor.data()) = number.to<bool>();
  return tensor;
}

}  // namespace opyard
