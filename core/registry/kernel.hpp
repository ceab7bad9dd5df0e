// A registered kernel or fallback.
#pragma once

#include <opyard/plugin.h>

#include <memory>
#include <optional>
#include <opyard/cxx/types.hpp>
#include <string>
#include <vector>

#include "core/registry/owner.hpp"
#include "core/schema/schema.hpp"
#include "core/tensor/traits.hpp"

namespace opyard::core {

struct Key;
struct OperatorEntry;
struct Pattern;

// A call with one of these cannot simply be handed to its kernel.
inline constexpr Traits kNeedsCloserLook =
    kDeviceKeys | bit(kAutogradSlot) | kOwnLayout | kFake | bit(kMetaSlot) | kWatched;

// What a registration through oy_custom_op_api is for. All others are raw.
enum class Role : uint8_t { Raw, Device, Factory, Abstract, Save, Backward };

// What the registry makes of a kernel. It is read and written under the runtime's lock.
struct Standing {
  const OperatorPattern* excluded_by = nullptr;
  const Route* route = nullptr;  // the most specific one that names its plugin
  bool mismatched = false;       // it was written for another schema than the definition
  bool stands_back = false;      // it is a pattern, and its operator needs none as a kernel
};

struct StatedDTypes {
  size_t argument;
  std::vector<DType> dtypes;
  DTypeBits others = 0;  // the dtypes that may lie outside the list
};

// As oy_need.
struct Need {
  std::string name;
  uint32_t flags;
  std::optional<DType> dtype;
  OperatorEntry* op = nullptr;
};

struct Kernel : Standing {
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel() {
    if (destroy_state != nullptr) destroy_state(state);
  }

  bool is_fallthrough() const { return (flags & OY_KERNEL_FALLTHROUGH) != 0; }
  bool is_fallback() const { return op == nullptr; }
  bool falls_back() const { return is_fallback() || (flags & OY_KERNEL_ON_HOST) != 0; }
  // It reads no elements itself, so it needs no stream.
  bool only_calls() const { return is_composite || is_decomposition; }
  bool is_callable() const { return excluded_by == nullptr && !mismatched && !stands_back; }
  Standing& standing() { return *this; }

  // The dtypes that it may not take for this argument.
  DTypeBits doubtful_dtypes_of(size_t argument) const {
    for (const StatedDTypes& each : argument_dtypes) {
      if (each.argument == argument) return each.others;
    }
    return other_dtypes;
  }

  // Calls read these without a lock, so they never change once the kernel is registered.
  oy_kernel_fn function = nullptr;
  void* state = nullptr;
  Traits leaves_fast_path = ~Traits{0};  // a call with any of these is looked at more closely
  DTypeBits doubtful_dtypes = 0;         // those that it may not take for some argument
  DTypeBits other_dtypes = 0;            // those that may lie outside `dtypes`
  uint32_t flags = 0;
  bool is_composite = false;
  bool is_decomposition = false;
  Role role = Role::Raw;
  std::vector<DType> dtypes;  // empty for all
  std::vector<StatedDTypes> argument_dtypes;
  std::vector<Need> needs;
  Origin origin;
  OperatorEntry* op = nullptr;
  Key* key = nullptr;
  // Tables hold a copy of a decomposition, for one device and with the dtypes that it has there.
  const Kernel* copy_of = nullptr;
  const Key* chosen_for = nullptr;

  void (*destroy_state)(void*) = nullptr;
  std::unique_ptr<const Schema> expected_schema;
  std::string expected_signature;
  std::shared_ptr<const Pattern> pattern;  // if that is what it runs
  oy_registration companion = 0;           // a definition that is released with it
};

// "the CPU kernel of ...". It needs the runtime's lock.
std::string describe_kernel(const Kernel& kernel);

}  // namespace opyard::core
