#include "loader/system/linking/residents.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <utility>

#include "core/support/float_mode.hpp"
#include "core/support/forks.hpp"
#include "loader/system/linking/linker_hooks.hpp"

namespace opyard::loader {

bool Resident::is_made_from(const FileVersion& version) const {
  return std::ranges::count(files, version, &LoadedFile::version) > 0;
}

bool Resident::is_current() const {
  return std::ranges::all_of(files, [&](const LoadedFile& file) {
    const std::optional<FileVersion> now = file_version(file.path);
    return now ? *now == file.version : &file != files.data();
  });
}

bool Resident::is_in_any(const std::set<uint64_t>& others) const {
  return std::ranges::any_of(families, [&](uint64_t family) { return others.contains(family); });
}

void Residents::use(const std::function<void(Residents&)>& work) {
  // The linker's lock is enough where it can be had, but ThreadSanitizer does not see it.
  static constinit core::TurnMutex mutex;
  const core::ForkDelay linking;
  const core::KeptFloatMode float_mode;
  bool has_run = false;
  const auto attempt = [&] {
    // Its holder could not lock the linker, for want of a descriptor, and may be waiting for it.
    const bool is_nested = mutex.is_held_by_this_thread();
    std::unique_lock lock(mutex, std::defer_lock);
    if (!is_nested && !lock.try_lock()) return;
    has_run = true;
    static auto* const residents = new Residents;  // never freed, like most of the libraries
    residents->forget_unloaded();
    work(*residents);
  };
  for (;;) {
    with_linker_locked(std::ref(attempt));
    if (has_run) return;
    const std::lock_guard wait(mutex);
  }
}

void Residents::forget_unloaded() noexcept {
  RollCall roll;
  all.remove_if(
      [&](const auto& each) { return each->handle == nullptr && !roll.is_loaded(each->object); });
  old_paths_.remove_if([&](const OldPath& each) { return !roll.is_loaded(each.object); });
}

std::shared_ptr<Resident> Residents::find(const void* address) const {
  const auto found = std::ranges::find_if(
      all, [&](const auto& each) { return each->object.segment_of(address) != nullptr; });
  return found != all.end() ? *found : nullptr;
}

void Residents::respell_path(const LoadedObject& object) {
  std::string path(object.path());
  OldPath& old = old_paths_.emplace_back(OldPath{object, {nullptr, std::free}});
  char* respelt = strdup(path.insert(path.rfind('/'), "/").c_str());  // the linker frees it
  if (respelt == nullptr) throw std::bad_alloc();
  old.text.reset(std::exchange(object.map()->l_name, respelt));
}

}  // namespace opyard::loader
