#include "torch_stable/linking/search.hpp"

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <opyard/cxx/error.hpp>
#include <sstream>
#include <string_view>

namespace opyard::torch_stable {
namespace {

std::vector<std::string> split_folders(const std::string& list) {
  std::vector<std::string> folders;
  std::istringstream stream(list);
  for (std::string folder; std::getline(stream, folder, ':');) {
    if (!folder.empty()) folders.push_back(folder);
  }
  return folders;
}

std::string with_origin(std::string path, const std::string& origin) {
  for (const std::string_view variable : {"$ORIGIN", "${ORIGIN}"}) {
    if (path.starts_with(variable)) path.replace(0, variable.size(), origin);
  }
  return path;
}

std::vector<std::string> folders_of(const ElfFile& elf, int64_t tag, const std::string& origin) {
  const std::vector<std::string> lists = elf.texts_of(tag);
  std::vector<std::string> folders = split_folders(lists.empty() ? "" : lists[0]);
  for (std::string& folder : folders) folder = with_origin(folder, origin);
  return folders;
}

// Each of the cache's formats holds the libraries' paths as C strings.
std::vector<std::filesystem::path> cached_paths(const std::string& name) {
  std::ostringstream contents;
  contents << std::ifstream("/etc/ld.so.cache").rdbuf();
  const std::string_view cache = contents.view();
  const std::string ending = '/' + name + '\0';
  std::vector<std::filesystem::path> paths;
  for (size_t at = cache.find(ending); at != std::string::npos; at = cache.find(ending, at + 1)) {
    paths.emplace_back(&cache[cache.rfind('\0', at) + 1]);
  }
  return paths;
}

bool is_loadable(const std::filesystem::path& path) try {
  const File file(path);
  return !ElfFile(file).dynamic.empty();
} catch (const Error&) {
  return false;
}

std::optional<std::filesystem::path> find_in(const std::vector<std::string>& folders,
                                             const std::string& name) {
  for (const std::filesystem::path folder : folders) {
    if (is_loadable(folder / name)) return std::filesystem::absolute(folder / name);
  }
  return std::nullopt;
}

}  // namespace

SearchPath::SearchPath(const ElfFile& elf, const std::filesystem::path& path,
                       const std::vector<std::string>& inherited)
    : origin(path.parent_path()), runpath(folders_of(elf, DT_RUNPATH, origin)) {
  if (elf.value_of(DT_RUNPATH)) return;
  rpath = folders_of(elf, DT_RPATH, origin);
  rpath.insert(rpath.end(), inherited.begin(), inherited.end());
}

std::optional<std::filesystem::path> SearchPath::find(const std::string& name) const {
  if (name.find('/') != std::string::npos) return find_in({"."}, with_origin(name, origin));
  const char* environment = secure_getenv("LD_LIBRARY_PATH");
  for (const auto& folders : {rpath, split_folders(environment ? environment : ""), runpath}) {
    if (auto path = find_in(folders, name)) return path;
  }
  for (const std::filesystem::path& path : cached_paths(name)) {
    if (path.is_absolute() && is_loadable(path)) return path;
  }
  return find_in({"/lib64", "/usr/lib64", "/lib", "/usr/lib"}, name);
}

}  // namespace opyard::torch_stable
