// The cache of compiled parts. The delegate aborts if it is ever given a damaged blob.
#include "tests/cli/run/run_fixture.hpp"
#include "tests/program/fixture.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;
using namespace testing;

constexpr const char* kRun = "opyard run layers.pt2 --inputs layers.inputs.safetensors";

class Blobs : public RunTest {
 protected:
  void deploy(const std::string& plugin = "", const std::string& cache = "folder = 'blobs'") {
    site.add_plugin("replayer", fixture("replayer"));
    site.add(fmt::format("cpu_fallback = 'deny'\n{}\n[cache]\n{}", plugin, cache));
  }

  // How one run gets its part.
  std::string start(const std::string& prefix = "") const {
    const Json part = report(prefix + kRun)["partitions"][0];
    EXPECT_EQ(part["runs"], 1);
    return part["loads"] == 1 ? "loaded" : "compiled";
  }

  std::vector<fs::path> files() const {
    return {fs::directory_iterator(site.path() / "blobs"), fs::directory_iterator()};
  }
};

TEST_F(Blobs, AFolderInTheManifestMakesTheSecondStartALoad) {
  deploy();
  EXPECT_EQ(start(), "compiled");
  EXPECT_EQ(start(), "loaded");
}

TEST_F(Blobs, CompileWritesThemForAFolderThatIsOnlyRead) {
  deploy("", "folder = 'blobs'\nread_only = true");
  EXPECT_THAT(run(kRun), FieldsAre(0, _, HasAll("warning", "has no blob for it")));
  EXPECT_FALSE(fs::exists(site.path() / "blobs"));
  EXPECT_THAT(run("opyard compile layers.pt2 --shapes x=2x4 --shapes x=5x4"), FieldsAre(0, _, ""));
  EXPECT_THAT(files(), SizeIs(2));
  EXPECT_EQ(start(), "loaded");
}

TEST_F(Blobs, CompileSaysWhatItLacks) {
  expect_error("opyard compile layers.pt2 --out blobs", 1, "delegate");
  deploy("options.fault = 'compile'", "");
  expect_error("opyard compile layers.pt2", 2, "--out");
  expect_error("opyard compile layers.pt2 --out blobs --shapes y=2x4", 1, "\"y\"");
  EXPECT_THAT(run("opyard compile layers.pt2 --out blobs"), Field(&Outcome::status, 1));
}

TEST_F(Blobs, AnotherSdkPluginFileOrOptionCompilesAgain) {
  deploy();
  EXPECT_EQ(start(), "compiled");
  EXPECT_EQ(start("REPLAYER_SDK=2 "), "compiled");
  EXPECT_EQ(start("echo >> libreplayer.so; "), "compiled");
  EXPECT_EQ(start("sed -i 's/^cpu_fallback/options.seed = 1\\n&/' site.toml; "), "compiled");
  EXPECT_EQ(start(), "loaded");
}

TEST_F(Blobs, AnotherWeightCompilesAgain) {
  deploy();
  EXPECT_EQ(start(), "compiled");
  Unzipped changed("layers");
  changed.member("weight_1")[1] ^= 1;
  site.copy(changed.zip(), "layers.pt2");
  EXPECT_EQ(start(), "compiled");
}

TEST_F(Blobs, ADamagedOneIsNoticedAndReplaced) {
  deploy();
  start();
  const fs::path blob = files().at(0);
  const std::string whole = read_file(blob);
  std::string flipped = whole;
  flipped.back() ^= 1;
  for (const std::string& content : {flipped, whole.substr(0, 150), whole + 'x', std::string()}) {
    site.write("blobs/" + blob.filename().string(), content);
    EXPECT_THAT(run(kRun), FieldsAre(0, _, HasAll("warning", "is damaged")));
    EXPECT_EQ(read_file(blob), whole);
  }
}

TEST_F(Blobs, AFailedLoadOrSaveCostsOnlyAWarning) {
  deploy("options.fault = 'load'");
  start();
  EXPECT_THAT(run(kRun), FieldsAre(0, _, HasAll("compiled again", "a bad smell")));
  EXPECT_THAT(run(fmt::format("sed -i \"s/'load'/'save'/\" site.toml; {}", kRun)),
              FieldsAre(0, _, HasAll("is not cached", "no words")));
}

TEST_F(Blobs, AFolderThatAnyoneCanWriteToIsNotTrusted) {
  deploy();
  start();
  EXPECT_THAT(run(fmt::format("chmod 777 blobs; {}", kRun)).err, HasSubstr("chmod o-w"));
  EXPECT_EQ(start(), "compiled");
}

TEST_F(Blobs, ProcessesShareTheFolderAndKillsLeaveItSound) {
  deploy("options.fault = 'slow_save'");
  const Outcome outcome = run(fmt::format(R"(
    for delay in 0.02 0.04 0.06 0.08 0.1 0.12 0.15 0.2; do
      rm -f blobs/*.blob
      timeout -s KILL $delay {0} > /dev/null 2>&1
      {0} > /dev/null 2>> errors & first=$!
      {0} > /dev/null 2>> errors && wait $first || exit 1
    done)",
                                          kRun));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(read_file(site.path() / "errors"), "");
  EXPECT_EQ(start(), "loaded");
}

TEST_F(Blobs, TheLeastRecentlyUsedGoWhenTheFolderIsFull) {
  deploy("options.fault = 'slow_save'", "folder = 'blobs'\nmax_mib = 130");
  site.write("blobs/notes.txt", "mine");
  for (const char* sdk : {"1", "2", "1", "3"}) start(fmt::format("REPLAYER_SDK={} ", sdk));
  EXPECT_THAT(files(), SizeIs(3));
  EXPECT_EQ(start("REPLAYER_SDK=1 "), "loaded");
  EXPECT_EQ(start("REPLAYER_SDK=2 "), "compiled");
  EXPECT_EQ(read_file(site.path() / "blobs/notes.txt"), "mine");
}

}  // namespace
}  // namespace opyard::test
