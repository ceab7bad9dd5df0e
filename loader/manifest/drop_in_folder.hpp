// Tells the plugins in a plugin_dirs folder from what else lies there. No code of theirs runs.
#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <system_error>
#include <vector>

#include "loader/manifest/manifest.hpp"
#include "loader/system/linking/own_libraries.hpp"

namespace opyard::loader {

struct FolderContents {
  // Each *.so that is not hidden, by name alone: a broken link is listed, and fails when it loads.
  std::vector<std::filesystem::path> libraries;
  std::vector<std::filesystem::path> others;
};

FolderContents list_drop_in_folder(const std::filesystem::path& folder, std::error_code& error);

// Those of the candidates that are sound libraries without a plugin's entry, and that one of the
// plugins or the other candidates links or names. Any other is meant as a plugin, and must fail.
std::set<std::filesystem::path> find_companions(std::span<const std::filesystem::path> candidates,
                                                std::span<const std::filesystem::path> plugins);

// What a plugin could open with dlopen, if it or one of its own libraries calls that: each library
// in its folder, in the folders directly inside that, and in those that it reaches through $ORIGIN.
// A name may be put together at run time, so none is ruled out. Other plugins are. `own` is what
// with_own_libraries() gives.
std::vector<std::filesystem::path> find_openable_libraries(std::span<const LibraryFile> own);

// Why something that is not loaded from such a folder is not. It has no source yet.
PassedOver explain_passing_over(const std::filesystem::path& path);

}  // namespace opyard::loader
