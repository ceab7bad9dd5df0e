#include "loader/system/linking/linker_hooks.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <fmt/core.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <exception>
#include <memory>
#include <opyard/cxx/error.hpp>
#include <string_view>
#include <utility>

#include "loader/system/elf_check.hpp"
#include "loader/system/linking/private_pages.hpp"

namespace opyard::loader {
namespace {

struct Hook {
  const std::function<void()>& function;
  bool has_run = false;
  std::exception_ptr error;

  void run() noexcept {
    if (std::exchange(has_run, true)) return;
    try {
      function();
    } catch (...) {
      error = std::current_exception();
    }
  }
};

thread_local Hook* next_hook = nullptr;

void run_next_hook() {
  if (Hook* hook = std::exchange(next_hook, nullptr)) hook->run();
}

// The whole file, but for the name of the library that it needs, which follows.
struct StubImage {
  Elf64_Ehdr header;
  std::array<Elf64_Phdr, 3> segments;
  std::array<Elf64_Dyn, 10> dynamic;
  void (*constructor)();
  Elf64_Sym null_symbol;
  std::array<uint32_t, 4> hash_table;
};

StubImage stub_image(size_t name_length) {
  StubImage image{.header = own_elf_header(), .constructor = run_next_hook, .hash_table = {1, 1}};
  Elf64_Ehdr& header = image.header;
  header.e_type = ET_DYN;
  header.e_phoff = offsetof(StubImage, segments);
  header.e_phnum = image.segments.size();
  header.e_entry = header.e_shoff = 0;
  header.e_shnum = header.e_shstrndx = 0;

  const auto segment = [](uint32_t type, uint64_t offset, uint64_t bytes, uint64_t alignment) {
    return Elf64_Phdr{type, PF_R | PF_W, offset, offset, offset, bytes, bytes, alignment};
  };
  const uint64_t string_bytes = name_length + 2;
  image.segments = {segment(PT_LOAD, 0, sizeof image + string_bytes, getpagesize()),
                    segment(PT_DYNAMIC, offsetof(StubImage, dynamic), sizeof image.dynamic, 8),
                    segment(PT_GNU_STACK, 0, 0, 16)};
  image.dynamic = {{{DT_STRTAB, {sizeof image}},
                    {DT_STRSZ, {string_bytes}},
                    {DT_SYMTAB, {offsetof(StubImage, null_symbol)}},
                    {DT_SYMENT, {sizeof(Elf64_Sym)}},
                    {DT_HASH, {offsetof(StubImage, hash_table)}},
                    {DT_INIT_ARRAY, {offsetof(StubImage, constructor)}},
                    {DT_INIT_ARRAYSZ, {sizeof image.constructor}},
                    {DT_FLAGS_1, {DF_1_INITFIRST}},
                    {name_length > 0 ? DT_NEEDED : DT_NULL, {1}}}};
  return image;
}

class Stub {
 public:
  // The hook has run afterwards, unless the stub or the library that it needs could not be loaded.
  Stub(std::string_view needed, int flags, Hook& hook) noexcept {
    StubImage image = stub_image(needed.size());
    char end = '\0';
    const std::array<iovec, 4> parts = {{{&image, sizeof image},
                                         {&end, 1},
                                         {const_cast<char*>(needed.data()), needed.size()},
                                         {&end, 1}}};
    const size_t bytes = image.segments[0].p_filesz;
    file_ = new_memory_file("opyard-stub", bytes);
    if (!file_ || !std::cmp_equal(writev(file_.get(), parts.data(), parts.size()), bytes)) return;
    // To a debugger, which opens the file by this name too, /proc/self would be its own.
    std::array<char, 16> process{};
    if (readlink("/proc/self", process.data(), process.size() - 1) < 0) return;
    std::array<char, 48> name{};
    fmt::format_to_n(name.data(), name.size() - 1, "/proc/{}/fd/{}", process.data(), file_.get());
    next_hook = &hook;
    handle_ = dlopen(name.data(), flags);
    next_hook = nullptr;
  }
  Stub(const Stub&) = delete;
  Stub& operator=(const Stub&) = delete;
  ~Stub() {
    if (handle_ != nullptr) dlclose(handle_);
  }

 private:
  Descriptor file_;
  void* handle_ = nullptr;
};

}  // namespace

void with_linker_locked(const std::function<void()>& work) {
  Hook hook{work};
  {
    const Stub stub("", RTLD_NOW, hook);
  }
  hook.run();
  if (hook.error) std::rethrow_exception(hook.error);
}

void* dlopen_with_pause(const std::string& path, int flags, const std::function<void()>& step) {
  Hook hook{step};
  const Stub stub(path, flags & (RTLD_LAZY | RTLD_NOW | RTLD_DEEPBIND), hook);
  std::unique_ptr<void, int (*)(void*)> handle(dlopen(path.c_str(), flags), dlclose);
  if (handle == nullptr) {
    const char* message = dlerror();
    throw Error(OY_NOT_FOUND, message != nullptr ? message : "no reason was given");
  }
  hook.run();
  if (hook.error) std::rethrow_exception(hook.error);
  return handle.release();
}

}  // namespace opyard::loader
