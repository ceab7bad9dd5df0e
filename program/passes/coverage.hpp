// Who would serve a call on a device, going by what kernels declare. These need the runtime's lock.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/graph.hpp"
#include "core/registry/accepted_dtypes.hpp"
#include "core/registry/registry.hpp"

namespace opyard::core::graph {

// Delegated is for the nodes of a part. Host is for the nodes that lowering leaves on the CPU, and
// which read nothing from the device.
enum class Service { Delegated, Native, Composite, Decomposed, Host, Fallback, Missing };

inline constexpr std::array<std::string_view, 7> kServiceNames = {
    "delegated", "native", "composite", "decomposed", "host", "fallback", "missing"};

inline std::string_view to_string(Service service) {
  return kServiceNames.at(static_cast<size_t>(service));
}

Service service_of(const Kernel& kernel);

struct Coverage {
  Service service = Service::Missing;
  const Kernel* kernel = nullptr;  // null if it is missing
  std::string lack;                // if it falls back or is missing: "is not defined"
  std::vector<DType> allowed;      // by the kernels that refuse the call's dtypes
};

// Throws OY_NOT_FOUND if no loaded plugin provides the device's type.
const Key& backend_key(const Registry& registry, Device device);

using DTypes = std::vector<DTypeUse>;

// A kernel may still decline when it sees the call.
Coverage cover(const Registry& registry, std::string_view op, const Key& backend,
               const DTypes& dtypes);
// For a call that all before the fallback have declined.
Coverage cover_by_fallback(const Registry& registry, std::string_view op, const Key& backend,
                           const DTypes& dtypes);

DTypes dtypes_of(const Registry& registry, const Graph& graph, const Node& node);

}  // namespace opyard::core::graph
