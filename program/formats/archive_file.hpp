// The file of an archive, opened once, or its bytes in memory. A file is read with pread(), so that
// whatever is done to it meanwhile gives at most an error.
#pragma once

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "loader/system/descriptor.hpp"
#include "program/formats/shared_bytes.hpp"

namespace opyard::loader {

inline constexpr std::string_view kHowToExport =
    "Export the PyTorch model with torch.export.export(), and write it with torch.export.save().";

// A file's content that a caller has lent.
class LentBytes {
 public:
  explicit LentBytes(std::string_view bytes) : bytes_(bytes) {}

  std::string_view bytes() const { return bytes_; }
  // Ends the loan. Nobody may be reading.
  void keep_a_copy() { bytes_ = copy_.assign(bytes_); }

 private:
  std::string_view bytes_;
  std::string copy_;
};

// Every failure throws OY_IO_ERROR, with a message that starts with the path. Safe on any thread.
class ArchiveFile {
 public:
  explicit ArchiveFile(std::filesystem::path path);
  // It cannot be mapped.
  explicit ArchiveFile(std::shared_ptr<const LentBytes> memory);

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return size_; }

  // As pread(), but short only at the end of the file.
  int64_t try_to_read(uint64_t offset, std::span<char> buffer) const noexcept;
  void read(uint64_t offset, std::span<char> buffer) const;
  // Up to `count` bytes.
  std::string text_at(uint64_t offset, uint64_t count) const;
  SharedBytes map() const;

  void require_unchanged() const;

  [[noreturn]] void refuse(std::string_view problem) const;
  // Adds the advice, or blames a write to the file if there has been one.
  [[noreturn]] void refuse_as_damaged(std::string_view problem) const;
  [[noreturn]] void refuse_with_errno(int error) const;

 private:
  [[noreturn]] void refuse_folder() const;

  std::filesystem::path path_;
  Descriptor descriptor_;
  std::shared_ptr<const LentBytes> memory_;  // in the place of the descriptor
  uint64_t size_ = 0;
  timespec modified_{};
};

}  // namespace opyard::loader
