// A zip file, mapped into memory.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace opyard::loader {

// Read-only, and valid for as long as `owner`.
struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// Every failure throws OY_IO_ERROR, with a message that starts with the path.
class Archive {
 public:
  struct Member {
    uint64_t offset = 0;  // of its data
    uint64_t stored_size = 0;
    uint64_t size = 0;
    uint32_t checksum = 0;
    bool is_deflated = false;
  };

  explicit Archive(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  const std::map<std::string, Member, std::less<>>& members() const { return members_; }

  // Where it lies in the file, untouched, unless it is compressed or not aligned for a tensor.
  SharedBytes map(const std::string& name) const;
  bool lies_in_file(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(file_.bytes.data()) <
           file_.bytes.size();
  }
  // For what is read once: its checksum is tested, and its pages leave memory with the owner.
  SharedBytes read(const std::string& name) const;

  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  void map_file();
  void list_members();
  const Member& find(const std::string& name) const;
  SharedBytes unpack(const std::string& name, const Member& member) const;
  void verify(const std::string& name, const Member& member, std::string_view bytes) const;

  std::filesystem::path path_;
  SharedBytes file_;
  std::map<std::string, Member, std::less<>> members_;
};

}  // namespace opyard::loader
