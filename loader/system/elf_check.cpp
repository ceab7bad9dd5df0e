#include "loader/system/elf_check.hpp"

#include <elf.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <vector>

#include "core/support/fail.hpp"

// The linker's name for the header of the binary that this code is part of.
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr __ehdr_start;

namespace opyard::loader {
namespace {

using core::fail;
using namespace std::string_view_literals;

static_assert(sizeof(void*) == 8, "only 64-bit ELF is read");

constexpr uint64_t kMaxTableBytes = uint64_t{256} << 20U;
constexpr uint64_t kMaxChain = 100'000;  // linkers aim at a few symbols for each
constexpr size_t kLongestNameCompared = 1024;
constexpr uint64_t kLongestSearchPath = 32768;

std::string read_table(const InputFile& file, uint64_t offset, uint64_t bytes) {
  file.require(offset, bytes);
  if (bytes <= kMaxTableBytes) return file.read(offset, bytes);
  fail(OY_PLUGIN_FAILED,
       "one of its ELF tables has {} bytes, and the limit is {} MiB. If the file is not damaged, "
       "export fewer symbols with -fvisibility=hidden.",
       bytes, kMaxTableBytes >> 20U);
}

template <class T>
std::vector<T> read_array(const InputFile& file, uint64_t offset, uint64_t count) {
  const std::string bytes = read_table(file, offset, count * sizeof(T));
  std::vector<T> items(count);
  if (count > 0) std::memcpy(items.data(), bytes.data(), bytes.size());
  return items;
}

template <class T>
T read_one(const InputFile& file, uint64_t offset) {
  return read_array<T>(file, offset, 1).front();
}

[[noreturn]] void fail_damaged(std::string_view how) {
  fail(OY_PLUGIN_FAILED, "the file is damaged: {}. Copy or build it again.", how);
}

struct ForeignFormat {
  std::string_view magic;
  std::string_view what;
  std::string_view advice;
};

constexpr std::string_view kLinkShared = "Link its objects with -shared.";
constexpr std::string_view kGetLinuxBuild = "Get the plugin's Linux build.";
constexpr std::string_view kUnpack = "Unpack it, and name the .so file inside.";
constexpr ForeignFormat kForeignFormats[] = {
    {"!<arch>\n", "a static archive", kLinkShared},
    {"!<thin>\n", "a static archive", kLinkShared},
    {"version https://git-lfs", "a Git LFS pointer", "Fetch the real file with `git lfs pull`."},
    {"MZ", "a Windows DLL or program", kGetLinuxBuild},
    {"\xCF\xFA\xED\xFE", "a macOS (Mach-O) binary", kGetLinuxBuild},
    {"\xCE\xFA\xED\xFE", "a macOS (Mach-O) binary", kGetLinuxBuild},
    {"\xCA\xFE\xBA\xBE", "a macOS (Mach-O) binary", kGetLinuxBuild},
    {"\x1F\x8B", "a gzip archive", kUnpack},
    {"PK\x03\x04", "a zip archive", kUnpack},
};

[[noreturn]] void fail_not_elf(std::string_view start) {
  const auto refuse = [](std::string_view what, std::string_view advice) {
    fail(OY_PLUGIN_FAILED, "it is {}, not an ELF shared library. {}", what, advice);
  };
  for (const ForeignFormat& format : kForeignFormats) {
    if (start.starts_with(format.magic)) refuse(format.what, format.advice);
  }
  const auto printable = [](unsigned char c) { return c >= ' ' || (c >= '\t' && c <= '\r'); };
  if (std::all_of(start.begin(), start.end(), printable)) {
    for (const std::string_view sign : {"GNU ld script"sv, "INPUT("sv, "INPUT ("sv, "GROUP ("sv}) {
      if (start.find(sign) == std::string_view::npos) continue;
      refuse("a linker script", "Name the library that it refers to.");
    }
    refuse("a text file", "Name the compiled plugin, which `cc -shared -fPIC` makes.");
  }
  fail(OY_PLUGIN_FAILED, "it is not an ELF shared library. Check the path, or copy it again.");
}

std::string processor_name(uint16_t machine) {
  constexpr std::pair<uint16_t, std::string_view> kNames[] = {
      {EM_386, "x86"},     {EM_X86_64, "x86-64"},   {EM_ARM, "Arm"},      {EM_AARCH64, "AArch64"},
      {EM_PPC, "PowerPC"}, {EM_PPC64, "PowerPC64"}, {EM_RISCV, "RISC-V"}, {EM_S390, "s390"},
      {EM_MIPS, "MIPS"},   {EM_CUDA, "NVIDIA GPUs"}};
  for (const auto& [number, name] : kNames) {
    if (number == machine) return std::string(name);
  }
  return fmt::format("ELF machine {}", machine);
}

// Reads only the fields that lie at the same place in 32-bit and 64-bit headers.
std::string describe_target(const Elf64_Ehdr& header) {
  const bool big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
  const bool swapped = big_endian != (std::endian::native == std::endian::big);
  return fmt::format(
      "{} ({}-bit{})", processor_name(swapped ? std::rotl(header.e_machine, 8) : header.e_machine),
      header.e_ident[EI_CLASS] == ELFCLASS32 ? 32 : 64, big_endian ? ", big-endian" : "");
}

void check_target(const Elf64_Ehdr& header) {
  const auto is_one_or_two = [&](int field) {
    return header.e_ident[field] == 1 || header.e_ident[field] == 2;
  };
  if (!is_one_or_two(EI_CLASS) || !is_one_or_two(EI_DATA)) {
    fail_damaged("its ELF header names no word size or byte order");
  }
  const std::string theirs = describe_target(header);
  const std::string ours = describe_target(__ehdr_start);
  if (theirs == ours) return;
  fail(OY_PLUGIN_FAILED,
       "it was built for another processor, {}, and this opyard runs on {}. "
       "Get the plugin's build for this one.",
       theirs, ours);
}

[[noreturn]] void fail_not_shared(std::string_view what) {
  fail(OY_PLUGIN_FAILED, "it is {}, not a shared library. Build it with -shared -fPIC.", what);
}

// The file as the dynamic linker sees it: by its segments, since sections may be stripped.
class Image {
 public:
  explicit Image(const InputFile& file) : file_(file) {
    const auto header = read_one<Elf64_Ehdr>(file, 0);
    if (header.e_phentsize != sizeof(Elf64_Phdr)) fail_damaged("its segment table is malformed");
    // Linkers put the section table last, so it gives the length of the whole file.
    file.require(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize);
    segments_ = read_array<Elf64_Phdr>(file, header.e_phoff, header.e_phnum);
    Elf64_Phdr dynamic{};
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_filesz == 0) continue;
      file.require(segment.p_offset, segment.p_filesz);
      if (segment.p_type == PT_DYNAMIC) dynamic = segment;
    }
    dynamic_ = read_array<Elf64_Dyn>(file, dynamic.p_offset, dynamic.p_filesz / sizeof(Elf64_Dyn));
    if (!dynamic_value(DT_SYMTAB)) {
      fail(OY_PLUGIN_FAILED,
           "it has no dynamic symbol table, so it is damaged or holds only debugging information. "
           "Name the library itself, or build it again.");
    }
  }

