// What the host shows a delegate, and how it groups the nodes that are taken.
#include <fmt/ranges.h>

#include <opyard/delegate.hpp>
#include <opyard/pattern.hpp>
#include <set>

#include "program/model/part.hpp"
#include "program/passes/lower.hpp"
#include "tests/program/passes/fixture.hpp"

namespace opyard::test {
namespace {

using namespace testing;

// It is only ever asked.
class Chooser : public Delegate {
 public:
  Chooser(std::set<std::string, std::less<>> taken, std::vector<std::string>& asked)
      : taken_(std::move(taken)), asked_(asked) {}

  std::string select(const Graph& /*graph*/, const Node& node) const override {
    asked_.emplace_back(node.op());
    if (taken_.contains("never " + std::string(node.op()))) throw Error(OY_INVALID_ARGUMENT, "no");
    return taken_.contains(node.op().substr(6)) ? "" : "it is not on the list";
  }
  std::unique_ptr<CompiledPart> compile(const Graph& /*part*/) const override { return nullptr; }

 private:
  std::set<std::string, std::less<>> taken_;
  std::vector<std::string>& asked_;
};

class Partition : public Pass {
 protected:
  void take(std::set<std::string, std::less<>> ops, uint32_t flags = 0,
            const std::string& name = "acme") {
    add_delegate(library, std::make_unique<Chooser>(std::move(ops), asked),
                 {.flags = flags, .name = name});
  }

  // "[a b]" for a part, and else the node's name.
  Lines stages(const std::string& text, const std::map<std::string, Given>& given = {}) {
    trace(text, given);
    core::graph::Catalog current(*runtime, Device::cpu());
    core::graph::lower(current, program, core::Dialect::Backend);
    const std::vector<core::PartSummary> parts = summaries_of(program);
    Lines lines;
    for (const core::graph::Node& node : program.graph.body.nodes) {
      const bool is_part = node.kind == core::graph::Node::Kind::Part;
      lines.push_back(is_part ? fmt::format("[{}]", fmt::join(parts[node.part].nodes, " "))
                              : node.name);
    }
    return lines;
  }

