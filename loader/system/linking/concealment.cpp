#include "loader/system/linking/concealment.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

namespace opyard::loader {
namespace {

// glibc's struct libname_list.
struct LinkerName {
  const char* text;
  LinkerName* next;
};

// The start of glibc's whole struct link_map, unchanged since version 2.4.
struct LinkerRecord {
  link_map shown;
  link_map* real;
  int64_t name_space;
  LinkerName* names;
  std::array<const Elf64_Dyn*, DT_SONAME + 1> entries;
};

constexpr size_t kLargestRecord = 4096;

LinkerRecord* record_of(const LoadedObject& object) {
#ifdef __GLIBC__
  auto* record = reinterpret_cast<LinkerRecord*>(object.map());
  if (record->real == object.map() && record->entries[DT_STRTAB] == object.entry(DT_STRTAB)) {
    return record;
  }
#endif
  return nullptr;
}

// The record is allocated together with the first of its names, which therefore marks its end.
std::span<uint64_t> words_of(LinkerRecord* record) {
  if (record == nullptr) return {};
  const size_t bytes =
      reinterpret_cast<uintptr_t>(record->names) - reinterpret_cast<uintptr_t>(record);
  return {reinterpret_cast<uint64_t*>(record), bytes <= kLargestRecord ? bytes / 8 : 0};
}

// Its place differs between versions, so it is found by its value.
uint64_t* find_inode(std::span<uint64_t> words, FileId file) {
  const auto found = std::ranges::search(words, std::array{file.device, file.inode});
  return found.empty() ? nullptr : &found.back();
}

}  // namespace

bool answers_to(const LoadedObject& object, std::string_view name) {
  if (object.path() == name || object.soname() == name) return true;
  const LinkerRecord* record = record_of(object);
  for (const LinkerName* each = record != nullptr ? record->names : nullptr; each != nullptr;
       each = each->next) {
    if (each->text == name) return true;
  }
  return false;
}

bool may_be_from(const LoadedObject& object, FileId file) {
  const std::span<uint64_t> words = words_of(record_of(object));
  return words.empty() || find_inode(words, file) != nullptr;
}

void Concealment::overwrite(const LoadedObject& object, void* place, uintptr_t value) {
  if (std::memcmp(place, &value, sizeof value) == 0) return;
  Edit& edit = edits_.emplace_back(Edit{object, place, 0});
  std::memcpy(&edit.before, place, sizeof value);
  std::memcpy(place, &value, sizeof value);
}

bool Concealment::hide_names(const LoadedObject& object) {
  LinkerRecord* record = record_of(object);
  if (record == nullptr) return false;
  overwrite(object, static_cast<void*>(&record->entries[DT_SONAME]), 0);
  for (LinkerName* name = record->names; name != nullptr; name = name->next) {
    overwrite(object, static_cast<void*>(&name->text), reinterpret_cast<uintptr_t>("/"));
  }
  return true;
}

bool Concealment::hide_inode(const LoadedObject& object, FileId file) {
  uint64_t* inode = find_inode(words_of(record_of(object)), file);
  if (inode != nullptr) overwrite(object, inode, UINT64_MAX);
  return inode != nullptr;
}

// No place is edited twice, so the order does not matter.
Concealment::~Concealment() {
  RollCall roll;
  for (const Edit& edit : edits_) {
    if (roll.is_loaded(edit.object)) std::memcpy(edit.place, &edit.before, sizeof edit.before);
  }
}

}  // namespace opyard::loader