  std::optional<uint64_t> dynamic_value(int64_t tag) const {
    for (const Elf64_Dyn& entry : dynamic_) {
      if (entry.d_tag == DT_NULL) break;
      if (entry.d_tag == tag) return entry.d_un.d_val;
    }
    return std::nullopt;
  }

  std::string string_table() const {
    return read_table(file_, table_offset(DT_STRTAB), required_value(DT_STRSZ));
  }

  std::vector<std::string> dynamic_strings(int64_t tag) const {
    std::vector<std::string> texts;
    for (const Elf64_Dyn& entry : dynamic_) {
      if (entry.d_tag == DT_NULL) break;
      if (entry.d_tag != tag) continue;
      const uint64_t size = required_value(DT_STRSZ);
      if (entry.d_un.d_val >= size) fail_damaged("its dynamic section points outside its strings");
      const std::string bytes = file_.read(table_offset(DT_STRTAB) + entry.d_un.d_val,
                                           std::min(size - entry.d_un.d_val, kLongestSearchPath));
      texts.push_back(bytes.substr(0, bytes.find('\0')));
    }
    return texts;
  }

  // Views, and of a long name only the start: any number of symbols can share one.
  std::vector<std::string_view> exported_names(std::string_view strings) const {
    std::vector<std::string_view> names;
    for (const auto& symbol :
         read_array<Elf64_Sym>(file_, table_offset(DT_SYMTAB), symbol_count())) {
      if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) == STB_LOCAL) continue;
      if (symbol.st_name >= strings.size()) fail_damaged("a symbol has no name");
      const std::string_view name = strings.substr(symbol.st_name, kLongestNameCompared);
      names.push_back(name.substr(0, name.find('\0')));
    }
    return names;
  }

 private:
  uint64_t required_value(int64_t tag) const {
    const auto value = dynamic_value(tag);
    if (!value) fail_damaged("its dynamic section is incomplete");
    return *value;
  }

  uint64_t table_offset(int64_t tag) const {
    const uint64_t address = required_value(tag);
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_LOAD && address >= segment.p_vaddr &&
          address - segment.p_vaddr < segment.p_filesz) {
        return segment.p_offset + (address - segment.p_vaddr);
      }
    }
    fail_damaged("its dynamic section points outside the file");
  }

  // Only the hash tables record how many symbols there are.
  uint64_t symbol_count() const {
    if (!dynamic_value(DT_GNU_HASH))
      return read_array<uint32_t>(file_, table_offset(DT_HASH), 2)[1];
    struct GnuHash {
      uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
    };
    const uint64_t start = table_offset(DT_GNU_HASH);
    const auto table = read_one<GnuHash>(file_, start);
    const uint64_t buckets = start + sizeof(table) + (table.bloom_words * sizeof(uint64_t));
    const uint64_t chains = buckets + (table.bucket_count * sizeof(uint32_t));
    uint64_t last = 0;
    for (const uint32_t first : read_array<uint32_t>(file_, buckets, table.bucket_count)) {
      last = std::max<uint64_t>(last, first);
    }
    if (last == 0 || last < table.first_symbol) return 0;
    const auto ends_chain = [&](uint64_t symbol) {
      const uint64_t offset = chains + ((symbol - table.first_symbol) * sizeof(uint32_t));
      return (read_one<uint32_t>(file_, offset) & 1) != 0;
    };
    for (const uint64_t first = last; !ends_chain(last); ++last) {
      if (last - first == kMaxChain) fail_damaged("a chain of its hash table does not end");
    }
    return last + 1;
  }

  const InputFile& file_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Dyn> dynamic_;
};

