// What has been replaced or released, kept until no running call can still see it.
#pragma once

#include <list>
#include <memory>
#include <vector>

#include "core/registry/registration.hpp"
#include "core/registry/table.hpp"
#include "core/registry/threads.hpp"

namespace opyard::core {

// What one write took out of use. Destroying it runs plugins' code, so no lock may be held then.
struct Leftovers {
  Leftovers() = default;
  Leftovers(Leftovers&&) = default;
  Leftovers& operator=(Leftovers&&) = default;
  ~Leftovers();

  // Tables alone are only memory, which can wait until enough has gathered to be worth a barrier.
  bool may_hold_a_plugin() const {
    return !registrations.empty() || !layouts.empty() || !owners.empty();
  }

  std::vector<std::unique_ptr<const Table>> tables;
  Registrations registrations;
  std::vector<std::unique_ptr<const KeyLayout>> layouts;
  std::vector<std::shared_ptr<Owner>> owners;  // in the order of their commits
  Epoch epoch = 0;                             // the last in which a call could find any of it
};

class Retired {
 public:
  // For the write in progress to add to.
  Leftovers& newest() { return newest_; }

  // Call after publishing. Gives what no call can see any more.
  std::list<Leftovers> collect(Threads& threads) noexcept;

  // Only when no call can be running. It leaves newest() alone.
  std::list<Leftovers> collect_all() noexcept;

 private:
  static constexpr size_t kTablesWorthABarrier = 64;

  void seal(Threads& threads) noexcept;

  Leftovers newest_;
  std::list<Leftovers> waiting_;  // oldest first
  size_t waiting_tables_ = 0;
  size_t waiting_with_plugins_ = 0;
};

}  // namespace opyard::core
