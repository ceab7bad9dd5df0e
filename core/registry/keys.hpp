// A runtime's dispatch keys: their names, and the slots that backends and layers hold.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/registry/owner.hpp"
#include "core/tensor/tensor.hpp"
#include "core/tensor/traits.hpp"

namespace opyard::core {

struct Delegate;
struct Kernel;
struct KeyDeclaration;

enum class KeyKind {
  Unprovided,  // named by a kernel, but no loaded plugin adds it
  Undefined,   // where a call lands when no key is left
  Backend,
  BackendSelect,
  BackendAutograd,
  Layer,
  // The aliases, which stand for several of the above.
  Autograd,
  Decomposition,
  Implicit,
  Explicit,
  ExplicitNonFunctional,
};

// One for each name ever used, so that a kernel can come before the plugin that adds its key.
struct Key {
  std::string name;
  KeyKind kind = KeyKind::Unprovided;
  int slot = -1;           // of a backend, a layer or BackendSelect
  Key* partner = nullptr;  // a backend's autograd key, and the reverse
  const Kernel* fallback = nullptr;
  const KeyDeclaration* declaration = nullptr;

  bool is_added_device() const { return kind == KeyKind::Backend && declaration != nullptr; }
  bool is_alias() const { return kind >= KeyKind::Autograd; }
  // By its name, which also holds for that of a device type that has not been added yet.
  bool is_autograd() const;
  bool is_composite() const { return kind >= KeyKind::Implicit; }
};

// A device type or a layer that someone added.
struct KeyDeclaration {
  Origin origin;
  std::string name;
  bool is_layer = false;
  bool always_on = false;
  std::shared_ptr<Backend> backend;  // if it is a device type with a driver
  std::vector<DType> dtypes;         // of a device type; empty for all
};

// A table has an entry for Undefined, for each slot, and for autograd on each backend.
inline constexpr int kUndefinedEntry = 0;
constexpr int slot_entry(int slot) { return 1 + slot; }
constexpr int autograd_entry(int backend_slot) { return 1 + kKeySlots + backend_slot; }
inline constexpr int kTableEntries = autograd_entry(kBackendSlots);

int entry_of(const Key& key);

// The keys that calls can have, at one moment. It never changes, so calls read it without a lock.
struct KeyLayout {
  std::vector<const Key*> keys;                            // highest first; read under the lock
  std::vector<std::shared_ptr<const DeviceSlot>> devices;  // the added types, highest first
  Traits always = 0;                                       // what every call includes

  // Null if it is not an added type of this runtime.
  const std::shared_ptr<const DeviceSlot>& find_device(int32_t type) const;
  const DeviceSlot* device_at(Traits key) const {
    for (const auto& device : devices) {
      if (bit(device->slot) == key) return device.get();
    }
    return nullptr;
  }
};

class Keys {
 public:
  Keys();

  // Names match in any letter case.
  Key& intern(std::string_view name);
  const Key* find(std::string_view name) const;

  // `before` is this object at the start of the write. A layer that it has keeps its slot.
  void declare(const KeyDeclaration& declaration, const Keys& before,
               const std::shared_ptr<oy_runtime>& runtime);
  void withdraw(const KeyDeclaration& declaration);
  // Withdraws every declaration, fallback and delegate.
  void clear() noexcept;
  // Takes a copy of this object. Each Key stays where it is, since kernels point to them.
  void restore(Keys&& earlier) noexcept;

  std::unique_ptr<const KeyLayout> make_layout() const;

  // Those that a kernel can usefully be registered at.
  std::vector<std::string> provided_names() const;
  std::vector<const Key*> all() const;

  std::vector<const Delegate*> delegates;  // of all backends, oldest first

 private:
  Key& add_backend(const std::string& name, int slot);
  int free_device_slot(const KeyDeclaration& declaration) const;
  int free_layer_slot(const KeyDeclaration& declaration, const Keys& before) const;
  void withdraw(Key& key) noexcept;

  struct DeviceEntry {
    const Key* key;
    std::shared_ptr<const DeviceSlot> slot;
  };

  std::map<std::string, Key, std::less<>> by_lower_name_;
  std::vector<DeviceEntry> devices_;
  std::array<std::weak_ptr<const DeviceSlot>, kMaxDeviceTypes> device_slots_;
  std::array<const Key*, kMaxLayers> layers_{};
  Traits layers_ever_used_ = 0;
};

}  // namespace opyard::core
