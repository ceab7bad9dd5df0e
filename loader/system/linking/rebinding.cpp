#include "loader/system/linking/rebinding.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <unordered_map>

namespace opyard::loader {
namespace {

// The relocations that store a symbol's address.
#if defined(__x86_64__)
constexpr uint32_t kCallSlot = R_X86_64_JUMP_SLOT;
constexpr uint32_t kAddressSlot = R_X86_64_GLOB_DAT;
constexpr uint32_t kPointerInData = R_X86_64_64;
#elif defined(__aarch64__)
constexpr uint32_t kCallSlot = R_AARCH64_JUMP_SLOT;
constexpr uint32_t kAddressSlot = R_AARCH64_GLOB_DAT;
constexpr uint32_t kPointerInData = R_AARCH64_ABS64;
#elif defined(__powerpc64__)
constexpr uint32_t kCallSlot = R_PPC64_JMP_SLOT;
constexpr uint32_t kAddressSlot = R_PPC64_GLOB_DAT;
constexpr uint32_t kPointerInData = R_PPC64_ADDR64;
#elif defined(__riscv)
constexpr uint32_t kCallSlot = R_RISCV_JUMP_SLOT;
constexpr uint32_t kAddressSlot = R_RISCV_64;
constexpr uint32_t kPointerInData = R_RISCV_64;
#else
#error "Name this processor's relocations here."
#endif

// The one that stores the module of a thread-local variable, whose offset is in the next word.
// Other processors' compilers use descriptors, which only the linker can make, or a biased offset.
#if defined(__x86_64__)
constexpr uint32_t kThreadModule = R_X86_64_DTPMOD64;
#else
constexpr uint32_t kThreadModule = UINT32_MAX;
#endif

// A place in a library that holds the address of a symbol.
struct Reference {
  const LoadedObject& object;
  const Elf64_Rela& relocation;
  const Elf64_Sym& symbol;
  const char* name;

  char* place() const { return object.at(relocation.r_offset); }

  bool is_thread_local() const { return ELF64_R_TYPE(relocation.r_info) == kThreadModule; }

  const char* target() const {
    const char* address = nullptr;
    std::memcpy(static_cast<void*>(&address), place(), sizeof address);
    return address != nullptr ? address - relocation.r_addend : nullptr;
  }

  void bind(const void* symbol_address) const {
    store(static_cast<const char*>(symbol_address) + relocation.r_addend);
  }

  template <class Contents>
  void store(const Contents& contents) const {
    const Elf64_Phdr* segment = object.segment_of(place());
    if (segment == nullptr || (segment->p_flags & PF_W) == 0) return;
    const PageRange relro = object.relro_pages();
    const bool is_protected = place() >= relro.begin && place() < relro.begin + relro.bytes;
    if (is_protected && mprotect(relro.begin, relro.bytes, PROT_READ | PROT_WRITE) != 0) return;
    std::memcpy(place(), static_cast<const void*>(&contents), sizeof contents);
    if (is_protected) mprotect(relro.begin, relro.bytes, PROT_READ);
  }
};

template <class Visit>
void for_each_reference(const LoadedObject& object, const Visit& visit) {
  const Elf64_Sym* symbols = object.symbols().data();
  const char* strings = object.strings();
  for (const auto table :
       {object.relocations(DT_RELA, DT_RELASZ), object.relocations(DT_JMPREL, DT_PLTRELSZ)}) {
    for (const Elf64_Rela& relocation : table) {
      const uint32_t type = ELF64_R_TYPE(relocation.r_info);
      if (type != kCallSlot && type != kAddressSlot && type != kPointerInData &&
          type != kThreadModule)
        continue;
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      visit(Reference{object, relocation, symbol, strings + symbol.st_name});
    }
  }
}

bool lies_in(std::span<const LoadedObject> objects, const void* address) {
  return std::ranges::any_of(
      objects, [&](const LoadedObject& each) { return each.segment_of(address) != nullptr; });
}

using LibraryHandle = std::unique_ptr<void, int (*)(void*)>;

LibraryHandle handle_if_loaded(const char* name) {
  return {dlopen(name, RTLD_LAZY | RTLD_NOLOAD), dlclose};
}

class Rebinder {
 public:
  explicit Rebinder(const Rebinding& libraries) : libraries_(libraries) {
    for (const LoadedObject& object : libraries.fresh) add_definitions(object, false);
    for (const LoadedObject& object : libraries.earlier) add_definitions(object, true);
  }

