// Where arenas leave their blocks between runs, so that a device that needs the memory can have it.
#pragma once

#include <map>
#include <mutex>
#include <opyard/cxx/tensor.hpp>
#include <utility>
#include <vector>

#include "core/support/forks.hpp"

namespace opyard::core {

// The blocks keep their device alive, so an owner must take them back before it goes.
class Shelf {
 public:
  using Blocks = std::vector<Tensor>;

  void put(const void* owner, Blocks blocks) {
    const std::lock_guard lock(mutex_);
    by_owner_.emplace(owner, std::move(blocks));
  }

  // None, if it has been cleared since.
  Blocks take_back(const void* owner) noexcept {
    const std::lock_guard lock(mutex_);
    const auto entry = by_owner_.extract(owner);
    return entry ? std::move(entry.mapped()) : Blocks();
  }

  void clear() noexcept {
    std::map<const void*, Blocks> dropped;  // after the lock
    const std::lock_guard lock(mutex_);
    dropped.swap(by_owner_);
  }

 private:
  Mutex mutex_;
  std::map<const void*, Blocks> by_owner_;
};

}  // namespace opyard::core
