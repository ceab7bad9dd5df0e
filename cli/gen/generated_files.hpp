// Writes a generator's files. Each starts with a checksum of the rest, which shows an edit.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace opyard::cli::gen {

struct GeneratedFile {
  std::string name;
  std::string text;
  bool was_changed = false;  // set by write_files()
};

// Leaves a file that would not change untouched, so that nothing is rebuilt for it. Unless `force`
// is set, it writes none if any would replace someone's work. Throws OY_IO_ERROR.
void write_files(const std::filesystem::path& folder, std::vector<GeneratedFile>& files,
                 bool force);

}  // namespace opyard::cli::gen
