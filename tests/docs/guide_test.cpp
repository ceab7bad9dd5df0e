// Follows the guides in docs/ by their code blocks:
//   sh    is run, and must succeed, unless it ends in the comment "# fails"
//   text  has lines that the last sh block printed, in which "..." stands for anything
//   diff  is applied to the plugin's source
//   cpp, cmake  are saved under the name in their first line
//   yaml  configures a CI service, and is passed over
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <span>
#include <sstream>

#include "tests/cli/new/fixture.hpp"

namespace opyard::test {
namespace {

namespace fs = std::filesystem;

struct Block {
  std::string language;
  std::string text;
};

std::vector<Block> code_blocks(const std::string& page) {
  std::vector<Block> blocks;
  std::istringstream lines(page);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("```")) continue;
    blocks.push_back({line.substr(3), ""});
    while (std::getline(lines, line) && line != "```") blocks.back().text += line + '\n';
  }
  return blocks;
}

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  parts.emplace_back(text);
  return parts;
}

bool fits(const std::string& pattern, const std::string& line) {
  size_t position = 0;
  for (const std::string& part : split(pattern, "...")) position = line.find(part, position);
  return position != std::string::npos;
}

void expect_shown(const std::string& excerpt, const std::string& output) {
  const std::vector<std::string> printed = split(output, "\n");
  for (const std::string& shown : split(excerpt, "\n")) {
    EXPECT_TRUE(std::ranges::any_of(printed, [&](const auto& line) { return fits(shown, line); }))
        << "the guide shows\n"
        << shown << "\nbut got\n"
        << output;
  }
}

void apply_diff(const std::string& diff, const fs::path& file) {
  std::string source = read_file(file);
  for (const std::string& hunk : split(diff, "@@\n")) {
    std::string before;
    std::string after;
    for (const std::string& line : split(hunk, "\n")) {
      if (line.empty()) continue;
      if (line.front() != '+') before += line.substr(1) + '\n';
      if (line.front() != '-') after += line.substr(1) + '\n';
    }
    const size_t position = source.find(before);
    ASSERT_NE(position, std::string::npos) << file << " lacks\n" << before;
    source.replace(position, before.size(), after);
  }
  std::ofstream(file) << source;
}

class Guide : public KitTest {
 protected:
  // Not a TempDir: $(pkg-config ...) cannot carry a path with a space through the shell.
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "opyard-guide-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    home = pattern;
    folder.write("shell_state", "");
    fs::create_directory(folder.path() / "build");
    fs::create_directory_symlink(build_dir(), folder.path() / "build/release");
  }
  void TearDown() override { fs::remove_all(home); }

  // As if typed into one terminal: variables and the working directory carry over.
  std::string type(const std::string& commands) const {
    const Outcome outcome = run(
        fmt::format("exec 2>&1; export HOME={0}; . {1}\n"
                    "save() {{ export -p; echo \"cd '$PWD'\"; }} >{1}; trap save EXIT; set -e\n{2}",
                    shell_word(home), shell_word(folder.path() / "shell_state"), commands));
    EXPECT_EQ(outcome.status, commands.ends_with("# fails\n") ? 1 : 0) << commands << outcome;
    return outcome.out;
  }

  void follow(std::span<const Block> blocks) const {
    std::string output;
    for (const auto& [language, text] : blocks) {
      if (HasFailure()) return;
      if (language == "sh") {
        output = type(text);
      } else if (language == "diff") {
        apply_diff(text, home / "acme/plugin.c");
      } else if (language == "cpp" || language == "cmake") {
        type(fmt::format("cat >{} <<'END'\n{}END\n", split(split(text, "\n")[0], " ")[1], text));
      } else if (language != "yaml") {
        ASSERT_EQ(language, "text");
        expect_shown(text, output);
      }
    }
  }

  fs::path home;
};

TEST_F(Guide, ItsStepsWorkWithAnInstalledTreeThatWasMoved) {
  const std::vector<Block> blocks = code_blocks(read_file(source_dir() / "docs/vendor_guide.md"));
  ASSERT_GT(blocks.size(), 10);

  // The first block installs from a checkout. It does so for another user, whose tree then moves.
  fs::create_directory_symlink(source_dir() / "tests", folder.path() / "tests");
  must_run("export HOME=$PWD\n" + blocks.front().text + "mv opyard " + shell_word(home));

  follow(std::span(blocks).subspan(1));
}

TEST_F(Guide, ThePlatformEngineersStepsWork) {
  const std::vector<Block> blocks = code_blocks(read_file(source_dir() / "docs/platform_guide.md"));
  ASSERT_GT(blocks.size(), 10);
  fs::create_directory_symlink(source_dir() / "plugin_api", folder.path() / "plugin_api");
  follow(blocks);
}

TEST_F(Guide, TheStepsForADelegateWork) {
  const std::string page = read_file(source_dir() / "docs/delegates.md");
  const std::vector<Block> blocks = code_blocks(page.substr(0, page.find("\n## What a delegate")));
  ASSERT_GT(blocks.size(), 8);
  fs::create_directory_symlink(source_dir() / "tests", folder.path() / "tests");
  follow(blocks);
}

TEST_F(Guide, TheEmbeddersStepsWork) {
  // The tutorial ends where the reference starts, whose examples tests/docs builds and runs.
  const std::string page = read_file(source_dir() / "docs/embedder_guide.md");
  const size_t reference = page.find("\n## API reference\n");
  ASSERT_NE(reference, std::string::npos);
  const std::vector<Block> blocks = code_blocks(page.substr(0, reference));
  ASSERT_GT(blocks.size(), 5);
  fs::create_directory_symlink(source_dir() / "tests", folder.path() / "tests");
  follow(blocks);
}

}  // namespace
}  // namespace opyard::test
