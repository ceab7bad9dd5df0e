// Whole builds: of ExecuTorch's own lists, and of a vendor's project.
#include "tests/cli/gen/fixture.hpp"

namespace opyard::test {
namespace {

using namespace testing;

class ExecuTorchList : public GenTest, public WithParamInterface<std::string> {};

TEST_P(ExecuTorchList, ItsPluginLoadsAndTheAuditShowsStubsAndMissingDefinitions) {
  const auto list = source_dir() / "../shared/kernel_lists" / (GetParam() + ".yaml");
  if (!exists(list)) GTEST_SKIP() << "../shared/kernel_lists is absent";
  const Json listed = report("opyard gen " + shell_word(list));
  const std::vector<std::string> undefined = with_status(listed, "no-schema");
  EXPECT_LT(undefined.size() * 4, listed.at("operators").size());

  add_bundled_plugins();
  site.add_plugin("listed", fixture("gen_" + GetParam()));
  const Json audit = report("opyard audit --manifest site.toml", undefined.empty() ? 0 : 1);
  std::map<std::string, std::vector<std::string>> by_kind;
  for (const Json& finding : audit.at("findings")) {
    // The list may have an operator for which cpu has a kernel too.
    if (finding["kind"] == "shadowed" && finding["plugin"] == "cpu") continue;
    by_kind[finding.at("kind")].push_back(finding.at("op"));
  }
  EXPECT_THAT(by_kind["stub"], UnorderedElementsAreArray(column(listed.at("operators"), "op")));
  EXPECT_THAT(by_kind["dangling-impl"], UnorderedElementsAreArray(undefined));
  EXPECT_THAT(by_kind, SizeIs(2));
}

INSTANTIATE_TEST_SUITE_P(Gen, ExecuTorchList,
                         Values("dtype_specialised", "portable_custom_ops", "portable_functions",
                                "quantized"),
                         [](const auto& each) { return each.param; });

using GenProject = GenTest;

TEST_F(GenProject, TheInstalledFunctionGeneratesAgainWhenAnInputChanges) {
  site.write("my project/kernels.yaml", entry("op", "neg") + entry("op", "abs"));
  site.write("my project/ops.txt", "neg");
  site.write("my project/CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.22)
    project(acme CXX)
    find_package(opyard REQUIRED)
    opyard_add_plugin(acme)
    opyard_generate(acme LISTS kernels.yaml SELECT ops.txt STUBS))");
  const Outcome configured =
      run(fmt::format("cmake --install {} --prefix sdk && cmake -S 'my project' -B build "
                      "-DCMAKE_PREFIX_PATH=\"$PWD/sdk\"",
                      shell_word(build_dir())));
  ASSERT_EQ(configured.status, 0) << configured;
  add_bundled_plugins();
  site.add("[plugins.acme]\npath = 'build/libacme.so'");
  const std::string build = "OPYARD_MANIFEST=absent.toml cmake --build build";
  const std::string audit = " && opyard audit --manifest site.toml";

  EXPECT_THAT(run(build + audit).out, HasAll("kernels.yaml:1", "aten::neg"));
  EXPECT_THAT(run(build).out, Not(HasSubstr("Generating")));
  EXPECT_THAT(run("touch 'my project/kernels.yaml'; " + build).out,
              AllOf(HasSubstr("Generating"), Not(HasSubstr("Building"))));
  site.write("my project/ops.txt", "abs");
  EXPECT_THAT(run(build + audit).out, AllOf(HasSubstr("aten::abs"), Not(HasSubstr("aten::neg"))));
}

}  // namespace
}  // namespace opyard::test
