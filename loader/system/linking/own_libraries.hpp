// Finds the libraries that come with a plugin, as the dynamic linker would in an empty process.
// They are all that it needs, directly or not, from outside the system's folders. None is loaded.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "loader/system/input_file.hpp"

namespace opyard::loader {

struct SearchFolder {
  std::filesystem::path path;
  bool is_from_origin = false;
};

// Where one library looks for others, before the system's folders.
struct SearchPath {
  std::filesystem::path origin;
  std::vector<SearchFolder> folders;
};

struct LibraryFile {
  std::string name;  // by which it is asked for
  std::filesystem::path path;
  FileVersion version;
  // In the folder of the plugin or below it, or found through $ORIGIN.
  bool is_beside = true;
  SearchPath search_path;
  std::vector<size_t> needs;         // indices of the others
  std::vector<std::string> skipped;  // names that it needs too, and that the search left out
};

struct LibrarySearch {
  std::vector<std::filesystem::path> environment;  // $LD_LIBRARY_PATH and the like
  std::function<bool(const std::string& name)> skips;
  bool is_deep = true;  // else it finds nothing, but still gives the first one's search path
};

// The libraries of C, C++, OpenMP and the sanitizers, of which a process must have only one.
bool is_shared_runtime(std::string_view name);

bool is_system_folder(const std::filesystem::path& folder);

// The file for a name that DT_NEEDED or dlopen gives. It may be the system's.
std::optional<LibraryFile> find_library(const std::string& name, const SearchPath& search_path);

// `first`, and then its own libraries. Throws OY_PLUGIN_FAILED if one of them is damaged.
std::vector<LibraryFile> with_own_libraries(LibraryFile first, const LibrarySearch& search = {});

}  // namespace opyard::loader
