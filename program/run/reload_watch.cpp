#include "program/run/reload_watch.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <functional>
#include <mutex>
#include <tuple>
#include <utility>

#include "core/ir/pattern.hpp"
#include "core/support/abi.hpp"
#include "core/support/cancellation.hpp"
#include "core/support/text.hpp"
#include "program/model/part.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

bool is_from_aten(const std::string& op) { return op.starts_with("aten::"); }

// Null unless it is defined.
const OperatorEntry* find_defined(const Registry& registry, const std::string& op) {
  const OperatorEntry* entry = registry.find(op);
  return entry != nullptr && entry->definition != nullptr ? entry : nullptr;
}

std::vector<std::string> argument_names_of(const OperatorEntry& op) {
  std::vector<std::string> names;
  names.reserve(op.definition->schema.arguments.size());
  for (const Parameter& each : op.definition->schema.arguments) names.push_back(each.name);
  return names;
}

// Their schemas and patterns, as one text.
std::string meaning_of(const Registry& registry, const std::set<std::string>& operators) {
  std::set<std::string> parts;
  for (const std::string& name : operators) {
    const OperatorEntry* op = find_defined(registry, name);
    if (op == nullptr) continue;
    parts.insert(to_string(op->definition->schema));
    for (const Kernel* kernel : op->kernels) {
      const Pattern* pattern = kernel->pattern.get();
      if (pattern == nullptr) continue;
      parts.insert(fmt::format("{} {} {}", name, pattern->equivalent.text,
                               pattern->replacement ? pattern->replacement->text : ""));
    }
  }
  std::string text;
  for (const std::string& part : parts) text += part + '\n';
  return text;
}

std::set<std::string> plugins_behind(const Registry& registry,
                                     const std::set<std::string>& operators) {
  std::set<std::string> plugins;
  for (const std::string& name : operators) {
    const OperatorEntry* op = find_defined(registry, name);
    if (op == nullptr) continue;
    plugins.insert(op->definition->origin.plugin());
    for (const Kernel* kernel : op->kernels) plugins.insert(kernel->origin.plugin());
  }
  plugins.erase("");  // the host program
  return plugins;
}

// For each constant, the operators outside aten that it is made by.
std::map<ValueId, std::set<std::string>> find_packers(const Block& constants) {
  std::map<ValueId, std::set<std::string>> packers;
  for (const Node& node : constants.nodes) {
    std::set<std::string> own;
    if (!is_from_aten(node.op)) own.insert(node.op);
    for_each_use(node, [&](ValueId value) {
      const auto found = packers.find(value);
      if (found != packers.end()) own.insert(found->second.begin(), found->second.end());
    });
    if (!own.empty()) for_each_result(node, [&](ValueId value) { packers[value] = own; });
  }
  return packers;
}

// Leaves out the calls that a fusion makes.
void for_each_unfused(const Block& block, const std::function<void(const Node&)>& visit) {
  for (const Node& node : block.nodes) {
    visit(node);
    const size_t first = node.kind == Node::Kind::Fused ? 1 : 0;
    for (size_t i = first; i < node.branches.size(); ++i) for_each_unfused(node.branches[i], visit);
  }
}

// Covers all that decides who serves a call. The tables' version would not do, since ranking itself
// changes that by adding a layer for a while.
size_t hash_standings(const Registry& registry) {
  size_t hash = 0;
  for (const Route& route : registry.deployment.routes) {
    boost::hash_combine(hash, std::pair(route.operators.text, route.plugin));
  }
  for (const auto& plugin : registry.plugins) {
    boost::hash_combine(hash, std::pair(plugin->settings.name, plugin->settings.priority));
    for (const OperatorPattern& each : plugin->settings.exclude) {
      boost::hash_combine(hash, each.text);
    }
  }
  boost::hash_combine(hash, registry.keys.delegates);
  registry.for_each_defined([&](const OperatorEntry& op) {
    for (const Kernel* kernel : op.kernels) {
      boost::hash_combine(hash, std::tuple(&op, kernel->key, kernel->origin.owner.get()));
    }
  });
  return hash;
}

