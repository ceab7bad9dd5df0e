#include "core/registry/kernel.hpp"

#include <fmt/core.h>

#include "core/registry/keys.hpp"

namespace opyard::core {

std::string describe_kernel(const Kernel& kernel) {
  if (kernel.role == Role::Factory || kernel.role == Role::Abstract) {
    return fmt::format("the {} impl of {}", kernel.role == Role::Factory ? "factory" : "abstract",
                       kernel.origin.describe());
  }
  if (kernel.is_decomposition) {
    return fmt::format("the {} of {}", kernel.falls_back() ? "fallback" : "decomposition",
                       kernel.origin.describe());
  }
  return fmt::format("the {} {} of {}", kernel.key->name,
                     kernel.is_fallback() ? "fallback" : "kernel", kernel.origin.describe());
}

}  // namespace opyard::core
