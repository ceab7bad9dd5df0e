// The structs that DLPack's capsules hold. nanobind declares only the tensor within them.
#pragma once

#include <nanobind/ndarray.h>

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
