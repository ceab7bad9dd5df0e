#include "loader/system/linking/own_libraries.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "core/support/fail.hpp"
#include "loader/system/elf_check.hpp"

namespace opyard::loader {
namespace fs = std::filesystem;
namespace {

// Nothing if it has another of the linker's variables, which only the linker can expand.
std::optional<SearchFolder> with_origin(std::string text, const fs::path& origin) {
  bool is_from_origin = false;
  for (size_t at = text.find('$'); at != std::string::npos; at = text.find('$', at)) {
    const std::string_view rest = std::string_view(text).substr(at);
    const size_t length = rest.starts_with("$ORIGIN") ? 7 : rest.starts_with("${ORIGIN}") ? 9 : 0;
    if (length == 0) return std::nullopt;
    text.replace(at, length, origin.native());
    at += origin.native().size();
    is_from_origin = true;
  }
  return SearchFolder{text.empty() ? "." : text, is_from_origin};
}

std::vector<SearchFolder> folders_in(const std::string& list, const fs::path& origin) {
  std::vector<SearchFolder> folders;
  for (const auto part : std::views::split(list, ':')) {
    if (auto folder = with_origin(std::string(part.begin(), part.end()), origin)) {
      folders.push_back(*std::move(folder));
    }
  }
  return folders;
}

std::optional<LibraryFile> library_at(const std::string& name, const SearchFolder& place,
                                      const fs::path& origin) {
  const std::optional<FileVersion> version = file_version(place.path);
  if (!version || access(place.path.c_str(), R_OK) != 0) return std::nullopt;
  if (is_for_another_processor(place.path)) return std::nullopt;
  const bool is_below = place.path.native().starts_with((origin / "").native());
  return LibraryFile{name, place.path, *version, place.is_from_origin || is_below};
}

LinkInfo checked_link_info(const LibraryFile& library, bool is_first) {
  try {
    const InputFile file(library.path);
    check_shared_object(file);
    return read_link_info(file);
  } catch (const Error& error) {
    if (is_first) throw;
    core::fail(error.code(), "it needs the library {}, which cannot be loaded: {}",
               library.path.string(), error.what());
  }
}

// DT_RPATH also serves the libraries below. DT_RUNPATH does not, and turns the other off.
SearchPath search_path_of(const LibraryFile& library, const LinkInfo& info,
                          const LibrarySearch& search, std::vector<SearchFolder>& inherited) {
  SearchPath result{fs::absolute(library.path).parent_path()};
  if (!info.runpath) {
    const std::vector<SearchFolder> own = folders_in(info.rpath, result.origin);
    inherited.insert(inherited.begin(), own.begin(), own.end());
    result.folders = inherited;
  }
  for (const fs::path& folder : search.environment) result.folders.push_back({folder});
  std::ranges::move(folders_in(info.runpath.value_or(""), result.origin),
                    std::back_inserter(result.folders));
  return result;
}

}  // namespace

bool is_shared_runtime(std::string_view name) {
  constexpr std::array kNames = {"libc",     "libm",      "libmvec",   "libdl",     "libpthread",
                                 "librt",    "libutil",   "libresolv", "libanl",    "libstdc++",
                                 "libgcc_s", "libatomic", "libc++",    "libc++abi", "libunwind",
                                 "libgomp",  "libomp",    "libiomp5",  "libasan",   "libhwasan",
                                 "liblsan",  "libtsan",   "libubsan",  "libopyard"};
  name.remove_prefix(name.rfind('/') + 1);
  const size_t end = name.find(".so");
  if (end == std::string_view::npos) return false;
  // These two have a version for a reason: a vendor's libc.so or libm.so is something else.
  if (name == "libc.so" || name == "libm.so") return false;
  return std::ranges::count(kNames, name.substr(0, end)) > 0 || name.starts_with("ld-linux") ||
         name.starts_with("libclang_rt.");
}

bool is_system_folder(const fs::path& folder) {
  constexpr std::array kFolders = {"/lib",     "/lib64",     "/lib/" OPYARD_TRIPLET,
                                   "/usr/lib", "/usr/lib64", "/usr/lib/" OPYARD_TRIPLET};
  const std::optional<FileId> id = file_id(folder);
  return id && std::ranges::any_of(kFolders, [&](const char* each) { return file_id(each) == id; });
}

std::optional<LibraryFile> find_library(const std::string& name, const SearchPath& search_path) {
  const fs::path& origin = search_path.origin;
  if (name.find('/') != std::string::npos) {
    const std::optional<SearchFolder> place = with_origin(name, origin);
    return place ? library_at(place->path, *place, origin) : std::nullopt;
  }
  for (const SearchFolder& folder : search_path.folders) {
    const SearchFolder place{folder.path / name, folder.is_from_origin};
    if (std::optional<LibraryFile> found = library_at(name, place, origin)) return found;
  }
  return std::nullopt;
}

std::vector<LibraryFile> with_own_libraries(LibraryFile first, const LibrarySearch& search) {
  std::vector<LibraryFile> files;
  files.push_back(std::move(first));
  std::vector<std::vector<SearchFolder>> inherited(1);
  for (size_t next = 0; next < files.size(); ++next) {
    const LinkInfo info = checked_link_info(files[next], next == 0);
    files[next].search_path = search_path_of(files[next], info, search, inherited[next]);
    if (!search.is_deep) break;
    for (const std::string& name : info.needed) {
      if (search.skips && search.skips(name)) {
        files[next].skipped.push_back(name);
        continue;
      }
      const size_t index = std::ranges::find(files, name, &LibraryFile::name) - files.begin();
      if (index == files.size()) {
        std::optional<LibraryFile> found = find_library(name, files[next].search_path);
        if (!found || is_system_folder(found->path.parent_path())) continue;
        if (std::ranges::count(files, found->name, &LibraryFile::name) > 0) continue;
        found->is_beside = found->is_beside && files[next].is_beside;
        files.push_back(*std::move(found));
        inherited.push_back(inherited[next]);
      }
      files[next].needs.push_back(index);
    }
  }
  return files;
}

}  // namespace opyard::loader
