#include "program/passes/coverage.hpp"

#include <algorithm>

#include "core/call/cpu_fallback.hpp"
#include "core/device/backend.hpp"
#include "core/registry/precedence.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "core/tensor/device_names.hpp"

namespace opyard::core::graph {
namespace {

void add_dtype(std::vector<DType>& dtypes, DType dtype) {
  if (std::ranges::count(dtypes, dtype) == 0) dtypes.push_back(dtype);
}

std::optional<DType> first_refused(const Kernel& kernel, const DTypes& dtypes) {
  if (kernel.dtypes.empty()) return std::nullopt;
  for (const std::vector<DType>* group : {&dtypes.of_tensors, &dtypes.of_numbers}) {
    for (const DType dtype : *group) {
      if (std::ranges::count(kernel.dtypes, dtype) == 0) return dtype;
    }
    if ((kernel.flags & OY_KERNEL_HOST_SCALARS) != 0) break;
  }
  return std::nullopt;
}

bool takes_tensor(const OperatorEntry* op, const std::string& argument) {
  if (op == nullptr || op->definition == nullptr) return false;
  return std::ranges::any_of(op->definition->schema.arguments, [&](const Parameter& each) {
    return each.name == argument && holds_tensors(each.type);
  });
}

bool denies_fallback(const Key& backend) {
  return backend.declaration != nullptr && backend.declaration->backend != nullptr &&
         backend.declaration->backend->fallback_policy() == CpuFallback::Deny;
}

Coverage by_fallback(const Registry& registry, std::string_view op, const Key& backend,
                     const DTypes& dtypes, const Kernel& fallback, std::string lack) {
  // That of meta only says what is missing.
  if (backend.slot == kMetaSlot) return {.lack = std::move(lack)};
  if (fallback.function == cpu_fallback && backend.slot != kCpuSlot) {
    if (denies_fallback(backend)) return {.lack = lack + ", and cpu_fallback is \"deny\""};
    Coverage on_cpu = cover(registry, op, backend_key(registry, Device::cpu()), dtypes);
    on_cpu.lack = lack + ", and " + on_cpu.lack;
    if (on_cpu.service == Service::Missing) return on_cpu;
  }
  return {Service::Fallback, &fallback, std::move(lack)};
}

}  // namespace

Service service_of(const Kernel& kernel) {
  if (kernel.is_fallback()) return Service::Fallback;
  return kernel.is_composite ? Service::Composite : Service::Native;
}

const Key& backend_key(const Registry& registry, Device device) {
  const std::string_view type = text_or_empty(device_type_name(device.type));
  const Key* key = registry.keys.find(type);
  if (key != nullptr && key->kind == KeyKind::Backend) return *key;
  std::vector<std::string> known;
  for (const Key* other : registry.layout().keys) {
    if (other->kind == KeyKind::Backend) known.push_back(to_lower(other->name));
  }
  fail(OY_NOT_FOUND, "no loaded plugin provides the device \"{}\". There are {}.{}", type,
       list_in_words(known), describe_absent_plugins(registry.deployment));
}

Coverage cover(const Registry& registry, std::string_view op, const Key& backend,
               const DTypes& dtypes) {
  const OperatorEntry* entry = registry.find(op);
  if (entry == nullptr || entry->definition == nullptr) return {.lack = "is not defined"};
  std::vector<const Kernel*> candidates;
  append_candidates(*entry, backend, candidates);
  std::string lack = fmt::format("has no {} kernel", backend.name);
  std::vector<DType> allowed;
  for (const Kernel* kernel : candidates) {
    if (kernel->is_fallthrough()) {
      if (backend.slot == kCpuSlot) break;
      return cover(registry, op, backend_key(registry, Device::cpu()), dtypes);
    }
    if (const std::optional<DType> refused = first_refused(*kernel, dtypes)) {
      lack = fmt::format("has no {} kernel for {}", backend.name, to_string(*refused));
      for (const DType dtype : kernel->dtypes) add_dtype(allowed, dtype);
    } else if (kernel->is_fallback()) {
      Coverage coverage = by_fallback(registry, op, backend, dtypes, *kernel, std::move(lack));
      for (const DType dtype : allowed) add_dtype(coverage.allowed, dtype);
      return coverage;
    } else {
      return {service_of(*kernel), kernel, ""};
    }
  }
  return {.lack = std::move(lack), .allowed = std::move(allowed)};
}

DTypes dtypes_of(const Registry& registry, const Graph& graph, const Node& node) {
  DTypes dtypes;
  for (const auto& [name, operand] : node.arguments) {
    for_each_value(operand, [&](ValueId value) {
      const ValueInfo& info = graph.values[value];
      if (info.example) add_dtype(dtypes.of_tensors, info.dtype);
    });
    if (operand.kind == Operand::Kind::Constant) {
      for_each_tensor(operand.constant->get(), [&](const oy_tensor* number) {
        add_dtype(dtypes.of_numbers, from_c(number->dtype));
      });
    }
    const oy_tag tag = tag_of(graph.values, operand);
    if (!is_number(oy_value_tagged(tag, 0)) || !takes_tensor(registry.find(node.op), name))
      continue;
    add_dtype(dtypes.of_numbers, tag == OY_TAG_FLOAT ? DType::Float64
                                 : tag == OY_TAG_INT ? DType::Int64
                                                     : DType::Bool);
  }
  return dtypes;
}

DTypes dtypes_of(std::span<const oy_value> arguments) {
  DTypes dtypes;
  for (const oy_value& argument : arguments) {
    for_each_tensor(argument, [&](const oy_tensor* tensor) {
      const bool is_number = (tensor->flags & OY_TENSOR_WRAPPED_NUMBER) != 0;
      add_dtype(is_number ? dtypes.of_numbers : dtypes.of_tensors, from_c(tensor->dtype));
    });
  }
  return dtypes;
}

}  // namespace opyard::core::graph
