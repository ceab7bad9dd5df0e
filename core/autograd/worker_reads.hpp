// The tensors that other threads read while one kernel runs. Any of those threads may be working
// for the kernel, unless it is in a call of its own.
#pragma once

#include <opyard/plugin.h>

#include <list>
#include <memory>
#include <unordered_set>

namespace opyard::core {

class Provenance;
class Runtime;

class WorkerReads {
 public:
  explicit WorkerReads(oy_runtime* runtime);
  WorkerReads(const WorkerReads&) = delete;
  WorkerReads& operator=(const WorkerReads&) = delete;
  ~WorkerReads();

  static void note(const oy_tensor* tensor) noexcept;

  bool include_any(const Provenance& known) const;

 private:
  // It is not on a thread's stack, which a forked child would use again.
  struct Listener {
    std::weak_ptr<Runtime> runtime;
    std::unordered_set<const oy_storage*> storages{};  // null stands for any
    bool has_missed_one = false;                       // for lack of memory
  };

  static std::list<Listener>& listeners();

  std::list<Listener>::iterator own_;
};

// As in <opyard/autograd.h>.
void note_access(const oy_tensor* tensor) noexcept;

}  // namespace opyard::core
