// Schemas, operators' names, patterns, symbolic expressions and the literals of `opyard call`.
#include "cli/call/literals.hpp"
#include "core/ir/pattern.hpp"
#include "program/model/expression.hpp"
#include "tests/fuzz/seeds.hpp"

namespace opyard::fuzz {
namespace {

// What was printed must not be refused, as other inputs may be.
template <class Value>
void require_round_trip(std::string_view text, Value (*parse)(std::string_view)) {
  const Value value = parse(text);
  const std::string printed = to_string(value);
  try {
    const Value again = parse(printed);
    require(again == value && to_string(again) == printed, printed + " reads back as it was");
  } catch (const Error& error) {
    require(false, printed + " can be read back: " + error.what());
  }
}

void schema(std::string_view text) { require_round_trip(text, core::parse_schema); }
void operator_name(std::string_view text) { require_round_trip(text, core::parse_operator_name); }

void pattern(std::string_view text) {
  const core::Fragment fragment = core::parse_fragment(text);
  std::vector<bool> defined(fragment.graph.values.size());
  for (const core::graph::ValueId value : fragment.parameters) defined.at(value) = true;
  for (const core::graph::Node& call : fragment.graph.body.nodes) {
    for_each_use(call, [&](auto value) { require(defined.at(value), "a used value is defined"); });
    for_each_result(call, [&](auto value) { defined.at(value) = true; });
  }
}

void expression(std::string_view text) {
  const core::graph::Expression parsed = core::graph::parse_expression(text);
  parsed.to_string([](const std::string& symbol) { return symbol; });
  core::graph::Bindings bindings;
  for (const core::graph::Term& term : parsed.terms) {
    bindings.emplace(term.symbol, oy_value_int(std::ssize(bindings) - 1));
  }
  require(core::graph::is_number(parsed.evaluate(bindings).value()), "the value is a number");
}

// As each type in turn. A tensor would be the name of any file, and `binaries` reads those.
void call_literal(std::string_view text) {
  static const core::Schema types = core::parse_schema(
      "f(int a, SymInt b, float c, bool d, Scalar e, str f, ScalarType? g, Layout h, Device i, "
      "MemoryFormat j, int[2] k, float[]? l, int[][] m, bool[3] n, Scalar?[] o, str[] p, "
      "(int, int) q, Generator? r, complex s) -> ()");
  for (const core::Parameter& each : types.arguments) cli::LiteralReader().read(text, each.type);
}

}  // namespace

Target languages() {
  return {
      {"schema", schema,
       [] {
         return joined({literals_in("tests/core/schema/schema_test.cpp", "->"),
                        literals_in("plugins/aten/shape/views.cpp", "->"),
                        literals_in("plugins/aten/reduction/reductions.cpp", "->")});
       }},
      {"operator name", operator_name,
       [] { return literals_in("tests/cli/gen/selection_test.cpp", "::"); }},
      {"pattern", pattern,
       [] {
         return joined({literals_in("tests/core/registry/patterns_test.cpp", "("),
                        code_blocks_in("docs/dialects.md", "text")});
       }},
      {"expression", expression,
       [] { return literals_in("tests/program/model/expression_test.cpp"); }},
      {"call literal", call_literal,
       [] { return Inputs{"-3", "1e-3", "True", "None", "(3, -4,)", "[[1],[2,3]]", "cuda:1"}; }},
  };
}

}  // namespace opyard::fuzz