// Whether lowering would now refuse the node's plugin the work that the node replaced.
bool is_outranked(Catalog& catalog, const Graph& graph, const Node& fused) {
  const auto taker = catalog.runtime.read([&](const Registry& registry) {
    const auto is_taker = [&](const auto& plugin) { return plugin->settings.name == fused.taker; };
    const auto found = std::ranges::find_if(registry.plugins, is_taker);
    return found != registry.plugins.end() ? *found : nullptr;
  });
  if (taker == nullptr) return false;
  bool found = catalog.is_excluded(*taker, fused.op);
  for (const Node& call : fused.branches[0].nodes) {
    found = found || (!is_from_aten(call.op) && catalog.is_excluded(*taker, call.op));
  }
  for_each_unfused(fused.branches[1], [&](const Node& replaced) {
    if (found || replaced.kind != Node::Kind::Call || replaced.unpacks) return;
    found = !objection_to_fusing(catalog, *taker, graph, replaced).empty();
  });
  return found;
}

}  // namespace

ReloadWatch::ReloadWatch(Runtime& runtime, Device device) : runtime_(runtime), device_(device) {
  runtime.read([&](const Registry& registry) {
    registry_ = &registry;
    seen_version_ = registry.table_version();
    seen_standings_ = ranked_standings_ = hash_standings(registry);
    slot_ = registry.layout().find_device(to_c(device).type);
    for (const auto& plugin : registry.plugins) plugins_[plugin->settings.name] = plugin;
  });
}

void ReloadWatch::note_needs(const Program& program) {
  program_ = &program;
  const auto packers = find_packers(program.constants);
  const auto note_call_in = [&](FusionNeeds& fusion, const Node& call) {
    if (!is_from_aten(call.op)) fusion.operators.insert(call.op);
    for_each_use(call, [&](ValueId value) {
      const auto found = packers.find(value);
      if (found == packers.end()) return;
      fusion.is_packed = true;
      fusion.operators.insert(found->second.begin(), found->second.end());
    });
  };
  for_each_unfused(program.graph.body, [&](const Node& node) {
    if (node.kind == Node::Kind::Call && !is_from_aten(node.op)) argument_names_[node.op];
    if (node.kind != Node::Kind::Fused) return;
    FusionNeeds& fusion = fusions_[node.op];
    fusion.operators.insert(node.op);
    for (const Node& call : node.branches[0].nodes) note_call_in(fusion, call);
  });
  runtime_.read([&](const Registry& registry) {
    for (auto& [op, fusion] : fusions_) {
      fusion.meaning = meaning_of(registry, fusion.operators);
      fusion.plugins = plugins_behind(registry, fusion.operators);
    }
    for (const std::shared_ptr<Part>& part : program.parts) {
      parts_.emplace_back().exclusions = part->delegate->owner().settings.exclude;
    }
    for (auto& [name, arguments] : argument_names_) {
      if (const OperatorEntry* op = find_defined(registry, name))
        arguments = argument_names_of(*op);
    }
  });
}

bool ReloadWatch::is_as_loaded(const FusionNeeds& fusion) const {
  const auto is_still_open = [&](const std::string& name) {
    const auto then = plugins_.find(name);
    return then != plugins_.end() &&
           std::ranges::any_of(registry_->plugins, [&](const std::shared_ptr<Owner>& now) {
             return !now.owner_before(then->second) && !then->second.owner_before(now);
           });
  };
  return (!fusion.is_packed || std::ranges::all_of(fusion.plugins, is_still_open)) &&
         meaning_of(*registry_, fusion.operators) == fusion.meaning;
}

std::string ReloadWatch::find_obstacle() const {
  const auto& slot = registry_->layout().find_device(to_c(device_).type);
  if (slot.owner_before(slot_) || slot_.owner_before(slot)) {
    return fmt::format("the plugin of its device, {}, has been {}", to_string(&kHost, device_),
                       slot != nullptr ? "reloaded, and so opened anew," : "unloaded");
  }
  // The arguments were put in order at load. Further ones at the end have defaults.
  for (const auto& [name, then] : argument_names_) {
    const OperatorEntry* op = find_defined(*registry_, name);
    if (op == nullptr) continue;
    const std::vector<std::string> now = argument_names_of(*op);
    if (std::ranges::mismatch(then, now).in1 == then.end()) continue;
    return fmt::format("the operator {} has become {}", name, to_string(op->definition->schema));
  }
  return "";
}

