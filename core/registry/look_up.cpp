#include "core/registry/look_up.hpp"

#include <algorithm>
#include <thread>
#include <vector>

#include "core/registry/not_found.hpp"
#include "core/registry/running_device.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"

namespace opyard::core {

std::string canonical_operator_name(std::string_view name) {
  return to_string(parse_operator_name(name));
}

const OperatorEntry& find_operator(const Runtime& runtime, std::string_view name) {
  const std::string canonical = canonical_operator_name(name);
  return *runtime.read([&](const Registry& registry) {
    const OperatorEntry* op = registry.find(canonical);
    if (op == nullptr || op->definition == nullptr) refuse_undefined(registry, canonical);
    return op;
  });
}

const OperatorEntry& operator_handle(Runtime& runtime, std::string_view name) {
  const OperatorName parts = parse_operator_name(name);
  if (parts.ns.empty()) {
    fail(OY_INVALID_ARGUMENT, "\"{0}\" needs a namespace, as in \"aten::{0}\".", name);
  }
  const OperatorEntry* op = nullptr;
  runtime.write([&](Registry& registry) { op = &registry.intern(to_string(parts)); });
  return *op;
}

const oy_schema& schema_of(const OperatorEntry& op, const Definition* definition) {
  // A fallback may ask in every call, so only the first time takes the lock.
  if (definition != nullptr) {
    if (const oy_schema* known = definition->view.load(std::memory_order_acquire)) return *known;
  }
  return *Runtime::from(op.runtime).read([&](const Registry& registry) {
    if (definition == nullptr) definition = op.definition;
    if (definition == nullptr) refuse_undefined(registry, op.full_name);
    const oy_schema* view = nullptr;
    for (const auto& earlier : op.schema_views) {
      if (earlier->shows(*definition)) view = earlier.get();
    }
    if (view == nullptr) {
      view = op.schema_views.emplace_back(std::make_unique<SchemaView>(*definition)).get();
    }
    definition->view.store(view, std::memory_order_release);
    return view;
  });
}

oy_key_set find_key(const Runtime& runtime, std::string_view name) {
  return runtime.read([&](const Registry& registry) {
    const Key* key = registry.keys.find(name);
    if (key != nullptr && key->slot >= 0) return bit(key->slot);
    if (key != nullptr && key->kind == KeyKind::Autograd) return bit(kAutogradSlot);
    std::vector<std::string> known = {"Autograd"};
    for (const Key* other : registry.layout().keys) {
      if (other->slot >= 0) known.push_back(other->name);
    }
    fail(OY_NOT_FOUND,
         "\"{}\" is not a key that a thread can include or exclude. Those are {}.{}{}", name,
         list_in_words(known),
         registry.opening != nullptr
             ? "\n  What a plugin adds in open() is only staged. Look its key up in a kernel."
             : "",
         describe_absent_plugins(registry.deployment));
  });
}

std::shared_ptr<const DeviceSlot> find_device(oy_runtime* handle, oy_device device) {
  if (is_on_host(device)) return nullptr;
  if (handle == nullptr) {
    fail(OY_INVALID_ARGUMENT, "a tensor on {} needs its runtime, in oy_tensor_spec.runtime.",
         to_string(&kHost, from_c(device)));
  }
  if (const auto* running = RunningDevice::find(handle, device.type)) return *running;
  Runtime& runtime = Runtime::from(handle);
  ThreadState& thread = runtime.this_thread();
  const uint64_t layouts = runtime.layout_count();
  if (thread.found_device.layouts == layouts && thread.found_device.type == device.type) {
    if (auto known = thread.found_device.slot.lock()) return known;
  }
  auto found = runtime.read(
      [&](const Registry& registry) { return registry.layout().find_device(device.type); });
  if (found == nullptr) refuse_device(runtime, device.type);
  thread.found_device = {layouts, device.type, found};
  return found;
}

// To a plugin's open(), the plugins are those before it, whether or not they are committed yet. It
// may keep the table until it closes, so their closing waits for that.
const void* find_extension(const Runtime& runtime, const char* name, uint32_t revision) {
  std::vector<std::shared_ptr<Owner>> loaded;
  const Opening* opening = runtime.read([&](const Registry& all) -> const Opening* {
    if (all.opening != nullptr && all.opener == this_thread_id()) {
      return all.opening;
    }
    loaded = all.plugins;
    return nullptr;
  });
  for (const auto& plugin : opening != nullptr ? opening->earlier : loaded) {
    if (plugin->entries.extension == nullptr) continue;
    const void* table = plugin->entries.extension(plugin->state, name, revision);
    if (table == nullptr) continue;
    if (opening != nullptr && std::ranges::count(opening->plugin.lenders, plugin) == 0) {
      opening->plugin.lenders.push_back(plugin);
    }
    return table;
  }
  return nullptr;
}

}  // namespace opyard::core
