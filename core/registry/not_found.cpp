#include "core/registry/not_found.hpp"

#include <algorithm>
#include <vector>

#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "core/tensor/device_names.hpp"

namespace opyard::core {
namespace {

std::string_view without_overload(std::string_view name) { return name.substr(0, name.find('.')); }

std::string_view without_namespace(std::string_view name) {
  const size_t separator = name.find("::");
  return separator == std::string_view::npos ? name : name.substr(separator + 2);
}

}  // namespace

bool lists_plugin(const Registry& registry, std::string_view name) {
  const auto& plugins = registry.deployment.plugins;
  return std::any_of(plugins.begin(), plugins.end(),
                     [&](const PluginReport& plugin) { return plugin.name == name; });
}

std::string nearest_defined(const Registry& registry, std::string_view name) {
  std::vector<std::string_view> defined;
  registry.for_each_defined([&](const OperatorEntry& op) { defined.emplace_back(op.full_name); });
  return nearest_operator(name, defined);
}

std::string nearest_operator(std::string_view name, std::span<const std::string_view> defined) {
  // In order of likelihood: a slip in the whole name, in the overload, in the part before the
  // overload, or in the namespace.
  NearestName whole(name);
  NearestName base(without_overload(name));
  const auto first_where = [&](const auto& matches) {
    std::string_view first;
    for (const std::string_view other : defined) {
      if (matches(other) && (first.empty() || other < first)) first = other;
    }
    return std::string(first);
  };
  const auto overload_of = [&](std::string_view wanted) {
    return first_where([&](std::string_view other) { return without_overload(other) == wanted; });
  };
  const bool has_overloads = !overload_of(without_overload(name)).empty();
  for (const std::string_view other : defined) {
    if (has_overloads && without_overload(other) != without_overload(name)) continue;
    whole.consider(other);
    base.consider(without_overload(other));
  }
  if (!whole.best().empty()) return whole.best();
  if (!base.best().empty()) {
    const std::string tensor_overload = base.best() + ".Tensor";
    const bool usual = std::count(defined.begin(), defined.end(), tensor_overload) > 0;
    return usual ? tensor_overload : overload_of(base.best());
  }
  return first_where([&](std::string_view other) {
    return without_namespace(other) == without_namespace(name) ||
           without_namespace(without_overload(other)) == name;
  });
}

void refuse_undefined(const Registry& registry, std::string_view name) {
  std::vector<std::string> overloads;
  registry.for_each_defined([&](const OperatorEntry& op) {
    if (without_overload(op.full_name) == without_overload(name)) overloads.push_back(op.full_name);
  });
  std::sort(overloads.begin(), overloads.end());
  std::string advice = overloads.size() > 1
                           ? fmt::format(" Did you mean {}?", list_in_words(overloads, "or"))
                           : did_you_mean(nearest_defined(registry, name));
  if (const OperatorEntry* op = registry.find(name); op != nullptr && !op->kernels.empty()) {
    advice += fmt::format("\n  There is {}, but a kernel needs a definition.",
                          describe_kernel(*op->kernels.front()));
  }
  if (registry.opening != nullptr) {
    advice +=
        "\n  Plugins are still loading. For an operator that may be defined later, use "
        "operator_handle(), or handle() in C++.";
  } else if (name.starts_with("aten::") && !lists_plugin(registry, "aten")) {
    advice += "\n  The manifest does not list [plugins.aten], which defines that namespace.";
  }
  fail(OY_NOT_FOUND, "the operator {} is not defined.{}{}", name, advice,
       describe_absent_plugins(registry.deployment));
}

void refuse_undefined(const OperatorEntry& op) {
  Runtime::from(op.runtime).read([&](const Registry& registry) {
    refuse_undefined(registry, op.full_name);
  });
  __builtin_unreachable();
}

void refuse_device(const Runtime& runtime, int32_t type) {
  const char* name = device_type_name(type);
  if (name == nullptr) {
    fail(OY_INVALID_ARGUMENT, "{} is not a device type. Get one from device_parse().", type);
  }
  throw Error(OY_NOT_FOUND, runtime.read([&](const Registry& registry) {
    std::vector<std::string> known = {"cpu", "meta"};
    for (const auto& device : registry.layout().devices) {
      known.emplace_back(device_type_name(device->type));
    }
    return fmt::format(
        "no loaded plugin provides the device type \"{}\". There are {}.\n"
        "  List its plugin in the manifest, which --manifest or $OPYARD_MANIFEST names.{}",
        name, list_in_words(known), describe_absent_plugins(registry.deployment));
  }));
}

}  // namespace opyard::core
