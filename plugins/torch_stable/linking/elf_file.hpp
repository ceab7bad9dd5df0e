// What the dynamic linker reads of a shared library. Failures are thrown as OY_PLUGIN_FAILED, with
// a reason that reads on from "cannot load the library X: ".
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace opyard::torch_stable {

class File {
 public:
  // Equal for as long as nobody writes to the file.
  using Version = std::array<int64_t, 7>;

  // Takes only a regular file.
  explicit File(const std::filesystem::path& path);
  explicit File(int descriptor) noexcept : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(other.release()) {}
  File& operator=(File&&) = delete;
  ~File();

  int descriptor() const noexcept { return descriptor_; }
  int release() noexcept { return std::exchange(descriptor_, -1); }
  uint64_t size() const;
  Version version() const;

  template <class T>
  std::vector<T> read(uint64_t offset, uint64_t count) const {
    require(offset, count, sizeof(T));
    std::vector<T> items(count);
    read_bytes(offset, std::as_writable_bytes(std::span(items)));
    return items;
  }

  template <class Items>
  void write(uint64_t offset, const Items& items) const {
    write_bytes(offset, std::as_bytes(std::span(items)));
  }

  // Calls the file truncated unless it holds that many items there.
  void require(uint64_t offset, uint64_t count, size_t item_size) const;

 private:
  void read_bytes(uint64_t offset, std::span<std::byte> bytes) const;
  void write_bytes(uint64_t offset, std::span<const std::byte> bytes) const;

  int descriptor_;
};

// A view of a file, which must outlive it.
struct ElfFile {
  // Refuses all but a whole shared library for this processor.
  explicit ElfFile(const File& file);

  // Of the first entry of the dynamic section that has this tag.
  std::optional<uint64_t> value_of(int64_t tag) const;
  std::vector<std::string> texts_of(int64_t tag) const;
  const char* text_at(uint64_t offset) const;
  // Where in the file the contents of an address are.
  uint64_t offset_of(uint64_t address) const;
  // The address that follows its last segment.
  uint64_t end_address() const;

  const File& file;
  Elf64_Ehdr header;
  std::vector<Elf64_Phdr> segments;
  std::vector<Elf64_Dyn> dynamic;  // without the DT_NULL that ends it
  std::string strings;
};

}  // namespace opyard::torch_stable
