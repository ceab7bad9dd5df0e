#include "program/passes/catalog.hpp"

#include <algorithm>

#include "core/registry/decompositions.hpp"
#include "core/registry/dialect.hpp"
#include "core/registry/look_up.hpp"
#include "core/registry/not_found.hpp"
#include "core/registry/type_check.hpp"
#include "core/support/cancellation.hpp"
#include "program/passes/meta_call.hpp"
#include "program/passes/plan.hpp"

namespace opyard::core::graph {
namespace {

Server server_of(Coverage coverage) {
  Server server{.service = coverage.service,
                .lack = std::move(coverage.lack),
                .allowed = std::move(coverage.allowed)};
  const Kernel* kernel = coverage.kernel;
  if (kernel == nullptr) return server;
  server.owner = kernel->origin.owner;
  server.route = kernel->route;
  server.is_pattern = kernel->pattern != nullptr;
  server.is_generic = kernel->only_calls() && kernel->op->definition->origin.owner == server.owner;
  server.states_dtypes = !kernel->dtypes.empty() && !kernel->is_decomposition;
  server.needs = names_of_needs(*kernel);
  server.stated = kernel->dtypes;
  return server;
}

}  // namespace

bool Facts::has_tag(std::string_view tag) const { return std::ranges::count(tags, tag) > 0; }

bool Facts::is_random() const {
  return has_tag("nondeterministic_seeded") ||
         std::ranges::any_of(schema.arguments, [](const Parameter& each) {
           return without_optional(each.type).kind == TypeKind::Generator;
         });
}

const Facts* Catalog::find(const std::string& op) {
  if (const auto known = facts_.find(op); known != facts_.end()) return &known->second;
  return runtime.read([&](const Registry& registry) -> const Facts* {
    const OperatorEntry* entry = registry.find(op);
    if (entry == nullptr || entry->definition == nullptr) return nullptr;
    Facts facts{entry, entry->definition->schema, entry->definition->tags, false, false, false};
    facts.view = &schema_of(*entry, entry->definition);
    for (const Kernel* kernel : entry->kernels) {
      const Key& key = *kernel->key;
      facts.is_decomposed |= key.kind == KeyKind::Implicit && kernel->is_callable();
      facts.has_shape_rule |= key.slot == kMetaSlot && kernel->is_callable();
      facts.has_backend_kernels |=
          (key.kind == KeyKind::Backend || key.kind == KeyKind::Unprovided) && !key.is_autograd();
    }
    return &facts_.emplace(op, std::move(facts)).first->second;
  });
}

const Facts& Catalog::facts(const std::string& op) {
  if (const Facts* found = find(op)) return *found;
  runtime.read([&](const Registry& registry) { refuse_undefined(registry, op); });
  __builtin_unreachable();
}

const std::vector<std::string>& Catalog::overloads(const std::string& ns, const std::string& base) {
  if (overloads_.empty()) {
    runtime.read([&](const Registry& registry) {
      registry.for_each_defined([&](const OperatorEntry& op) {
        const OperatorName& name = op.definition->schema.name;
        overloads_[{name.ns, name.base}].push_back(op.full_name);
      });
    });
    for (auto& [name, all] : overloads_) std::ranges::sort(all);
  }
  return overloads_[{ns, base}];
}

// One that takes all the arguments, such as a dtype, comes before one that takes fewer.
const Facts* Catalog::out_variant(const Facts& functional) {
  const Facts* best = nullptr;
  for (const std::string& name :
       overloads(functional.schema.name.ns, functional.schema.name.base)) {
    const Facts* other = find(name);
    if (other == nullptr || !is_out_variant(other->schema, functional.schema)) continue;
    if (best == nullptr || other->schema.arguments.size() > best->schema.arguments.size()) {
      best = other;
    }
  }
  return best;
}

const Facts* Catalog::functional_form(const Facts& in_place) {
  const OperatorName& own = in_place.schema.name;
  for (const std::string& name : overloads(own.ns, functional_base(own.base))) {
    const Facts* other = find(name);
    if (other != nullptr && is_in_place_variant(in_place.schema, other->schema)) return other;
  }
  return nullptr;
}

const Facts* Catalog::in_place_form(const Facts& functional) {
  const OperatorName& own = functional.schema.name;
  for (const std::string& name : overloads(own.ns, own.base + '_')) {
    const Facts* other = find(name);
    if (other != nullptr && is_in_place_variant(other->schema, functional.schema)) return other;
  }
  return nullptr;
}

const Facts* Catalog::tensor_form(const Facts& scalar_form) {
  constexpr std::string_view kScalar = "Scalar";
  const OperatorName& own = scalar_form.schema.name;
  if (own.ns != "aten" || !own.overload.starts_with(kScalar)) return nullptr;
  OperatorName name = own;
  name.overload.replace(0, kScalar.size(), "Tensor");
  const Facts* other = find(to_string(name));
  const auto are_alike = [](const Parameter& scalar, const Parameter& tensor) {
    const Type wanted = scalar.name == "other" ? Type{TypeKind::Tensor} : scalar.type;
    return scalar.name == tensor.name && tensor.type == wanted;
  };
  const bool fits = other != nullptr && std::ranges::equal(scalar_form.schema.arguments,
                                                           other->schema.arguments, are_alike);
  return fits ? other : nullptr;
}

const std::string& Catalog::matching_name(const std::string& op) {
  const Facts& own = facts(op);
  const Facts* other = tensor_form(own);
  return (other != nullptr ? *other : own).name();
}

Server Catalog::server(const std::string& op, const DTypes& dtypes) const {
  return runtime.read([&](const Registry& registry) {
    return server_of(cover(registry, op, backend_key(registry, device), dtypes));
  });
}

Server Catalog::server(const std::string& op, const Graph& graph, const Node& node) const {
  return server(op, runtime.read([&](const Registry& all) { return dtypes_of(all, graph, node); }));
}

bool Catalog::device_has(DType dtype) const {
  return runtime.read([&](const Registry& registry) {
    const DeviceSlot* slot = registry.layout().find_device(device.type).get();
    return slot == nullptr || slot->dtypes.empty() || std::ranges::count(slot->dtypes, dtype) > 0;
  });
}

bool Catalog::cpu_serves(const Graph& graph, const Node& call) const {
  return runtime.read([&](const Registry& registry) {
    const Key& cpu = backend_key(registry, Device::cpu());
    // A composite would pass for served in a deployment that has no kernels for the CPU.
    return cover(registry, "aten::copy_", cpu, {}).service == Service::Native &&
           cover(registry, call.op, cpu, dtypes_of(registry, graph, call)).service <
               Service::Fallback;
  });
}

bool Catalog::trace(const Graph& graph, const Node& call,
                    const CompositeTracer::Listener& listener) {
  if (tracer_ == nullptr) tracer_ = std::make_unique<CompositeTracer>(runtime, device);
  return tracer_->trace([&] { try_on_meta(call, example_arguments(graph, call)); }, listener);
}

void Catalog::normalize(const Graph& graph, Node& call) {
  const Facts& known = facts(call.op);
  Step step{.node = &call, .op = known.entry};
  runtime.read([&](const Registry& registry) {
    const Definition* definition = known.entry->definition;
    if (definition == nullptr ||
        definition->schema.arguments.size() != known.schema.arguments.size()) {
      refuse_undefined(registry, call.op);
    }
    bind_call(graph, device, step);
  });
  std::vector<Argument> arguments(step.constants.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    arguments[i].name = known.schema.arguments[i].name;
    if (step.constants[i].get().tag == OY_TAG_UNSET) continue;
    arguments[i].operand.constant = std::make_shared<const Value>(std::move(step.constants[i]));
  }
  for (const Patch& patch : step.patches) arguments[patch.index].operand = *patch.operand;
  call.arguments = std::move(arguments);
}

std::vector<Value> Catalog::example_arguments(const Graph& graph, const Node& call) {
  const Schema& schema = facts(call.op).schema;
  std::vector<Value> arguments;
  arguments.reserve(call.arguments.size());
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const Value example = example_of(graph, call.arguments[i].operand);
    arguments.push_back(convert_literal(example.get(), schema.arguments[i].type));
  }
  return arguments;
}

std::vector<Value> Catalog::try_on_meta(const Node& call, std::span<const Value> arguments) {
  stop_if_cancelled();  // these trials take most of the time of lowering
  const Facts& known = facts(call.op);
  std::vector<oy_value> lent(arguments.size());
  std::ranges::transform(arguments, lent.begin(), &Value::get);
  return call_on_meta(*known.entry, lent, known.schema.results.size());
}

}  // namespace opyard::core::graph
