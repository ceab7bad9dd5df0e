#include <sys/wait.h>
#include <unistd.h>

#include <opyard/program.hpp>

#include "tests/cli/run/run_fixture.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;
using namespace testing;

class OpenVino : public RunTest {
 protected:
  void deploy(const std::string& settings = "cpu_fallback = 'deny'") {
    site.add_plugin("scale_shift", build_dir() / "examples/libscale_shift.so");
    site.add("[plugins.openvino]\n" + settings);
  }

  // Gives the report's list of parts.
  Json expect_outputs(const fs::path& program, const fs::path& inputs, const Tensors& expected,
                      const std::string& options = "") {
    SCOPED_TRACE(program);
    const Json all = report(fmt::format("opyard run {} --inputs {} --outputs out.safetensors {}",
                                        shell_word(program), shell_word(inputs), options));
    expect_same(tensors_in(site.path() / "out.safetensors"), expected);
    return all.at("partitions");
  }

  Json expect_recorded(const std::string& name) {
    return expect_outputs(name + ".pt2", name + ".inputs.safetensors",
                          tensors_in(program_file(name + ".expected.safetensors")));
  }

  double error_of(const std::string& name) {
    EXPECT_EQ(run(fmt::format("opyard run {0}.pt2 --inputs {0}.inputs.safetensors --outputs "
                              "out.safetensors",
                              name))
                  .status,
              0);
    const Values actual = values_of(tensors_in(site.path() / "out.safetensors").at("output0"));
    const Values wanted =
        values_of(tensors_in(program_file(name + ".expected.safetensors")).at("output0"));
    double most = 0;
    for (size_t i = 0; i < wanted.size(); ++i)
      most = std::max(most, std::abs(actual[i] - wanted[i]));
    return most;
  }
};

TEST_F(OpenVino, OurProgramsMatchPyTorch) {
  deploy();
  for (const char* name : {"layers", "dynamic", "branches", "fusions", "rewrites", "strides",
                           "packed", "tokens", "weighted"}) {
    EXPECT_THAT(expect_recorded(name), Not(IsEmpty())) << name;
  }
}

TEST_F(OpenVino, TheSharedProgramsAreOnePartOrTwoAroundTheCustomOperator) {
  const fs::path shared = source_dir().parent_path() / "shared/programs";
  if (!fs::exists(shared)) GTEST_SKIP() << "the exported models in ../shared/programs are absent";
  deploy();
  for (const std::string name :
       {"mlp", "custom_op", "resnet", "vit", "bert", "gpt2", "llama", "llama_dynamic"}) {
    for (const char* file : {"model.pt2", "model.core.pt2"}) {
      const Json parts = expect_outputs(shared / name / file, shared / name / "inputs.safetensors",
                                        tensors_in(shared / name / "expected.safetensors"));
      EXPECT_EQ(parts.size(), name == "custom_op" ? 2 : 1) << name << '/' << file;
    }
  }
}

TEST_F(OpenVino, StateIsKeptFromRunToRun) {
  deploy();
  loader::write_safetensors({{{"x", vector_of({1, 2, 3})}}}, site.path() / "x.safetensors");
  for (const char* file : {"cache.pt2", "cache.core.pt2"}) {
    expect_outputs(file, "x.safetensors",
                   {{"output0", vector_of({13, 32, 57})}, {"output1", vector_of({1, 2, 3})}},
                   "--repeat 3");
  }
}

TEST_F(OpenVino, ItComputesInTheModelsOwnPrecisionByDefault) {
  deploy();
  EXPECT_LT(error_of("tokens"), 2e-5);
}

TEST_F(OpenVino, ABlobGivesTheSameResults) {
  deploy("cpu_fallback = 'deny'\noptions.threads = 1\n[cache]\nfolder = 'blobs'");
  EXPECT_EQ(expect_recorded("tokens")[0]["compiles"], 1);
  EXPECT_EQ(expect_recorded("tokens")[0]["loads"], 1);
}

TEST_F(OpenVino, ANanThatReluWouldLoseGoesToKernels) {
  deploy("");
  loader::write_safetensors({{{"x", tensor_of({1, 4}, {1, kNan, 3, 4})}}},
                            site.path() / "x.safetensors");
  EXPECT_THAT(run("opyard run layers.pt2 --inputs x.safetensors"),
              FieldsAre(0, HasSubstr("[[nan, nan, nan]]"), HasAll("warning", "has a NaN")));
}

TEST_F(OpenVino, AnIndexOutOfRangeIsAnError) {
  deploy("");
  Tensors inputs = tensors_in(program_file("tokens.inputs.safetensors"));
  Values ids = values_of(inputs.at("ids"));
  ids.back() = 11;
  loader::write_safetensors({{{"ids", tensor_of(sizes_of(inputs.at("ids")), ids, DType::Int64)},
                              {"attended", inputs.at("attended")}}},
                            site.path() / "x.safetensors");
  expect_error("opyard run tokens.pt2 --inputs x.safetensors", 1, "out of", "11");
}

TEST_F(OpenVino, AnAuditNeedsNoDeviceButARunNamesTheMissingOne) {
  deploy("cpu_fallback = 'deny'\noptions.device = 'ABACUS'");
  EXPECT_THAT(run("opyard audit --workload layers.pt2"),
              FieldsAre(0, HasSubstr("openvino::part0 has 6 nodes"), _));
  expect_error("opyard run layers.pt2 --inputs layers.inputs.safetensors", 1, "ABACUS");
}

TEST_F(OpenVino, ABadOptionIsNamed) {
  deploy("options.precision = 'half'");
  EXPECT_THAT(run("opyard audit").out, HasAll(R"("precision" is "half")", "bfloat16"));
}

TEST_F(OpenVino, ItConformsOnGeneratedGraphs) {
  deploy();
  EXPECT_EQ(report("opyard conform openvino --op graphs")["kernels"][0]["samples"]["passed"], 200);
}

TEST_F(OpenVino, AForkedChildGetsItsResultsFromKernelsAndExits) {
  deploy("cpu_fallback = 'allow'");
  std::optional runtime = Runtime::from_file(site.manifest());
  std::optional<Instance> instance(Program(*runtime, program_file("layers.pt2")));
  const Tensor input = sample({2, 4});
  const Values wanted = values_of((*instance)(input)[0]);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    const bool is_right = holds((*instance)(input)[0], wanted, 1e-5, 1e-5) &&
                          holds(Instance(Program(*runtime, program_file("layers.pt2")))(input)[0],
                                wanted, 1e-5, 1e-5);
    instance.reset();
    runtime.reset();
    std::exit(is_right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(OpenVino, ItBuildsOutsideTheTree) {
  fs::copy(source_dir() / "plugins/openvino", site.path() / "source");
  const Outcome built = run(fmt::format(
      "cmake -S source -B made -DOpenVINO_DIR={} -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=ON "
      "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0 && cmake --build made",
      shell_word(OPENVINO_DIR)));
  ASSERT_EQ(built.status, 0) << built;
  site.add("[plugins.openvino]\npath = 'made/libopenvino.so'\ncpu_fallback = 'deny'");
  EXPECT_EQ(expect_recorded("layers")[0]["runs"], 1);
}

}  // namespace
}  // namespace opyard::test
