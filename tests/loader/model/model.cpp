#include "tests/loader/model/model.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace opyard::test::model {
namespace {

using Kind = Entry::Kind;
using Entries = std::vector<const Entry*>;

// ---- What is registered ----

// The plugin is null for the program.
template <class Visit>
void for_each_entry(const Model& model, const Visit& visit) {
  for (const Entry& entry : model.program) visit(entry, static_cast<const Plugin*>(nullptr));
  for (const auto& [name, plugin] : model.plugins) {
    for (const Entry& entry : plugin.entries) visit(entry, &plugin);
  }
}

struct Holding {
  const Entry* entry = nullptr;
  const Plugin* plugin = nullptr;
  int claims = 0;
};

// All but kernels can have one holder.
Holding holding_of(const Model& model, Kind kind, Name op, Name key) {
  Holding holding;
  for_each_entry(model, [&](const Entry& entry, const Plugin* plugin) {
    if (entry.kind != kind || entry.op != op || entry.key != key) return;
    holding = {&entry, plugin, holding.claims + 1};
  });
  return holding;
}

bool has_conflict(const Model& model) {
  bool found = false;
  for_each_entry(model, [&](const Entry& entry, const Plugin*) {
    if (entry.kind == Kind::Kernel) return;
    found |= holding_of(model, entry.kind, entry.op, entry.key).claims > 1 ||
             entry.key == "AutogradCPU";  // that fallback is opyard's own
  });
  return found;
}

// Unstated if it has no definition.
Form form_of(const Model& model, Name op) {
  if (const Entry* own = holding_of(model, Kind::Definition, op, "").entry) return own->form;
  return std::ranges::count(model.definitions, op) > 0 ? Form::Short : Form::Unstated;
}

bool is_mismatched(const Entry& kernel, Form defined) {
  return kernel.form != Form::Unstated && defined != Form::Unstated && kernel.form != defined;
}

// ---- Changes ----

oy_code add_to_program(Model& model, const Entry& entry) {
  const Form defined = form_of(model, entry.op);
  if (entry.kind == Kind::Definition && defined != Form::Unstated) return OY_CONFLICT;
  if (entry.kind == Kind::Kernel && is_mismatched(entry, defined)) return OY_TYPE_MISMATCH;
  model.program.push_back(entry);
  return has_conflict(model) ? OY_CONFLICT : kFine;
}

oy_code load(Model& model, const Plugin& plugin) {
  model.plugins[plugin.name] = plugin;
  if (!plugin.fails && !has_conflict(model)) return kFine;
  model.plugins.erase(plugin.name);
  return OY_PLUGIN_FAILED;
}

oy_code reload(Model& model, const Plugin& upgrade) {
  if (!model.plugins.contains(upgrade.name)) return OY_NOT_FOUND;
  Plugin plugin = model.plugins.at(upgrade.name);
  plugin.entries = upgrade.entries;
  plugin.fails = upgrade.fails;
  return load(model, plugin);
}

// Plugins that stay keep their claims, and the others come in a fixed order.
oy_code change_to(Model& model, const Manifest& manifest) {
  const std::map<Name, Plugin> before = std::exchange(model.plugins, {});
  model.routes = manifest.routes;
  model.definitions = manifest.definitions;
  std::map<std::tuple<bool, int, Name>, Plugin> newcomers;
  for (Plugin plugin : manifest.plugins) {
    if (plugin.stays && before.contains(plugin.name)) {
      plugin.entries = before.at(plugin.name).entries;
      plugin.fails = false;
      model.plugins[plugin.name] = plugin;
    } else {
      newcomers[{plugin.optional, -plugin.priority, plugin.name}] = plugin;
    }
  }
  for (const auto& [order, plugin] : newcomers) {
    const bool may_fail = plugin.optional && !before.contains(plugin.name);
    if (load(model, plugin) != kFine && !may_fail) return OY_PLUGIN_FAILED;
  }
  return kFine;
}

oy_code change(Model& model, const Step& step) {
  switch (step.kind) {
    case Step::Kind::Register:
      return add_to_program(model, step.entry);
    case Step::Kind::Release:
      if (std::vector<Entry>& own = model.program; !own.empty()) {
        own.erase(own.begin() + static_cast<ptrdiff_t>(step.place % own.size()));
      }
      return kFine;
    case Step::Kind::Load:
      return load(model, step.plugin);
    case Step::Kind::Unload:
      return model.plugins.erase(step.plugin.name) > 0 ? kFine : OY_NOT_FOUND;
    case Step::Kind::Reload:
      return reload(model, step.plugin);
    case Step::Kind::Restart:
      model = {};
      break;
    case Step::Kind::ReloadManifest:
      break;
  }
  return change_to(model, step.manifest);
}

// ---- Calls ----

// 0 if it does not match, and else more the more specific it is.
int fit_of(Name pattern, Name op) {
  if (pattern == op) return 3;
  if (pattern == "demo::*" && op.starts_with("demo::")) return 2;
  return pattern == "*" ? 1 : 0;
}

// The lowest comes first.
std::tuple<bool, int, Name> rank_of(const Plugin* plugin) {
  if (plugin == nullptr) return {false, 0, ""};
  return {true, -plugin->priority, plugin->name};
}

class Dispatch {
 public:
  Dispatch(const Model& model, const Call& call) : model_(model), call_(call) {}

