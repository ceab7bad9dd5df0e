// Each thread's current context, by the runtime's API and by the driver's.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tests/plugins/cuda/stand_in/state.hpp"

struct CUctx_st {
  int device;
  bool is_primary;
};

namespace opyard::stand_in {
namespace {

std::array<CUctx_st, kDevices> primary_contexts = {{{0, true}, {1, true}}};

// The top of the thread's stack of contexts, and the one below. Tests need no more.
thread_local CUctx_st* current = nullptr;
thread_local CUctx_st* covered = nullptr;

bool has_unloaded = false;

}  // namespace

int current_device() { return current != nullptr ? current->device : 0; }

bool is_in_primary_context() { return current == nullptr || current->is_primary; }

void unload_at_exit() {
  [[maybe_unused]] static const int once = std::atexit([] { has_unloaded = true; });
}

}  // namespace opyard::stand_in

using namespace opyard::stand_in;

// They give a CUresult, which is 0 for success.
extern "C" {

// The plugin asks this before anything else that it does with a device.
int cuCtxGetCurrent(CUctx_st** context) {
  if (has_unloaded)
    (void)std::fputs("the stand-in for CUDA: called after it had unloaded\n", stderr);
  *context = current;
  return 0;
}

int cuCtxSetCurrent(CUctx_st* context) {
  current = context;
  return 0;
}

int cuCtxCreate_v2(CUctx_st** context, unsigned /*flags*/, int device) {
  covered = current;
  *context = current = new CUctx_st{device, false};
  return 0;
}

int cuCtxDestroy_v2(CUctx_st* context) {
  if (current == context) current = covered;
  delete context;
  return 0;
}
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*status*/) {
  const std::string_view name = symbol;
  *function = name == "cuCtxGetCurrent"   ? reinterpret_cast<void*>(cuCtxGetCurrent)
              : name == "cuCtxSetCurrent" ? reinterpret_cast<void*>(cuCtxSetCurrent)
                                          : nullptr;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return cudaErrorInvalidDevice;
  const auto lock = lock_machine();
  current = &primary_contexts.at(device);
  machine().contexts |= 1U << static_cast<unsigned>(device);
  return cudaSuccess;
}
