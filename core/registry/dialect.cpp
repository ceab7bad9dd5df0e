#include "core/registry/dialect.hpp"

#include <algorithm>
#include <span>

#include "core/registry/not_found.hpp"
#include "core/registry/registry.hpp"
#include "core/support/fail.hpp"

namespace opyard::core {
namespace {

// An out-variant takes these from its `out`.
bool is_tensor_option(const Parameter& parameter) {
  constexpr std::array<std::string_view, 4> kOptions = {"dtype", "layout", "device", "pin_memory"};
  return parameter.keyword_only && std::ranges::count(kOptions, parameter.name) > 0;
}

bool returns_only_tensors(const Schema& schema) {
  return std::ranges::all_of(
      schema.results, [](const Parameter& result) { return result.type.kind == TypeKind::Tensor; });
}

// The first by name of the operators whose definition passes the test, or null.
template <class Test>
const OperatorEntry* find_defined(const Registry& registry, const Test& test) {
  const OperatorEntry* first = nullptr;
  registry.for_each_defined([&](const OperatorEntry& op) {
    if (test(op) && (first == nullptr || op.full_name < first->full_name)) first = &op;
  });
  return first;
}

void require_backend_namespace(const Registry& registry, std::string_view name) {
  const std::string ns = parse_operator_name(name).ns;
  const auto has_pattern = [&](const OperatorEntry& op) {
    return op.definition->schema.name.ns == ns &&
           std::ranges::any_of(op.kernels,
                               [](const Kernel* each) { return each->pattern != nullptr; });
  };
  if (find_defined(registry, has_pattern) != nullptr) return;
  fail(OY_NOT_FOUND,
       "no pattern is bound in the namespace \"{}\", so it is not in the backend dialect. Bind one "
       "with bind_pattern_to_op.",
       ns);
}

}  // namespace

bool is_out_variant(const Schema& out, const Schema& functional) {
  const size_t count = functional.results.size();
  if (out.name.ns != functional.name.ns || out.name.base != functional.name.base ||
      !is_purely_functional(functional) || !returns_only_tensors(functional) ||
      out.arguments.size() < count) {
    return false;
  }
  const auto is_out = [](const Parameter& each) {
    return each.is_written() && each.keyword_only && each.type.kind == TypeKind::Tensor;
  };
  if (!std::ranges::all_of(std::span(out.arguments).last(count), is_out)) return false;
  std::span inputs = std::span(out.arguments).first(out.arguments.size() - count);
  for (const Parameter& parameter : functional.arguments) {
    if (!inputs.empty() && inputs[0].name == parameter.name && inputs[0].type == parameter.type &&
        !inputs[0].is_written()) {
      inputs = inputs.subspan(1);
    } else if (!is_tensor_option(parameter)) {
      return false;
    }
  }
  return inputs.empty();
}

std::string functional_base(std::string_view in_place_base) {
  if (in_place_base.starts_with("__i")) return "__" + std::string(in_place_base.substr(3));
  const bool is_in_place = in_place_base.ends_with('_') && !in_place_base.ends_with("__");
  return is_in_place ? std::string(in_place_base.substr(0, in_place_base.size() - 1)) : "";
}

bool is_in_place_variant(const Schema& in_place, const Schema& functional) {
  return in_place.name.ns == functional.name.ns &&
         functional_base(in_place.name.base) == functional.name.base &&
         !in_place.arguments.empty() && in_place.arguments[0].is_written() &&
         std::ranges::count_if(in_place.arguments, &Parameter::is_written) == 1 &&
         std::ranges::none_of(functional.arguments, &Parameter::is_written) &&
         functional.results.size() == 1 && returns_only_tensors(functional) &&
         std::ranges::equal(in_place.arguments, functional.arguments, {}, &Parameter::type,
                            &Parameter::type);
}

const OperatorEntry& find_in_dialect(const Registry& registry, Dialect dialect,
                                     std::string_view name) {
  if (dialect == Dialect::Backend) require_backend_namespace(registry, name);
  const OperatorEntry* op = registry.find(name);
  if (op == nullptr || op->definition == nullptr) refuse_undefined(registry, name);
  const Schema& schema = op->definition->schema;
  const auto instead = [&](const auto& is_its_form) {
    const OperatorEntry* other = find_defined(
        registry, [&](const OperatorEntry& each) { return is_its_form(each.definition->schema); });
    return other != nullptr ? fmt::format(" Use {}.", other->full_name) : "";
  };
  if (dialect == Dialect::Edge && op->definition->writes_arguments) {
    fail(OY_NOT_FOUND, "{} is not in the edge dialect: it writes to an argument.{}", name,
         instead([&](const Schema& other) {
           return is_in_place_variant(schema, other) || is_out_variant(schema, other);
         }));
  }
  if (dialect == Dialect::Execution) {
    const std::string advice =
        instead([&](const Schema& other) { return is_out_variant(other, schema); });
    if (!advice.empty()) {
      fail(OY_NOT_FOUND, "{} is not in the execution dialect: it has an out-variant.{}", name,
           advice);
    }
  }
  return *op;
}

}  // namespace opyard::core
