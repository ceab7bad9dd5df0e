#include "core/graph/expression.hpp"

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
           {"u0 + 1", "unbound"}}) {
    EXPECT_EQ(value_of(text), value) << text;
  }
}

TEST(Expression, FailsWherePythonWouldOrAnIntOverflows) {
  for (const char* text :
       {"1 // 0", "1 % 0", "1.5 / 0", "2**63", "9223372036854775807 + 1", "1 << 63", "1 << -1",
        "(-9223372036854775807 - 1) // -1", "int(1e30)", "math.sqrt(-1)", "1.5 & 1", "0**-1"}) {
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
