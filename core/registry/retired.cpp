#include "core/registry/retired.hpp"

#include <new>
#include <utility>

namespace opyard::core {

// Kernels' states go before the drivers that they may use, and a plugin before any earlier one.
Leftovers::~Leftovers() {
  tables.clear();
  while (!registrations.empty()) registrations.erase(registrations.begin());
  layouts.clear();
  while (!owners.empty()) owners.pop_back();
}

void Retired::seal(Threads& threads) noexcept {
  if (newest_.tables.empty() && !newest_.may_hold_a_plugin()) return;
  try {
    waiting_.emplace_back();
  } catch (const std::bad_alloc&) {
    return;  // it joins the next write's
  }
  Leftovers& sealed = waiting_.back();
  std::swap(sealed, newest_);
  sealed.epoch = threads.advance();
  waiting_tables_ += sealed.tables.size();
  waiting_with_plugins_ += sealed.may_hold_a_plugin() ? 1 : 0;
}

std::list<Leftovers> Retired::collect(Threads& threads) noexcept {
  seal(threads);
  std::list<Leftovers> unused;
  if (waiting_with_plugins_ == 0 && waiting_tables_ < kTablesWorthABarrier) return unused;
  const Epoch oldest = threads.oldest_in_use();
  while (!waiting_.empty() && waiting_.front().epoch < oldest) {
    waiting_tables_ -= waiting_.front().tables.size();
    waiting_with_plugins_ -= waiting_.front().may_hold_a_plugin() ? 1 : 0;
    unused.splice(unused.end(), waiting_, waiting_.begin());
  }
  return unused;
}

std::list<Leftovers> Retired::collect_all() noexcept {
  waiting_tables_ = waiting_with_plugins_ = 0;
  return std::exchange(waiting_, {});
}

}  // namespace opyard::core
