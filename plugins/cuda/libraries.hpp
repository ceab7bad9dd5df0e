// NVIDIA's libraries are loaded at their first use, and stay for good: linking them would add about
// 100 ms to every start, and keep the plugin from loading where they are absent.
#pragma once

#include <dlfcn.h>

#include <memory>
#include <opyard/cxx/tensor.hpp>
#include <string>

#include "common/fail.hpp"
#include "cuda/runtime.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace opyard::cuda {

class SharedLibrary {
 public:
  // By the loader's usual search, and then where the toolkit was when the plugin was built.
  explicit SharedLibrary(std::string soname);

  bool is_loaded() const { return handle_ != nullptr; }
  const std::string& reason_for_absence() const { return reason_; }

  // Throws if the library lacks it.
  void* symbol(const char* name) const {
    void* found = dlsym(handle_, name);
    if (found == nullptr) {
      common::fail(OY_NOT_FOUND, "{} lacks {}: install a newer version", soname_, name);
    }
    return found;
  }

 private:
  std::string soname_;
  void* handle_;
  std::string reason_;
};

// Declares a member that points to a function of `library`, with the type from NVIDIA's header.
#define OPYARD_LIBRARY_FUNCTION(member, name) \
  decltype(&(name)) const member = reinterpret_cast<decltype(&(name))>(library.symbol(#name))

// The largest power of two, up to `most`, that divides the address.
inline uint32_t alignment_of(const void* data, uint32_t most) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(data) | most;
  return static_cast<uint32_t>(bits & -bits);
}

// Device memory for one call of a library. It may go as soon as the call has been enqueued.
class Workspace {
 public:
  Workspace(const Tensor& neighbour, size_t bytes)
      : tensor_(bytes == 0 ? Tensor()
                           : neighbour.new_empty({static_cast<int64_t>(bytes)}, DType::UInt8)) {}

  void* data() const { return tensor_.defined() ? tensor_.data() : nullptr; }

 private:
  Tensor tensor_;
};

// Frees a library's handles with their device current. Where it cannot be made so, as in a forked
// child or late in the exit, the library is in no state to be called, and they are left.
template <class State>
void free_on(int device, std::unique_ptr<State> state) noexcept {
  try {
    const CurrentDevice current(device);
    state.reset();
  } catch (const std::exception&) {
    [[maybe_unused]] const State* left = state.release();
#ifdef __SANITIZE_ADDRESS__
    __lsan_ignore_object(left);
#endif
  }
}

}  // namespace opyard::cuda
