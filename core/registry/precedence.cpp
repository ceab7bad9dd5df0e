#include "core/registry/precedence.hpp"

#include <algorithm>
#include <utility>

#include "core/registry/definition.hpp"
#include "core/registry/hooks.hpp"

namespace opyard::core {
namespace {

// A plain name beats any glob, and then the longer text wins.
std::pair<bool, size_t> specificity(const Route* route) {
  if (route == nullptr) return {false, 0};
  const std::string& text = route->operators.text;
  return {text.find_first_of("*?[") == std::string::npos, text.size()};
}

Claimant claimant_of(const Kernel& kernel) { return {*kernel.origin.owner, kernel.route}; }

Tiebreak what_decides(const Claimant& a, const Claimant& b) {
  if (&a.owner == &b.owner) return Tiebreak::Newest;
  if (a.owner.kind != b.owner.kind) return Tiebreak::Program;
  if (specificity(a.route) != specificity(b.route)) return Tiebreak::Route;
  const bool is_tie = a.owner.settings.priority == b.owner.settings.priority;
  return is_tie ? Tiebreak::Name : Tiebreak::Priority;
}

// The built-in fallbacks are never freed: calls may run while static objects are destroyed.
const Kernel* default_fallthrough() {
  static const Kernel* const kernel = [] {
    auto* fallthrough = new Kernel;
    fallthrough->flags = OY_KERNEL_FALLTHROUGH;
    return fallthrough;
  }();
  return kernel;
}

template <oy_kernel_fn Hooks::* kFunction>
const Kernel* built_in_fallback() {
  static const Kernel* const kernel = [] {
    auto* fallback = new Kernel;
    fallback->function = kHooks.*kFunction;
    fallback->flags = OY_KERNEL_SYMBOLIC;
    return fallback;
  }();
  return kernel;
}

class Candidates {
 public:
  Candidates(const OperatorEntry& op, std::vector<const Kernel*>& out) : op_(op), out_(out) {}

  void add(const Kernel* kernel) {
    if (kernel == nullptr || ended_) return;
    out_.push_back(kernel);
    ended_ = kernel->is_fallthrough();
  }

  // `where` is one key, or the kind of an alias.
  template <class Where>
  void add_all(const Where& where) {
    for (const Kernel* kernel : op_.kernels) {
      if (is_at(*kernel, where)) add(kernel);
    }
  }

  template <class Where>
  bool any(const Where& where) const {
    return std::any_of(op_.kernels.begin(), op_.kernels.end(),
                       [&](const Kernel* kernel) { return is_at(*kernel, where); });
  }

  // A plugin's decomposition refines its own composite, but gives way to another plugin's.
  void add_composites(const Key& backend) {
    const auto comes_first = [&](const Kernel& decomposition) {
      return !decomposition.falls_back() &&
             std::ranges::none_of(op_.kernels, [&](const Kernel* other) {
               return other->is_composite && other->is_callable() &&
                      other->origin.owner != decomposition.origin.owner;
             });
    };
    const auto add_decompositions = [&](bool first) {
      for (const auto& each : op_.decompositions) {
        if (each->chosen_for == &backend && comes_first(*each) == first) add(each.get());
      }
    };
    add_decompositions(true);
    add_all(KeyKind::ExplicitNonFunctional);
    add_all(KeyKind::Explicit);
    add_all(KeyKind::Implicit);
    add_decompositions(false);
  }

 private:
  static bool is_at(const Kernel& kernel, const Key& key) {
    return kernel.key == &key && kernel.is_callable();
  }
  static bool is_at(const Kernel& kernel, KeyKind alias) {
    return kernel.key->kind == alias && kernel.is_callable();
  }

  const OperatorEntry& op_;
  std::vector<const Kernel*>& out_;
  bool ended_ = false;
};

}  // namespace

Tiebreak what_decides(const Kernel& a, const Kernel& b) {
  return what_decides(claimant_of(a), claimant_of(b));
}

bool outranks(const Claimant& a, const Claimant& b) {
  switch (what_decides(a, b)) {
    case Tiebreak::Program:
      return a.owner.kind == Owner::Kind::Program;
    case Tiebreak::Route:
      return specificity(a.route) > specificity(b.route);
    case Tiebreak::Priority:
      return a.owner.settings.priority > b.owner.settings.priority;
    default:
      if (a.is_delegate != b.is_delegate) return a.is_delegate;
      return a.owner.settings.name < b.owner.settings.name;
  }
}

bool outranks(const Kernel& newer, const Kernel& older) {
  if (newer.origin.owner != older.origin.owner) {
    return outranks(claimant_of(newer), claimant_of(older));
  }
  return newer.pattern == nullptr;  // of several patterns, the first is the operator's equivalent
}

const Route* best_route(std::span<const Route> routes, std::string_view op,
                        std::string_view plugin) {
  const Route* best = nullptr;
  for (const Route& route : routes) {
    if (route.plugin == plugin && route.operators.matches(op) &&
        specificity(&route) > specificity(best)) {
      best = &route;
    }
  }
  return best;
}

// These are PyTorch's rules, with every step kept so that a kernel can decline to the next.
void append_candidates(const OperatorEntry& op, const Key& key, std::vector<const Kernel*>& out) {
  Candidates candidates(op, out);
  candidates.add_all(key);
  switch (key.kind) {
    case KeyKind::Undefined:
    case KeyKind::Backend:
      candidates.add_composites(key);
      candidates.add(key.fallback);
      break;
    case KeyKind::BackendAutograd: {
      // Decomposing at once would take the call away from a kernel that is waiting for it below.
      const bool decomposes_last =
          candidates.any(*key.partner) || candidates.any(KeyKind::Explicit);
      if (!decomposes_last) candidates.add_all(KeyKind::Implicit);
      candidates.add_all(KeyKind::Autograd);
      if (decomposes_last && candidates.any(KeyKind::Implicit)) {
        candidates.add(built_in_fallback<&Hooks::decompose_for_gradients>());
        candidates.add_all(KeyKind::Implicit);
      }
      if (!needs_own_backward(*op.definition)) candidates.add(key.fallback);
      candidates.add(built_in_fallback<&Hooks::autograd_fallback>());
      break;
    }
    default:
      candidates.add(key.fallback);
      candidates.add(default_fallthrough());
  }
}

bool needs_own_backward(const Definition& definition) {
  return definition.is_custom || definition.schema.name.ns == "aten";
}

}  // namespace opyard::core
