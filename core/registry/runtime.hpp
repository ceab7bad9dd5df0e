// A dispatcher: its registry, the lock around that, and its threads.
#pragma once

#include <opyard/autograd.h>
#include <opyard/plugin.h>

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/registry/owner.hpp"
#include "core/registry/registry.hpp"
#include "core/registry/threads.hpp"
#include "core/support/forks.hpp"
#include "core/support/log.hpp"
#include "core/tensor/generator.hpp"

struct oy_runtime {};

namespace opyard::core {

// What whoever loaded a runtime's plugins keeps beside it, in order to change them later.
struct LoaderState {
  LoaderState() = default;
  LoaderState(const LoaderState&) = delete;
  LoaderState& operator=(const LoaderState&) = delete;
  virtual ~LoaderState() = default;
};

class Runtime : public oy_runtime, public std::enable_shared_from_this<Runtime> {
  struct Closer {
    void operator()(Runtime* runtime) const noexcept { runtime->close(); }
  };

 public:
  // Dropping it closes the runtime. The memory stays until the last tensor on its devices is gone.
  using Handle = std::unique_ptr<Runtime, Closer>;

  static Handle create(Log::Sink sink, Barrier barrier = Barrier::BestAvailable);

  static Runtime& from(oy_runtime* handle) { return *static_cast<Runtime*>(handle); }

  // Runs `look` under the lock. It must not run a plugin's code.
  template <class Look>
  auto read(const Look& look) const {
    const std::lock_guard lock(mutex_);
    return look(std::as_const(registry_));
  }

  // Runs `edit` under the lock and publishes what it changed in the registry, or throws and takes
  // that back. An edit that changes anything else calls publish() itself, and cannot fail after it.
  // It never waits for a call, and allocates nothing if nothing has changed.
  template <class Edit>
  void write(const Edit& edit) {
    std::list<Leftovers> unused;
    std::vector<std::string> warnings;
    {
      const std::lock_guard lock(mutex_);
      try {
        edit(registry_);
        registry_.publish();
      } catch (...) {
        registry_.roll_back();
        throw;
      }
      unused = registry_.retired.collect(threads);
      warnings.swap(registry_.warnings);
    }
    for (const std::string& warning : warnings) log(OY_LOG_WARNING, warning);
    while (!unused.empty()) unused.pop_front();
  }

  // For a thread that is in a call. Null if the operator has no definition.
  const Table* table_of(const OperatorEntry& op) const noexcept {
    const Table* table = op.table.load(std::memory_order_acquire);
    return table != nullptr ? table : registry_.table_of(op);
  }

  // It changes whenever the keys do.
  uint64_t layout_count() const noexcept { return registry_.layout_count(); }

  // Frees what no call can see any more, and says how many unloaded plugins are still open.
  size_t collect();

  Library& program_library() const { return *program_->root; }

  // Only a tensor or a graph can still lead to a runtime that is closed.
  bool is_closed() const { return closed_.load(); }

  ThreadState& this_thread() { return threads.find_or_join(lifetime_); }
  // A message that the sink has no memory for is lost, so that what was done is not taken to fail.
  void log(oy_log_level level, const std::string& message) const;

  Threads threads;
  RandomState generator;
  std::atomic<oy_autograd_fallback> autograd_fallback{OY_AUTOGRAD_ERROR};
  std::unique_ptr<LoaderState> loader_state;

 private:
  friend class Transaction;

  Runtime(Log::Sink sink, Barrier barrier);

  std::shared_ptr<Owner> add_owner(Owner::Kind kind, PluginSettings settings);
  // For an owner none of whose registrations is in the registry.
  void discard(Owner& owner) noexcept;
  void close() noexcept;

  mutable Mutex mutex_;
  Registry registry_;
  std::shared_ptr<Log> log_;
  std::shared_ptr<Owner> program_;
  std::shared_ptr<Owner> manifest_;
  std::shared_ptr<std::atomic<size_t>> lingering_;  // plugins that are unloaded, but still open
  std::shared_ptr<Runtime> self_;                   // until it is closed
  std::weak_ptr<const void> lifetime_;
  std::atomic<bool> closed_{false};
};

}  // namespace opyard::core
