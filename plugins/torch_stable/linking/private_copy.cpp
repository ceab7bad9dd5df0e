#include "torch_stable/linking/private_copy.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "common/fail.hpp"

namespace opyard::torch_stable {
namespace {

// Every library may take it that this one is loaded.
constexpr const char* kCLibrary = "libc.so.6";

[[noreturn]] void refuse_copy(int code) {
  common::fail(OY_PLUGIN_FAILED,
               "it cannot be copied into memory: {}. The process must be allowed to call "
               "memfd_create, and to write a file of that size.",
               std::generic_category().message(code));
}

File copy_in_memory(const File& original, const File::Version& version) {
  // Writing past the limit would end the process. The edits may double the size.
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  if (limit.rlim_cur / 2 < original.size() + getpagesize()) refuse_copy(EFBIG);
  constexpr unsigned kExecutable = 0x10;  // MFD_EXEC, which kernels before 6.3 refuse
  int descriptor = memfd_create("opyard-torch-stable", MFD_CLOEXEC | kExecutable);
  if (descriptor < 0) descriptor = memfd_create("opyard-torch-stable", MFD_CLOEXEC);
  if (descriptor < 0) refuse_copy(errno);
  File copy(descriptor);
  off_t done = 0;
  while (const ssize_t sent = sendfile(descriptor, original.descriptor(), &done, 1U << 30U)) {
    if (sent < 0 && errno != EINTR) refuse_copy(errno);
  }
  if (original.version() != version) {
    common::fail(OY_PLUGIN_FAILED, "it changed while it was read. Try again once it is in place.");
  }
  return copy;
}

// To a debugger, which opens the file by this name too, /proc/self would be its own.
std::string unused_name_of(const File& file) {
  std::error_code failure;
  const std::string process = std::filesystem::read_symlink("/proc/self", failure);
  if (failure) common::fail(OY_PLUGIN_FAILED, "/proc is not mounted. Mount it.");
  std::string name = "/proc/" + process + "/fd/" + std::to_string(file.descriptor());
  // The program may have closed the descriptor of an earlier copy, whose name lives on.
  const auto has_name = [](dl_phdr_info* each, size_t /*size*/, void* wanted) {
    return static_cast<int>(*static_cast<std::string*>(wanted) == each->dlpi_name);
  };
  while (dl_iterate_phdr(has_name, &name) != 0) name.insert(name.rfind('/'), "/");
  return name;
}

[[noreturn]] void refuse_as_the_linker_does(const std::string& name) {
  const char* said = dlerror();
  std::string_view reason = said != nullptr ? said : "it gave no reason";
  if (reason.starts_with(name + ": ")) reason.remove_prefix(name.size() + 2);
  const bool lacks_file = reason.find("cannot open shared object") != std::string_view::npos;
  common::fail(OY_PLUGIN_FAILED, "the dynamic linker refused it: {}. {}", reason,
               lacks_file ? "Install that library, add its folder to LD_LIBRARY_PATH, or list its "
                            "file in \"libraries\" too."
                          : "Install the versions of the libraries that it was built with.");
}

uint64_t round_up_to_page(uint64_t bytes) {
  const uint64_t page = getpagesize();
  return (bytes + page - 1) / page * page;
}

}  // namespace

void* Mapping::find(const char* symbol) const {
  void* address = dlsym(handle, symbol);
  const auto number = reinterpret_cast<uintptr_t>(address);
  return number >= begin && number < end ? address : nullptr;
}

PrivateCopy::PrivateCopy(const File& original, const File::Version& version)
    : file_(copy_in_memory(original, version)),
      elf_(file_),
      dynamic_(elf_.dynamic),
      strings_(elf_.strings),
      symbols_(elf_) {}

uint64_t PrivateCopy::add_text(std::string_view text) {
  strings_ += '\0';
  const uint64_t offset = strings_.size();
  (strings_ += text) += '\0';
  return offset;
}

void PrivateCopy::remove_entries(int64_t tag) {
  std::erase_if(dynamic_, [&](const Elf64_Dyn& entry) { return entry.d_tag == tag; });
}

void PrivateCopy::set_entry(int64_t tag, uint64_t value) {
  remove_entries(tag);
  dynamic_.push_back({tag, {value}});
}

void PrivateCopy::add_needed(std::string_view name) {
  dynamic_.push_back({DT_NEEDED, {add_text(name)}});
}

void PrivateCopy::replace_needed(const std::string& name, const std::string& replacement) {
  const uint64_t text = add_text(replacement.empty() ? kCLibrary : replacement);
  for (Elf64_Dyn& entry : dynamic_) {
    if (entry.d_tag == DT_NEEDED && name == &strings_[entry.d_un.d_val]) entry.d_un.d_val = text;
  }
  redirect_versions(name, text);
}

// The linker aborts if the versions of a library that is not loaded are asked for.
void PrivateCopy::redirect_versions(const std::string& name, uint64_t to) {
  if (!elf_.value_of(DT_VERNEED)) return;
  for (uint64_t offset = elf_.offset_of(*elf_.value_of(DT_VERNEED));;) {
    auto needs = file_.read<Elf64_Verneed>(offset, 1);
    if (needs[0].vn_file < strings_.size() && name == &strings_[needs[0].vn_file]) {
      needs[0].vn_file = static_cast<uint32_t>(to);
      file_.write(offset, needs);
      for (uint64_t place = offset + needs[0].vn_aux, left = needs[0].vn_cnt; left > 0; --left) {
        auto versions = file_.read<Elf64_Vernaux>(place, 1);
        versions[0].vna_flags |= VER_FLG_WEAK;
        file_.write(place, versions);
        place += versions[0].vna_next;
      }
    }
    if (needs[0].vn_next == 0) return;
    offset += needs[0].vn_next;
  }
}

void PrivateCopy::set_search_path(const SearchPath& search_path) {
  const auto set = [&](int64_t tag, const std::vector<std::string>& folders) {
    std::string list;
    for (const std::string& folder : folders) {
      if (fits_in_a_list(folder)) list += (list.empty() ? "" : ":") + folder;
    }
    remove_entries(tag);
    if (!list.empty()) set_entry(tag, add_text(list));
  };
  set(DT_RPATH, search_path.rpath);
  set(DT_RUNPATH, search_path.runpath);
}

// The tables that have grown go into one more segment, after the others.
void PrivateCopy::write_tables() {
  const uint64_t offset = round_up_to_page(file_.size());
  const uint64_t address = round_up_to_page(elf_.end_address());
  const auto part = [&](uint32_t type, uint64_t start, uint64_t bytes, uint64_t alignment) {
    return Elf64_Phdr{type,  PF_R | PF_W, offset + start, address + start, address + start,
                      bytes, bytes,       alignment};
  };
  std::vector<Elf64_Phdr> segments = elf_.segments;
  const uint64_t strings_start = (segments.size() + 1) * sizeof(Elf64_Phdr);
  strings_.resize((strings_.size() + 8) / 8 * 8);
  set_entry(DT_STRTAB, address + strings_start);
  set_entry(DT_STRSZ, strings_.size());
  set_entry(DT_NULL, 0);
  const uint64_t dynamic_start = strings_start + strings_.size();
  const uint64_t dynamic_bytes = dynamic_.size() * sizeof(Elf64_Dyn);
  for (Elf64_Phdr& each : segments) {
    if (each.p_type == PT_PHDR) each = part(PT_PHDR, 0, strings_start, 8);
    if (each.p_type == PT_DYNAMIC) each = part(PT_DYNAMIC, dynamic_start, dynamic_bytes, 8);
  }
  segments.push_back(part(PT_LOAD, 0, dynamic_start + dynamic_bytes, getpagesize()));
  file_.write(offset, segments);
  file_.write(offset + strings_start, strings_);
  file_.write(offset + dynamic_start, dynamic_);

  std::array header = {elf_.header};
  header[0].e_phoff = offset;
  header[0].e_phnum = static_cast<uint16_t>(segments.size());
  file_.write(0, header);
}

void PrivateCopy::run_constructors(const Mapping& mapping) const {
  using Constructor = void (*)(int, char**, char**);
  static std::array<char*, 1> no_arguments{};
  const uint64_t count = elf_.value_of(DT_INIT_ARRAYSZ).value_or(0) / sizeof(Constructor);
  const uintptr_t table = mapping.begin + elf_.value_of(DT_INIT_ARRAY).value_or(0);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the linker gives the address as a number
  for (const Constructor constructor : std::span(reinterpret_cast<Constructor*>(table), count)) {
    constructor(0, no_arguments.data(), environ);
  }
}

Mapping PrivateCopy::load() && {
  remove_entries(DT_SONAME);
  // An exception must not pass through the linker, so it is not left to run the constructors.
  remove_entries(DT_INIT_ARRAY);
  remove_entries(DT_INIT_ARRAYSZ);
  symbols_.write();
  write_tables();

  Mapping mapping{.name = unused_name_of(file_)};
  // It stays even if a constructor throws. The exception may be of one of its classes, and an
  // earlier constructor may have started a thread.
  mapping.handle = dlopen(mapping.name.c_str(), RTLD_NOW);
  if (mapping.handle == nullptr) refuse_as_the_linker_does(mapping.name);
  link_map* map = nullptr;
  dlinfo(mapping.handle, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  mapping.begin = map->l_addr;
  mapping.end = map->l_addr + elf_.end_address();
  run_constructors(mapping);
  file_.release();  // debuggers and profilers read the symbols from it
  return mapping;
}

bool is_loaded(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle != nullptr) dlclose(handle);
  return handle != nullptr;
}

}  // namespace opyard::torch_stable