void ReloadWatch::look_again() const {
  std::vector<std::string> lost;
  runtime_.read([&](const Registry& registry) {
    bool has_stale = false;
    for (const auto& [op, fusion] : fusions_) {
      const bool is_stale = !is_as_loaded(fusion);
      if (!fusion.is_stale.exchange(is_stale) && is_stale) lost.push_back(op);
      has_stale |= is_stale;
    }
    has_stale_fusion_ = has_stale;
    has_obstacle_ = !find_obstacle().empty();
    seen_standings_ = hash_standings(registry);
    seen_version_ = registry.table_version();
  });
  warn_of(lost);
}

bool ReloadWatch::has_lost(Catalog& catalog, size_t index) const {
  const Part& part = *program_->parts[index];
  const Delegate& delegate = *part.delegate;
  const bool has_changed = runtime_.read([&](const Registry& registry) {
    // What the delegate has taken inside a composite is not known any more.
    const auto is_new = [&](const OperatorPattern& each) {
      return std::ranges::count(parts_[index].exclusions, each.text, &OperatorPattern::text) == 0;
    };
    return std::ranges::count(registry.keys.delegates, &delegate) == 0 ||
           (std::ranges::count(part.is_opened, true) > 0 &&
            std::ranges::any_of(delegate.owner().settings.exclude, is_new));
  });
  const Graph& graph = part.program.graph;
  return has_changed || std::ranges::any_of(graph.body.nodes, [&](const Node& node) {
           return makes_tensors(graph, node) &&
                  !objection_to_fusing(catalog, {delegate.owner(), true}, graph, node).empty();
         });
}

void ReloadWatch::rank_again() const {
  const std::lock_guard lock(ranking_);
  const size_t standings = seen_standings_;
  if (standings == ranked_standings_) return;  // another thread was first
  const Cancellation none(nullptr, nullptr);   // a cancelled trace would pass for an objection
  std::set<std::string> outranked;
  std::vector<std::string> lost;
  {
    Catalog catalog(runtime_, device_);
    for_each_unfused(program_->graph.body, [&](const Node& node) {
      if (node.kind != Node::Kind::Fused || outranked.contains(node.op)) return;
      if (fusions_.at(node.op).is_stale || is_outranked(catalog, program_->graph, node)) {
        outranked.insert(node.op);
      }
    });
    for (size_t i = 0; i < parts_.size(); ++i) {
      const bool is_lost = has_lost(catalog, i);
      if (!parts_[i].is_lost.exchange(is_lost) && is_lost) lost.push_back(program_->parts[i]->name);
    }
  }
  for (const auto& [op, fusion] : fusions_) {
    const bool is_out = outranked.contains(op);
    if (!fusion.is_outranked.exchange(is_out) && is_out && !fusion.is_stale) lost.push_back(op);
  }
  has_outranked_fusion_ = !outranked.empty();
  ranked_standings_ = standings;
  warn_of(lost);
}

void ReloadWatch::warn_of(const std::vector<std::string>& lost) const {
  if (lost.empty()) return;
  runtime_.log(
      OY_LOG_WARNING,
      fmt::format("{} runs without {} from now on, since a plugin has changed. Its answers "
                  "are right, but slower. Load it again to lower it anew.",
                  program_->name, list_in_words(lost)));
}

void ReloadWatch::require_runnable() const {
  catch_up();
  if (has_obstacle_.load()) {
    const std::string obstacle = runtime_.read([&](const Registry&) { return find_obstacle(); });
    if (!obstacle.empty()) {
      fail(OY_CONFLICT, "{} cannot run: {} since the program was loaded. Load it again.",
           program_->name, obstacle);
    }
  }
  if (seen_standings_ != ranked_standings_) rank_again();
}

}  // namespace opyard::core::graph
