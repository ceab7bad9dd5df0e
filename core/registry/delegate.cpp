#include "core/registry/delegate.hpp"

#include <algorithm>

#include "core/registry/precedence.hpp"
#include "core/registry/registry.hpp"

namespace opyard::core {

std::vector<std::shared_ptr<const Delegate>> delegates_at(const Registry& registry,
                                                          const Key& key) {
  std::vector<std::shared_ptr<const Delegate>> found;
  for (const Delegate* each : registry.keys.delegates) {
    if (each->key == &key) found.insert(found.begin(), each->shared_from_this());
  }
  // Of one owner's, the newest comes first.
  std::ranges::stable_sort(found, [](const auto& a, const auto& b) {
    return &a->owner() != &b->owner() &&
           outranks(Claimant{a->owner(), nullptr}, Claimant{b->owner(), nullptr});
  });
  return found;
}

}  // namespace opyard::core
