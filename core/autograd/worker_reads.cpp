#include "core/autograd/worker_reads.hpp"

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

#include "core/autograd/provenance.hpp"
#include "core/call/kernel_watch.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/forks.hpp"

namespace opyard::core {
namespace {

constinit Mutex listeners_mutex;

}  // namespace

// Never destroyed, as threads may outlive the static objects.
std::list<WorkerReads::Listener>& WorkerReads::listeners() {
  static auto& all = *new std::list<Listener>;
  return all;
}

WorkerReads::WorkerReads(oy_runtime* runtime) {
  Listener listener{Runtime::from(runtime).weak_from_this()};
  const std::lock_guard lock(listeners_mutex);
  own_ = listeners().insert(listeners().end(), std::move(listener));
}

WorkerReads::~WorkerReads() {
  const std::lock_guard lock(listeners_mutex);
  listeners().erase(own_);
}

void WorkerReads::note(const oy_tensor* tensor) noexcept {
  const std::lock_guard lock(listeners_mutex);
  for (Listener& listener : listeners()) {
    try {
      const std::shared_ptr<Runtime> runtime = listener.runtime.lock();
      if (runtime == nullptr || runtime->this_thread().is_in_call()) continue;
      listener.storages.insert(tensor != nullptr ? tensor->storage : nullptr);
    } catch (const std::bad_alloc&) {
      listener.has_missed_one = true;
    }
  }
}

bool WorkerReads::include_any(const Provenance& known) const {
  const std::lock_guard lock(listeners_mutex);
  return own_->has_missed_one ||
         std::ranges::any_of(own_->storages, [&](const oy_storage* storage) {
           return storage == nullptr || known.has(storage);
         });
}

void note_access(const oy_tensor* tensor) noexcept {
  if (live_watches.load(std::memory_order_relaxed) == 0) return;
  KernelWatch* watch = KernelWatch::current();
  if (tensor != nullptr && !requires_grad(tensor)) {
    if (watch != nullptr && tensor->fake_mode != nullptr) watch->on_access_to_fake();
    return;
  }
  if (watch != nullptr) return watch->on_access();
  WorkerReads::note(tensor);
}

}  // namespace opyard::core
