#include "loader/system/linking/shared_library.hpp"

#include <dlfcn.h>

#include <utility>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "loader/system/elf_check.hpp"
#include "loader/system/linking/isolated_load.hpp"
#include "loader/system/sha256.hpp"

namespace opyard::loader {
namespace fs = std::filesystem;
namespace {

using core::fail;

constexpr std::string_view kLibraryIsMissing = "cannot open shared object file";

std::string_view advice_for(std::string_view linker_message) {
  constexpr std::pair<std::string_view, std::string_view> kAdvice[] = {
      {kLibraryIsMissing,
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

// Another way to write the path for each number. The folder stays the same, so $ORIGIN does too.
std::string spell(const fs::path& path, uint64_t number) {
  std::string text = (path.parent_path() / "").string();
  for (; number != 0; number /= 2) text += number % 2 != 0 ? "./" : "/";
  return text + path.filename().string();
}

// The linker remembers for good, by its spelling, that a folder of an rpath did not exist. It may
// have been made since.
std::shared_ptr<Resident> load_or_explain(Residents& residents, LibraryFile file,
                                          Libraries libraries, bool is_retry = false) {
  try {
    return load_isolated(residents, file, libraries);
  } catch (const Error& error) {
    if (error.code() != OY_NOT_FOUND) throw;
    std::string_view message = error.what();
    if (!is_retry && message.find(kLibraryIsMissing) != std::string_view::npos) {
      file.path = file.name = spell(file.path, ++residents.last_spelling);
      return load_or_explain(residents, std::move(file), libraries, true);
    }
    if (message.starts_with(file.name + ": ")) message.remove_prefix(file.name.size() + 2);
    fail(OY_PLUGIN_FAILED, "the dynamic linker refused it: {}. {}", message, advice_for(message));
  }
}

// dlopen takes a path and not the file that was checked, which may have been swapped since.
void require_unchanged(bool is_unchanged) {
  if (is_unchanged) return;
  fail(OY_PLUGIN_FAILED,
       "the file, or a library of its own, changed while it was loading. Try again once it is in "
       "place.");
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
                             const char* symbol, Libraries libraries) {
  if (!absolute_path.is_absolute()) {
    fail(OY_PLUGIN_FAILED,
         "its path is not absolute, and the working directory is never searched.");
  }
  const InputFile file(absolute_path);
  check_shared_object(file);
  if (!pinned_sha256.empty()) check_hash(file, pinned_sha256);
  check_exports(file, symbol);

  Residents::use([&](Residents& residents) {
    require_unchanged(file_version(absolute_path) == file.version());
    resident_ =
        load_or_explain(residents, {absolute_path, absolute_path, file.version()}, libraries);
    require_unchanged(resident_->is_current());
    address_ = dlsym(resident_->handle, symbol);
    if (address_ == nullptr) {
      fail(OY_PLUGIN_FAILED, "it exports {} only under an old symbol version. Link it again.",
           symbol);
    }
    ++resident_->users;
  });
}

SharedLibrary::~SharedLibrary() {
  if (--resident_->users > 0 || !resident_->may_unmap) return;
  Residents::use([this](Residents& residents) {
    // Another use may have come, or come and gone.
    if (resident_->users > 0 || resident_->handle == nullptr) return;
    dlclose(std::exchange(resident_->handle, nullptr));
    residents.forget_unloaded();
  });
}

bool SharedLibrary::is_same_as(const fs::path& path) const {
  bool is_same = false;
  Residents::use([&](Residents&) {
    is_same = file_version(path) == resident_->files[0].version && resident_->is_current();
  });
  return is_same;
}

void SharedLibrary::allow_unmapping() { resident_->may_unmap = true; }

}  // namespace opyard::loader
