// A library's file, copied into memory and edited there before the dynamic linker sees it.
//
// The copy has no soname, does not ask for libtorch, and has its imports from libtorch already
// bound. So no library here stands in for libtorch, and a real one that is loaded before or after
// gets neither the copy nor its calls. PyTorch may load the same file for itself.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "torch_stable/linking/elf_file.hpp"
#include "torch_stable/linking/search.hpp"
#include "torch_stable/linking/symbol_table.hpp"

namespace opyard::torch_stable {

// A copy that the dynamic linker has loaded.
struct Mapping {
  // Null unless the library itself defines it.
  void* find(const char* symbol) const;

  std::string name;  // by which the linker knows it
  void* handle = nullptr;
  uintptr_t begin = 0;
  uintptr_t end = 0;
};

class PrivateCopy {
 public:
  // Throws unless the file still has that version.
  PrivateCopy(const File& original, const File::Version& version);
  PrivateCopy(const PrivateCopy&) = delete;
  PrivateCopy& operator=(const PrivateCopy&) = delete;

  std::span<const SymbolUse> symbols() const { return symbols_.uses(); }

  // With no `replacement`, the library is no longer needed.
  void replace_needed(const std::string& name, const std::string& replacement = {});
  void add_needed(std::string_view name);
  void set_search_path(const SearchPath& search_path);

  // Loads it for good, and runs its constructors. An exception from one of them is passed on.
  Mapping load() &&;

 private:
  uint64_t add_text(std::string_view text);
  void set_entry(int64_t tag, uint64_t value);
  void remove_entries(int64_t tag);
  void redirect_versions(const std::string& name, uint64_t to);
  void write_tables();
  void run_constructors(const Mapping& mapping) const;

  File file_;
  const ElfFile elf_;  // as it was before any edit
  std::vector<Elf64_Dyn> dynamic_;
  std::string strings_;
  SymbolTable symbols_;
};

// Whether the process has a library that answers to this name.
bool is_loaded(const std::string& name);

}  // namespace opyard::torch_stable
