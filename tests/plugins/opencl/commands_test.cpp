// The plugin as a user of the command line, and a vendor who copies its folder, meet it.
#include <gmock/gmock.h>

#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/shell.hpp"

namespace opyard::test {
namespace {

using testing::_;
using testing::FieldsAre;
using testing::HasSubstr;

constexpr const char* kProduct = "[[10, 13],\n [28, 40]]\n";

class OpenClCommands : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_THAT(run("opyard call aten::arange 6 dtype=float32 --out v.npy && mkdir no_drivers &&"
                    "opyard call aten::view v.npy [2,3] --out a.npy &&"
                    "opyard call aten::view v.npy [3,2] --out b.npy"),
                FieldsAre(0, _, ""));
  }

  Outcome run(const std::string& line) const {
    return run_shell("PATH=" + shell_word(build_dir() / "bin") + ":$PATH\n" + line, folder.path());
  }

  TempDir folder;
  ScopedEnv manifest{"OPYARD_MANIFEST", source_dir() / "configs/opencl.toml"};
  ScopedEnv log{"OPYARD_LOG", std::nullopt};
};

TEST_F(OpenClCommands, AProductGivesTheCpusAnswer) {
  EXPECT_THAT(run("opyard call aten::mm a.npy b.npy --device opencl"),
              FieldsAre(0, HasSubstr(kProduct), ""));
  EXPECT_THAT(run("opyard call aten::mm a.npy b.npy --out cpu.npy &&"
                  "opyard call aten::mm a.npy b.npy --out opencl.npy --device opencl &&"
                  "cmp cpu.npy opencl.npy"),
              FieldsAre(0, _, ""));
}

TEST_F(OpenClCommands, AnOperatorThatItLacksDoesTooWithAWarning) {
  EXPECT_THAT(run("opyard call aten::div.Scalar_mode a.npy 2 rounding_mode=floor --device opencl"),
              FieldsAre(0, HasSubstr("[[0, 0, 1],\n [1, 2, 2]]"),
                        HasAll("warning", "aten::div.Tensor_mode", "opencl")));
}

TEST_F(OpenClCommands, ItPassesConform) {
  EXPECT_THAT(run("opyard conform opencl --quick"),
              FieldsAre(0, HasSubstr("0 failed, 0 not checked"), _));
}

TEST_F(OpenClCommands, WithoutAPlatformOnlyItsUseFails) {
  const ScopedEnv drivers("OCL_ICD_VENDORS", folder.path() / "no_drivers");
  const auto reason = HasAll("no OpenCL platform is installed", "pocl-opencl-icd");
  EXPECT_THAT(run("opyard audit --strict"), FieldsAre(0, _, ""));
  EXPECT_THAT(run("opyard doctor"), FieldsAre(0, reason, ""));
  EXPECT_THAT(run("opyard call aten::relu a.npy --device opencl"), FieldsAre(1, "", reason));
  EXPECT_THAT(run("opyard call aten::mm a.npy b.npy --device auto"),
              FieldsAre(0, HasSubstr(kProduct), _));
}

TEST_F(OpenClCommands, APlatformWithoutDevicesIsNamed) {
  EXPECT_THAT(run("POCL_DEVICES=none opyard call aten::relu a.npy --device opencl"),
              FieldsAre(1, "", HasAll("has a usable device", "Portable Computing Language")));
}

TEST_F(OpenClCommands, AFailedBuildShowsTheCompilersLog) {
  EXPECT_THAT(
      run("POCL_EXTRA_BUILD_FLAGS=-Dexcess=42 opyard call aten::relu a.npy --device opencl"),
      FieldsAre(1, "", HasAll("cannot build the float32 kernels", "expected identifier")));
}

TEST_F(OpenClCommands, ItBuildsOutsideTheTreeAgainstAnInstalledOpyard) {
  if (IS_SANITIZED) GTEST_SKIP() << "a build without sanitizers covers this";
  std::filesystem::copy(source_dir() / "plugins/opencl", folder.path() / "source");
  const std::string cmake = shell_word(CMAKE_PROGRAM);
  const ScopedEnv compiler("CXX", CXX_PROGRAM);
  ASSERT_THAT(run(cmake + " --install " + shell_word(build_dir()) + " --prefix \"$PWD/prefix\" &&" +
                  "rm prefix/lib/opyard/plugins/libopencl.so &&" + cmake +
                  " -G Ninja -S source -B build -DCMAKE_UNITY_BUILD=ON"
                  " -DCMAKE_PREFIX_PATH=\"$PWD/prefix\" &&" +
                  cmake + " --build build"),
              FieldsAre(0, _, _));
  folder.write("site.toml",
               "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n"
               "[plugins.opencl]\npath = 'build/libopencl.so'\ncpu_fallback = 'deny'");
  EXPECT_THAT(
      run("prefix/bin/opyard call aten::mm a.npy b.npy --device opencl --manifest site.toml"),
      FieldsAre(0, HasSubstr(kProduct), ""));
}

}  // namespace
}  // namespace opyard::test
