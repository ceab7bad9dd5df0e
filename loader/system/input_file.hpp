// A plugin's file, opened once so that every check looks at the same one.
#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "loader/system/descriptor.hpp"

namespace opyard::loader {

// Equal for all the names of one file.
struct FileId {
  uint64_t device = 0;
  uint64_t inode = 0;

  auto operator<=>(const FileId&) const = default;
};

// Equal for as long as nobody writes to the file, or changes its links or permissions.
struct FileVersion {
  FileId id;
  uint64_t size = 0;
  int64_t modified_seconds = 0;
  int64_t modified_nanoseconds = 0;
  // Unlike the time above, `cp -p` cannot set this one.
  int64_t changed_seconds = 0;
  int64_t changed_nanoseconds = 0;

  bool operator==(const FileVersion&) const = default;
};

// Both follow symbolic links, and give nothing where there is no file.
std::optional<FileVersion> file_version(const std::filesystem::path& path);
std::optional<FileId> file_id(const std::filesystem::path& path);

// Failures are thrown as OY_PLUGIN_FAILED, worded as for SharedLibrary.
class InputFile {
 public:
  // Takes only a regular file that is not empty.
  explicit InputFile(const std::filesystem::path& path);

  const FileVersion& version() const { return version_; }
  uint64_t size() const { return version_.size; }

  // Calls the file truncated unless it holds this range.
  void require(uint64_t offset, uint64_t count) const;

  std::string read(uint64_t offset, uint64_t count) const;

 private:
  Descriptor descriptor_;
  FileVersion version_;
};

}  // namespace opyard::loader
