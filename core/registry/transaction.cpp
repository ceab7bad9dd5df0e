#include "core/registry/transaction.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "core/support/abi.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

// Those of each report. Nobody declares cpu and meta; the plugins of those names stand for them.
std::vector<std::vector<std::string>> list_device_types(const Keys& keys,
                                                        const std::vector<PluginReport>& reports) {
  std::vector<std::vector<std::string>> types(reports.size());
  for (const Key* key : keys.all()) {
    if (key->kind != KeyKind::Backend) continue;
    const std::string type = to_lower(key->name);
    const std::string& plugin =
        key->declaration != nullptr ? key->declaration->origin.plugin() : type;
    const auto report = std::ranges::find(reports, plugin, &PluginReport::name);
    if (report != reports.end() && report->status == PluginStatus::Loaded) {
      types[report - reports.begin()].push_back(type);
    }
  }
  return types;
}

}  // namespace

Transaction::Transaction(Runtime& runtime)
    : runtime_(runtime), before_(runtime.read([](const Registry& all) { return all.plugins; })) {}

Transaction::~Transaction() {
  if (definitions_ != nullptr) runtime_.discard(*definitions_);
  for (; !seats_.empty(); seats_.pop_back()) {
    if (seats_.back().is_new) runtime_.discard(*seats_.back().plugin);
  }
}

void Transaction::keep(const std::string& plugin, int32_t priority,
                       std::vector<OperatorPattern> exclude) {
  const auto is_named = [&](const auto& owner) { return owner->settings.name == plugin; };
  const auto kept = std::ranges::find_if(before_, is_named);
  if (kept == before_.end()) fail(OY_INTERNAL, "plugin \"{}\" is not loaded.", plugin);
  seats_.push_back({*kept, false, priority, std::move(exclude)});
}

void Transaction::keep_all() {
  seats_.reserve(seats_.size() + before_.size() + 1);  // with room for one to open
  for (const auto& plugin : before_) {
    seats_.push_back({plugin, false, plugin->settings.priority, plugin->settings.exclude});
  }
}

Owner& Transaction::open(const oy_plugin& entries, PluginSettings settings,
                         std::shared_ptr<const void> code) {
  seats_.reserve(seats_.size() + 1);
  std::shared_ptr<Owner> plugin = runtime_.add_owner(Owner::Kind::Plugin, std::move(settings));
  plugin->code = std::move(code);
  try {
    run_open(entries, *plugin);
  } catch (...) {
    runtime_.discard(*plugin);
    throw;
  }
  plugin->entries = entries;
  return *seats_.emplace_back(Seat{std::move(plugin), true}).plugin;
}

void Transaction::run_open(const oy_plugin& entries, Owner& plugin) {
  Opening opening{plugin};
  for (const Seat& seat : seats_) {
    if (seat.plugin->entries.extension != nullptr) opening.earlier.push_back(seat.plugin);
  }
  plugin.lenders.reserve(opening.earlier.size());
  runtime_.write([&](Registry& registry) {
    registry.opening = &opening;
    registry.opener = this_thread_id();
  });
  oy_error* error = nullptr;
  try {
    error = entries.open(&kHost, plugin.root.get(), &plugin.state);
  } catch (...) {
    error = detail::caught_error(&kHost, OY_PLUGIN_FAILED);
    add_context(error, "(an exception escaped from open(), which the ABI forbids)");
  }
  runtime_.write([](Registry& registry) { registry.opening = nullptr; });
  const std::unique_ptr<oy_error, void (*)(oy_error*)> owned(error, free_error);
  if (error != nullptr) fail(OY_PLUGIN_FAILED, "its open() failed: {}", error->message);
}

Library& Transaction::replace_definitions() {
  definitions_ = runtime_.add_owner(Owner::Kind::Manifest, {});
  return *definitions_->root;
}

// Whether a kernel is accepted can depend on those before it. So the kernels of all plugins from
// the first difference on are registered anew, just as a fresh start would do it.
size_t Transaction::count_undisturbed(const Registry& registry, const Deployment* next) const {
  if (next != nullptr && next->routes.data() != registry.deployment.routes.data()) return 0;
  const auto is_same = [](const Seat& seat, const std::shared_ptr<Owner>& plugin) {
    return seat.plugin == plugin && seat.priority == plugin->settings.priority &&
           seat.exclude == plugin->settings.exclude;
  };
  return std::ranges::mismatch(seats_, before_, is_same).in1 - seats_.begin();
}

