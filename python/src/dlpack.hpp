// The structs that DLPack's capsules hold. nanobind declares only the tensor within them.
#pragma once

#include <nanobind/ndarray.h>
#include <opyard/plugin.h>

#include <algorithm>
#include <cstdint>

namespace opyard::python::dlpack {

using View = nanobind::dlpack::dltensor;
using Device = nanobind::dlpack::device;

constexpr uint32_t kMajor = 1;
constexpr uint32_t kMinor = 1;
constexpr int32_t kCpu = nanobind::device::cpu::value;
constexpr int32_t kPinnedCpu = nanobind::device::cuda_host::value;
constexpr int32_t kCuda = nanobind::device::cuda::value;
constexpr int32_t kCudaManaged = nanobind::device::cuda_managed::value;
constexpr int32_t kRocm = nanobind::device::rocm::value;
constexpr int32_t kOpenCl = nanobind::device::opencl::value;
constexpr int32_t kExtension = 12;
constexpr uint64_t kReadOnly = 1;
constexpr uint64_t kCopied = 2;

inline bool is_on_cpu(Device device) {
  return device.device_type == kCpu || device.device_type == kPinnedCpu;
}

inline bool has_elements(const View& view) {
  return std::count(view.shape, view.shape + view.ndim, 0) == 0;
}

// Both borrow the sizes and the strides. The spec is for cpu.
inline oy_tensor_spec spec_of(const View& view) {
  return {.struct_size = sizeof(oy_tensor_spec),
          .sizes = view.shape,
          .strides = view.strides,
          .ndim = view.ndim,
          .dtype = {view.dtype.code, view.dtype.bits, view.dtype.lanes}};
}

inline View view_of(const oy_tensor& tensor, void* data, Device device) {
  return {.data = data,
          .device = device,
          .ndim = tensor.ndim,
          .dtype = {tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes},
          .shape = const_cast<int64_t*>(tensor.sizes),
          .strides = const_cast<int64_t*>(tensor.strides)};
}

// A consumer renames the capsule, and from then on it calls the deleter.
struct Legacy {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  View view;
  void* context;
  void (*deleter)(Legacy* self);
};

struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";

  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(Versioned* self);
  uint64_t flags;
  View view;
};

// The functions that an array's class offers in `__dlpack_c_exchange_api__`. Those that can fail
// set Python's exception.
struct Exchange {
  static constexpr const char* kName = "dlpack_exchange_api";

  uint32_t major;
  uint32_t minor;
  const Exchange* older;
  const void* allocate;
  const void* export_array;
  int (*import_array)(Versioned* array, void** object);
  int (*describe)(void* object, View* out);  // valid until the array is changed
};

}  // namespace opyard::python::dlpack
