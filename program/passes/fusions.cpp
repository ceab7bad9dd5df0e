#include "program/passes/fusions.hpp"

#include <algorithm>
#include <tuple>

#include "core/registry/pattern_rules.hpp"
#include "core/registry/type_check.hpp"
#include "core/support/fail.hpp"

namespace opyard::core::graph {
namespace {

// The fragment has passed require_callable().
Graph resolved(const Registry& registry, const Fragment& fragment) {
  Graph graph = fragment.graph;
  for (Node& call : graph.body.nodes) {
    const Definition& definition = *registry.find(call.op)->definition;
    const std::vector<Parameter>& parameters = definition.schema.arguments;
    std::vector<Argument> arguments(parameters.size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      arguments[i].name = parameters[i].name;
      if (parameters[i].default_value)
        arguments[i].operand = Operand::of(definition.defaults[i].get());
    }
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      const Parameter& parameter = *parameter_for(call, i, definition.schema);
      Operand& operand = arguments[&parameter - parameters.data()].operand;
      operand = call.arguments[i].operand;
      if (operand.kind != Operand::Kind::Constant) continue;
      operand = Operand::of(convert_literal(operand.constant->get(), parameter.type).get());
    }
    call.arguments = std::move(arguments);
  }
  return graph;
}

bool is_served(const Catalog& catalog, const std::string& op) {
  return catalog.server(op, DTypes{}).service < Service::Fallback;
}

// An operator that is only its pattern runs anywhere. One with kernels is for their devices.
bool runs_on_device(Catalog& catalog, const Fusion& fusion) {
  if (fusion.replacement) {
    return std::ranges::all_of(fusion.replacement->body.nodes,
                               [&](const Node& call) { return is_served(catalog, call.op); });
  }
  return is_served(catalog, fusion.op) && !(catalog.server(fusion.op, DTypes{}).is_pattern &&
                                            catalog.facts(fusion.op).has_backend_kernels);
}

auto rank_of(const Fusion& fusion) {
  const Owner& owner = *fusion.owner;
  return std::tuple(owner.kind != Owner::Kind::Program, -int64_t{owner.settings.priority},
                    -std::ssize(fusion.equivalent.body.nodes),
                    std::string_view(owner.settings.name), std::string_view(fusion.op),
                    std::string_view(fusion.pattern->equivalent.text));
}

}  // namespace

std::vector<Fusion> gather_fusions(Catalog& catalog, std::vector<std::string>& remarks) {
  std::vector<Fusion> fusions;
  std::vector<std::string> broken;
  catalog.runtime.read([&](const Registry& registry) {
    registry.for_each_defined([&](const OperatorEntry& op) {
      for (const Kernel* kernel : op.kernels) {
        if (kernel->pattern == nullptr || kernel->excluded_by != nullptr) continue;
        try {
          if (kernel->mismatched) fail(OY_TYPE_MISMATCH, "its pattern does not fit its schema.");
          const Pattern& pattern = *kernel->pattern;
          require_callable(registry, pattern);
          fusions.push_back({op.full_name, kernel->origin.owner, kernel->pattern,
                             resolved(registry, pattern.equivalent)});
          if (pattern.replacement)
            fusions.back().replacement = resolved(registry, *pattern.replacement);
        } catch (const Error&) {
          broken.push_back(fmt::format(
              "{} is never used: its pattern is faulty. See `opyard audit`.", op.full_name));
        }
      }
    });
  });
  std::ranges::sort(broken);
  std::ranges::copy(broken, std::back_inserter(remarks));
  std::erase_if(fusions, [&](const Fusion& each) { return !runs_on_device(catalog, each); });
  for (Fusion& fusion : fusions) {
    for (Node& call : fusion.equivalent.body.nodes) call.op = catalog.matching_name(call.op);
  }
  catalog.runtime.read([&](const Registry&) {
    std::ranges::sort(fusions,
                      [](const Fusion& a, const Fusion& b) { return rank_of(a) < rank_of(b); });
  });
  return fusions;
}

std::optional<Graph> matchable(Catalog& catalog, std::string_view text) {
  const Fragment fragment = parse_fragment(text);
  std::optional<Graph> graph;
  catalog.runtime.read([&](const Registry& registry) {
    const auto is_defined = [&](const Node& call) {
      const OperatorEntry* entry = registry.find(call.op);
      return entry != nullptr && entry->definition != nullptr;
    };
    if (std::ranges::all_of(fragment.graph.body.nodes, is_defined)) {
      graph = resolved(registry, fragment);
    }
  });
  if (!graph) return std::nullopt;
  for (Node& call : graph->body.nodes) call.op = catalog.matching_name(call.op);
  return graph;
}

}  // namespace opyard::core::graph
