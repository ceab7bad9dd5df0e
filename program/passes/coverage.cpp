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

bool denies_fallback(const Key& backend) {
  return backend.declaration != nullptr && backend.declaration->backend != nullptr &&
         backend.declaration->backend->fallback_policy() == CpuFallback::Deny;
}

Coverage by_fallback(const Registry& registry, std::string_view op, const Key& backend,
                     const DTypes& dtypes, const Kernel& fallback, std::string lack) {
  // That of meta only says what is missing.
  if (backend.slot == kMetaSlot) return {.lack = std::move(lack)};
  if ((fallback.function == cpu_fallback || !fallback.is_fallback()) && backend.slot != kCpuSlot) {
    if (denies_fallback(backend)) return {.lack = lack + ", and cpu_fallback is \"deny\""};
    Coverage on_cpu = cover(registry, op, backend_key(registry, Device::cpu()), dtypes);
    on_cpu.lack = lack + ", and " + on_cpu.lack;
    if (on_cpu.service == Service::Missing) return on_cpu;
  }
  return {Service::Fallback, &fallback, std::move(lack)};
}

}  // namespace

Service service_of(const Kernel& kernel) {
  if (kernel.falls_back()) return Service::Fallback;
  if (kernel.is_decomposition) return Service::Decomposed;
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

namespace {

// With `all_decline`, only a fallback takes the call.
Coverage find_coverage(const Registry& registry, std::string_view op, const Key& backend,
                       const DTypes& dtypes, bool all_decline) {
  const OperatorEntry* entry = registry.find(op);
  if (entry == nullptr || entry->definition == nullptr) return {.lack = "is not defined"};
  std::vector<const Kernel*> candidates;
  append_candidates(*entry, backend, candidates);
  std::string lack = fmt::format("has no {} kernel", backend.name);
  std::vector<DType> allowed;
  const DTypeUse* refused_first = nullptr;
  for (const Kernel* kernel : candidates) {
    if (kernel->is_fallthrough()) {
      if (backend.slot == kCpuSlot) break;
      return cover(registry, op, backend_key(registry, Device::cpu()), dtypes);
    }
    const AcceptedDTypes accepted(*kernel, backend);
    if (const DTypeUse* refused = accepted.first_refused(dtypes)) {
      // A later candidate may be one that only widens, and so refuses what the first one takes.
      if (refused_first != nullptr && kernel->is_decomposition) continue;
      refused_first = refused;
      lack = fmt::format("has no {} kernel for {}", backend.name, to_string(refused->dtype));
      for (const DType dtype : accepted.of(refused->argument).value_or(std::vector<DType>())) {
        add_dtype(allowed, dtype);
      }
    } else if (kernel->falls_back()) {
      Coverage coverage = by_fallback(registry, op, backend, dtypes, *kernel, std::move(lack));
      for (const DType dtype : allowed) add_dtype(coverage.allowed, dtype);
      return coverage;
    } else if (!all_decline) {
      return {service_of(*kernel), kernel, ""};
    } else if (!kernel->only_calls()) {
      lack = fmt::format("has no {} kernel that takes the call", backend.name);
    }
  }
  return {.lack = std::move(lack), .allowed = std::move(allowed)};
}

}  // namespace

Coverage cover(const Registry& registry, std::string_view op, const Key& backend,
               const DTypes& dtypes) {
  return find_coverage(registry, op, backend, dtypes, false);
}

Coverage cover_by_fallback(const Registry& registry, std::string_view op, const Key& backend,
                           const DTypes& dtypes) {
  return find_coverage(registry, op, backend, dtypes, true);
}

DTypes dtypes_of(const Registry& registry, const Graph& graph, const Node& node) {
  const OperatorEntry* op = registry.find(node.op);
  std::span<const Parameter> parameters;
  if (op != nullptr && op->definition != nullptr) parameters = op->definition->schema.arguments;
  DTypes dtypes;
  for (const auto& [name, operand] : node.arguments) {
    const auto parameter = std::ranges::find(parameters, name, &Parameter::name);
    const auto place = static_cast<size_t>(parameter - parameters.begin());
    for_each_value(operand, [&](ValueId value) {
      const ValueInfo& info = graph.values[value];
      if (info.example) dtypes.push_back({place, info.dtype});
    });
    const bool is_constant = operand.kind == Operand::Kind::Constant;
    if (is_constant) {
      for (DTypeUse use : dtype_uses({&operand.constant->get(), 1})) {
        use.argument = place;
        dtypes.push_back(use);
      }
    }
    const oy_tag tag = tag_of(graph.values, operand);
    if (!is_number(oy_value_tagged(tag, 0)) || parameter == parameters.end() ||
        !holds_tensors(parameter->type)) {
      continue;
    }
    const DType dtype = tag == OY_TAG_FLOAT ? DType::Float64
                        : tag == OY_TAG_INT ? DType::Int64
                                            : DType::Bool;
    dtypes.push_back({place, dtype, DTypeUse::Kind::Number,
                      is_constant ? Scalar(operand.constant->get()).to<double>() : 0});
  }
  return dtypes;
}

}  // namespace opyard::core::graph
