// The passes that lead from the edge dialect to the backend and execution dialects.
#include <opyard/pattern.hpp>

#include "program/passes/constants.hpp"
#include "program/passes/memory_plan.hpp"
#include "tests/program/passes/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;

class FromEdge : public Pass {
 protected:
  void start(const std::string& text, const std::map<std::string, Given>& given = {}) {
    trace(text, given);
    normalize(catalog, program);
  }

  void fold() {
    const core::graph::Constants constants(catalog, program,
                                           core::graph::Aliases(catalog, program));
  }
};

using FindAliases = FromEdge;
using FoldConstants = FromEdge;
using Fuse = FromEdge;
using ChooseOutVariants = FromEdge;
using PlanMemory = FromEdge;

TEST_F(FindAliases, FollowsViewsToWritesAndOutputs) {
  start(
      "a = aten::neg(x); t = aten::t(a); b = aten::relu_(t); y = aten::exp(a); v = aten::t(y)\n"
      "return v");
  const core::graph::Aliases aliases(catalog, program);
  EXPECT_EQ(aliases.root(id_of("b")), id_of("a"));
  EXPECT_TRUE(aliases.written[id_of("a")]);
  EXPECT_FALSE(aliases.written[id_of("x")]);
  EXPECT_TRUE(aliases.in_outputs[id_of("y")]);
  EXPECT_FALSE(aliases.in_outputs[id_of("a")]);
}

TEST_F(FoldConstants, ComputesWhatDependsOnlyOnWeightsOnce) {
  start("a = aten::exp(w); b = aten::exp(w); c = aten::mm(x, a); y = aten::mm(c, b); return y");
  fold();
  EXPECT_THAT(listing(program.constants), ElementsAre("a = exp(w)"));
  EXPECT_THAT(listing(), ElementsAre("c = mm(x, a)", "y = mm(c, a)", "return y"));
}

TEST_F(FoldConstants, LeavesWhatIsRandomWrittenOrMuchLarger) {
  for (const char* head : {"a = aten::rand_like(w)", "a = aten::exp(w); b = aten::relu_(w)",
                           "a = aten::repeat(w, [100000, 1])"}) {
    start(std::string(head) + "; y = aten::mm(a, x); return y");
    fold();
    EXPECT_THAT(listing(program.constants), ElementsAre()) << head;
  }
}

TEST_F(Fuse, ReplacesAMatchWhoseInnerValuesNobodyElseUses) {
  bind_pattern_to_op(library, "acme::exp_neg(Tensor a) -> Tensor",
                     "return aten::exp(aten::neg(a))");
  library.impl("acme::exp_neg", key::CPU, [](const Tensor& a) { return a; });

  start("a = aten::neg(x); y = aten::exp(a); return y");
  fuse(catalog, program);
  ASSERT_THAT(program.graph.body.nodes, testing::SizeIs(1));
  const core::graph::Node& fused = program.graph.body.nodes[0];
  EXPECT_THAT(listing(fused.branches.at(0)),
              testing::Contains(testing::EndsWith("acme::exp_neg(x)")));
  EXPECT_THAT(listing(fused.branches.at(1)), testing::Contains("a = neg(x)"));

  start("a = aten::neg(x); y = aten::exp(a); return y, a");
  fuse(catalog, program);
  EXPECT_THAT(listing(), ElementsAre("a = neg(x)", "y = exp(a)", "return y, a"));
}

TEST_F(ChooseOutVariants, CallsOnlyThoseThatHaveAKernelOfTheirOwn) {
  library.impl("aten::exp.out", key::CPU,
               [](const Tensor& /*x*/, const Tensor& out) { return out; });
  start("a = aten::neg(x); y = aten::exp(a); return y");
  choose_out_variants(catalog, program);
  const auto& nodes = program.graph.body.nodes;
  EXPECT_EQ(nodes.at(0).out_variant, "aten::neg.out");
  EXPECT_FALSE(nodes.at(0).calls_out_variant);
  EXPECT_EQ(nodes.at(1).out_variant, "aten::exp.out");
  EXPECT_TRUE(nodes.at(1).calls_out_variant);
}

TEST_F(PlanMemory, ReusesABlockOnceItsViewsAreDead) {
  constexpr size_t kBlock = sizeof(float) * 256 * 256;
  const std::string chain =
      "a = aten::neg(x); t = aten::t(a); b = aten::exp(a); c = aten::neg(b)\n";
  start(chain + "y = aten::exp(c); return y", {{"x", {{256, 256}}}});
  EXPECT_EQ(plan_memory(catalog, program).bytes, 2 * kBlock);
  start(chain + "y = aten::mm(c, t); return y", {{"x", {{256, 256}}}});
  EXPECT_EQ(plan_memory(catalog, program).bytes, 3 * kBlock);
}

}  // namespace
}  // namespace opyard::test
