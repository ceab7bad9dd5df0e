// `opyard lower`, and who gets to serve a program's nodes. make_files.py has the models.
#include "tests/core/registry/pattern_fixture.hpp"

namespace opyard::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;

class Lower : public FuserTest {
 protected:
  Json lowered(const std::string& dialect, const std::string& program = "rewrites") const {
    return report(fmt::format("opyard lower {}.pt2 --to {}", program, dialect));
  }

  // The operators that patterns were replaced by.
  std::vector<std::string> fusions(const std::string& program = "rewrites") const {
    std::vector<std::string> names;
    const Json listing = lowered("backend", program);
    for (const Json& node : listing["nodes"]) {
      if (node.contains("replaces")) names.push_back(node["fusion"]);
    }
    return names;
  }

  // Checks the outputs, and gives "operator plugin" for each row of the profile.
  std::vector<std::string> servers(const std::string& program = "rewrites") const {
    const Json result = report(fmt::format(
        "opyard run {0}.pt2 --inputs {0}.inputs.safetensors --outputs out.safetensors --profile",
        program));
    expect_same(tensors_in(site.path() / "out.safetensors"),
                tensors_in(program_file(program + ".expected.safetensors")));
    std::vector<std::string> rows;
    for (const Json& row : result["profile"]) {
      rows.push_back(row.value("op", "") + ' ' + row.value("plugin", ""));
    }
    return rows;
  }
};

TEST_F(Lower, EdgeKeepsOnlyTheWritesThatOthersCanSee) {
  const auto writes_in = [&](const std::string& dialect) {
    std::vector<std::string> ops = column(lowered(dialect)["nodes"], "op");
    std::erase_if(ops, [](const auto& op) { return !op.substr(0, op.find('.')).ends_with('_'); });
    return ops;
  };
  EXPECT_THAT(writes_in("aten"),
              ElementsAre("aten::add_.Tensor", "aten::relu_", "aten::add_.Tensor", "aten::clamp_"));
  EXPECT_THAT(writes_in("edge"), ElementsAre("aten::add_.Tensor", "aten::clamp_"));
}

TEST_F(Lower, EdgeMakesTensorsOfNumbers) {
  EXPECT_THAT(run("opyard lower overwrite.pt2 --to aten").out, HasAll("aten::mul.Tensor(x, 2)"));
  EXPECT_THAT(run("opyard lower overwrite.pt2 --to edge").out,
              HasAll("aten::mul.Tensor(x, tensor(2))"));
}

TEST_F(Lower, BackendComputesWhatComesOfWeightsAtLoad) {
  EXPECT_THAT(lowered("edge")["constants"], IsEmpty());
  EXPECT_THAT(column(lowered("backend")["constants"], "op"), ElementsAre("aten::exp"));
  EXPECT_THAT(servers(), Not(Contains("aten::exp cpu")));
}

TEST_F(Lower, ExecutionShowsOutVariantsOverOneArena) {
  const Json listing = lowered("execution");
  EXPECT_THAT(column(listing["nodes"], "op"),
              IsSupersetOf({"aten::add.out", "aten::relu.out", "aten::select.int"}));
  EXPECT_EQ(listing["nodes"][0]["results"][0]["bytes"], 4 * 32 * 4);
  EXPECT_FALSE(listing["nodes"][1]["results"][0].contains("offset"));  // an output
  EXPECT_EQ(listing["arena_bytes"], 2 * 4 * 32 * 4);
  EXPECT_THAT(column(lowered("execution", "data_dependent")["nodes"], "op"),
              Contains(testing::StartsWith("aten::nonzero")));
}

TEST_F(Lower, ARepeatedRunAllocatesOnlyItsOutputs) {
  for (const char* file : {"fusions.pt2", "fusions.core.pt2"}) {
    const std::string line = fmt::format(
        "opyard run {} --inputs fusions.inputs.safetensors --outputs out.safetensors", file);
    const Json first = report(line)["arena"];
    const Json second = report(line + " --repeat 2")["arena"];
    int64_t outputs = 0;
    for (const auto& [name, tensor] : tensors_in(site.path() / "out.safetensors")) {
      outputs += tensor.numel() * 4;
    }
    EXPECT_GT(first["unplanned_bytes"], 2 * outputs);
    EXPECT_EQ(second["unplanned_bytes"], outputs);
    EXPECT_FALSE(report(line + " --no-optimize").contains("arena"));
  }
}

TEST_F(Lower, TheExamplePluginFusesByBeingDroppedIn) {
  site.copy(build_dir() / "examples/libadd_relu.so", "plugins.d/libadd_relu.so");
  site.write("site.toml",
             "plugin_dirs = ['plugins.d']\n[plugins.aten]\n[plugins.cpu]\n[plugins.meta]");
  EXPECT_THAT(run("opyard lower layers.pt2 --to backend").out,
              HasAll("relu = demo::add_relu(mm, p_bias)", "fuses add, relu"));
  EXPECT_THAT(servers("layers"), Contains("demo::add_relu add_relu"));
  EXPECT_THAT(lowered("backend")["remarks"], ElementsAre(testing::Truly([](const Json& remark) {
                return Matches(HasAll("demo::add_relu is not used", "is used elsewhere",
                                      "1 other"))(remark.get<std::string>());
              })));
}

