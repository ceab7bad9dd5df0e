// A file or a pipe, read once from start to end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "loader/system/descriptor.hpp"
#include "loader/system/file_kind.hpp"

namespace opyard::loader {

// Every failure throws OY_IO_ERROR, with a message that starts with the path.
class InputStream {
 public:
  explicit InputStream(std::filesystem::path path);

  // The bytes not yet read; a pipe cannot tell.
  std::optional<uint64_t> remaining() const { return remaining_; }

  // Returns how many bytes it read: fewer than asked only at the end of the file.
  size_t read_into(std::span<char> buffer);

  // Up to `count` bytes. Memory grows with what arrives, so `count` need not be trusted.
  std::string read(size_t count);

  // What the file is, which began with `start`. It may read on, but never waits for a pipe.
  std::optional<FileKind> kind(std::string start);

  // Refuses what could never be held, before an endless pipe or a sparse file delivers it.
  void require_memory(uint64_t bytes) const;

  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  [[noreturn]] void refuse_with_errno() const;

  std::filesystem::path path_;
  Descriptor descriptor_;
  std::optional<uint64_t> remaining_;
};

}  // namespace opyard::loader
