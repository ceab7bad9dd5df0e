// Lowering never changes who serves a program: Catalog::objection(), and what it needs.
#include <algorithm>
#include <functional>
#include <set>

#include "core/registry/precedence.hpp"
#include "core/support/fail.hpp"
#include "program/passes/catalog.hpp"

namespace opyard::core::graph {
namespace {

bool excludes(const Owner& owner, const std::string& op) {
  return std::ranges::any_of(owner.settings.exclude,
                             [&](const OperatorPattern& each) { return each.matches(op); });
}

}  // namespace

bool Catalog::is_excluded(const Owner& plugin, const std::string& op) const {
  return runtime.read([&](const Registry&) { return excludes(plugin, op); });
}

bool Catalog::may_take(const Taker& taker, const std::string& op, const Server& winner) const {
  return runtime.read([&](const Registry& registry) {
    if (excludes(taker.owner, op)) return false;
    if (winner.owner.get() == &taker.owner ||
        (!winner.is_particular() && winner.route == nullptr)) {
      return true;
    }
    const Route* route = best_route(registry.deployment.routes, op, taker.owner.settings.name);
    return outranks(Claimant{taker.owner, route, taker.is_delegate},
                    Claimant{*winner.owner, winner.route});
  });
}

// Usually nobody could keep any operator from the taker, and then no composite needs a look.
bool Catalog::has_rival(const Taker& taker) {
  const auto [known, is_new] = has_rival_.try_emplace({&taker.owner, taker.is_delegate});
  if (!is_new) return known->second;
  runtime.read([&, &found = known->second](const Registry& registry) {
    found = !taker.owner.settings.exclude.empty();
    const Key* backend = &backend_key(registry, device);
    registry.for_each_defined([&](const OperatorEntry& op) {
      for (const Kernel* kernel : op.kernels) {
        const std::shared_ptr<const Owner>& owner = kernel->origin.owner;
        const bool is_particular = kernel->key == backend ||
                                   (kernel->is_composite && owner != op.definition->origin.owner);
        found |= owner.get() != &taker.owner && kernel->is_callable() &&
                 (is_particular || kernel->route != nullptr) &&
                 !outranks(Claimant{taker.owner, nullptr, taker.is_delegate},
                           Claimant{*owner, kernel->route});
      }
    });
  });
  return known->second;
}

std::string Catalog::objection(const Taker& taker, const Graph& graph, const Node& call) {
  if (!has_rival(taker)) return "";
  std::string found;
  std::set<std::string> seen;
  const std::function<void(const std::string&, const Server&)> consider =
      [&](const std::string& op, const Server& winner) {
        for (const std::string& need : winner.needs) {
          if (need != op && seen.insert(need).second) consider(need, server(need, DTypes{}));
        }
        if (!found.empty() || may_take(taker, op, winner)) return;
        found = is_excluded(taker.owner, op)
                    ? fmt::format("the manifest excludes {} for {}", op, taker.owner.describe())
                    : fmt::format("{} belongs to {}", op, winner.owner->describe());
      };
  const Server outer = server(call.op, graph, call);
  consider(call.op, outer);
  if (!found.empty() || outer.service != Service::Composite) return found;
  try {
    const auto listen = [&](const TracedCall& each) {
      if (each.is_inner && !each.is_on_numbers) consider(each.op, server(each.op, each.dtypes));
    };
    trace(graph, call, listen);
  } catch (const Error&) {
    return fmt::format("what {} calls cannot be seen on meta", call.op);
  }
  return found;
}

}  // namespace opyard::core::graph
