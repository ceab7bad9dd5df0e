// opyard run, its tools, and opyard audit --workload.
#include "tests/cli/run/run_fixture.hpp"

namespace opyard::test {
namespace {

using testing::FieldsAre;
using testing::HasSubstr;

const std::string kLayers = "opyard run layers.pt2 --inputs layers.inputs.safetensors";

Json row_for(const Json& rows, const std::string& op) {
  for (const Json& row : rows) {
    if (row.at("op") == op) return row;
  }
  throw std::runtime_error("no " + op + " in " + rows.dump());
}

TEST_F(RunTest, TakesNpyFilesAndNumbersByName) {
  write_npy("x.npy", "(3,)", {2, 4, 6});
  const auto printed = FieldsAre(0, "output0: float32 [3]\n[10, 13, 16]\n", "");
  EXPECT_THAT(run("opyard run arguments.pt2 x=x.npy count=7"), printed);
  EXPECT_THAT(run("opyard run --inputs x=x.npy arguments.pt2 count=7 mode=scale bias=None"),
              printed);
  EXPECT_EQ(report("opyard run arguments.pt2 x=x.npy count=1")["outputs"][0]["values"],
            Json({4, 7, 10}));
}

TEST_F(RunTest, PipesItsTensors) {
  ASSERT_THAT(
      run("cat layers.inputs.safetensors | opyard run layers.pt2 --inputs - --outputs - > out"),
      FieldsAre(0, "", ""));
  expect_same(tensors_in(site.path() / "out"),
              tensors_in(program_file("layers.expected.safetensors")));
}

TEST_F(RunTest, SendsAnInputFileToTheOptionThatReadsIt) {
  write_npy("x.npy", "(3,)", {2, 4, 6});
  expect_error("opyard run layers.pt2 --inputs x.npy", 2, "a .npy file", "NAME=FILE");
  expect_error("opyard run layers.pt2 x=layers.inputs.safetensors", 2, "--inputs FILE");
  site.write("x.npz",
             std::string("PK\3\4") + std::string(22, '\0') + std::string("\5\0\0\0x.npy", 9));
  for (const std::string option : {"--inputs ", "x="}) {
    expect_error("opyard run layers.pt2 " + option + "x.npz", 2, "NumPy .npz", "numpy.save()");
  }
}

TEST_F(RunTest, NamesAnOnnxModelWhereAProgramIsWanted) {
  site.write("a.onnx", "\x08\x0a\x12\x07pytorch");
  for (const std::string command : {"run", "lower", "audit --workload"}) {
    const Outcome outcome = run("opyard " + command + " a.onnx");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasAll("an ONNX model", "torch.export.save()"));
  }
}

TEST_F(RunTest, ReadsNoWeightThatItDoesNotNeed) {
  std::string bytes = read_file(program_file("lookup.pt2"));
  const size_t name = bytes.find("weights/weight_0");
  bytes[bytes.find("PK\7\10", name) - 1] ^= 1;  // its last byte, before the data descriptor
  site.write("flipped.pt2", bytes);
  expect_error("opyard run flipped.pt2", 2, "weight_0", "checksum");
  expect_error("opyard run flipped.pt2 --map-weights", 2, "needs these inputs");
  for (const std::string command : {"run --device meta", "lower", "audit --workload"}) {
    EXPECT_THAT(run("opyard " + command + " flipped.pt2"), FieldsAre(0, testing::_, "")) << command;
  }
}

TEST_F(RunTest, ASeedRepeatsItsRandomNumbers) {
  const auto drawn = [this](const std::string& options) {
    return report("opyard run noise.pt2 " + options).at("outputs");
  };
  EXPECT_EQ(drawn("--seed 7"), drawn("--seed 7"));
  EXPECT_EQ(drawn("--seed 7"), drawn("--seed 7 --no-optimize"));
  EXPECT_NE(drawn("--seed 7"), drawn("--seed 8"));
  EXPECT_NE(drawn("--seed 7"), drawn("--seed 7 --repeat 2"));
  EXPECT_NE(drawn(""), drawn(""));
}

TEST_F(RunTest, SaysWhatIsWrongWithItsCommandLine) {
  write_npy("x.npy", "(3,)", {2, 4, 6});
  expect_error("opyard run layers.pt2", 2, "needs these inputs", "x: float32 [1..8, 4]");
  expect_error("opyard run layers.pt2 x.npy", 2, "NAME=FILE.npy");
  expect_error("opyard run layers.pt2 y=x.npy", 2, "no input \"y\"");
  expect_error(kLayers + " x=x.npy", 2, "given twice");
  expect_error("opyard run arguments.pt2 x=x.npy count=many", 2, "whole number");
  expect_error("opyard run x.npy", 2, "x.npy: it is a .npy file, and not a .pt2 file");
  expect_error(kLayers + " --device meta --outputs o", 2, "no values");
  expect_error(kLayers + " --repeat 0", 2, "--repeat");
  expect_error("opyard run layers.pt2 x=x.npy --outputs o", 1, "float32 [3]", "wrong shape");
  expect_error("opyard run absent.pt2", 1, "absent::first", "absent::second");
  EXPECT_FALSE(std::filesystem::exists(site.path() / "o"));
}

TEST_F(RunTest, OnMetaGivesShapesAndPeakMemoryWithoutInputs) {
  EXPECT_THAT(run("opyard run layers.pt2 --device meta"),
              FieldsAre(0, HasAll("output0: float32 [2, 3]", "peak memory: "), ""));
  // The weights: 32 + 8 + 1 + 3 floats, of which the last layer's are a view. At most two values
  // of 2x8 are alive at once.
  const Json memory = report("opyard run layers.pt2 --device meta").at("memory");
  EXPECT_EQ(memory.at("weight_bytes"), 44 * 4);
  EXPECT_EQ(memory.at("activation_bytes"), 2 * 16 * 4);
  EXPECT_EQ(memory.at("peak_bytes"), (44 + 8 + 32) * 4);
}

TEST_F(RunTest, ProfilesWhoReallyServedEachCall) {
  site.add_plugin("vendor", fixture("wrong_relu"));
  const Json profile = report(kLayers + " --profile --repeat 3").at("profile");
  EXPECT_EQ(row_for(profile, "aten::add.Tensor").at("calls"), 6);
  EXPECT_EQ(row_for(profile, "aten::add.Tensor").at("plugin"), "cpu");
  EXPECT_EQ(row_for(profile, "aten::relu").at("plugin"), "vendor");
  write_npy("row.npy", "(1, 4)", {1, 2, 3, 4});  // which the vendor declines
  EXPECT_EQ(row_for(report("opyard run layers.pt2 x=row.npy --profile").at("profile"), "aten::relu")
                .at("plugin"),
            "cpu");
  EXPECT_THAT(run(kLayers + " --profile").out,
              testing::ContainsRegex("aten::relu +vendor +native +1 "));
}

TEST_F(RunTest, ProfilesTheCopiesOfAFallback) {
  if (lacks_stand_in()) GTEST_SKIP() << kNotBuilt;
  add_cuda("exclude = ['aten::relu']");
  const Json profile = report(kLayers + " --device cuda --profile").at("profile");
  EXPECT_EQ(row_for(profile, "aten::relu").at("served"), "fallback");
  EXPECT_EQ(row_for(profile, "aten::relu").at("copied_bytes"), 2 * 16 * 4);
  EXPECT_EQ(row_for(profile, "cuda::fused_linear").at("plugin"), "cuda");
  EXPECT_EQ(row_for(profile, "cuda::fused_linear").at("copied_bytes"), 0);
}

TEST_F(RunTest, TracesEachCallWithinItsCaller) {
  write_npy("x.npy", "(3,)", {2, 4, 6});
  ASSERT_EQ(run("opyard run cache.pt2 x=x.npy --trace trace.json").status, 0);
  const Json events = Json::parse(read_file(site.path() / "trace.json")).at("traceEvents");
  const Json& clone = events.at(1);
  const Json& inner = events.at(2);
  EXPECT_EQ(clone.at("name"), "aten::clone");
  EXPECT_EQ(clone.at("ph"), "X");
  EXPECT_EQ(clone.at("args").at("node"), "clone");
  EXPECT_FALSE(inner.at("args").contains("node"));
  const auto end_of = [](const Json& event) {
    return event.at("ts").get<double>() + event.at("dur").get<double>();
  };
  EXPECT_LE(clone.at("ts"), inner.at("ts"));
  EXPECT_GE(end_of(clone), end_of(inner));
}

TEST_F(RunTest, ComparesEachNodeWithTheCpu) {
  if (lacks_stand_in()) GTEST_SKIP() << kNotBuilt;
  add_cuda();
  write_npy("x.npy", "(3,)", {2, 4, 6});
  for (const char* device : {"cpu", "cuda"}) {
    const Json cache =
        report(std::string("opyard run cache.pt2 x=x.npy --compare cpu --device ") + device);
    EXPECT_EQ(cache.at("compare"), Json({{"nodes", 7}, {"parting", nullptr}}));
    EXPECT_EQ(cache["outputs"][0]["values"], Json({12, 28, 48}));
  }
}

TEST_F(RunTest, NamesTheFirstNodeThatDiffersFromTheCpu) {
  EXPECT_THAT(run(kLayers + " --compare cpu"), FieldsAre(0, HasAll("Every node agrees"), ""));
  site.add_plugin("vendor", fixture("wrong_relu"));
  EXPECT_THAT(
      run(kLayers + " --compare cpu"),
      FieldsAre(1, HasAll("differ from cpu's at node \"relu\" (aten::relu)", "but 0 on cpu"), ""));
}

using Workload = RunTest;

TEST_F(Workload, ListsWhoWouldServeTheMostUsedFirst) {
  if (lacks_stand_in()) GTEST_SKIP() << kNotBuilt;
  add_cuda("exclude = ['aten::relu']");
  const std::string audit = "opyard audit --workload layers.pt2 --device cuda";
  const Json json = report(audit);
  const Json& operators = json.at("workload").at("operators");
  EXPECT_EQ(row_for(operators, "cuda::fused_linear"), Json({{"op", "cuda::fused_linear"},
                                                            {"served", "native"},
                                                            {"plugin", "cuda"},
                                                            {"calls", 2},
                                                            {"inner_calls", 0}}));
  EXPECT_EQ(row_for(operators, "aten::relu").at("served"), "fallback");
  EXPECT_THAT(column(operators, "op"), testing::Not(testing::Contains("aten::lift_fresh_copy")));
  EXPECT_GE(operators.front().at("calls"), 2);
  EXPECT_EQ(operators.back().at("calls"), 1);
  const Json finding = row_for(json.at("findings"), "aten::relu");
  EXPECT_EQ(finding.at("kind"), "workload-fallback");
  EXPECT_EQ(finding.at("severity"), "warning");
  EXPECT_EQ(finding.at("key"), "CUDA");
  EXPECT_THAT(run(audit + " --strict"),
              FieldsAre(1, HasAll("1 fallback, 0 missing", "would fall back"), ""));
  site.add(
      "[audit]\nallow = [{ kind = 'workload-fallback', op = 'aten::relu', reason = 'small' }]");
  EXPECT_EQ(run(audit + " --strict").status, 0);
  EXPECT_EQ(run("opyard audit --strict").status, 0);
}

TEST_F(Workload, LooksIntoComposites) {
  if (lacks_stand_in()) GTEST_SKIP() << kNotBuilt;
  add_cuda("exclude = ['aten::sum']\ncpu_fallback = 'deny'");
  const Json json = report("opyard audit --workload branches.pt2 --device cuda", 1);
  const Json sum = row_for(json.at("workload").at("operators"), "aten::sum.dim_IntList");
  EXPECT_EQ(sum.at("served"), "missing");
  EXPECT_EQ(sum.at("inner_calls"), 1);
  EXPECT_THAT(row_for(json.at("findings"), "aten::sum.dim_IntList").at("message"),
              HasSubstr("\"deny\""));
}

TEST_F(Workload, FailsForAMissingOperator) {
  const Json json = report("opyard audit --workload absent.pt2", 1);
  EXPECT_EQ(json["workload"]["operators"][0]["op"], "absent::second");
  EXPECT_EQ(row_for(json.at("findings"), "absent::first").at("kind"), "workload-missing");
  expect_error("opyard audit --device cpu", 2, "--workload");
}

TEST_F(Workload, TakesAListOfNames) {
  site.write("ops.txt",
             "\xEF\xBB\xBF# ours\r\naten::mm\r\n\r\n  torch.ops.aten.relu.default  "
             "yes\r\n_operator.mul\r\naten.relu\r\naten::rleu");
  const Json operators = report("opyard audit --workload ops.txt", 1)["workload"]["operators"];
  EXPECT_THAT(column(operators, "op"),
              testing::ElementsAre("aten::relu", "aten::mm", "aten::rleu"));
  EXPECT_THAT(column(operators, "served"), testing::ElementsAre("native", "native", "missing"));
  EXPECT_EQ(report("opyard audit --workload aten::mm,aten::relu")["workload"]["operators"].size(),
            2);
  expect_error("echo 'aten::mm\nrelu' | opyard audit --workload -", 2, ":2: \"relu\"");
  expect_error("opyard audit --workload /dev/null", 2, "names no operator");
}

}  // namespace
}  // namespace opyard::test
