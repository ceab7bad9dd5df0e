// The passes that lead to the edge dialect.
#include "tests/program/passes/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;

using ImplicitCasts = Pass;
using Normalize = Pass;
using CheckDTypes = Pass;
using Functionalize = Pass;
using DropIdentities = Pass;
using NarrowScatters = Pass;

TEST_F(ImplicitCasts, CastsOperandsAsAutocastDid) {
  trace("y = aten::mm(x, w); return y");
  value("y").dtype = DType::BFloat16;
  restore_implicit_casts(catalog, program);
  EXPECT_THAT(listing(), ElementsAre("x_bfloat16_3 = _to_copy(x)", "w_bfloat16_4 = _to_copy(w)",
                                     "y = mm(x_bfloat16_3, w_bfloat16_4)", "return y"));
}

TEST_F(ImplicitCasts, NamesTheDefaultDTypeOfAFactory) {
  trace("y = aten::ones([2]); return y");
  value("y").dtype = DType::Float64;
  restore_implicit_casts(catalog, program);
  const auto* dtype = find_argument(program.graph.body.nodes.at(0), "dtype");
  ASSERT_NE(dtype, nullptr);
  EXPECT_EQ(from_c(dtype->constant->get().as_dtype), DType::Float64);
}

TEST_F(ImplicitCasts, RefusesWhatNoCastExplains) {
  trace("y = aten::relu(x); return y");
  value("y").dtype = DType::Float64;
  EXPECT_THAT([&] { restore_implicit_casts(catalog, program); },
              Fails(OY_NOT_IMPLEMENTED, "\"y\"", "float32", "float64"));
}

TEST_F(Normalize, FillsInDefaultsAndMakesTensorsOfNumbers) {
  trace("y = aten::add.Scalar(x, 2); return y");
  normalize(catalog, program);
  const core::graph::Node& call = program.graph.body.nodes.at(0);
  EXPECT_EQ(call.op, "aten::add.Tensor");
  ASSERT_EQ(call.arguments.size(), 3);
  EXPECT_EQ(call.arguments[1].operand.constant->get().tag, OY_TAG_TENSOR);
  EXPECT_EQ(call.arguments[2].name, "alpha");
}

TEST_F(CheckDTypes, AsksTheShapeRuleWhereTheKernelStatesNone) {
  library.impl("aten::gelu", key::CPU, [](const Tensor& x, std::string_view /*how*/) { return x; });
  trace("y = aten::gelu(x); return y");
  normalize(catalog, program);
  check_dtypes(catalog, program);
  value("x").dtype = DType::Int32;
  EXPECT_THAT([&] { check_dtypes(catalog, program); },
              Fails(OY_TYPE_MISMATCH, "aten::gelu", "int32", "float16"));
}

TEST_F(Functionalize, ReplacesAWriteThatNothingElseSees) {
  trace("a = aten::neg(x); b = aten::relu_(a); c = aten::exp(a); return c");
  normalize(catalog, program);
  functionalize(catalog, program);
  EXPECT_THAT(listing(), ElementsAre("a = neg(x)", "b = relu(a)", "c = exp(b)", "return c"));
}

TEST_F(Functionalize, KeepsAWriteThatCouldBeSeenOrThatKeepsADType) {
  for (const char* text : {"b = aten::relu_(x); return b", "b = aten::relu_(w); return b",
                           "a = aten::neg(x); t = aten::t(a); b = aten::relu_(a); return t",
                           "a = aten::neg(x); b = aten::add_.Tensor(a, wide); return b"}) {
    trace(text, {{"wide", {.dtype = DType::Float64}}});
    normalize(catalog, program);
    const Lines before = listing();
    functionalize(catalog, program);
    EXPECT_EQ(listing(), before);
  }
}

TEST_F(DropIdentities, DropsCallsThatHandTheirArgumentOn) {
  trace(
      "a = aten::dropout(x, 0.5, False); b = aten::detach(a); c = aten::to.dtype(b, float32)\n"
      "d = aten::clone(c); y = aten::exp(d); return y");
  normalize(catalog, program);
  drop_identities(catalog, program);
  EXPECT_THAT(listing(), ElementsAre("y = exp(x)", "return y"));
}

TEST_F(DropIdentities, DropsAConversionThatChangesNothingEvenOfWhatIsWritten) {
  trace(
      "a = aten::to.dtype(x, float32); b = aten::clone(x); c = aten::add_.Tensor(a, b); return c");
  normalize(catalog, program);
  drop_identities(catalog, program);
  EXPECT_THAT(listing(), ElementsAre("b = clone(x)", "c = add_.Tensor(x, b)", "return c"));
}

class WriteStateInPlace : public Pass {
 protected:
  // The program's first output is the new content of "w".
  Lines lowered(const std::string& text, bool has_twin = false) {
    trace("n = aten::index_copy(w, 0, i, x);" + text, {{"i", {{4}, DType::Int64}}});
    program.outputs[0].written_to = id_of("w");
    if (has_twin) program.weights.push_back({"twin", id_of("x"), program.weights[0].tensor});
    normalize(catalog, program);
    write_state_in_place(catalog, program);
    return listing();
  }
};

TEST_F(WriteStateInPlace, UpdatesTheBufferAndDropsItsOutput) {
  EXPECT_THAT(lowered("y = aten::sin(n); return n, y"),
              ElementsAre("n = index_copy_(w, i, x)", "y = sin(n)", "return y"));
  EXPECT_THAT(program.outputs, testing::SizeIs(1));
}

TEST_F(WriteStateInPlace, KeepsTheCopyWhereAnythingCouldTell) {
  const auto copies = testing::Contains("n = index_copy(w, i, x)");
  EXPECT_THAT(lowered("y = aten::sin(w); return n, y"), copies);
  EXPECT_THAT(lowered("y = aten::t(n); return n, y"), copies);
  EXPECT_THAT(lowered("m = aten::sin_(n); y = aten::cos(x); return n, y"), copies);
  EXPECT_THAT(lowered("y = aten::sin(n); return n, y", true), copies);
}

TEST_F(DropIdentities, KeepsThoseThatHaveAnEffect) {
  for (const char* text :
       {"y = aten::dropout(x, 0.5, True); return y", "y = aten::to.dtype(x, float16); return y",
        "y = aten::clone(x); return y",
        "a = aten::clone(x); b = aten::relu_(a); y = aten::exp(b); return y"}) {
    trace(text);
    normalize(catalog, program);
    const Lines before = listing();
    drop_identities(catalog, program);
    EXPECT_EQ(listing(), before);
  }
}

TEST_F(NarrowScatters, ClonesASmallViewButNotMostOfAStorage) {
  const auto narrowed = [&](const std::string& rows) {
    trace("v = aten::slice.Tensor(w, 0, 0, " + rows +
              "); c = aten::copy(v, x); y = aten::exp(c)\n"
              "return y",
          {{"w", {{100, 4}}}, {"x", {{4}}}});
    normalize(catalog, program);
    narrow_scatters(catalog, program);
    return listing();
  };
  EXPECT_THAT(narrowed("1"), ElementsAre("v = slice.Tensor(w)", "c_self = clone(v)",
                                         "c = copy(c_self, x)", "y = exp(c)", "return y"));
  EXPECT_THAT(narrowed("90"),
              ElementsAre("v = slice.Tensor(w)", "c = copy(v, x)", "y = exp(c)", "return y"));
}

}  // namespace
}  // namespace opyard::test
