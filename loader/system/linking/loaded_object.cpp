#include "loader/system/linking/loaded_object.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <functional>

namespace opyard::loader {
namespace {

uint64_t page_below(uint64_t offset) { return offset - (offset % getpagesize()); }
uint64_t page_above(uint64_t offset) { return page_below(offset + getpagesize() - 1); }

// Of the namespace that this code is in.
link_map* first_object() noexcept {
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&first_object), &info, reinterpret_cast<void**>(&map),
          RTLD_DL_LINKMAP);
  while (map != nullptr && map->l_prev != nullptr) map = map->l_prev;
  return map;
}

link_map* start_of_chain() noexcept {
  static link_map* const first = first_object();
  return first;
}

// Without the slashes before the file's name, which Residents::respell_path() adds to.
uint64_t hash_of_path(std::string_view path) noexcept {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  path.remove_suffix(name.size());
  const std::string_view folder = path.substr(0, path.find_last_not_of('/') + 1);
  const std::hash<std::string_view> hash;
  return (hash(folder) * 31) + hash(name);
}

}  // namespace

LoadedObject::LoadedObject(link_map* map, std::span<const Elf64_Phdr> segments)
    : map_(map), dynamic_(map->l_ld), path_hash_(hash_of_path(map->l_name)), segments_(segments) {}

char* LoadedObject::at(uint64_t offset) const {
  return reinterpret_cast<char*>(map_->l_addr + offset);  // NOLINT(performance-no-int-to-ptr)
}

const Elf64_Phdr* LoadedObject::segment_of(const void* address) const {
  const uint64_t offset = reinterpret_cast<uintptr_t>(address) - map_->l_addr;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

PageRange LoadedObject::pages_from_file(const Elf64_Phdr& segment) const {
  const uint64_t begin = page_below(segment.p_vaddr);
  return {at(begin), page_above(segment.p_vaddr + segment.p_filesz) - begin};
}

PageRange LoadedObject::relro_pages() const {
  const auto relro = std::ranges::find(segments_, PT_GNU_RELRO, &Elf64_Phdr::p_type);
  if (relro == segments_.end()) return {};
  const uint64_t begin = page_below(relro->p_vaddr);
  return {at(begin), page_below(relro->p_vaddr + relro->p_memsz) - begin};
}

const Elf64_Dyn* LoadedObject::entry(int64_t tag) const {
  for (const Elf64_Dyn* each = dynamic_; each != nullptr && each->d_tag != DT_NULL; ++each) {
    if (each->d_tag == tag) return each;
  }
  return nullptr;
}

// The linker turns these offsets into addresses, unless the dynamic section is read-only.
template <class T>
const T* LoadedObject::table(int64_t tag) const {
  const Elf64_Dyn* found = entry(tag);
  if (found == nullptr) return nullptr;
  const uint64_t value = found->d_un.d_ptr;
  const char* address = at(value - map_->l_addr);
  return reinterpret_cast<const T*>(segment_of(address) != nullptr ? address : at(value));
}

const Elf64_Versym* LoadedObject::symbol_versions() const { return table<Elf64_Versym>(DT_VERSYM); }

const char* LoadedObject::strings() const { return table<char>(DT_STRTAB); }

std::string_view LoadedObject::soname() const {
  const Elf64_Dyn* name = entry(DT_SONAME);
  return name != nullptr ? strings() + name->d_un.d_val : "";
}

size_t LoadedObject::thread_module() const {
  size_t module = 0;
  dlinfo(map_, RTLD_DI_TLS_MODID, &module);
  return module;
}

// Only the hash tables record it.
size_t LoadedObject::symbol_count() const {
  const auto* gnu = table<uint32_t>(DT_GNU_HASH);
  if (gnu == nullptr) {
    const auto* classic = table<uint32_t>(DT_HASH);
    return classic != nullptr ? classic[1] : 0;
  }
  const uint32_t first_hashed = gnu[1];
  const std::span buckets(gnu + 4 + (size_t{2} * gnu[2]), gnu[0]);
  uint32_t last = buckets.empty() ? 0 : std::ranges::max(buckets);
  if (last == 0 || last < first_hashed) return first_hashed;
  const uint32_t* chains = buckets.data() + buckets.size();
  while ((chains[last - first_hashed] & 1U) == 0) ++last;
  return size_t{last} + 1;
}

std::span<const Elf64_Sym> LoadedObject::symbols() const {
  return {table<Elf64_Sym>(DT_SYMTAB), symbol_count()};
}

std::span<const Elf64_Rela> LoadedObject::relocations(int64_t tag, int64_t size_tag) const {
  const Elf64_Dyn* size = entry(size_tag);
  if (size == nullptr || entry(tag) == nullptr) return {};
  return {table<Elf64_Rela>(tag), size->d_un.d_val / sizeof(Elf64_Rela)};
}

bool RollCall::is_loaded(const LoadedObject& object) noexcept {
  const auto search_from = [&](const link_map* each) {
    while (each != nullptr && each != object.map_) each = each->l_next;
    return each;
  };
  const link_map* found = search_from(last_);
  if (found == nullptr) found = search_from(start_of_chain());
  if (found == nullptr) return false;
  last_ = found;
  return found->l_ld == object.dynamic_ && hash_of_path(found->l_name) == object.path_hash_;
}

std::vector<LoadedObject> loaded_objects() {
  struct Walk {
    link_map* next = start_of_chain();
    std::vector<LoadedObject> objects;
  } walk;
  size_t count = 0;
  for (const link_map* each = walk.next; each != nullptr; each = each->l_next) ++count;
  walk.objects.reserve(count);  // nothing may throw through the linker
  const auto visit = [](dl_phdr_info* info, size_t, void* state) {
    auto& [next, objects] = *static_cast<Walk*>(state);
    while (next != nullptr && next->l_addr != info->dlpi_addr) next = next->l_next;
    if (next == nullptr || objects.size() == objects.capacity()) return 1;
    objects.emplace_back(next, std::span(info->dlpi_phdr, info->dlpi_phnum));
    next = next->l_next;
    return 0;
  };
  dl_iterate_phdr(visit, &walk);
  return std::move(walk.objects);
}

}  // namespace opyard::loader
