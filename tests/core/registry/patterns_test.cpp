// What a bound pattern is as an operator, and the mistakes that binding one reports.
#include <opyard/autograd.hpp>
#include <opyard/pattern.hpp>

#include "tests/plugins/fixture.hpp"
#include "tests/support/text.hpp"

namespace opyard::test {
namespace {

constexpr const char* kSchema = "acme::add_relu(Tensor a, Tensor b) -> Tensor";
constexpr const char* kPattern = "aten::relu(aten::add.Tensor(a, b))";

class Binding : public Operators {
 protected:
  Binding() : Operators(bundled_runtime("threads = 1")) {}

  Tensor call(const Tensor& left, const Tensor& right) const {
    return runtime.op("acme::add_relu")(left, right);
  }

  std::function<void()> binding(const std::string& pattern, const std::string& schema = kSchema,
                                const PatternOptions& options = {}) const {
    return [=, this] { bind_pattern_to_op(library, schema, pattern, options); };
  }

  const ScopedLibrary library = runtime.library();
  const Tensor a = vector_of({1, -5, 2});
  const Tensor b = vector_of({2, 1, -1});
};

TEST_F(Binding, DefinesAnOperatorThatRunsEverywhereAndHasAGradient) {
  bind_pattern_to_op(library, kSchema, kPattern);
  EXPECT_EQ(equivalent(runtime.op("acme::add_relu")), kPattern);
  EXPECT_EQ(equivalent(runtime.op("aten::relu")), std::nullopt);
  EXPECT_TRUE(holds(call(a, b), {3, 0, 1}));
  EXPECT_EQ(layout_of(call(meta_twin(a), meta_twin(b))), "float32 [3] [1]");
  require_grad(a);
  backward(aten("sum", call(a, b)));
  EXPECT_TRUE(holds(grad_of(a), {1, 0, 1}));
}

TEST_F(Binding, TracingGivesTheOriginalCallsUnlessThereIsAMetaKernel) {
  std::vector<std::string> seen;
  for (const char* op : {"aten::add.Tensor", "aten::relu"}) {
    const auto note = [&seen, op](const Tensor& x) {
      seen.emplace_back(op);
      return meta_twin(x);
    };
    if (op == std::string("aten::relu")) {
      library.impl(op, key::Meta, note);
    } else {
      library.impl(op, key::Meta,
                   [=](const Tensor& x, const Tensor&, const Scalar&) { return note(x); });
    }
  }
  bind_pattern_to_op(library, kSchema, kPattern);
  call(meta_twin(a), meta_twin(b));
  EXPECT_THAT(std::exchange(seen, {}), testing::ElementsAre("aten::add.Tensor", "aten::relu"));

  const oy_registration rule = library.impl(
      "acme::add_relu", key::Meta, [](const Tensor& x, const Tensor&) { return meta_twin(x); });
  call(meta_twin(a), meta_twin(b));
  EXPECT_THAT(seen, testing::IsEmpty());
  EXPECT_THAT([&] { call(a, b); }, Fails(OY_NOT_IMPLEMENTED, "acme::add_relu"));
  EXPECT_EQ(equivalent(runtime.op("acme::add_relu")), kPattern);

  library.release(rule);
  EXPECT_TRUE(holds(call(a, b), {3, 0, 1}));
}

TEST_F(Binding, TakesTheNameOfAnOperatorThatIsDefinedBeforeOrAfter) {
  library.def(kSchema);
  bind_pattern_to_op(library, "acme::add_relu", kPattern);
  EXPECT_TRUE(holds(call(a, b), {3, 0, 1}));
  bind_pattern_to_op(library, "acme::later", "aten::neg(x)");
  library.def("acme::later(Tensor x) -> Tensor");
  EXPECT_TRUE(holds(runtime.op("acme::later")(a), {-1, 5, -2}));
}

TEST_F(Binding, ReleasingItUndoesTheDefinitionThatItMade) {
  library.release(bind_pattern_to_op(library, kSchema, kPattern));
  EXPECT_THAT([&] { call(a, b); }, Fails(OY_NOT_FOUND, "acme::add_relu"));
}

TEST_F(Binding, ReadsNamesKeywordsListsAndSeveralResults) {
  bind_pattern_to_op(library, "acme::f(Tensor x, Scalar by, int dim) -> (Tensor, Tensor)", R"(
      # Both spellings of a name will do.
      x = aten.add.Tensor(x, tensor(1.0), alpha=by); rows = aten::view(x, [1, -1])
      _, place = aten::max.dim(rows, dim)
      return aten::gelu(aten::cat([x, x]), approximate="tanh"), place
  )");
  const auto [joined, place] = runtime.op("acme::f").call<std::tuple<Tensor, Tensor>>(a, 20, 1);
  EXPECT_TRUE(holds(joined, {21, 15, 22, 21, 15, 22}));
  EXPECT_TRUE(holds(place, {2}));
}

TEST_F(Binding, ReadsWindowsLineEnds) {
  bind_pattern_to_op(library, kSchema, "y = aten::add.Tensor(a, b)\r\nreturn aten::relu(y)\r\n");
  EXPECT_TRUE(holds(call(a, b), {3, 0, 1}));
}

TEST_F(Binding, ShowsWhereTheTextIsWrong) {
  EXPECT_THAT(binding("aten::relu(a + b)"), Fails(OY_INVALID_ARGUMENT, "has no arithmetic", "^"));
  EXPECT_THAT(binding("relu(a)"), Fails(OY_INVALID_ARGUMENT, "as in \"aten::relu\""));
  EXPECT_THAT(binding("y = aten::add.Tensor(a, b)"), Fails(OY_INVALID_ARGUMENT, "\"return y\""));
  EXPECT_THAT(binding("return a"), Fails(OY_INVALID_ARGUMENT, "only the result of a call"));
  EXPECT_THAT(binding("y = aten::neg(a)\naten::relu(b)"),
              Fails(OY_INVALID_ARGUMENT, "nothing uses"));
  EXPECT_THAT(binding("aten::add.Tensor(self=a, b)"), Fails(OY_INVALID_ARGUMENT, "by position"));
  EXPECT_THAT(binding("aten::relu(" + std::string(1000, '[')),
              Fails(OY_INVALID_ARGUMENT, "more than 32 deep"));
  EXPECT_THAT(binding(kPattern, kSchema, {.replacement = "aten::relu("}),
              Fails(OY_INVALID_ARGUMENT, "in the replacement"));
}

TEST_F(Binding, LimitsItsText) {
  EXPECT_THAT(binding("aten::relu(" + repeat("tensor(", 100'000)),
              Fails(OY_INVALID_ARGUMENT, "more than 32 deep"));
  EXPECT_THAT(binding(repeat("a = aten::relu(a)\n", 257) + "return a"),
              Fails(OY_INVALID_ARGUMENT, "line 257", "at most 256 calls"));
  EXPECT_THAT(binding("aten::cat([" + numbered("x{},", 4097) + "])"),
              Fails(OY_INVALID_ARGUMENT, "at most 4096 values"));
}

TEST_F(Binding, HoldsThePatternToItsSchemaAndLeavesNothingBehind) {
  EXPECT_THAT(binding("aten::add.Tensor(a, bb)"), Fails(OY_TYPE_MISMATCH, "\"bb\"", "no argument"));
  EXPECT_THAT(binding("aten::relu(a)"), Fails(OY_TYPE_MISMATCH, "does not use \"b\""));
  EXPECT_THAT(binding("aten::relu(a), aten::relu(b)"), Fails(OY_TYPE_MISMATCH, "returns 2 values"));
  EXPECT_THAT(binding("acme::add_relu(a, b)"), Fails(OY_TYPE_MISMATCH, "never end"));
  EXPECT_THAT(binding("aten::relu(a)", "acme::f(Tensor(a!) a) -> Tensor"),
              Fails(OY_TYPE_MISMATCH, "writes to no argument"));
  EXPECT_THAT(binding(kPattern, kSchema, {.constants = {"c"}}),
              Fails(OY_TYPE_MISMATCH, "constants"));
  EXPECT_THAT(binding("aten::rleu(aten::add.Tensor(a, b))"), Fails(OY_NOT_FOUND, "\"aten::relu\""));
  EXPECT_THAT(binding("aten::add_.Tensor(a, b)"), Fails(OY_TYPE_MISMATCH, "functional form"));
  EXPECT_THAT(binding("aten::add.Tensor(a, b, 2)"), Fails(OY_TYPE_MISMATCH, "too many"));
  EXPECT_THAT(binding("aten::add.Tensor(a, b, alpha=\"x\")"), Fails(OY_TYPE_MISMATCH, "no Scalar"));
  EXPECT_THAT(binding("aten::max.dim(aten::add.Tensor(a, b), 0)"),
              Fails(OY_TYPE_MISMATCH, "of its 2"));
  EXPECT_THAT([&] { call(a, b); }, Fails(OY_NOT_FOUND, "acme::add_relu"));
}

}  // namespace
}  // namespace opyard::test
