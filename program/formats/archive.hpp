// A zip file, and the members in it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "program/formats/archive_file.hpp"
#include "program/formats/shared_bytes.hpp"

namespace opyard::loader {

enum class WeightMode : uint8_t { Owned, Mapped };

class ZipReader;

// Every failure throws OY_IO_ERROR, with a message that starts with the path. Safe on any thread.
class Archive {
 public:
  struct Member {
    uint64_t index = 0;
    uint64_t size = 0;
    uint32_t checksum = 0;
    bool is_compressed = false;
  };

  explicit Archive(std::filesystem::path path, WeightMode mode = WeightMode::Owned);
  explicit Archive(std::shared_ptr<const LentBytes> memory);
  ~Archive();
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  const std::filesystem::path& path() const { return file_.path(); }
  // Without folders, and without the files that macOS adds. A Windows separator has become "/".
  const std::map<std::string, Member, std::less<>>& members() const { return members_; }
  const Member& find(const std::string& name) const;

  // A copy, whose checksum has been tested.
  SharedBytes read(const std::string& name) const;

  bool maps(const Member& member) const { return mapping_.owner && !member.is_compressed; }
  // If it maps the member, and that is aligned for a tensor: where it lies in the file, untouched.
  // Otherwise as read().
  SharedBytes read_weight(const std::string& name) const;

  [[noreturn]] void refuse(std::string_view problem) const { file_.refuse(problem); }

 private:
  void open();
  void list_members();
  [[noreturn]] void refuse_unopened() const;
  void require_few_members(uint64_t count) const;

  ArchiveFile file_;
  std::unique_ptr<const ZipReader> zip_;
  std::map<std::string, Member, std::less<>> members_;
  SharedBytes mapping_;  // of the whole file, for WeightMode::Mapped
};

}  // namespace opyard::loader
