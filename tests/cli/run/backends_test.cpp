// Every program on every backend, through the command line.
#include "tests/cli/run/run_fixture.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;

const fs::path shared = source_dir().parent_path() / "shared/programs";
constexpr const char* kNoShared = "the exported models in ../shared/programs are absent";

class OnBackend : public RunTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    site.add_plugin("scale_shift", build_dir() / "examples/libscale_shift.so");
    if (GetParam() == "cuda" && lacks_stand_in()) GTEST_SKIP() << kNotBuilt;
    if (GetParam() == "cuda") add_cuda("cpu_fallback = 'deny'");
    if (GetParam() != "opencl") return;
    if (!fs::exists(build_dir() / "lib/opyard/plugins/libopencl.so")) {
      GTEST_SKIP() << "the opencl plugin was not built";
    }
    site.add("[plugins.opencl]");
  }

  // The earlier dialects are the same on every backend.
  static std::vector<const char*> dialects() {
    if (GetParam() != "cpu") return {"execution"};
    return {"aten", "edge", "backend", "execution"};
  }

  std::string command(const fs::path& program, const fs::path& inputs) const {
    // As in tests/plugins/opencl/properties.cmake.in.
    const std::string pocl = fmt::format(
        "OCL_ICD_VENDORS=pocl.icd POCL_CACHE_DIR={} "
        "ASAN_OPTIONS=intercept_tls_get_addr=0:use_sigaltstack=0 "
        "LSAN_OPTIONS=suppressions={}:print_suppressions=0 ",
        shell_word(POCL_CACHE), shell_word(source_dir() / "tests/plugins/opencl/leaks.supp"));
    return fmt::format("{}opyard run {} --inputs {} --device {}",
                       GetParam() == "opencl" ? pocl : "", shell_word(program), shell_word(inputs),
                       GetParam());
  }

  void expect_outputs(const fs::path& program, const fs::path& inputs, const Tensors& expected,
                      const std::string& options = "") {
    SCOPED_TRACE(program.string() + options);
    if (GetParam() == "meta") {
      const Json outputs = report(command(program, inputs) + options).at("outputs");
      for (const auto& [name, wanted] : expected) {
        const Json& output = outputs.at(std::stoi(name.substr(6)));
        if (output.contains("value")) continue;  // a number
        EXPECT_EQ(output.at("dtype"), to_string(wanted.dtype()));
        EXPECT_EQ(output.at("shape").get<Ints>(), sizes_of(wanted));
      }
      return;
    }
    const Outcome outcome = run(command(program, inputs) + options + " --outputs out.safetensors");
    ASSERT_EQ(outcome.status, 0) << outcome;
    expect_same(tensors_in(site.path() / "out.safetensors"), expected);
  }
};

TEST_P(OnBackend, OurProgramsMatchPyTorch) {
  for (const std::string name : {"layers", "dynamic", "branches", "data_dependent"}) {
    if (name == "data_dependent" && GetParam() == "meta") continue;
    expect_outputs(name + ".pt2", name + ".inputs.safetensors",
                   tensors_in(program_file(name + ".expected.safetensors")));
  }
}

TEST_P(OnBackend, OurProgramsMatchPyTorchInEachDialect) {
  for (const std::string name : {"fusions", "rewrites", "branches"}) {
    const Tensors expected = tensors_in(program_file(name + ".expected.safetensors"));
    for (const char* dialect : dialects()) {
      const std::string option = fmt::format(" --dialect {}", dialect);
      expect_outputs(name + ".pt2", name + ".inputs.safetensors", expected, option);
      if (name != "fusions") continue;
      expect_outputs(name + ".core.pt2", name + ".inputs.safetensors", expected, option);
    }
  }
}

TEST_P(OnBackend, BuffersAndInputsAreWrittenFromRunToRun) {
  loader::write_safetensors({{{"x", vector_of({1, 2, 3})}}}, site.path() / "x.safetensors");
  for (const std::string form : {".pt2", ".core.pt2"}) {
    expect_outputs("cache" + form, "x.safetensors",
                   {{"output0", vector_of({13, 32, 57})}, {"output1", vector_of({1, 2, 3})}},
                   " --repeat 3");
    expect_outputs("overwrite" + form, "x.safetensors", {{"output0", vector_of({5, 9, 13})}},
                   " --repeat 2");
  }
}

