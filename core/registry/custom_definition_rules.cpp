#include "core/registry/custom_definition_rules.hpp"

#include <algorithm>
#include <array>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

constexpr std::array<std::string_view, 7> kReserved = {"prim",  "prims",   "aten",  "at",
                                                       "torch", "pytorch", "opyard"};

void check_name(std::string_view name) {
  const size_t separator = name.find("::");
  if (separator == std::string_view::npos || separator == 0) {
    fail(OY_INVALID_ARGUMENT,
         "the custom operator \"{}\" needs a namespace. Use your project's name, as in "
         "\"mylib::{}\".",
         name, name.substr(name.find_last_of(".:") + 1));
  }
  std::string ns(name.substr(0, separator));
  std::string base(name.substr(separator + 2));
  if (ns.find('.') != std::string::npos) {
    std::ranges::replace(ns, '.', '_');
    fail(OY_INVALID_ARGUMENT, "the namespace of \"{}\" cannot have a dot. Try \"{}::{}\".", name,
         ns, base);
  }
  if (std::ranges::count(kReserved, ns) > 0) {
    fail(OY_INVALID_ARGUMENT,
         "the namespace \"{}\" is reserved, so a custom operator cannot be named {}. Use your "
         "project's name, as in \"mylib::{}\".",
         ns, name, base);
  }
  if (base.find('.') != std::string::npos) {
    std::ranges::replace(base, '.', '_');
    fail(OY_INVALID_ARGUMENT,
         "the custom operator {} cannot have an overload name. Give each form a name of its own, "
         "such as \"{}::{}\".",
         name, ns, base);
  }
}

}  // namespace

std::string describe_impurity(const Schema& schema) {
  for (const Parameter& argument : schema.arguments) {
    if (argument.is_written()) return fmt::format("writes to argument \"{}\"", argument.name);
  }
  if (schema.results.empty()) return "returns nothing";
  return is_purely_functional(schema) ? "" : "returns a view";
}

Schema custom_schema(std::string_view name, std::string_view text) {
  check_name(name);
  const OperatorName wanted = parse_operator_name(name);
  check_name(to_string(wanted));  // without the spaces that a name may have
  const size_t start = text.find_first_not_of(" \t\r\n");
  const bool has_name = start != std::string_view::npos && text[start] != '(';
  Schema schema = parse_schema(has_name ? std::string(text) : fmt::format("{}{}", name, text));
  if (schema.name.ns.empty()) schema.name.ns = wanted.ns;
  if (schema.name != wanted) {
    fail(OY_INVALID_ARGUMENT,
         "the custom operator is named {}, but its schema says {}. Leave the name out of the "
         "schema.",
         name, to_string(schema.name));
  }
  if (std::ranges::count(schema.arguments, "self", &Parameter::name) > 0) {
    fail(OY_INVALID_ARGUMENT,
         "the custom operator {} cannot have an argument named \"self\", which Python keeps for "
         "methods. Name it \"x\" or \"input\".",
         name);
  }
  if (const std::string impurity = describe_impurity(schema); !impurity.empty()) {
    fail(OY_INVALID_ARGUMENT,
         "{} {}, but a custom operator only returns new values.\n  Make it return its results, or "
         "define it with the raw library API, which takes any schema.",
         to_string(schema), impurity);
  }
  return schema;
}

}  // namespace opyard::core
