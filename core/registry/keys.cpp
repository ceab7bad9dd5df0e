#include "core/registry/keys.hpp"

#include <algorithm>
#include <tuple>

#include "core/registry/accepted_dtypes.hpp"
#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "core/tensor/device_names.hpp"

namespace opyard::core {
namespace {

std::string_view noun(const KeyDeclaration& declaration) {
  return declaration.is_layer ? "layer" : "device type";
}

void require_usable_name(const KeyDeclaration& declaration) {
  const std::string lower = to_lower(declaration.name);
  if (!is_identifier(lower)) {
    fail(OY_INVALID_ARGUMENT, "\"{}\" cannot name a {}. Use letters, digits and underscores.",
         declaration.name, noun(declaration));
  }
  if (lower.starts_with("autograd") || lower.starts_with("composite") || lower == "auto") {
    fail(OY_INVALID_ARGUMENT,
         "\"{}\" cannot name a {}: \"auto\", \"Autograd...\" and \"Composite...\" are reserved.",
         declaration.name, noun(declaration));
  }
}

// "npu" becomes "NPU", but "PrivateUse1" stays as its author wrote it.
std::string backend_key_name(const std::string& name) {
  return name == to_lower(name) ? to_upper(name) : name;
}

}  // namespace

bool Key::is_autograd() const { return to_lower(name).starts_with("autograd"); }

int entry_of(const Key& key) {
  if (key.kind == KeyKind::Undefined) return kUndefinedEntry;
  return key.kind == KeyKind::BackendAutograd ? autograd_entry(key.partner->slot)
                                              : slot_entry(key.slot);
}

const std::shared_ptr<const DeviceSlot>& KeyLayout::find_device(int32_t type) const {
  static constinit const std::shared_ptr<const DeviceSlot> kNone;
  for (const auto& device : devices) {
    if (device->type == type) return device;
  }
  return kNone;
}

Keys::Keys() {
  add_backend("CPU", kCpuSlot);
  add_backend("Meta", kMetaSlot);
  intern("CUDA");
  intern("AutogradCUDA");
  intern("Undefined").kind = KeyKind::Undefined;
  intern("Autograd").kind = KeyKind::Autograd;
  intern("CompositeDecomposition").kind = KeyKind::Decomposition;
  intern("CompositeImplicitAutograd").kind = KeyKind::Implicit;
  intern("CompositeExplicitAutograd").kind = KeyKind::Explicit;
  intern("CompositeExplicitAutogradNonFunctional").kind = KeyKind::ExplicitNonFunctional;
  Key& select = intern("BackendSelect");
  select.kind = KeyKind::BackendSelect;
  select.slot = kBackendSelectSlot;
}

Key& Keys::intern(std::string_view name) {
  return by_lower_name_.try_emplace(to_lower(name), Key{std::string(name)}).first->second;
}

const Key* Keys::find(std::string_view name) const {
  const auto position = by_lower_name_.find(to_lower(name));
  return position != by_lower_name_.end() ? &position->second : nullptr;
}

Key& Keys::add_backend(const std::string& name, int slot) {
  Key& backend = intern(name);
  Key& autograd = intern("Autograd" + name);
  backend.name = name;
  autograd.name = "Autograd" + name;
  backend.kind = KeyKind::Backend;
  autograd.kind = KeyKind::BackendAutograd;
  backend.slot = slot;
  backend.partner = &autograd;
  autograd.partner = &backend;
  return backend;
}

int Keys::free_device_slot(const KeyDeclaration& declaration) const {
  for (int i = 0; i < kMaxDeviceTypes; ++i) {
    if (device_slots_.at(i).expired()) return kFirstDeviceSlot + i;
  }
  fail(OY_LIMIT_EXCEEDED,
       "cannot add the device type \"{}\": a runtime holds {} besides cpu and meta. A released "
       "one keeps its place until its tensors are freed.",
       declaration.name, kMaxDeviceTypes);
}

// From the top, so that the layer that is added first runs first. A slot is reused only when it
// must be, since threads may still include the key that it stood for.
int Keys::free_layer_slot(const KeyDeclaration& declaration, const Keys& before) const {
  if (const Key* old = before.find(declaration.name);
      old != nullptr && old->kind == KeyKind::Layer &&
      layers_.at(old->slot - kFirstLayerSlot) == nullptr) {
    return old->slot;
  }
  for (const bool reuse : {false, true}) {
    for (int slot = kKeySlots - 1; slot >= kFirstLayerSlot; --slot) {
      const bool was_used = (layers_ever_used_ & bit(slot)) != 0;
      if (layers_.at(slot - kFirstLayerSlot) == nullptr && was_used == reuse) return slot;
    }
  }
  fail(OY_LIMIT_EXCEEDED, "cannot add the layer \"{}\": a runtime holds {} layers.",
       declaration.name, kMaxLayers);
}

void Keys::declare(const KeyDeclaration& declaration, const Keys& before,
                   const std::shared_ptr<oy_runtime>& runtime) {
  require_usable_name(declaration);
  Key& key = intern(declaration.name);
  if (key.kind != KeyKind::Unprovided) {
    fail(OY_CONFLICT, "{} adds the {} \"{}\", but {} already provides the key {}.",
         declaration.origin.describe(), noun(declaration), declaration.name,
         key.declaration != nullptr ? key.declaration->origin.describe() : "opyard itself",
         key.name);
  }
  if (declaration.is_layer) {
    key.slot = free_layer_slot(declaration, before);
    key.name = declaration.name;
    key.kind = KeyKind::Layer;
    layers_ever_used_ |= bit(key.slot);
    layers_.at(key.slot - kFirstLayerSlot) = &key;
  } else {
    const auto slot = std::make_shared<const DeviceSlot>(
        DeviceSlot{runtime, declaration.origin.owner, device_type_number(declaration.name),
                   free_device_slot(declaration), declaration.dtypes,
                   bits_outside(declaration.dtypes), declaration.backend});
    add_backend(backend_key_name(declaration.name), slot->slot);
    device_slots_.at(slot->slot - kFirstDeviceSlot) = slot;
    devices_.push_back({&key, slot});
  }
  key.declaration = &declaration;
}

void Keys::withdraw(const KeyDeclaration& declaration) { withdraw(intern(declaration.name)); }

void Keys::withdraw(Key& key) noexcept {
  if (key.kind == KeyKind::Layer) {
    layers_[key.slot - kFirstLayerSlot] = nullptr;
  } else {
    std::erase_if(devices_, [&](const DeviceEntry& device) { return device.key == &key; });
    key.partner->kind = KeyKind::Unprovided;
  }
  key.kind = KeyKind::Unprovided;
  key.slot = -1;
  key.declaration = nullptr;
}

void Keys::clear() noexcept {
  for (auto& [lower_name, key] : by_lower_name_) {
    if (key.declaration != nullptr) withdraw(key);
    key.fallback = nullptr;
  }
  delegates.clear();
}

void Keys::restore(Keys&& earlier) noexcept {
  for (auto& [lower_name, key] : by_lower_name_) {
    const auto old = earlier.by_lower_name_.find(lower_name);
    Key before = old != earlier.by_lower_name_.end() ? std::move(old->second) : Key{};
    // Calls read what never changes without a lock, so only what has changed is written.
    const auto put_back = [&](auto Key::* field) {
      if (key.*field != before.*field) key.*field = std::move(before.*field);
    };
    if (!before.name.empty()) put_back(&Key::name);
    put_back(&Key::kind);
    put_back(&Key::slot);
    put_back(&Key::partner);
    put_back(&Key::fallback);
    put_back(&Key::declaration);
  }
  delegates = std::move(earlier.delegates);
  devices_ = std::move(earlier.devices_);
  device_slots_ = std::move(earlier.device_slots_);
  layers_ = earlier.layers_;
  layers_ever_used_ = earlier.layers_ever_used_;
}

std::unique_ptr<const KeyLayout> Keys::make_layout() const {
  auto layout = std::make_unique<KeyLayout>();
  layout->always = kEveryCall | bit(kBackendSelectSlot);
  for (int i = kMaxLayers; i-- > 0;) {
    const Key* layer = layers_.at(i);
    if (layer == nullptr) continue;
    layout->keys.push_back(layer);
    if (layer->declaration->always_on) layout->always |= bit(layer->slot);
  }

  std::vector<DeviceEntry> ranked = devices_;
  const auto rank = [](const DeviceEntry& device) {
    const Owner& owner = *device.key->declaration->origin.owner;
    return std::tuple(owner.kind != Owner::Kind::Program, -int64_t{owner.settings.priority},
                      owner.settings.name, device.key->name);
  };
  std::sort(ranked.begin(), ranked.end(),
            [&](const DeviceEntry& a, const DeviceEntry& b) { return rank(a) < rank(b); });
  std::vector<const Key*> backends = {find("Meta")};
  for (const DeviceEntry& device : ranked) {
    backends.push_back(device.key);
    layout->devices.push_back(device.slot);
  }
  backends.push_back(find("CPU"));

  for (const Key* backend : backends) layout->keys.push_back(backend->partner);
  layout->keys.push_back(find("BackendSelect"));
  layout->keys.insert(layout->keys.end(), backends.begin(), backends.end());
  layout->keys.push_back(find("Undefined"));
  return layout;
}

std::vector<std::string> Keys::provided_names() const {
  std::vector<std::string> names;
  for (const auto& [lower_name, key] : by_lower_name_) {
    if (key.kind > KeyKind::Undefined) names.push_back(key.name);
  }
  return names;
}

std::vector<const Key*> Keys::all() const {
  std::vector<const Key*> keys;
  keys.reserve(by_lower_name_.size());
  for (const auto& [lower_name, key] : by_lower_name_) keys.push_back(&key);
  return keys;
}

}  // namespace opyard::core
