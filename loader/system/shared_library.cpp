#include "loader/system/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <boost/dll/shared_library.hpp>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "core/support/fail.hpp"
#include "core/support/forks.hpp"
#include "core/support/text.hpp"
#include "loader/system/elf_check.hpp"
#include "loader/system/sha256.hpp"

namespace opyard::loader {
namespace fs = std::filesystem;

// One of the dynamic linker's objects, told from others without an allocation.
struct LinkerObject {
  uintptr_t address;
  size_t name_hash;
};

// One version of one file, for as long as it is in use or mapped.
struct Mapping {
  FileVersion version;
  std::vector<std::string> names;  // those that dlopen may have been given for it
  size_t users = 0;
  bool may_unmap = false;
  boost::dll::shared_library library;
  std::optional<LinkerObject> object;
};

namespace {

using core::fail;

// The path itself for 0, and for each other number another way to write it. The folder stays the
// same, so $ORIGIN does too.
std::string spell(const fs::path& path, uint64_t number) {
  std::string text = (path.parent_path() / "").string();
  for (; number != 0; number /= 2) text += number % 2 != 0 ? "./" : "/";
  return text + path.filename().string();
}

template <class Matches>
bool linker_has(Matches matches) {
  const auto visit = [](dl_phdr_info* object, size_t, void* test) {
    const std::string_view name = object->dlpi_name != nullptr ? object->dlpi_name : "";
    return (*static_cast<Matches*>(test))(object->dlpi_addr, name) ? 1 : 0;
  };
  return dl_iterate_phdr(visit, &matches) != 0;
}

// The program may have opened a file of this name itself, or through another copy of opyard.
bool is_mapped_as(const std::string& wanted) {
  return linker_has([&](uintptr_t, std::string_view name) { return name == wanted; });
}

// dlclose is only a request: the program may hold the library too, and the linker keeps one that
// has unique symbols or thread-local destructors.
bool is_mapped(const Mapping& mapping) {
  return mapping.object && linker_has([&](uintptr_t address, std::string_view name) {
           return address == mapping.object->address &&
                  std::hash<std::string_view>()(name) == mapping.object->name_hash;
         });
}

// What dlopen has been given. For a name that it knows, it returns the old mapping without a look
// at the disk, so each name is used for one version of one file until that is unmapped.
//
// The lock is never held during dlopen or dlclose, which have their own and run foreign code.
class History {
 public:
  static History& of_process() {
    static auto* history = new History;  // never freed, like most mappings
    return *history;
  }

  Mapping& use(const FileVersion& version) {
    const std::lock_guard lock(mutex_);
    const auto [first, last] = mappings_.equal_range(version.id);
    auto found = last;
    for (auto each = first; each != last; ++each) {
      if (each->second.version == version) {
        found = each;
      } else if (is_mapped(each->second)) {
        fail(OY_PLUGIN_FAILED,
             "the file was overwritten in place, or touched, after this process loaded it. If its "
             "bytes changed, restart the process; if not, move a copy over it. To replace a plugin "
             "that is in use, move the new file over it (mv or install, not cp).");
      }
    }
    if (found == last) found = mappings_.emplace(version.id, Mapping{version});
    ++found->second.users;
    return found->second;
  }

  std::string name_for(const fs::path& path, Mapping& mapping) {
    const std::lock_guard lock(mutex_);
    for (uint64_t number = 0;; ++number) {
      std::string name = spell(path, number);
      const auto known = names_.find(name);
      if (known != names_.end() ? known->second != &mapping : is_mapped_as(name)) continue;
      if (known != names_.end()) return name;
      mapping.names.push_back(name);
      names_.emplace(name, &mapping);
      return name;
    }
  }

  // Takes the library, unless the mapping already holds it.
  void record_mapped(Mapping& mapping, boost::dll::shared_library& library) noexcept {
    const link_map* object = nullptr;
    dlinfo(library.native(), RTLD_DI_LINKMAP, static_cast<void*>(&object));
    const std::lock_guard lock(mutex_);
    mapping.object = {object->l_addr, std::hash<std::string_view>()(object->l_name)};
    if (!mapping.library.is_loaded()) mapping.library.swap(library);
  }

  void retire(const std::string& name) {
    const std::lock_guard lock(mutex_);
    names_.at(name) = nullptr;
  }

  void allow_unmapping(Mapping& mapping) {
    const std::lock_guard lock(mutex_);
    mapping.may_unmap = true;
  }