  Outcome run() && {
    if (form_ == Form::Unstated) return {{}, OY_NOT_FOUND};
    const std::vector<Name> backends = backends_from_the_highest();
    std::vector<Entries> keys;
    if (model_.provides(kLayer)) keys.push_back(above_the_backends(kLayer));
    if (call_.needs_gradient && !backends.empty()) keys.push_back(for_autograd(backends[0]));
    keys.push_back(above_the_backends("BackendSelect"));
    for (const Name backend : backends) keys.push_back(for_backend(backend));
    keys.push_back(for_backend("Undefined"));
    for (const Entries& candidates : keys) {
      const Deed deed = ask(candidates);
      if (deed == Deed::Returns) return {ran_, kFine};
      if (deed == Deed::Declines) break;
    }
    return {ran_, OY_NOT_IMPLEMENTED};
  }

 private:
  static constexpr Entry kNextKey{.deed = Deed::FallsThrough};

  Deed ask(const Entries& candidates) {
    for (const Entry* candidate : candidates) {
      if (candidate->deed == Deed::FallsThrough) return candidate->deed;
      const bool has_tensors = !call_.backends[0].empty();
      if (has_tensors && !candidate->dtype.empty() && candidate->dtype != call_.dtype) continue;
      ran_.push_back(candidate->id);
      if (candidate->deed != Deed::Declines) return candidate->deed;
    }
    return Deed::Declines;
  }

  std::vector<Name> backends_from_the_highest() const {
    std::map<std::tuple<int, std::tuple<bool, int, Name>, Name>, Name> ranked;
    for (const Name backend : call_.backends) {
      if (backend.empty()) continue;
      const int tier = backend == "Meta" ? 0 : backend == "CPU" ? 2 : 1;
      const Plugin* provider = holding_of(model_, Kind::DeviceType, "", backend).plugin;
      ranked[{tier, rank_of(provider), backend}] = backend;
    }
    std::vector<Name> backends;
    backends.reserve(ranked.size());
    for (const auto& [rank, backend] : ranked) backends.push_back(backend);
    return backends;
  }

  int route_to(const Plugin* plugin) const {
    int best = 0;
    for (const auto& [pattern, name] : model_.routes) {
      if (plugin != nullptr && name == plugin->name) {
        best = std::max(best, fit_of(pattern, call_.op));
      }
    }
    return best;
  }

  Entries kernels(Name key) const {
    std::map<std::tuple<bool, int, std::tuple<bool, int, Name>, int>, const Entry*> ranked;
    int age = 0;
    for_each_entry(model_, [&](const Entry& entry, const Plugin* plugin) {
      if (entry.kind != Kind::Kernel || entry.op != call_.op || entry.key != key) return;
      if (is_mismatched(entry, form_)) return;
      if (plugin != nullptr && fit_of(plugin->exclude, call_.op) > 0) return;
      ranked[{plugin != nullptr, -route_to(plugin), rank_of(plugin), --age}] = &entry;
    });
    Entries entries;
    for (const auto& [rank, entry] : ranked) entries.push_back(entry);
    return entries;
  }

  Entries fallback(Name key) const {
    const Entry* entry = holding_of(model_, Kind::Fallback, "", key).entry;
    return entry != nullptr ? Entries{entry} : Entries{};
  }

  static Entries in_turn(std::initializer_list<Entries> parts) {
    Entries all;
    for (const Entries& part : parts) all.insert(all.end(), part.begin(), part.end());
    return all;
  }

  Entries above_the_backends(Name key) const {
    return in_turn({kernels(key), fallback(key), {&kNextKey}});
  }

  Entries for_backend(Name key) const {
    return in_turn({kernels(key), kernels(kNonFunctional), kernels(kExplicit), kernels(kImplicit),
                    fallback(key)});
  }

  Entries for_autograd(Name backend) const {
    const std::string key = fmt::format("Autograd{}", backend);
    const bool is_served_below = !kernels(backend).empty() || !kernels(kExplicit).empty();
    return in_turn({kernels(key),
                    is_served_below ? Entries{} : kernels(kImplicit),
                    kernels("Autograd"),
                    is_served_below ? kernels(kImplicit) : Entries{},
                    call_.op.starts_with("aten::") ? Entries{} : fallback(key),
                    {&kNextKey}});
  }

  const Model& model_;
  const Call& call_;
  const Form form_ = form_of(model_, call_.op);
  std::vector<int> ran_;
};

}  // namespace

oy_code Model::take(const Step& step) {
  Model next = *this;
  const oy_code code = change(next, step);
  if (code == kFine) *this = std::move(next);
  return code;
}

Outcome Model::outcome_of(const Call& call) const { return Dispatch(*this, call).run(); }

bool Model::provides(Name key) const {
  if (key == kLayer) return holding_of(*this, Kind::Layer, "", key).claims > 0;
  for (const Name type : kDeviceTypes) {
    if (key.ends_with(type)) return holding_of(*this, Kind::DeviceType, "", type).claims > 0;
  }
  return true;
}

std::multiset<std::string> Model::findings() const {
  std::multiset<std::string> found;
  for_each_entry(*this, [&](const Entry& entry, const Plugin* plugin) {
    if (!entry.is_kernel_or_fallback()) return;
    const auto add = [&](Name kind) {
      found.insert(fmt::format("{} {} {} {}", kind, plugin != nullptr ? plugin->name : "", entry.op,
                               entry.key));
    };
    const Form defined = form_of(*this, entry.op);
    if (entry.kind == Kind::Kernel && defined == Form::Unstated) add("dangling-impl");
    if (!provides(entry.key)) add("dangling-impl");
    if (is_mismatched(entry, defined)) add("schema-mismatch");
  });
  return found;
}

size_t Model::kernel_count() const {
  size_t count = 0;
  for_each_entry(*this, [&](const Entry& entry, const Plugin*) {
    count += entry.is_kernel_or_fallback() ? 1 : 0;
  });
  return count;
}

}  // namespace opyard::test::model
