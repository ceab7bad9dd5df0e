#include "torch_stable/linking/elf_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "common/fail.hpp"

// The linker defines it as the header of this plugin.
extern "C" __attribute__((visibility("hidden"))) const Elf64_Ehdr __ehdr_start;

namespace opyard::torch_stable {
namespace {

[[noreturn]] void refuse_damaged(const char* part) {
  common::fail(OY_PLUGIN_FAILED, "its {} is damaged. Install it again.", part);
}

struct stat status_of(int descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) throw std::system_error(errno, std::generic_category());
  return status;
}

Elf64_Ehdr read_header(const File& file) {
  if (file.size() < SELFMAG ||
      std::memcmp(file.read<char>(0, SELFMAG).data(), ELFMAG, SELFMAG) != 0) {
    common::fail(OY_PLUGIN_FAILED, "it is not an ELF file. List a shared library, which is a .so.");
  }
  const Elf64_Ehdr header = file.read<Elf64_Ehdr>(0, 1)[0];
  if (header.e_machine != __ehdr_start.e_machine ||
      std::memcmp(header.e_ident, __ehdr_start.e_ident, EI_VERSION) != 0) {
    common::fail(OY_PLUGIN_FAILED, "it is for another processor. Install the build for this one.");
  }
  if (header.e_type != ET_DYN || header.e_phentsize != sizeof(Elf64_Phdr)) {
    common::fail(OY_PLUGIN_FAILED, "it is not a shared library. Link it with -shared.");
  }
  return header;
}

}  // namespace

// Opening a pipe would wait for a writer.
File::File(const std::filesystem::path& path)
    : File(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) {
    const int code = errno;
    common::fail(OY_PLUGIN_FAILED, "{}. {}", std::generic_category().message(code),
                 code == ENOENT ? "Correct its path, which starts from the manifest's folder."
                                : "Check its path and its permissions.");
  }
  if (!S_ISREG(status_of(descriptor_).st_mode)) {
    common::fail(OY_PLUGIN_FAILED, "it is not a regular file. List the library's own file.");
  }
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

uint64_t File::size() const { return status_of(descriptor_).st_size; }

File::Version File::version() const {
  const struct stat status = status_of(descriptor_);
  return {static_cast<int64_t>(status.st_dev),
          static_cast<int64_t>(status.st_ino),
          status.st_size,
          status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec,
          status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec};
}

void File::require(uint64_t offset, uint64_t count, size_t item_size) const {
  const uint64_t bytes = size();
  if (offset > bytes || count > (bytes - offset) / item_size) {
    common::fail(OY_PLUGIN_FAILED, "it is truncated, at {} bytes. Install it again.", bytes);
  }
}

void File::read_bytes(uint64_t offset, std::span<std::byte> bytes) const {
  const ssize_t got = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (std::cmp_equal(got, bytes.size())) return;
  common::fail(OY_PLUGIN_FAILED, "it cannot be read, or it changed meanwhile. Try again.");
}

void File::write_bytes(uint64_t offset, std::span<const std::byte> bytes) const {
  const ssize_t put = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (std::cmp_not_equal(put, bytes.size())) throw std::bad_alloc();  // only memory is written to
}

ElfFile::ElfFile(const File& file)
    : file(file),
      header(read_header(file)),
      segments(file.read<Elf64_Phdr>(header.e_phoff, header.e_phnum)) {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD) file.require(segment.p_offset, segment.p_filesz, 1);
    if (segment.p_type != PT_DYNAMIC) continue;
    dynamic = file.read<Elf64_Dyn>(segment.p_offset, segment.p_filesz / sizeof(Elf64_Dyn));
  }
  dynamic.erase(std::ranges::find(dynamic, DT_NULL, &Elf64_Dyn::d_tag), dynamic.end());
  if (!value_of(DT_STRTAB) || !value_of(DT_STRSZ) || !value_of(DT_SYMTAB)) {
    refuse_damaged("dynamic section");
  }
  const auto text = file.read<char>(offset_of(*value_of(DT_STRTAB)), *value_of(DT_STRSZ));
  strings.assign(text.begin(), text.end());
}

std::optional<uint64_t> ElfFile::value_of(int64_t tag) const {
  const auto entry = std::ranges::find(dynamic, tag, &Elf64_Dyn::d_tag);
  return entry != dynamic.end() ? std::optional(entry->d_un.d_val) : std::nullopt;
}

std::vector<std::string> ElfFile::texts_of(int64_t tag) const {
  std::vector<std::string> texts;
  for (const Elf64_Dyn& entry : dynamic) {
    if (entry.d_tag == tag) texts.emplace_back(text_at(entry.d_un.d_val));
  }
  return texts;
}

const char* ElfFile::text_at(uint64_t offset) const {
  if (offset >= strings.size()) refuse_damaged("string table");
  return &strings[offset];
}

uint64_t ElfFile::offset_of(uint64_t address) const {
  for (const Elf64_Phdr& segment : segments) {
    const uint64_t within = address - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && within < segment.p_filesz) return segment.p_offset + within;
  }
  refuse_damaged("dynamic section");
}

uint64_t ElfFile::end_address() const {
  uint64_t end = 0;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD) end = std::max(end, segment.p_vaddr + segment.p_memsz);
  }
  return end;
}

}  // namespace opyard::torch_stable
