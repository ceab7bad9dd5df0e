// A registered graph compiler.
#pragma once

#include <opyard/delegate.h>

#include <memory>
#include <string>
#include <vector>

#include "core/registry/owner.hpp"

namespace opyard::core {

class Registry;
struct Key;

// It never changes. A program holds it, and so its plugin, for as long as it has parts of it.
struct Delegate : std::enable_shared_from_this<Delegate> {
  explicit Delegate(const oy_delegate& table) : table(table) {}
  Delegate(const Delegate&) = delete;
  Delegate& operator=(const Delegate&) = delete;
  ~Delegate() {
    if (table.destroy != nullptr) table.destroy(table.self);
  }

  bool has(uint32_t flag) const { return (table.flags & flag) != 0; }
  const Owner& owner() const { return *origin.owner; }

  Origin origin;
  const oy_delegate table;  // its texts are not valid any more
  std::string name;
  const Key* key = nullptr;  // of the backend that it serves
};

struct DelegateRegistration {
  std::shared_ptr<Delegate> delegate;
};

// In the order in which they are offered a program. It needs the runtime's lock.
std::vector<std::shared_ptr<const Delegate>> delegates_at(const Registry& registry, const Key& key);

}  // namespace opyard::core
