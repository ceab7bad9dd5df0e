// Whole programs on a device with few kernels, whose driver counts its own copies.
#include <opyard/program.hpp>

#include "tests/cli/run/run_fixture.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::FieldsAre;

struct Copies {
  int64_t to_device;
  int64_t to_host;

  bool operator==(const Copies&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Copies& copies) {
    return out << copies.to_device << " to the device, " << copies.to_host << " to the host";
  }
};

Copies copies_in(const Json& report) {
  return {report.at("copies").at("to_device"), report.at("copies").at("to_host")};
}

struct Model {
  fs::path program;
  fs::path inputs;
  fs::path expected;
};

Model ours(const std::string& name, const std::string& form = "") {
  return {program_file(name + form + ".pt2"), program_file(name + ".inputs.safetensors"),
          program_file(name + ".expected.safetensors")};
}

class OnChip : public RunTest {
 protected:
  void add_chip(const std::string& policy, const std::string& options = "") {
    site.add_plugin("chip", build_dir() / "tests/chip/libchip.so");
    site.add(fmt::format("cpu_fallback = '{}'\noptions = {{{}}}", policy, options));
  }

  // From inputs on the host to outputs on the host, which must be PyTorch's.
  static Copies copies_by_driver(const Runtime& runtime, const Model& model) {
    Instance instance(Program(runtime, model.program, runtime.device("chip")));
    const auto count = [&] {
      return runtime.op("chip::copies").call<std::tuple<int64_t, int64_t>>();
    };
    const auto [up, down] = count();
    Tensors outputs;
    for (const Tensor& output : instance.run(tensors_in(model.inputs))) {
      const std::string name = fmt::format("output{}", outputs.size());
      outputs[name] = runtime.op("aten::_to_copy")(output, None, None, Device::cpu());
    }
    const auto [up_after, down_after] = count();
    expect_same(outputs, tensors_in(model.expected));
    return {up_after - up, down_after - down};
  }

  Json audit(const Model& model, int status) const {
    return report("opyard audit --strict --device chip --workload " + shell_word(model.program),
                  status);
  }

  void expect_only_inputs_and_outputs_copied(const std::vector<Model>& models) {
    add_chip("deny");
    const Runtime runtime = Runtime::from_file(site.manifest());
    for (const Model& model : models) {
      SCOPED_TRACE(model.program);
      const Copies ends{std::ssize(tensors_in(model.inputs)),
                        std::ssize(tensors_in(model.expected))};
      EXPECT_EQ(copies_by_driver(runtime, model), ends);
      EXPECT_EQ(copies_in(audit(model, 0).at("workload")), ends);
    }
  }

  void expect_copies_foretold(const std::vector<Model>& models) const {
    const Runtime runtime = Runtime::from_file(site.manifest());
    for (const Model& model : models) {
      SCOPED_TRACE(model.program);
      const Json told =
          report("opyard audit --device chip --workload " + shell_word(model.program));
      EXPECT_EQ(copies_in(told.at("workload")), copies_by_driver(runtime, model));
    }
  }

  const std::vector<Model> our_models = {ours("tokens"),  ours("tokens", ".core"),
                                         ours("layers"),  ours("rewrites"),
                                         ours("fusions"), ours("packed", ".core")};
};

class SharedOnChip : public OnChip {
 protected:
  void SetUp() override {
    const fs::path shared = source_dir().parent_path() / "shared/programs";
    if (!fs::exists(shared)) GTEST_SKIP() << "the exported models in ../shared/programs are absent";
    for (const char* name : {"bert", "resnet", "vit", "gpt2", "llama"}) {
      for (const char* file : {"model.pt2", "model.core.pt2"}) {
        const fs::path folder = shared / name;
        models.push_back(
            {folder / file, folder / "inputs.safetensors", folder / "expected.safetensors"});
      }
    }
  }

  std::vector<Model> models;
};

TEST_F(OnChip, CopiesOnlyInputsAndOutputs) { expect_only_inputs_and_outputs_copied(our_models); }

TEST_F(SharedOnChip, CopiesOnlyInputsAndOutputs) { expect_only_inputs_and_outputs_copied(models); }

TEST_F(OnChip, TheAuditCountsTheCopiesWithoutInt64) {
  add_chip("deny", "int64 = false");
  expect_copies_foretold(our_models);
}

TEST_F(SharedOnChip, TheAuditCountsTheCopiesWithoutInt64) {
  add_chip("deny", "int64 = false");
  expect_copies_foretold(models);
}

TEST_F(OnChip, AttentionNeedsNoBool) {
  add_chip("deny", "only_floats = true");
  expect_copies_foretold({ours("tokens"), ours("tokens", ".core")});
}

TEST_F(SharedOnChip, AttentionNeedsNoBool) {
  add_chip("deny", "only_floats = true");
  expect_copies_foretold(models);
}

TEST_F(OnChip, MasksArePromotedOnTheHostAndGapsAreNotDownloaded) {
  add_chip("deny", "only_floats = true");
  EXPECT_EQ(copies_by_driver(Runtime::from_file(site.manifest()), ours("weighted")),
            (Copies{2, 1}));
}

