// The cpu plugin that CMakeLists.txt selects for layers.pt2, and for ResNet where that is present.
#include "common/pointwise/rules.hpp"
#include "tests/cli/fixture.hpp"
#include "tests/programs/files.hpp"

namespace opyard::test {
namespace {

using namespace testing;
namespace fs = std::filesystem;

class SelectedCpu : public CliTest {
 protected:
  SelectedCpu() {
    site.add("[plugins.aten]\n[plugins.meta]");
    site.add_plugin("cpu", fixture("selected_cpu"));
    site.copy(build_dir() / "lib/opyard/plugins/libcpu.so", "whole.so");
  }

  // The inputs and the expected outputs are in files that start with `stem`.
  void expect_outputs(const fs::path& program, const std::string& stem) const {
    const Outcome outcome =
        run(fmt::format("opyard run {} --inputs {} --outputs out.safetensors", shell_word(program),
                        shell_word(stem + "inputs.safetensors")));
    ASSERT_THAT(outcome, FieldsAre(0, _, "")) << program;
    expect_same(tensors_in(site.path() / "out.safetensors"),
                tensors_in(stem + "expected.safetensors"));
  }

 private:
  ScopedEnv manifest_{"OPYARD_MANIFEST", site.manifest()};
};

TEST_F(SelectedCpu, RunsItsProgram) {
  expect_outputs(program_file("layers.pt2"), program_file("layers."));
}

TEST_F(SelectedCpu, RunsResNet) {
  const fs::path folder = source_dir() / "../shared/programs/resnet/";
  if (!exists(folder)) GTEST_SKIP() << "the exported models in ../shared/programs are absent";
  expect_outputs(folder / "model.pt2", folder);
  expect_outputs(folder / "model.core.pt2", folder);
}

TEST_F(SelectedCpu, IsAtMostAThirdOfTheWholeAsBuiltAndStripped) {
  for (const char* step : {"true", "strip libcpu.so whole.so"}) {
    ASSERT_EQ(run(step).status, 0);
    EXPECT_LE(3 * file_size(site.path() / "libcpu.so"), file_size(site.path() / "whole.so"))
        << step;
  }
}

TEST_F(SelectedCpu, HasNoCodeOfOtherKernels) {
  const std::string selected = run("nm -C libcpu.so").out;
  const std::string whole = run("nm -C whole.so").out;
  for (const char* name : {"embedding_bag", "element::GeluBackward, float", "convolution_backward",
                           "rules::layer_norm", "convert_loop<short", "softmax_rows"}) {
    EXPECT_NE(whole.find(name), std::string::npos) << name;
    EXPECT_EQ(selected.find(name), std::string::npos) << name;
  }
}

TEST_F(SelectedCpu, RefusesWhatItLeftOutAndAuditsClean) {
  write_npy("x.npy", "(2,)", {-1, 1});
  EXPECT_THAT(run("opyard call aten::relu x.npy").out, HasSubstr("[0, 1]"));
  expect_error("opyard call aten::tan x.npy", 1, "aten::tan has no kernel for CPU");
  ASSERT_EQ(run("opyard call aten::ones [2] dtype=float64 --out wide.npy").status, 0);
  expect_error("opyard call aten::relu wide.npy", 1, "aten::relu", "built for a selection");
  EXPECT_THAT(run("opyard audit --strict"), FieldsAre(0, HasSubstr("0 errors, 0 warnings"), ""));
}

// In the place of a registrar, it checks that each row lists the function that its rule chooses.
struct UsesChecker {
  template <class... Args>
  void planned(const char* name, common::rules::Pointwise (*rule)(Args...)) const {
    int plans = 0;
    for (const DType dtype : {DType::Bool, DType::Int64, DType::Float32}) {
      const Tensor tensor = empty(oy_host_table(), {1}, dtype);
      try {
        const size_t place = rule(sample<std::remove_cvref_t<Args>>(tensor)...).function->place;
        EXPECT_TRUE(is_listed(name, place, common::element::Functions()))
            << name << " of " << to_string(dtype);
        ++plans;
      } catch (const Error&) {
        continue;  // it does not take this dtype
      }
    }
    EXPECT_GT(plans, 0) << name;
  }

  template <class... Functions>
  static bool is_listed(std::string_view name, size_t place,
                        common::TypeList<Functions...> /*functions*/) {
    const auto is_it = [name](std::string_view op) { return op == name; };
    return std::array{common::element::kOperators.has_user<Functions>(is_it)...}.at(place);
  }

  template <class T>
  static T sample(const Tensor& tensor) {
    if constexpr (std::is_constructible_v<T, Tensor>) {
      return tensor;
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      return "tanh";
    } else if constexpr (std::is_same_v<T, std::optional<std::string_view>>) {
      return "floor";
    } else {
      return T(1);
    }
  }
};

TEST(PointwiseTable, ListsWhatTheRulesChoose) { common::rules::plan_pointwise(UsesChecker()); }

}  // namespace
}  // namespace opyard::test