  void consider(const Reference& reference) const {
    const auto found = definitions_.find(reference.name);
    if (found == definitions_.end()) return;
    const Definition& own = found->second;
    if (!reference.is_thread_local()) {
      if (is_interposed(reference, own)) reference.bind(own.address());
    } else if (is_thread_variable_interposed(reference, own)) {
      reference.store(std::array{own.object->thread_module(), own.symbol->st_value});
    }
  }

 private:
  struct Definition {
    const LoadedObject* object;
    const Elf64_Sym* symbol;
    bool is_in_earlier = false;

    const void* address() const {
      char* start = object->at(symbol->st_value);
      if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC) return start;
      return reinterpret_cast<void* (*)(uint64_t)>(start)(getauxval(AT_HWCAP));
    }
  };

  // Of several versions of a symbol, only the default one.
  void add_definitions(const LoadedObject& object, bool is_earlier) {
    const std::span<const Elf64_Sym> symbols = object.symbols();
    const char* strings = object.strings();
    const Elf64_Versym* versions = object.symbol_versions();
    for (size_t i = 0; i < symbols.size(); ++i) {
      const Elf64_Sym& symbol = symbols[i];
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS ||
          ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ||
          (versions != nullptr && (versions[i] & 0x8000U) != 0)) {
        continue;
      }
      const auto [place, is_new] =
          definitions_.try_emplace(strings + symbol.st_name, Definition{&object, &symbol});
      place->second.is_in_earlier |= is_earlier;
    }
  }

  bool is_own(const void* address) const {
    return lies_in(libraries_.fresh, address) || lies_in(libraries_.earlier, address);
  }

  bool is_interposed(const Reference& reference, const Definition& own) const {
    const bool is_unbound =
        libraries_.is_lazy && ELF64_R_TYPE(reference.relocation.r_info) == kCallSlot;
    const void* target = is_unbound ? dlsym(program_.get(), reference.name) : reference.target();
    if (target == nullptr || is_own(target)) return false;
    // The linker moves a variable into the program that uses it, and its library follows.
    if (ELF64_ST_TYPE(own.symbol->st_info) == STT_OBJECT &&
        lies_in(libraries_.programs, own.address())) {
      return false;
    }
    if (ELF64_ST_BIND(own.symbol->st_info) == STB_GLOBAL) {
      if (target != dlsym(program_.get(), reference.name)) return false;
    } else if (own.is_in_earlier || !lies_in(libraries_.rivals, target)) {
      return false;  // an inline variable must be the one that the library itself uses
    }
    return !is_from_runtime(reference.name);
  }

  bool is_thread_variable_interposed(const Reference& reference, const Definition& own) const {
    size_t module = 0;
    std::memcpy(&module, reference.place(), sizeof module);
    const auto is_in = [&](std::span<const LoadedObject> objects) {
      return std::ranges::count(objects, module, &LoadedObject::thread_module) > 0;
    };
    if (module == 0 || ELF64_ST_TYPE(own.symbol->st_info) != STT_TLS || is_in(libraries_.fresh) ||
        is_in(libraries_.earlier) || std::ranges::count(libraries_.programs, *own.object) > 0) {
      return false;
    }
    const bool is_inline = ELF64_ST_BIND(own.symbol->st_info) != STB_GLOBAL;
    if (is_inline && (own.is_in_earlier || !is_in(libraries_.rivals))) return false;
    return !is_from_runtime(reference.name);
  }

  bool is_from_runtime(const char* name) const {
    const auto defines_it = [&](const LibraryHandle& runtime) {
      return runtime != nullptr && dlsym(runtime.get(), name) != nullptr;
    };
    return defines_it(c_runtime_) || defines_it(cxx_runtime_);
  }

  const Rebinding& libraries_;
  std::unordered_map<std::string_view, Definition> definitions_;
  LibraryHandle program_ = handle_if_loaded(nullptr);
  LibraryHandle c_runtime_ = handle_if_loaded("libc.so.6");
  LibraryHandle cxx_runtime_ = handle_if_loaded("libstdc++.so.6");
};

}  // namespace

void prefer_own_symbols(const Rebinding& libraries) {
  const Rebinder rebinder(libraries);
  for (const LoadedObject& object : libraries.fresh) {
    for_each_reference(object, [&](const Reference& each) { rebinder.consider(each); });
  }
}

void redirect_import(const LoadedObject& object, std::string_view name, void* function) {
  for_each_reference(object, [&](const Reference& each) {
    if (each.symbol.st_shndx == SHN_UNDEF && each.name == name) each.bind(function);
  });
}

}  // namespace opyard::loader
