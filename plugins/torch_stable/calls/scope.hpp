// No function of PyTorch's ABI takes a runtime, and a process may have several. So each thread that
// runs a library's code knows on whose behalf it does.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <opyard/cxx/library.hpp>
#include <string_view>

#include "cpu/threads.hpp"
#include "torch_stable/calls/gpu_work.hpp"

namespace opyard::torch_stable {

// The process's one table. No library's code runs before a session has set it.
const oy_host& host() noexcept;

// The plugin as one runtime has opened it.
struct Session {
  static std::shared_ptr<Session> open(const Library& root);

  explicit Session(const Library& root);

  const Library root;
  const cpu::Threads threads;
  std::atomic<uint32_t> calls{0};   // its kernels that are running
  std::atomic<uint32_t> guests{0};  // the libraries' own threads that are using its runtime
};

// What is known of the kernel that a thread works for.
struct KernelFacts {
  void* library = nullptr;       // the dynamic linker's handle
  std::string_view absent_cuda;  // as in LoadedLibrary
  bool is_for_a_backend = false;
};

class Scope {
 public:
  // For a kernel, or a library's constructors.
  Scope(Session& session, KernelFacts facts);
  // For a part of a parallel loop that `leader` runs.
  Scope(const Scope& leader, uint32_t thread_index);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  // This thread's innermost one, or null.
  static Scope* current() noexcept;

  // Gives `work(scope)`. A thread that a library started has no scope, and borrows one from a
  // kernel that is running. This throws if there is none.
  template <class Work>
  static decltype(auto) with(const Work& work) {
    if (Scope* scope = current()) return work(*scope);
    Scope borrowed;
    return work(borrowed);
  }

  const Session& session() const noexcept { return session_; }
  RuntimeRef runtime() const noexcept { return session_.root.runtime(); }
  const KernelFacts& facts() const noexcept { return facts_; }
  uint32_t thread_index() const noexcept { return thread_index_; }
  GpuWork& gpu() noexcept { return gpu_; }

  // GpuWork::stream_on(), unless the library was loaded without CUDA.
  void*& use_gpu(int32_t gpu);

  // Gives `call()`, in which the library has the runtime do something.
  template <class Call>
  auto call_back(const Call& call) {
    has_called_back = true;
    // Autograd has told only the kernel's own thread that it records the kernel as a whole.
    std::optional<KeyGuard> unrecorded;
    if (is_helper_) {
      unrecorded.emplace(&host(), runtime().get(), oy_thread_keys{0, runtime().key(key::Autograd)});
    }
    gpu_.pass_to_runtime();
    auto result = call();
    gpu_.pass_to_library();
    return result;
  }

  bool has_called_back = false;
  bool wants_host_memory = false;  // the library has asked for the address of a device's tensor

 private:
  Scope();

  const std::shared_ptr<Session> borrowed_;
  Session& session_;
  const KernelFacts facts_;
  const uint32_t thread_index_ = 0;
  Scope* const outer_ = current();
  const bool is_helper_ = false;  // on another thread than the kernel's
  const bool is_counted_ = false;
  GpuWork gpu_{runtime()};
};

}  // namespace opyard::torch_stable
