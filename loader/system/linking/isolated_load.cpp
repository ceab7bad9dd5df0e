#include "loader/system/linking/isolated_load.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <span>
#include <string>

#include "core/support/fail.hpp"
#include "loader/system/linking/concealment.hpp"
#include "loader/system/linking/linker_hooks.hpp"
#include "loader/system/linking/private_pages.hpp"
#include "loader/system/linking/rebinding.hpp"

namespace opyard::loader {
namespace fs = std::filesystem;
namespace {

// A larger library in another folder is taken for a toolkit's, which is not worth the memory.
constexpr uint64_t kLargestCopiedFromAfar = uint64_t{64} << 20U;

void* dlopen_for_plugin(const char* name, int flags) noexcept;
char* dlerror_for_plugin() noexcept;

// $LD_LIBRARY_PATH as the linker read it at the start, and the program's own DT_RPATH.
std::vector<fs::path> folders_of_process() {
  const std::unique_ptr<void, int (*)(void*)> libc(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD),
                                                   dlclose);
  Dl_serinfo size{};
  if (libc == nullptr || dlinfo(libc.get(), RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector<Dl_serinfo> buffer((size.dls_size / sizeof size) + 1, size);
  if (dlinfo(libc.get(), RTLD_DI_SERINFO, buffer.data()) != 0) return {};
  std::vector<fs::path> folders;
  for (const Dl_serpath& each : std::span(&buffer[0].dls_serpath[0], size.dls_cnt)) {
    if (!is_system_folder(each.dls_name)) folders.emplace_back(each.dls_name);
  }
  return folders;
}

[[noreturn]] void refuse_clash(const LoadedObject& loaded, const LibraryFile& wanted) {
  core::fail(OY_PLUGIN_FAILED,
             "it needs {}, and this system's dynamic linker would give it the {} that was loaded "
             "from {} instead. Rename one of them, or restart the process.",
             wanted.path.string(), wanted.name, loaded.path());
}

// One dlopen, for opyard or for a resident that calls it.
class IsolatedLoad {
 public:
  IsolatedLoad(Residents& residents, std::shared_ptr<Resident> caller, Libraries libraries)
      : residents_(residents), caller_(std::move(caller)), libraries_(libraries) {
    if (caller_ != nullptr) families_ = caller_->families;
  }

  // Whether the caller's family has a library of this name, which it then keeps even if the file
  // has changed.
  bool keeps_to_family(const std::string& name) {
    const auto member = std::ranges::find_if(residents_.all, [&](const auto& each) {
      return each->is_in_any(families_) && answers_to(each->object, name);
    });
    if (member == residents_.all.end()) return false;
    kept_.emplace(name, *member);
    return true;
  }

  // For a library of the system, or one that is loaded. `found` may be null.
  void* open_shared(const std::string& name, const LibraryFile* found, int flags) {
    conceal();
    void* handle = dlopen(name.c_str(), flags | RTLD_NOLOAD);
    if (handle == nullptr) handle = dlopen(found ? found->path.c_str() : name.c_str(), flags);
    if (handle != nullptr) return handle;
    const char* message = dlerror();
    throw Error(OY_NOT_FOUND, message != nullptr ? message : name + ": it is not loaded");
  }

  void* open_own(LibraryFile first, int flags) {
    static const auto* const environment = new std::vector(folders_of_process());
    files_ = with_own_libraries(
        std::move(first), {*environment, [this](const auto& name) { return keeps_to_family(name); },
                           libraries_ == Libraries::Own});
    conceal();
    if (caller_ == nullptr) choose_family();
    return dlopen_with_pause(files_[0].path, flags, [&] { settle_in((flags & RTLD_NOW) == 0); });
  }

  std::shared_ptr<Resident> open_plugin(LibraryFile plugin) {
    std::unique_ptr<void, int (*)(void*)> handle(open_own(std::move(plugin), RTLD_NOW), dlclose);
    residents_.forget_unloaded();  // what was loaded for a plugin that had no use for it
    link_map* map = nullptr;
    dlinfo(handle.get(), RTLD_DI_LINKMAP, static_cast<void*>(&map));
    std::shared_ptr<Resident> resident = residents_.find(map->l_ld);
    if (resident == nullptr) {  // the program had loaded this file itself
      const std::vector<LoadedObject> objects = loaded_objects();
      resident = new_resident(*std::ranges::find(objects, map, &LoadedObject::map), files_[0]);
      residents_.all.push_back(resident);
    }
    if (resident->handle == nullptr) resident->handle = handle.release();
    return resident;
  }

 private:
  void conceal() {
    before_ = loaded_objects();
    std::set<const link_map*> known;
    for (const std::shared_ptr<Resident>& resident : residents_.all) {
      known.insert(resident->object.map());
      if (!resident->is_runtime) conceal_unless_wanted(resident);
    }
    for (const LoadedObject& object : before_) {
      if (!known.contains(object.map())) conceal_if_namesake(object);
    }
  }

  void conceal_unless_wanted(const std::shared_ptr<Resident>& resident) {
    const LoadedObject& object = resident->object;
    const FileId id = resident->files[0].version.id;
    const auto same_inode =
        std::ranges::find(files_, id, [](const LibraryFile& file) { return file.version.id; });
    if (resident->is_in_any(families_) ||
        (same_inode != files_.end() && is_as_if_loaded_now(*resident, *same_inode))) {
      reused_.push_back(resident);
      earlier_.push_back(object);
      return;
    }
    if (same_inode != files_.end() && !concealment_.hide_inode(object, id)) {
      refuse_clash(object, *same_inode);
    }
    hide(object);
  }

  bool is_as_if_loaded_now(const Resident& resident, const LibraryFile& file) const {
    const auto is_bound_to = [&](const Resident* member) {
      return std::ranges::count(resident.borrowed, member->object) > 0 ||
             resident.is_made_from(member->files[0].version);
    };
    return resident.is_current() && std::ranges::all_of(members_for(file), is_bound_to) &&
           std::ranges::all_of(files_for(file), [&](const LoadedFile& each) {
             return resident.is_made_from(each.version);
           });
  }

  // For a library of the program's.
  void conceal_if_namesake(const LoadedObject& object) {
    const auto is_namesake = [&](const LibraryFile& file) {
      const bool is_plugin = caller_ == nullptr && &file == files_.data();
      return (is_plugin || !is_shared_runtime(file.name)) &&
             (answers_to(object, file.name) || answers_to(object, file.path.native()));
    };
    const auto has_name = [&](const auto& kept) { return answers_to(object, kept.first); };
    const auto file = std::ranges::find_if(files_, is_namesake);
    if (file == files_.end()) {
      if (std::ranges::any_of(kept_, has_name)) hide(object);
    } else if (file_id(object.path()) == file->version.id &&
               may_be_from(object, file->version.id)) {
      earlier_.push_back(object);
      programs_.push_back(object);
    } else {
      hide(object);
    }
  }

  void hide(const LoadedObject& object) {
    rivals_.push_back(object);
    const bool is_hidden = concealment_.hide_names(object);
    for (const LibraryFile& file : files_) {
      if (!is_hidden && answers_to(object, file.name)) refuse_clash(object, file);
      if (object.path() == file.path.native()) residents_.respell_path(object);
    }
  }

  void choose_family() {
    const auto plugin = std::ranges::find(reused_, files_[0].version,
                                          [](const auto& each) { return each->files[0].version; });
    families_ = plugin != reused_.end() ? (*plugin)->families : std::set{++residents_.last_family};
  }

  // The file, and all that it needs.
  std::vector<const LibraryFile*> reached_from(const LibraryFile& file) const {
    std::vector<const LibraryFile*> reached = {&file};
    for (size_t i = 0; i < reached.size(); ++i) {
      for (const size_t needed : reached[i]->needs) {
        if (std::ranges::count(reached, &files_[needed]) == 0) reached.push_back(&files_[needed]);
      }
    }
    return reached;
  }

  std::vector<LoadedFile> files_for(const LibraryFile& file) const {
    std::vector<LoadedFile> files;
    for (const LibraryFile* each : reached_from(file)) {
      files.push_back({fs::absolute(each->path), each->version});
    }
    return files;
  }

  // Those of the caller's family that the file needs, directly or not.
  std::vector<const Resident*> members_for(const LibraryFile& file) const {
    std::vector<const Resident*> members;
    for (const LibraryFile* each : reached_from(file)) {
      for (const std::string& name : each->skipped) members.push_back(kept_.at(name).get());
    }
    return members;
  }

  // Null for a library of the system. The linker may have preferred a build in glibc-hwcaps/.
  const LibraryFile* file_of(const LoadedObject& object) const {
    const fs::path path = object.path();
    const auto same_path = std::ranges::find(files_, path, &LibraryFile::path);
    if (same_path != files_.end()) return &*same_path;
    const auto same_name = std::ranges::find(files_, path.filename().native(), &LibraryFile::name);
    return same_name != files_.end() && !is_system_folder(path.parent_path()) ? &*same_name
                                                                              : nullptr;
  }

  std::shared_ptr<Resident> new_resident(const LoadedObject& object,
                                         const LibraryFile& file) const {
    auto resident = std::make_shared<Resident>(object);
    resident->files = files_for(file);
    if (object.path() != file.path) {
      const LoadedFile actual{object.path(), file_version(object.path()).value_or(FileVersion())};
      resident->files.insert(resident->files.begin(), actual);
    }
    for (const Resident* member : members_for(file)) resident->borrowed.push_back(member->object);
    resident->search_path = file.search_path;
    resident->families = families_;
    resident->libraries = libraries_;
    resident->is_runtime = &file != files_.data() && is_shared_runtime(file.name);
    resident->inode = reserve_inode(object.path());
    return resident;
  }

  // All that is new has been mapped and relocated, and none of it has run.
  void settle_in(bool is_lazy) {
    static const bool keeps_files = std::getenv("OPYARD_NO_PLUGIN_COPY") != nullptr;
    std::list<std::shared_ptr<Resident>> arrivals;
    std::vector<LoadedObject> fresh;
    std::vector<LoadedObject> to_copy;
    const std::vector<LoadedObject> now = loaded_objects();
    const auto is_old = [&](const auto& each) { return std::ranges::count(before_, each) > 0; };
    for (auto object = std::find_if(now.rbegin(), now.rend(), is_old).base(); object != now.end();
         ++object) {
      const LibraryFile* file = file_of(*object);
      if (file == nullptr) continue;
      if (!arrivals.emplace_back(new_resident(*object, *file))->is_runtime) {
        fresh.push_back(*object);
      }
      if (!keeps_files && (file->is_beside || file->version.size <= kLargestCopiedFromAfar)) {
        to_copy.push_back(*object);
      }
    }
    rebind(fresh, is_lazy);
    for (const LoadedObject& object : to_copy) copy_to_private_pages(object);
    record_use();
    residents_.all.splice(residents_.all.end(), arrivals);
  }

  void rebind(std::span<const LoadedObject> fresh, bool is_lazy) const {
    if (libraries_ == Libraries::Own && !fresh.empty()) {
      prefer_own_symbols({fresh, earlier_, programs_, rivals_, is_lazy});
    }
    for (const LoadedObject& object : fresh) {
      redirect_import(object, "dlopen", reinterpret_cast<void*>(&dlopen_for_plugin));
      redirect_import(object, "dlerror", reinterpret_cast<void*>(&dlerror_for_plugin));
    }
  }

  // The caller may keep what it opens, so a reload must renew both, and all that uses the caller.
  void record_use() const {
    const std::vector<LoadedFile> opened = files_for(files_[0]);
    for (const std::shared_ptr<Resident>& resident : reused_) {
      resident->families.insert(families_.begin(), families_.end());
      if (caller_ == nullptr || !resident->is_made_from(caller_->files[0].version)) continue;
      for (const LoadedFile& file : opened) {
        if (!resident->is_made_from(file.version)) resident->files.push_back(file);
      }
    }
  }

  Residents& residents_;
  const std::shared_ptr<Resident> caller_;
  const Libraries libraries_;
  std::set<uint64_t> families_;
  std::vector<LibraryFile> files_;
  std::map<std::string, std::shared_ptr<Resident>> kept_;  // by the name that was asked for
  std::vector<LoadedObject> before_;
  std::vector<std::shared_ptr<Resident>> reused_;
  std::vector<LoadedObject> programs_;  // the files that the program has loaded too
  std::vector<LoadedObject> earlier_;   // both of those
  std::vector<LoadedObject> rivals_;
  Concealment concealment_;
};

void* open_for_caller(Residents& residents, const void* caller_address, const std::string& name,
                      int flags) {
  const std::shared_ptr<Resident> caller = residents.find(caller_address);
  IsolatedLoad load(residents, caller, caller ? caller->libraries : Libraries::Shared);
  if (caller == nullptr) return load.open_shared(name, nullptr, flags);
  std::optional<LibraryFile> found = find_library(name, caller->search_path);
  const std::string& asked = found ? found->name : name;  // with $ORIGIN expanded
  if (load.keeps_to_family(asked) || !found || caller->libraries == Libraries::Shared ||
      (flags & RTLD_NOLOAD) != 0 || is_shared_runtime(asked) ||
      is_system_folder(found->path.parent_path())) {
    return load.open_shared(asked, found ? &*found : nullptr, flags);
  }
  return load.open_own(*std::move(found), flags);
}

// There is no way to set what dlerror gives, but a dlopen with no flags fails, and begins its
// message with the name that it was given.
constexpr const char* kEndOfMessage = "\n\n";

void* dlopen_for_plugin(const char* name, int flags) noexcept {
  if (name == nullptr || *name == '\0') return dlopen(name, flags);
  const void* caller = __builtin_return_address(0);
  try {
    void* handle = nullptr;
    Residents::use([&](Residents& all) { handle = open_for_caller(all, caller, name, flags); });
    dlerror();
    return handle;
  } catch (const std::exception& error) {
    std::array<char, 1024> message{};
    const size_t length = fmt::format_to_n(message.data(), 1000, "{}", error.what()).size;
    std::strcpy(&message.at(std::min<size_t>(length, 1000)), kEndOfMessage);
    return dlopen(message.data(), 0);
  }
}

char* dlerror_for_plugin() noexcept {
  char* message = dlerror();
  if (char* end = message != nullptr ? std::strstr(message, kEndOfMessage) : nullptr) *end = '\0';
  return message;
}

}  // namespace

std::shared_ptr<Resident> load_isolated(Residents& residents, LibraryFile plugin,
                                        Libraries libraries) {
  return IsolatedLoad(residents, nullptr, libraries).open_plugin(std::move(plugin));
}

}  // namespace opyard::loader