TEST_F(OnChip, AReturnedInputShowsTheLastWriteToAnotherInItsMemory) {
  add_chip("deny");
  const Runtime runtime = Runtime::from_file(site.manifest());
  for (const char* device : {"cpu", "chip"}) {
    Instance instance(Program(runtime, program_file("bystander.core.pt2"), runtime.device(device)));
    const Tensor x = tensor_of({2}, {1, 2});
    const Tensor answer = instance.run(Tensors{{"x", x}, {"y", x}}).at(0);
    EXPECT_TRUE(holds(runtime.op("aten::_to_copy")(answer, None, None, Device::cpu()), {3, 6}));
    EXPECT_TRUE(holds(x, {3, 6})) << device;
  }
}

TEST_F(OnChip, TheAuditCountsTheCopiesOfFallbacksAndStaging) {
  add_chip("allow",
           "host_scalars = false, without = ['aten::copy_', 'aten::fill_.Scalar', 'aten::exp']");
  expect_copies_foretold(our_models);
}

TEST_F(OnChip, IndicesStayOnTheHostAndTheirResultsCrossOnce) {
  add_chip("deny", "int64 = false");
  const Json json = audit(ours("tokens"), 1);
  EXPECT_EQ(copies_in(json.at("workload")), (Copies{2, 1}));  // the embeddings' sum, and the mask
  EXPECT_THAT(column(json.at("findings"), "kind"), ElementsAre("workload-copies"));
  EXPECT_THAT(run("opyard lower tokens.pt2 --device chip").out,
              testing::ContainsRegex("aten::arange[^\n]*\"cpu\"[^\n]*host\n"));
  const std::string line = "opyard run tokens.pt2 --inputs tokens.inputs.safetensors --device chip";
  EXPECT_EQ(copies_in(report(line)), (Copies{2, 1}));
  EXPECT_THAT(run(line + " --profile").out, testing::ContainsRegex("aten::embedding +cpu +host"));
}

TEST_F(OnChip, StagingIsAFallbackToTheAuditAndTheProfile) {
  add_chip("warn", "without = ['aten::copy_']");
  const Json findings = audit(ours("tokens"), 1).at("findings");
  EXPECT_THAT(column(findings, "op"), testing::Contains("aten::copy_"));
  EXPECT_THAT(column(findings, "kind"), testing::Contains("workload-fallback"));
  const Outcome outcome =
      run("opyard run tokens.pt2 --inputs tokens.inputs.safetensors --device chip --profile");
  EXPECT_THAT(outcome.out, testing::ContainsRegex("aten::copy_ +aten +fallback"));
  EXPECT_THAT(outcome.err, HasAll("aten::copy_", "cpu_fallback"));
}

TEST_F(OnChip, DenyRefusesStagingInARunButNotAtLoad) {
  add_chip("deny", "without = ['aten::copy_']");
  const Runtime runtime = Runtime::from_file(site.manifest());
  const Device chip = runtime.device("chip");
  EXPECT_NO_THROW(
      Program(runtime, program_file("layers.pt2"), chip));  // it has a transposed weight
  const Tensor x = runtime.op("aten::_to_copy")(sample({2, 3}), None, None, chip);
  EXPECT_THAT([&] { runtime.op("aten::contiguous")(runtime.op("aten::t")(x)); },
              Fails(OY_NOT_IMPLEMENTED, "aten::copy_", "\"deny\""));
  EXPECT_THAT(column(audit(ours("tokens"), 1).at("findings"), "kind"),
              testing::Contains("workload-missing"));
}

TEST_F(OnChip, AValueThatTheHostReadsIsACopy) {
  add_chip("deny");
  const Json json = audit(ours("branches"), 1);
  EXPECT_THAT(column(json.at("findings"), "kind"), ElementsAre("workload-copies"));
  EXPECT_EQ(copies_in(json.at("workload")),
            copies_by_driver(Runtime::from_file(site.manifest()), ours("branches")));
}

TEST_F(OnChip, AnInputThatIsOnlyReadAsANumberIsNotUploaded) {
  add_chip("allow", "int64 = false");
  EXPECT_THAT(run("opyard lower data_dependent.pt2 --device chip").out,
              testing::ContainsRegex("aten::item\\(length\\)[^\n]*host\n"));
}

TEST_F(OnChip, TheHtmlReportHasTheMissingOperatorsFirst) {
  add_chip("deny", "without = ['aten::erf']");
  const Outcome outcome = run("opyard audit --workload tokens.pt2 --device chip --format html");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out,
              testing::ContainsRegex("From composites</th></tr>\n<tr><th>aten::gelu</th>"
                                     "<td class=\"missing\">"));
}

TEST_F(OnChip, AWorkloadThatCannotBeAuditedStillGivesAReport) {
  const Json absent = report("opyard audit --workload tokens.pt2 --device chip", 1).at("findings");
  EXPECT_THAT(column(absent, "kind"), ElementsAre("workload-unaudited"));
  EXPECT_THAT(column(absent, "message"), ElementsAre(HasAll("no loaded plugin provides")));
  site.write("cut.pt2", read_file(program_file("layers.pt2")).substr(0, 999));
  EXPECT_THAT(run("opyard audit --workload cut.pt2 --format sarif"),
              FieldsAre(2, HasAll("workload-unaudited", "truncated"), HasAll("truncated")));
}

}  // namespace
}  // namespace opyard::test