  void release(Mapping& mapping) noexcept {
    std::unique_lock lock(mutex_);
    // Another use may come and go while the lock is free.
    while (mapping.users == 1 && mapping.may_unmap && mapping.library.is_loaded()) {
      boost::dll::shared_library library = std::move(mapping.library);
      lock.unlock();
      library.unload();
      lock.lock();
    }
    if (--mapping.users == 0 && !is_mapped(mapping)) forget(mapping);
  }

 private:
  void forget(const Mapping& mapping) noexcept {
    for (const std::string& name : mapping.names) {
      const auto known = names_.find(name);
      if (known != names_.end() && known->second == &mapping) names_.erase(known);
    }
    auto place = mappings_.lower_bound(mapping.version.id);
    while (&place->second != &mapping) ++place;
    mappings_.erase(place);
  }

  core::Mutex mutex_;
  std::map<std::string, const Mapping*> names_;  // null: not to be used
  std::multimap<FileId, Mapping> mappings_;
};

std::string_view advice_for(std::string_view linker_message) {
  constexpr std::pair<std::string_view, std::string_view> kAdvice[] = {
      {"cannot open shared object file",
       "Install that library, or add its folder to the plugin's rpath or to LD_LIBRARY_PATH."},
      {"undefined symbol",
       "Link the plugin to the library that defines it, or install the version it was built with."},
      {"version `", "It was built against a newer library. Upgrade that, or rebuild it here."},
      {"static TLS", "Rebuild it without -ftls-model=initial-exec."},
      {"failed to map segment", "Check that its file system is not mounted noexec."}};
  for (const auto& [sign, advice] : kAdvice) {
    if (linker_message.find(sign) != std::string_view::npos) return advice;
  }
  return "Run ldd on it to see the libraries that it needs.";
}

boost::dll::shared_library open_library(const std::string& name) {
  namespace mode = boost::dll::load_mode;
  std::error_code failed;
  boost::dll::shared_library library(name, failed, mode::rtld_now | mode::rtld_local);
  if (!failed) return library;
  // Boost's code is "Bad file descriptor" whatever happened.
  const char* reported = dlerror();
  std::string message = reported != nullptr ? reported : "no reason was given";
  if (message.starts_with(name + ": ")) message.erase(0, name.size() + 2);
  fail(OY_PLUGIN_FAILED, "the dynamic linker refused it: {}. {}", message, advice_for(message));
}

// dlopen takes a path and not the file that was checked, which may have been swapped since.
[[noreturn]] void refuse_changed_file() {
  fail(OY_PLUGIN_FAILED, "the file changed while it was loading. Try again once it is in place.");
}

void* map_and_find(const fs::path& path, Mapping& mapping, const char* symbol) {
  History& history = History::of_process();
  const std::string name = history.name_for(path, mapping);
  if (file_version(path) != mapping.version) refuse_changed_file();
  boost::dll::shared_library library = open_library(name);
  if (file_version(path) != mapping.version) {
    // Nothing is known of what was mapped, so it stays for good, and its name with it.
    dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    history.retire(name);
    refuse_changed_file();
  }
  void* address = dlsym(library.native(), symbol);
  history.record_mapped(mapping, library);
  if (address == nullptr) {
    fail(OY_PLUGIN_FAILED, "it exports {} only under an old symbol version. Link it again.",
         symbol);
  }
  return address;
}

}  // namespace

void check_hash(const InputFile& file, const std::string& pinned_sha256) {
  const std::string actual = sha256_of(file);
  if (actual == core::to_lower(pinned_sha256)) return;
  fail(OY_PLUGIN_FAILED,
       "its SHA-256 is {}, and the manifest pins {}. Restore the pinned file, or update sha256 if "
       "you trust this one.",
       actual, pinned_sha256);
}

SharedLibrary::SharedLibrary(const fs::path& absolute_path, const std::string& pinned_sha256,
                             const char* symbol) {
  if (!absolute_path.is_absolute()) {
    fail(OY_PLUGIN_FAILED,
         "its path is not absolute, and the working directory is never searched.");
  }
  const InputFile file(absolute_path);
  check_shared_object(file);
  if (!pinned_sha256.empty()) check_hash(file, pinned_sha256);
  check_exports(file, symbol);

  mapping_ = &History::of_process().use(file.version());
  try {
    address_ = map_and_find(absolute_path, *mapping_, symbol);
  } catch (...) {
    History::of_process().release(*mapping_);
    throw;
  }
}

SharedLibrary::~SharedLibrary() { History::of_process().release(*mapping_); }

const FileVersion& SharedLibrary::version() const { return mapping_->version; }

void SharedLibrary::allow_unmapping() { History::of_process().allow_unmapping(*mapping_); }

}  // namespace opyard::loader
