// The symbols that a library's code and data refer to, and edits that decide what they mean.
#pragma once

#include <span>
#include <vector>

#include "torch_stable/linking/elf_file.hpp"

namespace opyard::torch_stable {

// A view of an entry of a SymbolTable.
class SymbolUse {
 public:
  SymbolUse(const char* name, Elf64_Sym& symbol) : name_(name), symbol_(&symbol) {}

  const char* name() const { return name_; }
  bool is_import() const { return symbol_->st_shndx == SHN_UNDEF; }
  // An import that may stay unbound, or a definition that other libraries may have too.
  bool is_weak() const { return ELF64_ST_BIND(symbol_->st_info) != STB_GLOBAL; }

  void bind_to(const void* address) const;
  // For a definition, which no other library of the process may then take the place of.
  void bind_to_own() const;

 private:
  const char* name_;
  Elf64_Sym* symbol_;
};

class SymbolTable {
 public:
  explicit SymbolTable(const ElfFile& elf);
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;

  std::span<const SymbolUse> uses() const { return uses_; }

  // Puts the edits in the file.
  void write() const;

 private:
  const ElfFile& elf_;
  std::vector<Elf64_Sym> symbols_;
  std::vector<SymbolUse> uses_;
};

}  // namespace opyard::torch_stable