void Transaction::swap_rules(size_t first) noexcept {
  for (Seat& seat : std::span(seats_).subspan(first)) {
    if (seat.is_new) continue;
    std::swap(seat.priority, seat.plugin->settings.priority);
    std::swap(seat.exclude, seat.plugin->settings.exclude);
  }
}

void Transaction::apply_from(size_t first, Registry& registry) {
  for (const Seat& seat : std::span(seats_).subspan(first)) {
    refused_ = seat.is_new ? seat.plugin.get() : nullptr;
    seat.plugin->root->apply(registry, seat.is_new ? Library::Part::All : Library::Part::Kernels);
    const PluginSettings& now = seat.plugin->settings;
    if (!seat.is_new && (seat.priority != now.priority || seat.exclude != now.exclude)) {
      registry.reconsider_devices();
    }
  }
  refused_ = nullptr;
}

void Transaction::retire(std::shared_ptr<Owner> owner, Leftovers& leftovers) noexcept {
  owner->root->shut(leftovers.registrations);
  if (owner->kind == Owner::Kind::Plugin) owner->count_until_closed(runtime_.lingering_);
  leftovers.owners.push_back(std::move(owner));
}

void Transaction::exchange(Registry& registry, Deployment* next) {
  std::vector<std::shared_ptr<Owner>> after(seats_.size());
  std::ranges::transform(seats_, after.begin(), &Seat::plugin);
  Leftovers& leftovers = registry.retired.newest();
  leftovers.owners.reserve(leftovers.owners.size() + before_.size() + 1);

  const size_t first = count_undisturbed(registry, next);
  const std::span disturbed = std::span(before_).subspan(first);
  std::unordered_set<const Owner*> staying;
  for (const Seat& seat : std::span(seats_).subspan(first)) staying.insert(seat.plugin.get());
  const auto stays = [&](const auto& plugin) { return staying.contains(plugin.get()); };
  const auto swap_settings = [&] {
    swap_rules(first);
    if (next != nullptr) std::swap(*next, registry.deployment);
  };

  // The manifest's definitions give way to those of plugins, so they go first and come back last.
  runtime_.manifest_->root->undo(registry, Library::Part::All);
  for (const auto& plugin : disturbed) {
    plugin->root->undo(registry, stays(plugin) ? Library::Part::Kernels : Library::Part::All);
  }
  swap_settings();
  try {
    apply_from(first, registry);
    (definitions_ != nullptr ? definitions_ : runtime_.manifest_)
        ->root->apply(registry, Library::Part::All);
    std::vector<PluginReport>& reports = registry.deployment.plugins;
    auto device_types = list_device_types(registry.keys, reports);
    registry.publish();
    for (size_t i = 0; i < reports.size(); ++i) reports[i].device_types.swap(device_types[i]);
  } catch (...) {
    swap_settings();
    throw;
  }

  // Nothing can fail from here on.
  for (const auto& plugin : disturbed) {
    if (!stays(plugin)) retire(plugin, leftovers);
  }
  if (definitions_ != nullptr) {
    definitions_->phase = Owner::Phase::Live;
    retire(std::exchange(runtime_.manifest_, std::move(definitions_)), leftovers);
  }
  for (const auto& plugin : after) plugin->phase = Owner::Phase::Live;
  registry.plugins.swap(after);
  seats_.clear();
  before_.clear();
}

void Transaction::commit(Deployment deployment) {
  refused_ = nullptr;
  runtime_.write([&](Registry& registry) { exchange(registry, &deployment); });
}

void Transaction::commit_adding(PluginReport report) {
  refused_ = nullptr;
  runtime_.write([&](Registry& registry) {
    registry.deployment.plugins.push_back(std::move(report));
    try {
      exchange(registry, nullptr);
    } catch (...) {
      registry.deployment.plugins.pop_back();
      throw;
    }
  });
}

std::string Transaction::refused() const {
  return refused_ != nullptr ? refused_->settings.name : "";
}

void Transaction::drop_refused() {
  const auto seat =
      std::ranges::find_if(seats_, [&](const Seat& each) { return each.plugin.get() == refused_; });
  runtime_.discard(*seat->plugin);
  seats_.erase(seat);
  refused_ = nullptr;
}

}  // namespace opyard::core
