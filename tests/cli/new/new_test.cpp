// What `opyard new` writes, prints and refuses. projects_test.cpp builds what it writes.
#include <nlohmann/json.hpp>

#include "tests/cli/new/fixture.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;
using namespace testing;

class New : public KitTest {
 protected:
  Outcome make(const std::string& arguments) const {
    return run(built_opyard() + " new " + arguments);
  }

  void expect_refused(const std::string& arguments, const std::string& reason) const {
    EXPECT_THAT(make(arguments), FieldsAre(2, "", HasAll("opyard: error: ", reason))) << arguments;
    EXPECT_TRUE(fs::is_empty(folder.path())) << arguments;
  }
};

TEST_F(New, ItReportsWhatItWrote) {
  const auto report = nlohmann::json::parse(make("acme --lang cpp --format json").out);
  EXPECT_EQ(report.at("version"), 1);
  EXPECT_EQ(report.at("folder"), "acme");
  std::vector<std::string> written;
  for (const auto& file : fs::directory_iterator(folder.path() / "acme")) {
    written.push_back(file.path().filename());
    EXPECT_THAT(read_file(file), Not(ContainsRegex("@[A-Z]+@"))) << file;
  }
  EXPECT_THAT(written, UnorderedElementsAre(".gitignore", "CMakeLists.txt", "README.md",
                                            "opyard.toml", "plugin.cpp"));
  EXPECT_THAT(report.at("files").get<std::vector<std::string>>(),
              UnorderedElementsAreArray(written));
  EXPECT_THAT(report.at("next").get<std::vector<std::string>>(), Contains("cd acme"));
}

TEST_F(New, TheNextStepsSetThePathOnlyIfItLeadsElsewhere) {
  const std::string path = "PATH=" + shell_word(build_dir() / "bin") + ":$PATH\n";
  EXPECT_THAT(must_run(path + "opyard new one"), HasSubstr("Next:\n\n  cd one\n"));
  folder.write("other/opyard", "");
  EXPECT_THAT(must_run(path + "PATH=$PWD/other:$PATH " + built_opyard() + " new two"),
              HasSubstr("Next:\n\n  export PATH="));
}

TEST_F(New, OnlyADeviceCanBeAsynchronous) { expect_refused("acme --async", "--device"); }

TEST_F(New, ANameThatWouldNotWorkIsRefused) {
  for (const char* name : {"''", "'a b'", "a.b", ".", "..", "3d", "_x", "é", "'a\"b'", "@NAME@"}) {
    expect_refused(name, "start with a letter");
  }
  expect_refused("vendor/acme", "not a path");
  expect_refused(std::string(65, 'a'), "at most 64");
  expect_refused("CUDA", "Try \"my_CUDA\"");
  expect_refused("opyard", "opyard's own names");
  expect_refused("acme-npu --device", "Try \"acme_npu\"");
  for (const std::string name : {"auto", "AutogradX", "composite", "backendselect", "Undefined"}) {
    expect_refused(name + " --device", "reserves it");
  }
  expect_refused("acme --lang rust", "rust");
  expect_refused("", "NAME");
}

TEST_F(New, NoBundledPluginsNameIsTaken) {
  const fs::path bundled = build_dir() / "lib/opyard/plugins";
  ASSERT_FALSE(fs::is_empty(bundled));
  for (const auto& plugin : fs::directory_iterator(bundled)) {
    expect_refused(plugin.path().stem().string().substr(3), "opyard's own names");
  }
}

TEST_F(New, ItOverwritesNothing) {
  folder.write("full/plugin.c", "mine");
  folder.write("file", "mine");
  must_run("mkdir empty; ln -s empty link; ln -s absent broken");
  const std::string before = must_run("find . | sort; cat file full/plugin.c");
  for (const std::string name : {"full", "file", "empty", "link", "broken"}) {
    EXPECT_THAT(make(name), FieldsAre(2, "", HasSubstr(name + " is already here")));
  }
  EXPECT_EQ(must_run("find . | sort; cat file full/plugin.c"), before);
}

TEST_F(New, AFailedWriteLeavesNothing) {
  // The limit lets the first files through, but not the source.
  EXPECT_THAT(run("ulimit -f 2; " + built_opyard() + " new acme --device"),
              FieldsAre(2, "", HasAll("acme/plugin.c", "File too large")));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

}  // namespace
}  // namespace opyard::test
