// What a failed look-up says. These take the runtime's lock, unless given a Registry.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/registry/registry.hpp"

namespace opyard::core {

[[noreturn]] void refuse_undefined(const Registry& registry, std::string_view name);
[[noreturn]] void refuse_undefined(const OperatorEntry& op);
[[noreturn]] void refuse_device(const Runtime& runtime, int32_t type);

// The defined operator that `name` most likely meant, or empty.
std::string nearest_defined(const Registry& registry, std::string_view name);
std::string nearest_operator(std::string_view name, std::span<const std::string_view> defined);

// Whether the manifest names this plugin, loaded or not.
bool lists_plugin(const Registry& registry, std::string_view name);

}  // namespace opyard::core
