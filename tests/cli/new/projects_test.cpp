// Projects outside the checkout, built against the package.
#include "tests/cli/new/fixture.hpp"

namespace opyard::test {
namespace {

using namespace testing;

class Package : public KitTest {
 protected:
  void install_and_move(const std::string& prefix) const {
    must_run(fmt::format("cmake --install {} --prefix first; mv first {}", shell_word(build_dir()),
                         shell_word(prefix)));
  }
};

struct Variant {
  const char* label;
  std::string name;
  std::string language;
  std::string flags;
  std::string prefix;  // empty to use the build tree
};

void PrintTo(const Variant& variant, std::ostream* out) { *out << variant.label; }

class Templates : public Package, public WithParamInterface<Variant> {};

TEST_P(Templates, ThePrintedStepsBuildAPluginThatConforms) {
  const auto& [label, name, language, flags, prefix] = GetParam();
  if (!prefix.empty()) install_and_move(prefix);
  const std::string opyard =
      prefix.empty() ? built_opyard() : shell_word(folder.path() / prefix / "bin/opyard");
  const std::string printed =
      must_run(fmt::format("{} new {} --lang {} {}", opyard, name, language, flags));

  // Configured before the steps put opyard on the PATH, so the project finds it by itself.
  const std::string inside = "cd " + name + '\n';
  EXPECT_THAT(run(inside + "CFLAGS=-Werror CXXFLAGS=-Werror cmake -B build"), FieldsAre(0, _, ""));
  EXPECT_THAT(must_run(printed.substr(printed.find('\n'))), HasSubstr("aten::relu"));
  EXPECT_EQ(must_run(inside + "nm -D --defined-only --format=just-symbols build/lib*.so"),
            "oy_plugin_query\n");

  const auto ask = [&, name = name](const std::string& arguments) {
    return run(fmt::format("{} {} --manifest {}/opyard.toml", opyard, arguments, name));
  };
  EXPECT_THAT(ask("audit --strict"), FieldsAre(0, HasSubstr("0 errors, 0 warnings"), ""));
  EXPECT_THAT(ask("ops aten::relu").out, ContainsRegex("aten::relu .*" + name));
  EXPECT_EQ(ask("call aten::arange -2 3 dtype=float32 --out x.npy").status, 0);
  // A warning would mean that the CPU fallback gave the answer.
  EXPECT_THAT(ask("call aten::relu x.npy --device auto"),
              FieldsAre(0, HasSubstr("[0, 0, 0, 1, 2]"), ""));
}

// The names are words that mean something to C, C++ or CMake, and the prefix looks like a template.
INSTANTIATE_TEST_SUITE_P(Kit, Templates,
                         Values(Variant{"OverlayInC", "int", "c", "", "it's @NAME@"},
                                Variant{"OverlayInCpp", "fast-relu", "cpp", "", ""},
                                Variant{"DeviceInC", "all", "c", "--device", ""},
                                Variant{"DeviceInCpp", "class", "cpp", "--device", "moved"},
                                Variant{"AsyncInC", "chip", "c", "--device --async", ""},
                                Variant{"AsyncInCpp", "job", "cpp", "--device --async", ""}),
                         PrintToStringParamName());

class DelegateTemplates : public Package, public WithParamInterface<std::string> {};

TEST_P(DelegateTemplates, ThePrintedStepsBuildACompilerThatConformsAndRunsAModelWhole) {
  const std::string printed =
      must_run(fmt::format("{} new acme --delegate --lang {}", built_opyard(), GetParam()));
  EXPECT_THAT(run("cd acme; CFLAGS=-Werror CXXFLAGS=-Werror cmake -B build"), FieldsAre(0, _, ""));
  EXPECT_THAT(must_run(printed.substr(printed.find('\n'))), ContainsRegex("graphs +delegate +24 "));

  const std::string files = shell_word(source_dir() / "tests/programs/files/layers");
  const std::string model = fmt::format(
      "{0} run {1}.pt2 --inputs {1}.inputs.safetensors --manifest acme/opyard.toml --compare cpu",
      built_opyard(), files);
  EXPECT_THAT(must_run("OPYARD_LOG=info " + model + " 2>&1"),
              HasSubstr("acme::part0 was compiled"));
  EXPECT_THAT(must_run("OPYARD_LOG=info " + model + " 2>&1"),
              AllOf(HasSubstr("acme::part0 was loaded"), Not(HasSubstr("part1"))));
}

INSTANTIATE_TEST_SUITE_P(Kit, DelegateTemplates, Values("c", "cpp"));

TEST_F(Package, AProgramEmbedsTheRuntimeWithCMakeAndWithPkgConfig) {
  install_and_move("moved");
  folder.copy(build_dir() / "tests/docs/embed.c", "host/embed.c");
  folder.write("host/CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.22)
    project(host C)
    find_package(opyard 99 QUIET)
    if(opyard_FOUND)
      message(FATAL_ERROR "the version is not checked")
    endif()
    find_package(opyard 1.0 REQUIRED)
    add_executable(embed embed.c)
    target_link_libraries(embed PRIVATE opyard::opyard))");
  must_run("PATH=$PWD/moved/bin:$PATH cmake -S host -B build; cmake --build build");
  EXPECT_THAT(must_run("build/embed"), StartsWith("4.5\n"));

  EXPECT_THAT(must_run("export PKG_CONFIG_PATH=moved/lib/pkgconfig LD_LIBRARY_PATH=moved/lib\n"
                       "cc host/embed.c $(pkg-config --cflags --libs opyard) -o embed; ./embed"),
              StartsWith("4.5\n"));
  EXPECT_THAT(must_run("PKG_CONFIG_PATH=moved/lib/pkgconfig pkg-config --libs opyard-plugin"),
              Not(HasSubstr("-l")));
}

TEST_F(Package, ItNamesNeitherItsPrefixNorTheCheckout) {
  install_and_move("moved");
  EXPECT_THAT(run(fmt::format("grep -rF -e {} -e {} -e {} moved/lib/cmake moved/lib/pkgconfig",
                              shell_word(folder.path()), shell_word(source_dir() / ""),
                              shell_word(build_dir() / ""))),
              FieldsAre(1, "", ""));
}

}  // namespace
}  // namespace opyard::test
