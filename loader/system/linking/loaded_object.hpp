// A library as the dynamic linker has mapped it, read from memory.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace opyard::loader {

// Whole pages.
struct PageRange {
  char* begin = nullptr;
  size_t bytes = 0;
};

// Its functions need the library to stay loaded, as it does while the linker is locked.
class LoadedObject {
 public:
  LoadedObject(link_map* map, std::span<const Elf64_Phdr> segments);

  bool operator==(const LoadedObject& other) const {
    return map_ == other.map_ && dynamic_ == other.dynamic_;
  }

  link_map* map() const { return map_; }
  std::string_view path() const { return map_->l_name; }
  std::string_view soname() const;  // empty if it has none
  size_t thread_module() const;     // the number of its thread-local variables' block, or 0
  std::span<const Elf64_Phdr> segments() const { return segments_; }

  char* at(uint64_t offset) const;
  // Null if the address is not in this library.
  const Elf64_Phdr* segment_of(const void* address) const;
  PageRange pages_from_file(const Elf64_Phdr& segment) const;
  // Those that the linker made read-only after it had relocated them.
  PageRange relro_pages() const;

  // Null if the dynamic section has no such entry.
  const Elf64_Dyn* entry(int64_t tag) const;
  std::span<const Elf64_Sym> symbols() const;
  const Elf64_Versym* symbol_versions() const;  // null if it has none
  const char* strings() const;
  // For DT_RELA with DT_RELASZ, or DT_JMPREL with DT_PLTRELSZ.
  std::span<const Elf64_Rela> relocations(int64_t tag, int64_t size_tag) const;

 private:
  friend class RollCall;

  template <class T>
  const T* table(int64_t tag) const;
  size_t symbol_count() const;

  link_map* map_;
  const Elf64_Dyn* dynamic_;
  uint64_t path_hash_;  // a later library may get both of those addresses
  std::span<const Elf64_Phdr> segments_;
};

// Tells which libraries are still loaded. None may be unloaded while it lives. Each search goes on
// from the last, so that asking in the order of loading takes one pass, however many editions of
// plugins have piled up.
class RollCall {
 public:
  bool is_loaded(const LoadedObject& object) noexcept;

 private:
  const link_map* last_ = nullptr;
};

// In the order of their loading.
std::vector<LoadedObject> loaded_objects();

}  // namespace opyard::loader
