#include "loader/manifest/drop_in_folder.hpp"

#include <algorithm>
#include <optional>
#include <opyard/cxx/error.hpp>
#include <string>

#include "loader/system/elf_check.hpp"

namespace opyard::loader {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kPluginEntry = "oy_plugin_query";

enum class LibraryKind { Plugin, Plain, Damaged };

LibraryKind kind_of_library(const fs::path& path) {
  try {
    const InputFile file(path);
    check_shared_object(file);
    return exports_name(file, kPluginEntry) ? LibraryKind::Plugin : LibraryKind::Plain;
  } catch (const Error&) {
    return LibraryKind::Damaged;
  }
}

// A library, and what another's file would hold to ask for it.
struct Candidate {
  fs::path path;
  std::optional<FileId> id;
  std::vector<std::string> names;
};

std::optional<Candidate> as_candidate(const fs::path& path) {
  try {
    Candidate candidate{path, file_id(path), {path.filename()}};
    std::string soname = read_link_info(InputFile(path)).soname;
    if (!soname.empty()) candidate.names.push_back(std::move(soname));
    return candidate;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// As the end of a C string, which covers both DT_NEEDED and a name that is meant for dlopen.
bool holds_name(std::string_view bytes, const std::string& name) {
  const std::string_view text(name.c_str(), name.size() + 1);
  for (size_t at = bytes.find(text); at != std::string_view::npos; at = bytes.find(text, at + 1)) {
    if (at == 0 || bytes[at - 1] < '0' || bytes[at - 1] > 'z') return true;
  }
  return false;
}

// Moves those that the file asks for from `unclaimed` to `claimed`.
void claim_named(const fs::path& path, std::vector<Candidate>& unclaimed,
                 std::vector<fs::path>& claimed) {
  constexpr uint64_t kChunk = uint64_t{1} << 20U;
  constexpr uint64_t kOverlap = 512;
  const InputFile file(path);
  for (uint64_t offset = 0; offset < file.size() && !unclaimed.empty(); offset += kChunk) {
    const std::string bytes = file.read(offset, std::min(kChunk + kOverlap, file.size() - offset));
    std::erase_if(unclaimed, [&](const Candidate& each) {
      const auto is_held = [&](const std::string& name) { return holds_name(bytes, name); };
      if (each.id != file.version().id && std::ranges::none_of(each.names, is_held)) return false;
      claimed.push_back(each.path);
      return true;
    });
  }
}

// False for a damaged one, which fails by itself.
bool claim_libraries_of(const fs::path& user, std::vector<Candidate>& unclaimed,
                        std::vector<fs::path>& claimed) {
  try {
    claim_named(user, unclaimed, claimed);
    for (const LibraryFile& library : with_own_libraries({user, user})) {
      if (library.path != user) claim_named(library.path, unclaimed, claimed);
    }
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool has_plugin_inside(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(list_drop_in_folder(folder, ignored).libraries, [](const auto& each) {
    return kind_of_library(each) == LibraryKind::Plugin;
  });
}

}  // namespace

FolderContents list_drop_in_folder(const fs::path& folder, std::error_code& error) {
  FolderContents contents;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    const bool is_library = name.ends_with(".so") && !name.starts_with('.');
    (is_library ? contents.libraries : contents.others).push_back(entry->path());
  }
  // Of libacme.so and the libacme-1.2.so that it links to, the plain name comes first.
  std::ranges::sort(contents.libraries, {}, [](const fs::path& each) { return each.stem(); });
  std::ranges::sort(contents.others);
  return contents;
}

std::set<fs::path> find_companions(std::span<const fs::path> candidates,
                                   std::span<const fs::path> plugins) {
  std::vector<fs::path> users(plugins.begin(), plugins.end());
  std::vector<Candidate> unclaimed;
  for (const fs::path& path : candidates) {
    const LibraryKind kind = kind_of_library(path);
    if (kind == LibraryKind::Plugin) users.push_back(path);
    if (kind != LibraryKind::Plain) continue;
    if (auto candidate = as_candidate(path)) unclaimed.push_back(*std::move(candidate));
  }
  const auto plugin_count = std::ssize(users);
  for (size_t i = 0; i < users.size() && !unclaimed.empty(); ++i) {
    claim_libraries_of(fs::path(users[i]), unclaimed, users);
  }
  return {users.begin() + plugin_count, users.end()};
}

std::vector<fs::path> find_openable_libraries(std::span<const LibraryFile> own) {
  const fs::path home = fs::absolute(own.front().path).parent_path();
  std::set<fs::path> folders;
  for (const LibraryFile& library : own) {
    if (!library.is_beside || !may_import(InputFile(library.path), "dlopen")) continue;
    folders.insert(home);
    for (const SearchFolder& folder : library.search_path.folders) {
      if (folder.is_from_origin) folders.insert(folder.path);
    }
  }
  if (folders.empty() || is_system_folder(home)) return {};
  std::error_code ignored;  // what cannot be listed cannot be hashed
  for (const fs::path& inner : list_drop_in_folder(home, ignored).others) {
    if (fs::is_directory(inner, ignored)) folders.insert(inner);
  }
  std::set<fs::path> files;  // a link stands for the file that it leads to
  for (const fs::path& folder : folders) {
    if (is_system_folder(folder)) continue;
    for (fs::directory_iterator entry(folder, ignored), end; entry != end;
         entry.increment(ignored)) {
      const bool may_be_one = entry->path().filename().native().find(".so") != std::string::npos;
      if (may_be_one && kind_of_library(*entry) == LibraryKind::Plain)
        files.insert(fs::canonical(*entry));
    }
  }
  return {files.begin(), files.end()};
}

PassedOver explain_passing_over(const fs::path& path) {
  const auto because = [&](bool hides_plugin, const char* reason) {
    return PassedOver{.path = path, .reason = reason, .hides_plugin = hides_plugin};
  };
  if (path.filename().native().starts_with('.')) return because(false, "it is hidden.");
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    return has_plugin_inside(path)
               ? because(true,
                         "it has a plugin inside, but subfolders are not searched. Add it to "
                         "plugin_dirs.")
               : because(false, "subfolders are not searched.");
  }
  switch (kind_of_library(path)) {
    case LibraryKind::Plugin:
      return because(true,
                     "it is a plugin, but its name does not end in .so. Rename it, or make a link "
                     "to it whose name does.");
    case LibraryKind::Plain:
      return because(false, "it is a library, and no plugin.");
    case LibraryKind::Damaged:
      break;
  }
  return because(false, "its name does not end in .so.");
}

}  // namespace opyard::loader
