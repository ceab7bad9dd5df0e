// A pretend machine with two GPUs, behind the stand-ins for the CUDA runtime and cuBLAS. Work runs
// as late as CUDA allows, so that a missing wait or a wrong stream gives a wrong answer.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <string>

namespace opyard::stand_in {

inline constexpr size_t kMemoryBytes = size_t{3} << 30U;

// Tests set the first few, and read the rest.
struct Machine {
  cudaError_t start_status = cudaSuccess;
  int driver_version = CUDART_VERSION;
  int architecture = 90;
  int multiprocessors = 1;             // so grids are small, and threads soon have to loop
  size_t memory_bytes = kMemoryBytes;  // of each GPU
  bool skips_work = false;             // and only counts it, for sizes that would take too long
  std::function<std::string(std::string)> edit_ptx;  // a module's, before each launch
  std::function<void()> after_wait;                  // runs as each wait for a stream returns

  // Set by work that fails. Nothing more runs, and every wait gives this status.
  cudaError_t fault = cudaSuccess;
  std::string fault_message;

  int64_t launches = 0;  // of kernels and of cuBLAS
  int64_t copies = 0;
  int64_t waits = 0;                 // of the host for a stream
  int64_t instructions = 0;          // added up over the threads
  int64_t product_instructions = 0;  // those of them that are for the tensor cores
  int64_t longest_warp = 0;          // the most steps that any one warp has taken
  unsigned contexts = 0;             // a bit for each device that has been current
};
extern "C" Machine* stand_in_machine();
inline Machine& machine() { return *stand_in_machine(); }

// Decodes every kernel that is loaded, and gives their number. What it cannot decode is reported.
extern "C" size_t stand_in_decode_all(const std::function<void(const char* reason)>& report);

// Refuses a stream that is not of the current device.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);

// Whether these bytes lie in one block of the current device.
bool is_device_memory(const void* first, size_t bytes);

// Where the host can reach these bytes of a device. It is for work that was enqueued, which fails
// if they have been freed by then.
void* host_view(const void* first, size_t bytes);

}  // namespace opyard::stand_in
