// Who would serve a call on a device, going by what kernels declare. These need the runtime's lock.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/graph.hpp"
#include "core/registry/registry.hpp"

namespace opyard::core::graph {

enum class Service { Native, Composite, Fallback, Missing };

inline constexpr std::array<std::string_view, 4> kServiceNames = {"native", "composite", "fallback",
                                                                  "missing"};

inline std::string_view to_string(Service service) {
  return kServiceNames.at(static_cast<size_t>(service));
}

Service service_of(const Kernel& kernel);

struct Coverage {
  Service service = Service::Missing;
  const Kernel* kernel = nullptr;  // null if it is missing
  std::string lack;            // unless it is served natively or by a composite: "is not defined"
  std::vector<DType> allowed;  // by the kernels that refuse the call's dtypes
};

// Throws OY_NOT_FOUND if no loaded plugin provides the device's type.
const Key& backend_key(const Registry& registry, Device device);

// Those that a call's arguments have; each once.
struct DTypes {
  std::vector<DType> of_tensors;
  std::vector<DType> of_numbers;  // that stand for tensors
};

// A kernel may still decline when it sees the call.
Coverage cover(const Registry& registry, std::string_view op, const Key& backend,
               const DTypes& dtypes);

DTypes dtypes_of(const Registry& registry, const Graph& graph, const Node& node);
DTypes dtypes_of(std::span<const oy_value> arguments);

}  // namespace opyard::core::graph
