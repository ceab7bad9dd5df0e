// Small shared libraries, compiled while a test runs.
#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "tests/support/files.hpp"
#include "tests/support/shell.hpp"

namespace opyard::test {

// From C. It finds the libraries beside it, and its soname is the
// name of its file. The compiler runs in that file's folder, so the flags can name those libraries.
inline std::filesystem::path compile_library(const TempDir& dir, const std::filesystem::path& name,
                                             std::string_view source, std::string_view flags = "") {
  const std::filesystem::path file = dir.path() / name;
  const std::filesystem::path text = dir.write(name.string() + ".c", source);
  const Outcome outcome = run_shell(
      fmt::format("cc -shared -fPIC -w -I{0} -Wl,-soname,{1},-rpath,'$ORIGIN',--no-as-needed {1}.c "
                  "-o {1} {2}",
                  shell_word(source_dir() / "plugin_api/include"), name.filename().string(), flags),
      file.parent_path());
  EXPECT_EQ(outcome.status, 0) << outcome;
  std::filesystem::remove(text);
  return file;
}

// As cp does: the file is emptied, and keeps its inode.
inline void copy_over(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::filesystem::copy_file(from, to, std::filesystem::copy_options::overwrite_existing);
}

}  // namespace opyard::test
