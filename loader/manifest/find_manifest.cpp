#include <cstdlib>
#include <sstream>

#include "core/support/fail.hpp"
#include "loader/manifest/default_manifest.hpp"
#include "loader/manifest/manifest.hpp"
#include "loader/manifest/paths.hpp"
#include "loader/manifest/text_file.hpp"

namespace opyard::loader {
namespace fs = std::filesystem;
namespace {

constexpr const char* kTextName = "<manifest text>";

// A pipe has no folder, and neither has a file that came as an open descriptor.
bool has_folder(const fs::path& path) {
  std::error_code ignored;
  return !fs::is_other(path, ignored) && path != "/dev/stdin" && path.parent_path() != "/dev/fd" &&
         path.parent_path() != "/proc/self/fd";
}

ManifestSource from_file(const std::string& name) {
  std::string text = read_text(name);
  const fs::path path = tidy(fs::absolute(name));
  if (!has_folder(path)) return {std::move(text), name};
  return {.text = std::move(text), .name = name, .folder = path.parent_path(), .file = path};
}

// `place` is the file that the text stands for, or a folder.
ManifestSource from_text(const std::string& text, const std::optional<std::string>& place) {
  if (!place) return {decode_text(text, kTextName), kTextName, {}};
  std::error_code ignored;
  const fs::path name =
      fs::is_directory(*place, ignored) ? fs::path(*place) / kTextName : fs::path(*place);
  return {decode_text(text, name.native()), name, tidy(fs::absolute(name).parent_path())};
}

}  // namespace

fs::path find_installed_plugin(const std::string& name) {
  const char* variable = std::getenv("OPYARD_INSTALLED_PLUGINS");
  std::istringstream lines(variable != nullptr ? variable : "");
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(name + '=')) return line.substr(name.size() + 1);
  }
  return {};
}

ManifestSource find_manifest(const std::optional<std::string>& path,
                             const std::optional<std::string>& text) {
  if (path && path->empty()) core::fail(OY_BAD_MANIFEST, "the manifest's path is empty.");
  const char* variable = path || text ? nullptr : std::getenv("OPYARD_MANIFEST");
  try {
    if (text) return from_text(*text, path);
    if (path) return from_file(*path);
    if (variable != nullptr && *variable != '\0') return from_file(variable);
  } catch (const std::runtime_error& error) {
    core::fail(OY_BAD_MANIFEST, "{}{}", error.what(),
               variable != nullptr ? " It is the manifest that $OPYARD_MANIFEST names." : "");
  }
  return {kDefaultManifest, "<built-in manifest>", {}};
}

ManifestSource read_again(const ManifestSource& source) {
  ManifestSource again = source;
  if (source.file.empty()) return again;
  if (!has_folder(source.file)) {
    core::fail(OY_BAD_MANIFEST, "cannot read {} again: it has become a pipe or a device.",
               source.name);
  }
  again.text = find_manifest(source.file).text;
  return again;
}

ManifestSource settings_source(const std::string& plugin, const std::string& settings,
                               const fs::path& file) {
  if (plugin.empty()) core::fail(OY_INVALID_ARGUMENT, "the plugin's name is empty.");
  return {.text = find_manifest(std::nullopt, settings).text,
          .name = "<plugin settings>",
          .plugin = plugin,
          .plugin_file = file};
}

}  // namespace opyard::loader
