// Devices and errors.
#include <cstdio>

#include "tests/plugins/cuda/stand_in/state.hpp"

namespace opyard::stand_in {

Machine* stand_in_machine() { return &lasting<Machine>(); }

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

cudaError_t cudaGetDeviceCount(int* count) {
  unload_at_exit();
  *count = kDevices;
  return machine().start_status;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  (void)std::snprintf(properties->name, sizeof properties->name, "Stand-in GPU %d", device);
  properties->totalGlobalMem = machine().memory_bytes;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  // clang-format off
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: *value = machine().architecture / 10; break;
    case cudaDevAttrComputeCapabilityMinor: *value = machine().architecture % 10; break;
    case cudaDevAttrMultiProcessorCount: *value = machine().multiprocessors; break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = kMostSharedBytes; break;
    default: return cudaErrorInvalidValue;
  }
  // clang-format on
  return cudaSuccess;
}
