// The little that the plugin needs of NVIDIA's driver, which it opens when a GPU is first used. The
// driver serves a library whether that links CUDA's runtime statically or not.
#pragma once

#include <cstdint>
#include <string>

namespace opyard::torch_stable {

// Makes a GPU's primary context this thread's current one, and then restores the one before.
class [[nodiscard]] CurrentGpu {
 public:
  explicit CurrentGpu(int32_t index);
  CurrentGpu(const CurrentGpu&) = delete;
  CurrentGpu& operator=(const CurrentGpu&) = delete;
  ~CurrentGpu();

  // That of this thread's innermost one, or else 0.
  static int32_t index() noexcept;
  static bool is_chosen() noexcept;

  void change_to(int32_t index);

 private:
  void* context_before_ = nullptr;
  int32_t index_before_;
};

// CUDA's legacy default stream, by the handle that means it however a library was compiled.
void* default_cuda_stream() noexcept;

// Holds the later work of one stream back until the work so far of another is done.
void order_streams(int32_t gpu, void* first, void* then);
void synchronize_stream(int32_t gpu, void* stream);
// One that is not the default, and that lasts as long as the process.
void* pooled_stream(int32_t gpu, bool is_urgent);

// This thread's, from the cuBLAS that `library` (a handle of dlopen's) links, set to the stream.
void* blas_handle(void* library, int32_t gpu, void* stream);

// For a status of CUDA's runtime or driver, which number theirs alike.
std::string describe_cuda_status(int32_t status);

}  // namespace opyard::torch_stable
