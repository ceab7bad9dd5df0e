// What the registry was like before the write in progress, so that taking it back cannot fail.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "core/registry/operator_entry.hpp"
#include "core/registry/registration.hpp"

namespace opyard::core {

class Journal {
 public:
  // Each comes before any change to its argument, which stays where it is until clear().
  void note(OperatorEntry& op);
  void note(const Keys& keys);
  void note(const NamespaceClaim*& holder);

  template <class Visit>
  void for_each_operator(const Visit& visit) const {
    for (const OperatorBefore& before : operators_) visit(*before.op);
  }
  // Null unless a key or a fallback has changed.
  const Keys* keys_before() const { return keys_ ? &*keys_ : nullptr; }

  void restore(Keys& keys) noexcept;
  void clear() noexcept;

 private:
  struct KernelBefore {
    Kernel* kernel;
    Standing standing;
  };
  struct OperatorBefore {
    OperatorEntry* op;
    const Definition* definition;
    const Definition* displaced;
    std::vector<KernelBefore> kernels;
    KernelBefore save;
    std::vector<std::shared_ptr<const Kernel>> decompositions;
  };

  std::vector<OperatorBefore> operators_;
  std::optional<Keys> keys_;
  std::vector<std::pair<const NamespaceClaim**, const NamespaceClaim*>> holders_;
};

}  // namespace opyard::core
