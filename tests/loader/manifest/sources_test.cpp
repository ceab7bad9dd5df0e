#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <sstream>

#include "core/support/text.hpp"
#include "loader/manifest/text_file.hpp"
#include "loader/system/descriptor.hpp"
#include "tests/loader/manifest/fixture.hpp"
#include "tests/support/shell.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using loader::find_manifest;
using testing::ElementsAre;
using testing::FieldsAre;

auto IsSource(const std::string& text, const std::string& name,
              const std::filesystem::path& folder) {
  return testing::AllOf(testing::Field(&loader::ManifestSource::text, text),
                        testing::Field(&loader::ManifestSource::name, name),
                        testing::Field(&loader::ManifestSource::folder, folder));
}

class ManifestSources : public ManifestTest {
 protected:
  ~ManifestSources() override { fs::current_path(started_in_); }

 private:
  fs::path started_in_ = fs::current_path();
};

template <class Unit>
std::string bytes_of(std::basic_string_view<Unit> text, bool big_endian) {
  std::string bytes;
  for (const Unit unit : text) {
    for (size_t i = 0; i < sizeof(Unit); ++i) {
      bytes += static_cast<char>(unit >> (8 * (big_endian ? sizeof(Unit) - 1 - i : i)));
    }
  }
  return bytes;
}

constexpr std::u16string_view kUtf16 = u"\uFEFF#\r\n[plugins.a]\r\npath = 'é😀.so'\r\n";
constexpr std::u32string_view kUtf32 = U"\uFEFF#\r\n[plugins.a]\r\npath = 'é😀.so'\r\n";
constexpr std::u16string_view kJoined = u"\uFEFF#\r\n\uFEFF[plugins.a]\npath = 'é😀.so'";

// It stands on the error's second line.
template <class Read>
std::string advised_command(const Read& read) {
  try {
    read();
  } catch (const Error& error) {
    std::istringstream lines(error.what());
    std::string line;
    std::getline(std::getline(lines, line), line);
    return line;
  }
  return "echo it was accepted; false";
}

TEST_F(ManifestSources, TextWinsOverAPathAndAPathOverTheVariable) {
  const ScopedEnv variable("OPYARD_MANIFEST", dir_.write("env.toml", "# env"));
  const std::string path = dir_.write("given.toml", "# given");
  EXPECT_THAT(find_manifest(path, "# text"), IsSource("# text", path, dir_.path()));
  EXPECT_THAT(find_manifest(path), IsSource("# given", path, dir_.path()));
  EXPECT_THAT(find_manifest(std::nullopt), IsSource("# env", at("env.toml"), dir_.path()));
  EXPECT_THAT(find_manifest(std::nullopt, ""), IsSource("", "<manifest text>", ""));
  EXPECT_EQ(find_manifest(dir_.path(), "").folder, dir_.path());
}

TEST_F(ManifestSources, TheDefaultIsBuiltInAndNeverTheWorkingDirectorys) {
  const ScopedEnv variable("OPYARD_MANIFEST", "");
  for (const char* name : {"opyard.toml", "default.toml", "libcpu.so"}) dir_.write(name, "bad");
  fs::current_path(dir_.path());
  const auto source = find_manifest(std::nullopt);
  EXPECT_THAT(source, IsSource(read_file(source_dir() / "configs/default.toml"),
                               "<built-in manifest>", ""));
  EXPECT_EQ(read(source).plugins.at(1).path, bundled_.path() / "libcpu.so");
}

TEST_F(ManifestSources, ANamedManifestThatCannotBeReadIsAnError) {
  EXPECT_THAT([&] { find_manifest(at("gone")); }, Fails(OY_BAD_MANIFEST, at("gone"), "not exist"));
  EXPECT_THAT([&] { find_manifest(dir_.path()); }, Fails(OY_BAD_MANIFEST, dir_.path(), "folder"));
  EXPECT_THAT([&] { find_manifest(""); }, Fails(OY_BAD_MANIFEST, "path is empty"));
  const ScopedEnv variable("OPYARD_MANIFEST", at("gone"));
  EXPECT_THAT([&] { find_manifest(std::nullopt); },
              Fails(OY_BAD_MANIFEST, at("gone"), "$OPYARD_MANIFEST"));
}

TEST_F(ManifestSources, ALaterChangeOfDirectoryChangesNothing) {
  dir_.write("conf/m.toml", "include = ['site.toml']");
  dir_.write("conf/site.toml", "plugins.a.path = 'liba.so'");
  fs::current_path(dir_.path());
  const auto source = find_manifest("conf/m.toml");
  fs::current_path(bundled_.path());
  const auto plugin = read(source).plugins.at(0);
  EXPECT_EQ(plugin.path, fs::canonical(at("conf")) / "liba.so");
  EXPECT_EQ(plugin.source, "conf/site.toml:1");
}

TEST_F(ManifestSources, WithoutAFolderRelativePathsAreRefused) {
  fs::current_path(dir_.path());
  dir_.write("x", "");
  for (const char* text :
       {"include = ['x']", "plugin_dirs = ['.']", "definitions = ['x']", "plugins.a.path = 'x'"}) {
    EXPECT_THAT([&] { read(find_manifest(std::nullopt, text)); },
                Fails(OY_BAD_MANIFEST, "<manifest text>:1: ", "is relative"));
  }
  const auto manifest = read(find_manifest(std::nullopt, "plugins.a.path = '" + at("x") + "'"));
  EXPECT_EQ(manifest.plugins.at(0).path, at("x"));
}