TEST_P(OnBackend, TheSharedProgramsMatchPyTorch) {
  if (!fs::exists(shared)) GTEST_SKIP() << kNoShared;
  for (const char* name :
       {"mlp", "custom_op", "resnet", "vit", "bert", "gpt2", "llama", "llama_dynamic"}) {
    if (GetParam() == "cuda" && name == std::string("custom_op")) continue;  // see below
    for (const char* file : {"model.pt2", "model.core.pt2"}) {
      for (const char* dialect : dialects()) {
        expect_outputs(shared / name / file, shared / name / "inputs.safetensors",
                       tensors_in(shared / name / "expected.safetensors"),
                       fmt::format(" --dialect {}", dialect));
      }
    }
  }
}

TEST_P(OnBackend, EveryListedOperatorButTheFftsIsServed) {
  const fs::path list = source_dir().parent_path() / "shared/programs/ops.txt";
  // On cuda, a few that no model's inference needs are left to the fallback.
  const std::string manifest = read_file(site.manifest());
  site.write("site.toml", manifest.substr(0, manifest.find("cpu_fallback = 'deny'")));
  if (!fs::exists(list)) GTEST_SKIP() << "the list ../shared/programs/ops.txt is absent";
  const Json all = report(fmt::format("grep ^aten {} | opyard audit --workload - --device {}",
                                      shell_word(list), GetParam()),
                          1);
  std::vector<std::string> missing;
  for (const Json& row : all["workload"]["operators"]) {
    if (row["served"] == "missing") missing.push_back(row["op"]);
  }
  EXPECT_GT(all["workload"]["operators"].size(), 200);
  EXPECT_THAT(missing, testing::UnorderedElementsAre("aten::_fft_c2r", "aten::_fft_r2c"));
}

INSTANTIATE_TEST_SUITE_P(, OnBackend, testing::Values("cpu", "meta", "cuda", "opencl"),
                         [](const auto& backend) { return backend.param; });

TEST_F(RunTest, CudaFusesNormsAndActivationsOnItsOwnDeviceOnly) {
  if (lacks_stand_in()) GTEST_SKIP() << kNotBuilt;
  if (!fs::exists(shared)) GTEST_SKIP() << kNoShared;
  add_cuda();
  for (const char* file : {"model.pt2", "model.core.pt2"}) {
    const auto lowered = [&](const char* model, const std::string& device) {
      return run(fmt::format("opyard lower {} --to backend --device {}",
                             shell_word(shared / model / file), device))
          .out;
    };
    EXPECT_THAT(lowered("bert", "cuda"), HasAll("= cuda::add_layer_norm("));
    EXPECT_THAT(lowered("gpt2", "cuda"), HasAll("= cuda::add_layer_norm_with_sum("));
    for (const std::string device : {"cuda", "cpu", "meta"}) {
      const std::string llama = lowered("llama", device);
      for (const char* op : {"weighted_rms_norm(", "rotary_positions(", "gated_silu("}) {
        EXPECT_EQ(llama.find(op) != std::string::npos, device == "cuda") << op << " on " << device;
      }
    }
  }
}

TEST_F(RunTest, OnCudaRepeatedHeadsAndDecomposedAttentionAreFused) {
  if (!fs::exists(shared)) GTEST_SKIP() << kNoShared;
  if (lacks_stand_in()) GTEST_SKIP() << kNotBuilt;
  add_cuda();
  for (const auto& [file, op] : {std::pair("llama/model.pt2", "grouped_attention"),
                                 {"llama_dynamic/model.pt2", "grouped_attention"},
                                 {"bert/model.core.pt2", "bmm_attention"}}) {
    EXPECT_THAT(run("opyard lower --device cuda " + shell_word(shared / file)).out,
                HasAll(fmt::format(" = cuda::{}(", op)));
  }
}

// The example plugin has no kernel for cuda.
TEST_F(RunTest, OnCudaOnlyTheCustomOperatorFallsBack) {
  if (!fs::exists(shared)) GTEST_SKIP() << kNoShared;
  site.add_plugin("scale_shift", build_dir() / "examples/libscale_shift.so");
  if (lacks_stand_in()) GTEST_SKIP() << kNotBuilt;
  add_cuda();
  const fs::path folder = shared / "custom_op";
  for (const char* file : {"model.pt2", "model.core.pt2"}) {
    const Json result = report(
        fmt::format("opyard run {} --inputs {} --device cuda --profile --outputs out.safetensors",
                    shell_word(folder / file), shell_word(folder / "inputs.safetensors")));
    expect_same(tensors_in(site.path() / "out.safetensors"),
                tensors_in(folder / "expected.safetensors"));
    std::vector<std::string> fallen;
    for (const Json& row : result.at("profile")) {
      if (row.at("served") == "fallback") fallen.push_back(row.at("op"));
    }
    EXPECT_THAT(fallen, testing::ElementsAre("demo::scale_shift"));
  }
}

}  // namespace
}  // namespace opyard::test