// The symbol itself, else a C++ name for it, else nothing.
std::string exported_spelling(const InputFile& file, std::string_view symbol) {
  const Image image(file);
  const std::string strings = image.string_table();
  const std::vector<std::string_view> names = image.exported_names(strings);
  if (std::find(names.begin(), names.end(), symbol) != names.end()) return std::string(symbol);
  const std::string mangled = fmt::format("{}{}", symbol.size(), symbol);
  for (const std::string_view name : names) {
    if (name.starts_with("_Z") && name.find(mangled) != std::string::npos) return std::string(name);
  }
  return "";
}

}  // namespace

void check_shared_object(const InputFile& file) {
  const std::string start = file.read(0, std::min<uint64_t>(file.size(), 256));
  if (!std::string_view(ELFMAG).starts_with(start.substr(0, SELFMAG))) fail_not_elf(start);
  const auto header = read_one<Elf64_Ehdr>(file, 0);
  check_target(header);
  if (header.e_type == ET_REL) fail_not_shared("an object file");
  if (header.e_type == ET_EXEC) fail_not_shared("an executable");
  if (header.e_type != ET_DYN) fail_not_shared("a core dump or another kind of ELF file");
  if ((Image(file).dynamic_value(DT_FLAGS_1).value_or(0) & DF_1_PIE) != 0) {
    fail_not_shared("an executable");
  }
}

void check_exports(const InputFile& file, std::string_view symbol) {
  const std::string name = exported_spelling(file, symbol);
  if (name == symbol) return;
  if (!name.empty()) {
    fail(OY_PLUGIN_FAILED,
         "it does not export {}, only the C++ name {}. Declare the function extern \"C\".", symbol,
         name);
  }
  fail(OY_PLUGIN_FAILED,
       "it is not an opyard plugin: it does not export {}. If it is meant to be one, define that "
       "function with OY_EXPORT. If it is a library that no plugin links or names, move it out of "
       "plugin_dirs.",
       symbol);
}

bool exports_name(const InputFile& file, std::string_view symbol) {
  return !exported_spelling(file, symbol).empty();
}

bool may_import(const InputFile& file, std::string_view symbol) {
  return Image(file).string_table().find(std::string(symbol) + '\0') != std::string::npos;
}

bool is_for_another_processor(const std::filesystem::path& path) {
  try {
    const auto header = read_one<Elf64_Ehdr>(InputFile(path), 0);
    return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
           describe_target(header) != describe_target(__ehdr_start);
  } catch (const Error&) {
    return false;
  }
}

const Elf64_Ehdr& own_elf_header() { return __ehdr_start; }

LinkInfo read_link_info(const InputFile& file) {
  const Image image(file);
  LinkInfo info{.needed = image.dynamic_strings(DT_NEEDED)};
  for (std::string& text : image.dynamic_strings(DT_SONAME)) info.soname = std::move(text);
  for (std::string& text : image.dynamic_strings(DT_RPATH)) info.rpath = std::move(text);
  for (std::string& text : image.dynamic_strings(DT_RUNPATH)) info.runpath = std::move(text);
  return info;
}

}  // namespace opyard::loader
