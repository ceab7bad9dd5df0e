// What libzip does for an archive: it reads the directory, and unpacks compressed members.
#pragma once

#include <zip.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "program/formats/archive_file.hpp"

namespace opyard::loader {

// Safe on any thread.
class ZipReader {
 public:
  // `file` must outlive it.
  explicit ZipReader(const ArchiveFile& file);
  ~ZipReader();
  ZipReader(const ZipReader&) = delete;
  ZipReader& operator=(const ZipReader&) = delete;

  // False if the file has no sound directory, and then nothing else may be called.
  bool is_open() const { return archive_ != nullptr; }

  uint64_t member_count() const;
  std::optional<zip_stat_t> describe(uint64_t member) const;
  bool can_unpack(const zip_stat_t& member) const;

  // Where in the file the data of a stored member starts. Nothing if it is empty or damaged.
  std::optional<uint64_t> locate(uint64_t member) const;
  // False unless the member has just so many bytes. Its checksum is left to the caller.
  bool unpack(uint64_t member, std::span<char> into) const;

 private:
  struct Source;

  std::unique_ptr<Source> source_;
  zip_t* archive_ = nullptr;
  mutable std::mutex mutex_;
};

}  // namespace opyard::loader
