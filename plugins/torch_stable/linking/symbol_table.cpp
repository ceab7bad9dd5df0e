#include "torch_stable/linking/symbol_table.hpp"

#include <cstdint>
#include <set>
#include <utility>

namespace opyard::torch_stable {
namespace {

std::set<uint64_t> relocated_symbols(const ElfFile& elf) {
  std::set<uint64_t> indices;
  for (const auto& [table, size] : {std::pair(DT_RELA, DT_RELASZ), {DT_JMPREL, DT_PLTRELSZ}}) {
    const uint64_t count = elf.value_of(size).value_or(0) / sizeof(Elf64_Rela);
    if (count == 0 || !elf.value_of(table)) continue;
    for (const auto& each : elf.file.read<Elf64_Rela>(elf.offset_of(*elf.value_of(table)), count)) {
      indices.insert(ELF64_R_SYM(each.r_info));
    }
  }
  return indices;
}

uint64_t table_offset(const ElfFile& elf) { return elf.offset_of(*elf.value_of(DT_SYMTAB)); }

}  // namespace

// The linker looks nothing up for a local symbol, and adds nothing to an absolute one.
void SymbolUse::bind_to(const void* address) const {
  symbol_->st_info = ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE);
  symbol_->st_other = STV_HIDDEN;
  symbol_->st_shndx = SHN_ABS;
  symbol_->st_value = reinterpret_cast<uintptr_t>(address);
}

// Of a unique symbol, the whole process would share one.
void SymbolUse::bind_to_own() const {
  if (ELF64_ST_BIND(symbol_->st_info) == STB_GNU_UNIQUE) {
    symbol_->st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol_->st_info));
  }
  if (ELF64_ST_VISIBILITY(symbol_->st_other) == STV_DEFAULT) symbol_->st_other |= STV_PROTECTED;
}

// Nothing records the length of the table, but only the relocations' symbols matter.
SymbolTable::SymbolTable(const ElfFile& elf) : elf_(elf) {
  const std::set<uint64_t> used = relocated_symbols(elf);
  if (used.empty()) return;
  symbols_ = elf.file.read<Elf64_Sym>(table_offset(elf), *used.rbegin() + 1);
  for (const uint64_t index : used) {
    Elf64_Sym& symbol = symbols_[index];
    if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL) continue;
    uses_.emplace_back(elf.text_at(symbol.st_name), symbol);
  }
}

void SymbolTable::write() const { elf_.file.write(table_offset(elf_), symbols_); }

}  // namespace opyard::torch_stable
