// Finding a runtime's operators, keys, devices and extensions. What is absent is an error.
#pragma once

#include <opyard/plugin.h>

#include <memory>
#include <string_view>

#include "core/registry/runtime.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

// The name as the registry knows it: "aten::mm" for "aten::mm.default".
std::string canonical_operator_name(std::string_view name);

const OperatorEntry& find_operator(const Runtime& runtime, std::string_view name);
const OperatorEntry& operator_handle(Runtime& runtime, std::string_view name);

// `definition` is null for the current one.
const oy_schema& schema_of(const OperatorEntry& op, const Definition* definition);

oy_key_set find_key(const Runtime& runtime, std::string_view name);
// Null for cpu and meta, which need no runtime.
std::shared_ptr<const DeviceSlot> find_device(oy_runtime* handle, oy_device device);

// Null if no plugin offers it.
const void* find_extension(const Runtime& runtime, const char* name, uint32_t revision);

}  // namespace opyard::core
