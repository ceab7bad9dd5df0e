#include "loader/system/linking/private_pages.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <string>

namespace opyard::loader {
namespace {

constexpr size_t kLongestMemoryFileName = 249;

int protection_of(const Elf64_Phdr& segment) {
  return PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
         ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
}

// In one step, so that a failure leaves the old pages there.
bool move_over(void* copy, PageRange pages) {
  const int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
  if (mremap(copy, pages.bytes, pages.bytes, flags, pages.begin) != MAP_FAILED) return true;
  munmap(copy, pages.bytes);
  return false;
}

// The first choice: its pages are never writable and executable in turn, which hardened systems
// forbid, and those that are not used do not count as the process's.
bool replace_from_file(const Descriptor& copy, PageRange pages, uint64_t offset, int protection) {
  for (size_t done = 0; done < pages.bytes;) {
    // AddressSanitizer's pwrite would object to the gaps that it leaves between variables.
    const int64_t written =
        syscall(SYS_pwrite64, copy.get(), pages.begin + done, pages.bytes - done, offset + done);
    if (written <= 0 && errno != EINTR) return false;
    if (written > 0) done += written;
  }
  void* mapped =
      mmap(nullptr, pages.bytes, protection, MAP_PRIVATE, copy.get(), static_cast<off_t>(offset));
  return mapped != MAP_FAILED && move_over(mapped, pages);
}

[[gnu::no_sanitize_address]] void copy_words(void* to, PageRange pages) {
  const auto* from = reinterpret_cast<const volatile uint64_t*>(pages.begin);
  for (size_t i = 0; i < pages.bytes / sizeof(uint64_t); ++i)
    static_cast<uint64_t*>(to)[i] = from[i];
}

void replace_anonymously(PageRange pages, int protection) {
  void* copy =
      mmap(nullptr, pages.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy == MAP_FAILED) return;
  copy_words(copy, pages);
  if ((protection & PROT_EXEC) != 0) {
    __builtin___clear_cache(static_cast<char*>(copy), static_cast<char*>(copy) + pages.bytes);
  }
  if (mprotect(copy, pages.bytes, protection) == 0) {
    move_over(copy, pages);
  } else {
    munmap(copy, pages.bytes);
  }
}

}  // namespace

Descriptor new_memory_file(const char* name, size_t bytes) noexcept {
  rlimit limit{};  // a write past it would kill the process
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < bytes) return Descriptor();
  return Descriptor(memfd_create(name, MFD_CLOEXEC));
}

// The pages are read from memory, so that a debugger's breakpoints stay in them.
void copy_to_private_pages(const LoadedObject& object) {
  const auto is_mapped_from_file = [](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && segment.p_filesz > 0 && (segment.p_flags & PF_R) != 0;
  };
  size_t total = 0;
  for (const Elf64_Phdr& segment : object.segments()) {
    if (is_mapped_from_file(segment)) total += object.pages_from_file(segment).bytes;
  }
  const std::string_view path = object.path();
  const std::string name(path.substr(path.rfind('/') + 1, kLongestMemoryFileName));
  const Descriptor copy = new_memory_file(name.c_str(), total);
  uint64_t offset = 0;
  for (const Elf64_Phdr& segment : object.segments()) {
    if (!is_mapped_from_file(segment)) continue;
    const PageRange pages = object.pages_from_file(segment);
    if (!copy || !replace_from_file(copy, pages, offset, protection_of(segment))) {
      replace_anonymously(pages, protection_of(segment));
    }
    offset += pages.bytes;
  }
  const PageRange relro = object.relro_pages();
  if (relro.bytes > 0) mprotect(relro.begin, relro.bytes, PROT_READ);
}

std::shared_ptr<void> reserve_inode(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  void* page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file.get(), 0);
  if (page == MAP_FAILED) return nullptr;
  return {page, [](void* mapped) { munmap(mapped, 1); }};
}

}  // namespace opyard::loader