// The sum's operands differ in shape, which the kernel for a product and its residual declines.
TEST_F(Lower, AMatchThatTheShapeRuleDeclinesGivesWayToAShorterOne) {
  if (fusions("layers").empty()) GTEST_SKIP() << "cpu fuses no products without AVX2";
  EXPECT_THAT(fusions("layers"), ElementsAre("cpu::mm", "cpu::mm"));
  EXPECT_THAT(servers("layers"), Not(Contains("aten::mm cpu")));
}

TEST_F(Lower, ADeclinedFusionRunsTheOriginalNodes) {
  add_fuser("acme", "declining");
  EXPECT_THAT(fusions(), ElementsAre("acme::add_relu"));
  EXPECT_THAT(servers(), Contains("aten::relu cpu"));
}

TEST_F(Lower, NothingMovesAValueWhosePlaceInMemoryCounts) {
  site.add_plugin("acme", fixture("fuser"));
  site.add(
      "options.op = 'acme::row(Tensor a) -> Tensor'\n"
      "options.pattern = 'aten::select.int(aten::abs(a), 0, 1)'\n"
      "options.replacement = 'aten::abs(aten::select.int(a, 0, 1))'");
  EXPECT_THAT(servers("strides"), Contains("aten::convolution cpu"));
  EXPECT_THAT(run("opyard lower strides.pt2 --to backend").out,
              HasAll("acme::row is not used", "whose place in its storage counts"));
}

TEST_F(Lower, CompareFindsAWrongFusion) {
  add_fuser("acme", "wrong");
  EXPECT_THAT(run("opyard run rewrites.pt2 --inputs rewrites.inputs.safetensors --compare cpu"),
              testing::FieldsAre(1, HasAll("acme::add_relu"), testing::_));
}

TEST_F(Lower, ExcludeTurnsAFusionOff) {
  add_fuser("acme", "right", "exclude = ['acme::add_relu']");
  add_fuser("beta", "right", "exclude = ['aten::relu']");
  EXPECT_THAT(fusions(), IsEmpty());
}

TEST_F(Lower, AFusionTakesNothingFromAPluginThatOutranksIt) {
  add_fuser("acme", "right", "priority = 5");
  add_overlay("lesser", "relu", "priority = 4");
  EXPECT_THAT(fusions(), ElementsAre("acme::add_relu"));
  add_overlay("greater", "relu", "priority = 6");
  EXPECT_THAT(fusions(), IsEmpty());
  EXPECT_THAT(run("opyard lower rewrites.pt2 --to backend").out,
              HasAll("aten::relu belongs to plugin \"greater\""));
  EXPECT_THAT(servers(), Contains("aten::relu greater"));
}

TEST_F(Lower, NorFromOneThatARouteNames) {
  add_fuser("acme", "right", "priority = 5");
  site.add("[routes]\n'aten::relu' = 'cpu'");
  EXPECT_THAT(fusions(), IsEmpty());
}

TEST_F(Lower, RivalFusionsGoByRankAndNameWhateverTheirOrder) {
  add_fuser("zeta", "right");
  add_fuser("acme", "right");
  add_fuser("beta", "right");
  EXPECT_THAT(fusions(), ElementsAre("acme::add_relu"));
  add_fuser("omega", "right", "priority = 2");
  EXPECT_THAT(fusions(), ElementsAre("omega::add_relu"));
}

TEST_F(Lower, AVendorsOutVariantServesTheOperator) {
  add_overlay("acme", "relu.out");
  EXPECT_THAT(servers(), Contains("aten::relu.out acme"));
  EXPECT_THAT(column(report("opyard audit --workload rewrites.pt2")["workload"]["operators"], "op"),
              Contains("aten::relu.out"));
  add_overlay("greater", "relu", "priority = 2");
  EXPECT_THAT(servers(), Not(Contains("aten::relu.out acme")));
}

TEST_F(Lower, TheOpenBlasOverlayKeepsItsOperators) {
  const std::filesystem::path overlay = build_dir() / "examples/libopenblas.so";
  if (!std::filesystem::exists(overlay)) GTEST_SKIP() << "OpenBLAS is not installed";
  site.add_plugin("openblas", overlay);
  EXPECT_THAT(servers("fusions"), IsSupersetOf({"aten::addmm openblas", "aten::mm openblas"}));
  EXPECT_THAT(fusions("fusions"), Not(Contains(testing::StartsWith("cpu::linear"))));
  EXPECT_THAT(fusions("fusions"), Contains("cpu::rms_norm"));
}

TEST_F(Lower, TheBaselineInstructionSetLeavesProductsUnpacked) {
  site.write("site.toml",
             "[plugins.aten]\n[plugins.meta]\n"
             "[plugins.cpu]\noptions.max_instruction_set = 'baseline'");
  EXPECT_THAT(servers("fusions"), Not(Contains(testing::StartsWith("cpu::packed_"))));
  EXPECT_THAT(fusions("fusions"), Contains("cpu::rms_norm"));
}

TEST_F(Lower, RefusesAnUnknownDialect) {
  expect_error("opyard lower layers.pt2 --to egde", 2, "egde", "edge");
}

}  // namespace
}  // namespace opyard::test