TEST_F(ManifestSources, APipeOrADescriptorIsReadAndHasNoFolder) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_EQ(write(ends[1], "# a", 3), 3);
  close(ends[1]);
  for (const int number : {ends[0], open(dir_.write("file", "# a").c_str(), O_RDONLY)}) {
    const loader::Descriptor input(number);
    const std::string name = "/dev/fd/" + std::to_string(number);
    EXPECT_THAT(find_manifest(name), IsSource("# a", name, ""));
  }
}

TEST_F(ManifestSources, AFileThatHasBecomeAPipeIsNotWaitedFor) {
  const loader::ManifestSource source = find_manifest(dir_.write("m.toml", ""));
  run_shell("rm m.toml; mkfifo m.toml", dir_.path());
  EXPECT_THAT([&] { read_again(source); }, Fails(OY_BAD_MANIFEST, "m.toml again", "a pipe"));
}

TEST_F(ManifestSources, EveryWayOfSavingGivesTheSameManifest) {
  for (const std::string& text :
       {std::string("\xEF\xBB\xBF#\r\n[plugins.a]\r\npath = 'é😀.so'\r\n"),
        std::string("#\r[plugins.a]\rpath = 'é😀.so'"), bytes_of(kUtf16, false),
        bytes_of(kUtf16, true)}) {
    const auto plugin = read_text(text).plugins.at(0);
    EXPECT_EQ(plugin.path, at("é😀.so"));
    EXPECT_EQ(plugin.source, "m.toml:2");
    dir_.write("inner.toml", text);
    EXPECT_EQ(read_text("include = ['inner.toml']").plugins.at(0).source, "inner.toml:2");
  }
}

TEST_F(ManifestSources, TheCommandInTheErrorConvertsEveryOtherForm) {
  const std::string name = "-it's $(touch x) *.toml";
  fs::create_symlink(name, at("link"));
  fs::current_path(dir_.path());
  std::string copy = '.' + name;
  for (const std::string& bytes :
       {bytes_of(kUtf16.substr(1), false), bytes_of(kUtf16.substr(1), true),
        bytes_of(kUtf32, false), bytes_of(kUtf32, true), bytes_of(kJoined, false),
        bytes_of(kJoined.substr(1), true),
        std::string("#\n\xEF\xBB\xBF[plugins.a]\npath = 'é😀.so'"),
        std::string("\xEF\xBB\xBF\xEF\xBB\xBF#\r\xEF\xBB\xBF[plugins.a]\rpath = 'é😀.so'")}) {
    dir_.write(name, bytes);
    const std::string command = advised_command([] { find_manifest("link"); });
    ASSERT_THAT(run_shell(command, bundled_.path()), FieldsAre(0, "", "")) << command;
    EXPECT_EQ(run_shell(command, bundled_.path()).status, 1);  // and it changes nothing
    const auto plugin = read(find_manifest("link")).plugins.at(0);
    EXPECT_EQ(plugin.path, at("é😀.so"));
    EXPECT_EQ(plugin.source, "link:2");
    EXPECT_EQ(read_file(at(copy += ".old")), bytes);
  }
  EXPECT_TRUE(fs::is_symlink(at("link")));
  EXPECT_FALSE(fs::exists(bundled_.path() / "x"));
  EXPECT_EQ(read_file(at('.' + name + ".old")), bytes_of(kUtf16.substr(1), false));
}

TEST_F(ManifestSources, TheCommandNamesAFileWhoseNameCannotBePrinted) {
  const fs::path file = dir_.write("a\tb\xFF.toml", bytes_of(kUtf32, false));
  const std::string command = advised_command([&] { find_manifest(file); });
  EXPECT_EQ(core::printable_line(command), command);
  EXPECT_EQ(run_shell("bash -c " + shell_word(command), dir_.path()).status, 0);
  EXPECT_THAT(names_in(read(find_manifest(file))), ElementsAre("a"));
}

TEST_F(ManifestSources, TextThatIsNotFromAFileGetsAFilter) {
  const std::string bytes = bytes_of(kJoined.substr(1), false);
  const fs::path file = dir_.write("m.toml", bytes);
  const std::string filter = advised_command([&] { find_manifest(file, bytes); });
  const Outcome converted = run_shell("cat m.toml |" + filter, dir_.path());
  EXPECT_EQ(read_file(file), bytes);
  EXPECT_THAT(names_in(read_text(converted.out)), ElementsAre("a"));
}

TEST(TextFile, RefusesWhatIsNotText) {
  EXPECT_THAT([] { loader::decode_text("\177ELF\2\1\0\0"sv, "a.so"); },
              Fails(OY_IO_ERROR, "cannot read a.so: ", "not a text file"));
  EXPECT_THAT([] { loader::decode_text("\xFF\xFEx\0y"sv, "cut"); },
              Fails(OY_IO_ERROR, "UTF-16", "Save it as UTF-8"));
}

TEST(TextFile, AHashInsideQuotesIsNoComment) {
  EXPECT_THAT(loader::schema_lines("f(str a=\"\\\"#\", str b='#') # c\n \t\n # only\n\tg()"),
              ElementsAre(FieldsAre(1, "f(str a=\"\\\"#\", str b='#')"), FieldsAre(4, " g()")));
}

}  // namespace
}  // namespace opyard::test
