#include "program/model/expression.hpp"

#include "tests/support/errors.hpp"

namespace opyard::test {
namespace {

using core::graph::Bindings;
using core::graph::number_to_string;
using core::graph::parse_expression;

std::string value_of(const std::string& text) {
  const Bindings bindings = {{"s0", oy_value_int(7)}, {"L['a'].b.size()[0]", oy_value_int(3)}};
  const auto value = parse_expression(text).evaluate(bindings);
  return value ? number_to_string(*value) : "unbound";
}

TEST(Expression, HasPythonsValues) {
  for (const auto& [text, value] : std::vector<std::pair<const char*, const char*>>{
           {"1 + 2*3 - 4", "3"},
           {"-7 // 2", "-4"},
           {"7 // -1", "-7"},
           {"-7 % 3", "2"},
           {"7 % -3", "-2"},
           {"-7.5 // 2", "-4"},
           {"-7.5 % 2", "0.5"},
           {"7 / 2", "3.5"},
           {"-2**2", "-4"},
           {"2**3**2", "512"},
           {"2**-1", "0.5"},
           {"1 << 4 >> 2 | 3 & 1", "5"},
           {"s0 > 2 and not s0 == 8", "True"},
           {"s0 <= 6 or False", "False"},
           {"1 if s0 != 7 else 2", "2"},
           {"max(1, s0, 3) + min(2, abs(-5))", "9"},
           {"math.floor(-1.5) + math.ceil(1.25) + math.trunc(-1.5) + round(2.5)", "1"},
           {"torch._sym_sqrt(torch.sym_float(s0 + 9))", "4"},
           {"L['a'].b.size()[0] * 2", "6"},
           {"Add(Mul(Integer(-1), Symbol('s0', positive=True, integer=True)), Integer(1), "
            "Integer(2))",
            "-4"},
           {"FloorDiv(Pow(Symbol('s0'), Integer(2)), Integer(2))", "24"},
           {"9223372036854775807 - 1", "9223372036854775806"},
           {"5 ^ 3 | 8 & 12", "14"},
           {"1 if s0 < 2 else 2 if s0 < 9 else 3", "2"},
           {"s0 == 7 or 1 // (s0 - 7) > 0", "True"},
           {"s0 != 7 and 1 // (s0 - 7) > 0", "False"},
           {"1 // (s0 - 7) if s0 != 7 else 5", "5"},
           {"round(s0 / 3, 1)", "2.3"},
           {"round(2.675, 2)", "2.67"},
           {"round(1250, -2) + round(1350.0, -2)", "2600"},
           {"math.log2(8) + math.cos(0) + OpaqueUnaryFn_exp(Integer(0))", "5"},
           {"-math.inf < s0 and s0 < int_oo and math.nan != math.nan", "True"},
           {"1e-07 * s0 < 1e-06", "True"},
           {"-1 // math.inf", "-1"},
           {"s0 * 2**63 % 5 + 18446744073709551617 % 2", "2"},
           {"4611686018427387904*s0 < 73786976294838206464", "True"},
           {"-9223372036854775808 + s0", "-9223372036854775801"},
           {"2**53 + 1 > 2.0**53", "True"},
           {"TruncToInt(Mul(Float('-0.5', precision=53), ToFloat(Symbol('s0'))))", "-3"},
           {"Piecewise(ExprCondPair(Integer(1), StrictLessThan(Symbol('s0'), Integer(7))), "
            "ExprCondPair(Integer(2), LessThan(Symbol('s0'), Integer(7))), "
            "ExprCondPair(Integer(3), true))",
            "2"},
           {"Piecewise((1, ~Eq(s0, 7)), (s0, True))", "7"},
           {"ModularIndexing(s0, 2, 2) + Where(s0 > 1, 10, 20) + TruncToFloat(-1.5)", "10"},
           {"BitwiseFn_bitwise_xor(Symbol('s0'), Integer(2))", "5"},
           {"IsNonOverlappingAndDenseIndicator(2, s0, 1, 2)", "1"},
           {"IsNonOverlappingAndDenseIndicator(2, s0, 1, 3)", "0"},
           {"L['a'][\"it's]\"][(1, ')')].size()[0] > 1", "unbound"},
           {"u0 + 1", "unbound"}}) {
    EXPECT_EQ(value_of(text), value) << text;
  }
}

TEST(Expression, FailsWherePythonWouldOrAnIntOverflows) {
  for (const char* text :
       {"1 // 0", "1 % 0", "1.5 / 0", "2**63", "9223372036854775807 + 1", "1 << 63", "1 << -1",
        "(-9223372036854775807 - 1) // -1", "int(1e30)", "math.sqrt(-1)", "1.5 & 1", "0**-1",
        "2**127 > 0", "math.log(0)", "1 // 0 or True", "True and 1 // 0"}) {
    EXPECT_THAT([&] { value_of(text); }, Fails(OY_INVALID_ARGUMENT, "(")) << text;
  }
}

TEST(Expression, SaysWhereItCannotBeRead) {
  EXPECT_THAT([] { value_of("1 + * 2"); }, Fails(OY_INVALID_ARGUMENT, "a value at column 5"));
  for (const std::string& text : std::vector<std::string>{
           "", "(1", "1 2", "1 < 2 < 3", "max(1)", "open(1)", "L['a", "Symbol('a", "1 if 2"}) {
    EXPECT_THAT([&] { value_of(text); }, Fails(OY_INVALID_ARGUMENT, "expected"))
        << text.substr(0, 20);
  }
}

TEST(Expression, IsLimitedInDepthAndLength) {
  EXPECT_EQ(value_of(std::string(199, '-') + '1'), "-1");
  for (const char opening : {'(', '-'}) {
    EXPECT_THAT([&] { value_of(std::string(60'000, opening)); },
                Fails(OY_INVALID_ARGUMENT, "at most 200 levels"));
  }
  EXPECT_THAT([] { value_of(std::string(65'537, 's')); },
              Fails(OY_INVALID_ARGUMENT, "65537 bytes, and the limit is 65536"));
}

}  // namespace
}  // namespace opyard::test
