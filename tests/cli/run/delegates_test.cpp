// What the commands show of delegates, and what the manifest decides about them.
#include "tests/cli/run/run_fixture.hpp"

namespace opyard::test {
namespace {

using namespace testing;

constexpr const char* kRunLayers = "opyard run layers.pt2 --inputs layers.inputs.safetensors";

class Delegates : public RunTest {
 protected:
  void add_replayer(const std::string& settings, const std::string& name = "replayer") {
    site.add_plugin(name, fixture("replayer"));
    site.add(settings);
  }

  void expect_right_outputs(const std::string& name, const std::string& options = "") {
    const Outcome outcome = run(fmt::format(
        "opyard run {0}.pt2 --inputs {0}.inputs.safetensors --outputs out.safetensors {1}", name,
        options));
    ASSERT_EQ(outcome.status, 0) << outcome;
    expect_same(tensors_in(site.path() / "out.safetensors"),
                tensors_in(program_file(name + ".expected.safetensors")));
  }
};

TEST_F(Delegates, LowerAndAuditShowEachPartAndEachReasonWithoutCompiling) {
  add_replayer("cpu_fallback = 'deny'\noptions = {refused = 'mm', fault = 'compile'}");
  for (const char* command : {"opyard lower layers.pt2", "opyard audit --workload layers.pt2"}) {
    EXPECT_THAT(run(command).out,
                HasAll(R"(replayer::part0 has 2 nodes, from "add" to "relu")", "replayer::part1",
                       R"(aten::mm at "mm", "mm_1": it is told to refuse this)"));
  }
  const Json lowered = report("opyard lower layers.pt2");
  EXPECT_EQ(lowered["partitions"][0]["nodes"], Json({"add", "relu"}));
  EXPECT_THAT(column(lowered["left_out"], "node"), ElementsAre("mm", "mm_1"));
  EXPECT_THAT(run("opyard audit --workload layers.pt2 --strict"),
              FieldsAre(1, HasSubstr("workload-undelegated"), _));
}

TEST_F(Delegates, ThePageDrawsEachNodeAndKeepsTextAsText) {
  add_replayer("options.refused = 'mm'");
  site.copy(site.path() / "layers.pt2", "<b>&.pt2");
  EXPECT_THAT(run("opyard lower '<b>&.pt2' --format html"),
              FieldsAre(0,
                        AllOf(HasAll("<svg", "replayer::part0", "aten::relu", "&lt;b&gt;&amp;.pt2",
                                     "it is told to refuse this"),
                              Not(HasSubstr("<b>&"))),
                        ""));
}

TEST_F(Delegates, TheProfileAndTheTraceShowTheParts) {
  add_replayer("");
  EXPECT_THAT(run(kRunLayers + std::string(" --profile --trace trace.json")).out,
              ContainsRegex("replayer::part0 +replayer +delegated +1 "));
  EXPECT_THAT(read_file(site.path() / "trace.json"), HasSubstr("replayer::part0"));
}

TEST_F(Delegates, CompareNarrowsAWrongPartToItsFirstWrongNode) {
  add_replayer("options.wrong = 'aten::relu'");
  EXPECT_THAT(run(kRunLayers + std::string(" --compare cpu")),
              FieldsAre(1, HasSubstr(R"(at node "relu" (aten::relu) in replayer::part0)"), _));
}

TEST_F(Delegates, ExcludedOperatorsGoToKernels) {
  add_replayer("exclude = ['aten::relu']\noptions.wrong = 'aten::relu'");
  expect_right_outputs("layers");
  const Json left_out = report("opyard lower layers.pt2")["left_out"];
  ASSERT_THAT(column(left_out, "node"), ElementsAre("relu"));
  EXPECT_THAT(left_out[0]["reason"].get<std::string>(), HasSubstr("exclude"));
}

TEST_F(Delegates, TheHigherPriorityChoosesFirst) {
  add_replayer("priority = 5\noptions.refused = 'mm'", "high");
  add_replayer("priority = 3", "low");
  EXPECT_THAT(column(report("opyard lower layers.pt2")["partitions"], "plugin"),
              UnorderedElementsAre("high", "high", "low", "low"));
  expect_right_outputs("layers");
}

TEST_F(Delegates, AKernelOfAHigherPriorityKeepsItsNode) {
  add_replayer("");
  site.add_plugin("fuser", fixture("fuser"));
  site.add("priority = 9\noptions.kernel = 'relu'");
  const Json left_out = report("opyard lower layers.pt2")["left_out"];
  ASSERT_THAT(column(left_out, "node"), ElementsAre("relu"));
  EXPECT_THAT(left_out[0]["reason"].get<std::string>(), HasSubstr("fuser"));
}

TEST_F(Delegates, TheLockRecordsThemAndNoticesAnExclusion) {
  add_replayer("");
  ASSERT_EQ(run("opyard lock").status, 0);
  EXPECT_THAT(read_file(site.path() / "opyard.lock"), HasSubstr("delegates = [\"CPU\"]"));
  EXPECT_EQ(run("opyard audit --lock opyard.lock").status, 0);
  site.add("exclude = ['aten::relu']");
  EXPECT_THAT(run("opyard audit --lock opyard.lock"), FieldsAre(1, HasSubstr("exclude"), _));
}

TEST_F(Delegates, OneServesThePluginsOwnDevice) {
  site.add_plugin("chip", build_dir() / "tests/chip/libchip.so");
  add_replayer("options.device = 'chip'");
  expect_right_outputs("layers", "--device chip");
  EXPECT_EQ(report(kRunLayers + std::string(" --device chip"))["partitions"][0]["runs"], 1);
  EXPECT_FALSE(report(kRunLayers).contains("partitions"));
}

class FaultyDelegate : public Delegates,
                       public WithParamInterface<std::pair<const char*, const char*>> {
 protected:
  void add_faulty(const std::string& policy) {
    add_replayer(fmt::format("{}\noptions.fault = '{}'", policy, GetParam().first));
  }
};

TEST_P(FaultyDelegate, ByDefaultKernelsTakeOverAfterOneWarning) {
  add_faulty("");
  expect_right_outputs("layers");
  const Outcome outcome = run(kRunLayers + std::string(" --repeat 3"));
  EXPECT_THAT(outcome.err, HasAll("warning", "replayer::part0", GetParam().second));
  EXPECT_EQ(outcome.err.find("warning"), outcome.err.rfind("warning"));
}

TEST_P(FaultyDelegate, AllowIsSilentButCounted) {
  add_faulty("cpu_fallback = 'allow'");
  EXPECT_THAT(run(kRunLayers), FieldsAre(0, _, ""));
  EXPECT_EQ(report(kRunLayers)["partitions"][0]["fallbacks"], 1);
}

TEST_P(FaultyDelegate, DenyIsAnError) {
  add_faulty("cpu_fallback = 'deny'");
  expect_error(kRunLayers, 1, "replayer::part0", GetParam().second, "cpu_fallback");
}

INSTANTIATE_TEST_SUITE_P(With, FaultyDelegate,
                         testing::Values(std::pair("compile", "the licence has run out"),
                                         std::pair("run", "too hot"),
                                         std::pair("decline", "declines"),
                                         std::pair("shape", "should be float32 [2, 3]")),
                         [](const auto& info) { return info.param.first; });

}  // namespace
}  // namespace opyard::test