  std::vector<std::string> asked;
};

TEST_F(Partition, IndependentNodesJoinOnePartAcrossARefusedOne) {
  take({"sin", "cos", "add.Tensor"});
  EXPECT_THAT(stages("a = aten::sin(x); b = aten::cumsum(x, 0); c = aten::cos(a);"
                     "d = aten::add.Tensor(b, c); return d"),
              ElementsAre("b", "[a c d]"));
  EXPECT_THAT(program.left_out,
              ElementsAre(FieldsAre("b", "aten::cumsum", "acme", "it is not on the list", true)));
}

TEST_F(Partition, NoPartDependsOnItself) {
  take({"sin", "add.Tensor"});
  EXPECT_THAT(stages("a = aten::sin(x); b = aten::cumsum(a, 0); c = aten::add.Tensor(a, b);"
                     "return c"),
              ElementsAre("[a]", "b", "[c]"));
}

TEST_F(Partition, NoPartReachesAcrossAWriteThatOthersSee) {
  take({"sin", "cos", "add.Tensor"});
  EXPECT_THAT(stages("a = aten::sin(x); b = aten::mul_.Tensor(x, y); c = aten::cos(x);"
                     "d = aten::add.Tensor(a, c); return d"),
              ElementsAre("[a]", "b", "[c d]"));
  EXPECT_THAT(asked, Not(Contains(StartsWith("aten::mul"))));
}

TEST_F(Partition, ARefusedViewDoesNotSplitAPartIfItTakesAsStrided) {
  take({"sin", "cos", "as_strided"});
  EXPECT_THAT(stages("a = aten::sin(x); b = aten::t(a); c = aten::cos(b); return c"),
              ElementsAre("[a b c]"));
}

TEST_F(Partition, ACompositeIsOfferedWholeAndItsInsidesOnlyIfItIsRefused) {
  take({"linear"});
  EXPECT_THAT(stages("a = aten::linear(x, w); return a"), ElementsAre("[a]"));
  EXPECT_THAT(asked, ElementsAre("aten::linear"));
}

TEST_F(Partition, ADelegateTakesACompositeByTakingAllOfItsInsides) {
  take({"mm", "as_strided"});
  EXPECT_THAT(stages("a = aten::linear(x, w); return a"), ElementsAre("[a]"));
  EXPECT_THAT(asked, AllOf(Contains("aten::linear"), Contains("aten::mm")));
}

TEST_F(Partition, AFinalRefusalKeepsTheInsidesOutToo) {
  take({"mm", "as_strided", "never aten::linear"});
  EXPECT_THAT(stages("a = aten::linear(x, w); return a"), ElementsAre("a"));
  EXPECT_THAT(asked, ElementsAre("aten::linear"));
}

TEST_F(Partition, ADecompositionThatReadsAScalarIsNotFollowed) {
  take({"masked_fill.Scalar", "add.Tensor", "logical_not", "_to_copy"});
  EXPECT_THAT(stages("a = aten::where.self(m, x, y); return a",
                     {{"m", {.dtype = DType::Bool}}, {"y", {.sizes = {}}}}),
              ElementsAre("a"));
}

TEST_F(Partition, RandomNumbersAreNeverOffered) {
  take({"rand_like", "sin"});
  EXPECT_THAT(stages("a = aten::rand_like(x); b = aten::sin(a); return b"),
              ElementsAre("a", "[b]"));
  EXPECT_THAT(asked, ElementsAre("aten::sin"));
}

TEST_F(Partition, ALaterDelegateGetsWhatTheFirstLeaves) {
  take({"sin", "cos"}, 0, "older");
  take({"sin"}, 0, "newer");
  EXPECT_THAT(stages("a = aten::sin(x); b = aten::cos(a); return b"), ElementsAre("[a]", "[b]"));
  EXPECT_THAT(summaries_of(program),
              UnorderedElementsAre(Field(&core::PartSummary::plugin, "newer"),
                                   Field(&core::PartSummary::plugin, "older")));
}

TEST_F(Partition, AWeightThatOnlyAPartReadsIsInThatPart) {
  take({"mm"});
  stages("a = aten::mm(x, w); b = aten::mul.Tensor(a, w2); return b");
  EXPECT_THAT(program.parts.at(0)->program.weights,
              ElementsAre(Field(&core::graph::Weight::name, "w")));
}

constexpr const char* kUpdate =
    "a = aten::sin(x); b = aten::add_.Tensor(w, a); c = aten::cos(b); return c";

TEST_F(Partition, TheHostWritesStateBetweenTheParts) {
  take({"sin", "cos", "add.Tensor"});
  EXPECT_THAT(stages(kUpdate), ElementsAre("[a]", "b", "[c]"));
}

TEST_F(Partition, ADelegateThatUpdatesStateKeepsItsPartWhole) {
  take({"sin", "cos", "add.Tensor"}, OY_DELEGATE_UPDATES_IN_PLACE);
  EXPECT_THAT(stages(kUpdate), ElementsAre("[a b c]"));
  EXPECT_THAT(program.parts.at(0)->updated_inputs, Contains(Optional(_)));
}

TEST_F(Partition, APatternWhoseNodesWereFoldedSaysSo) {
  bind_pattern_to_op(library, "acme::scaled(Tensor x, Tensor w) -> Tensor",
                     "s = aten::sigmoid(w); y = aten::mul.Tensor(x, s); return y");
  library.impl("acme::scaled", "CPU", [](const Tensor& x, const Tensor&) { return x; });
  EXPECT_THAT(stages("s = aten::sigmoid(w); y = aten::mul.Tensor(x, s); return y"),
              ElementsAre("y"));
  EXPECT_THAT(program.remarks,
              Contains(HasAll(R"(acme::scaled is not used at "y")", R"("s" depends on no input)")));
}

}  // namespace
}  // namespace opyard::test
