// What a library owns and the registry points to.
#pragma once

#include <opyard/plugin.h>

#include <map>
#include <memory>
#include <string>
#include <variant>

#include "core/registry/definition.hpp"
#include "core/registry/delegate.hpp"
#include "core/registry/kernel.hpp"
#include "core/registry/keys.hpp"

namespace opyard::core {

// A DEF library's hold on its namespace.
struct NamespaceClaim {
  Origin origin;
  std::string ns;
};

using Registration = std::variant<std::unique_ptr<NamespaceClaim>, std::unique_ptr<Definition>,
                                  std::unique_ptr<Kernel>, std::unique_ptr<KeyDeclaration>,
                                  std::unique_ptr<DelegateRegistration>>;

// Ids are unique in a runtime, so nodes move from one such map to another without allocating.
using Registrations = std::map<oy_registration, Registration>;

// Null if it is of another kind.
template <class T>
T* registered(const Registration& registration) {
  const auto* held = std::get_if<std::unique_ptr<T>>(&registration);
  return held != nullptr ? held->get() : nullptr;
}

}  // namespace opyard::core
