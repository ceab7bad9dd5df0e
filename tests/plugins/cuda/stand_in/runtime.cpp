// Devices, contexts and errors.
#include <cstdio>
#include <string_view>

#include "tests/plugins/cuda/stand_in/state.hpp"

namespace opyard::stand_in {
namespace {

thread_local int selected_device = 0;
thread_local bool has_context = false;

int get_current_context(void** context) {
  *context = has_context ? &machine() : nullptr;
  return 0;
}

}  // namespace

Machine* stand_in_machine() { return &lasting<Machine>(); }

int current_device() { return selected_device; }

}  // namespace opyard::stand_in

using namespace opyard::stand_in;

const char* cudaGetErrorName(cudaError_t error) {
#define OPYARD_NAME(status) \
  if (error == (status)) return #status
  OPYARD_NAME(cudaErrorIllegalAddress);
  OPYARD_NAME(cudaErrorIllegalInstruction);
  OPYARD_NAME(cudaErrorInsufficientDriver);
  OPYARD_NAME(cudaErrorInvalidConfiguration);
  OPYARD_NAME(cudaErrorInvalidResourceHandle);
  OPYARD_NAME(cudaErrorLaunchFailure);
  OPYARD_NAME(cudaErrorMemoryAllocation);
  OPYARD_NAME(cudaErrorMisalignedAddress);
  OPYARD_NAME(cudaErrorNoDevice);
#undef OPYARD_NAME
  return "cudaErrorInvalidValue, or the like";
}

const char* cudaGetErrorString(cudaError_t error) {
  const auto lock = lock_machine();
  const bool is_explained = error == machine().fault && !machine().fault_message.empty();
  return is_explained ? machine().fault_message.c_str() : "the stand-in for CUDA refused";
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = machine().driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*status*/) {
  if (std::string_view(symbol) != "cuCtxGetCurrent") return cudaErrorInvalidValue;
  *function = reinterpret_cast<void*>(get_current_context);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return machine().start_status;
}

cudaError_t cudaGetDevice(int* device) {
  *device = selected_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return cudaErrorInvalidDevice;
  const auto lock = lock_machine();
  selected_device = device;
  has_context = true;
  machine().contexts |= 1U << static_cast<unsigned>(device);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  (void)std::snprintf(properties->name, sizeof properties->name, "Stand-in GPU %d", device);
  properties->totalGlobalMem = machine().memory_bytes;
  return cudaSuccess;
}

// With one multiprocessor, grids are so small that threads soon have to loop.
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  // clang-format off
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: *value = machine().architecture / 10; break;
    case cudaDevAttrComputeCapabilityMinor: *value = machine().architecture % 10; break;
    case cudaDevAttrMultiProcessorCount: *value = 1; break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = kMostSharedBytes; break;
    default: return cudaErrorInvalidValue;
  }
  // clang-format on
  return cudaSuccess;
}
