#include "loader/manifest/text_file.hpp"
#include "tests/loader/manifest/fixture.hpp"
#include "tests/support/text.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;
using ManifestLimits = ManifestTest;

constexpr size_t kMebibyte = size_t{1} << 20U;

TEST_F(ManifestLimits, BytesOfAText) {
  fs::resize_file(dir_.write("huge", ""), 1'000'000'000'000);
  EXPECT_THAT([&] { loader::read_text(at("huge")); },
              Fails(OY_IO_ERROR, "huge: it has 1000000000000 bytes", "64 MiB"));
  EXPECT_THAT([] { loader::read_text("/dev/zero"); },
              Fails(OY_IO_ERROR, "/dev/zero: it has over 67108864 bytes"));
  EXPECT_THAT([] { loader::find_manifest(std::nullopt, std::string((64 * kMebibyte) + 1, '#')); },
              Fails(OY_BAD_MANIFEST, "67108865 bytes", "64 MiB"));
}

TEST_F(ManifestLimits, LinesOfAText) {
  EXPECT_EQ(mistakes_in(std::string(4'000'001, '\n')),
            "cannot read " + at("m.toml") +
                ": it has 4000001 lines, and the limit is 4000000. Is it the right file?");
}

TEST_F(ManifestLimits, PartsOfADottedKey) {
  const std::string start = "[plugins.cpu.options]\n";
  EXPECT_EQ(read_text(start + repeat("a.", 31) + "b = 1").plugins.at(0).options.size(), 1);
  for (const std::string& line :
       {repeat("a.", 100'000) + "b = 1", '[' + repeat("'a' . ", 32) + "b]",
        R"(x = {y = """"a"""", )" + repeat("a.", 32) + "b = 1}",
        R"(x = {y = 'a\', z = "\\", )" + repeat("a.", 32) + "b = 1}"}) {
    EXPECT_THAT(mistakes_in(start + line), HasAll("m.toml:2: ", "more than 32 parts"));
  }
}

TEST_F(ManifestLimits, StringsCommentsAndNumbersCountForNoDepth) {
  const std::string text = fmt::format(
      "[plugins.cpu.options] # {0}\na = \"\\\"{0}\"\nb = '{0}'\nc = '''it's\n{0}'''\nd = [{1}]",
      repeat("[a.", 40), repeat("[1.5],", 40));
  EXPECT_EQ(read_text(text).plugins.at(0).options.size(), 4);
}

TEST_F(ManifestLimits, OpenBrackets) {
  EXPECT_THAT(mistakes_in("\nx = " + repeat("[{a=", 17)),
              HasAll("m.toml:2: ", "more than 32 brackets"));
}

TEST_F(ManifestLimits, Values) {
  EXPECT_THAT(mistakes_in("x = [" + repeat("0,", 10'000'000) + ']'),
              HasAll("m.toml:1: ", "more than 10000000 values"));
}

TEST_F(ManifestLimits, BytesOfAKey) {
  EXPECT_EQ(mistakes_in(std::string(1025, 'k') + " = 1"),
            "m.toml:1: this key has 1025 bytes, and the limit is 1024.");
}

TEST_F(ManifestLimits, BytesOfAllIncludes) {
  dir_.write("a", "");
  dir_.write("b", std::string(64 * kMebibyte, '#'));
  EXPECT_THAT(mistakes_in("include = ['a', 'b']"), HasAll("b: ", "67108884 bytes", "64 MiB"));
}

TEST_F(ManifestLimits, BytesOfAPath) {
  EXPECT_EQ(mistakes_in("include = ['" + repeat("*/", 100'000) + "']"),
            "m.toml:1: this path has 200000 bytes, and the limit is 4095.");
}

TEST_F(ManifestLimits, NamesThatAGlobMatches) {
  for (int n = 0; n < 400; ++n) fs::create_directory_symlink(".", at(std::to_string(n)));
  EXPECT_THAT(read_text("include = ['1?/*.absent']").plugins, testing::IsEmpty());
  EXPECT_THAT(mistakes_in("include = ['*/*/*/*/*.absent']"),
              HasAll("m.toml:1: ", "more than 100000 names"));
}

TEST_F(ManifestLimits, AGlobSearchesThousandsOfFolders) {
  for (int n = 0; n < 2000; ++n) fs::create_directories(at("g/" + std::to_string(n)));
  fs::create_directory(at("g/[x]*"));
  dir_.write("g/[x]*/a.toml", "[plugins.a]\npath = '/a.so'");
  EXPECT_EQ(read_text("include = ['g/*/*.toml']").plugins.size(), 1);
}

TEST_F(ManifestLimits, PluginTables) {
  const std::string tables = "[plugins]\n" + numbered("p{}.path = '/p.so'\n", 10'000);
  EXPECT_EQ(read_text(tables).plugins.size(), 10'000);
  EXPECT_EQ(mistakes_in(tables + "q.path = '/q.so'"),
            "m.toml:10002: this makes 10001 plugins, and the limit is 10000.");
}

TEST_F(ManifestLimits, DropIns) {
  for (int n = 0; n < 10'000; ++n) dir_.write(fmt::format("d/lib{}.so", n), "");
  EXPECT_EQ(read_text("plugin_dirs = ['d']").plugins.size(), 10'000);
  EXPECT_THAT(mistakes_in("plugin_dirs = ['d']\n[plugins.cpu]"),
              HasAll("m.toml:1: ", "10001 plugins"));
  EXPECT_THAT(mistakes_in("plugin_dirs = ['d', 'd']"), HasAll("m.toml:1: ", "20000 plugins"));
}

TEST_F(ManifestLimits, OptionsOfAPlugin) {
  const std::string options = "[plugins.cpu.options]\n" + numbered("a{} = 1\n", 1000);
  EXPECT_EQ(read_text(options).plugins.at(0).options.size(), 1000);
  EXPECT_THAT(mistakes_in(options + "b = 1"), HasAll("m.toml:1002: ", "at most 1000 options"));
}

TEST_F(ManifestLimits, Definitions) {
  dir_.write("a", repeat("f\n", 100'000));
  EXPECT_EQ(read_text("definitions = ['a']").definitions.size(), 100'000);
  EXPECT_THAT(mistakes_in("definitions = [" + repeat("'a',", 11) + ']'),
              HasAll("m.toml:1: with a, there are 1100000 definitions", "limits are 1000000"));
}

TEST_F(ManifestLimits, BytesOfAllDefinitions) {
  dir_.write("a", std::string(kMebibyte, 'f'));
  EXPECT_THAT(mistakes_in("definitions = [" + repeat("'a',", 65) + ']'),
              HasAll("65 definitions in 68157440 bytes", "64 MiB"));
}

TEST_F(ManifestLimits, MistakesThatAreCounted) {
  EXPECT_THAT(mistakes_in("devices = [" + repeat("1,", 5000) + ']'),
              testing::EndsWith("\nand at least 980 more mistakes."));
}

}  // namespace
}  // namespace opyard::test
