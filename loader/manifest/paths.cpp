#include "loader/manifest/paths.hpp"

#include <glob.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <iterator>
#include <memory>
#include <opyard/cxx/error.hpp>
#include <utility>

#include "core/support/text.hpp"
#include "loader/manifest/text_file.hpp"

namespace opyard::loader {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kWildcards = "*?[";
constexpr size_t kMaxGlobMatches = 100'000;

// One path written twice: as it is, and as a pattern for glob(3).
struct Expansion {
  std::string plain;
  std::string pattern;
  bool has_wildcard = false;

  void append(std::string_view text, bool wildcards_count) {
    plain += text;
    for (const char c : text) {
      const bool wildcard = kWildcards.find(c) != std::string_view::npos;
      if (c == '\\' || (wildcard && !wildcards_count)) pattern += '\\';
      pattern += c;
      has_wildcard |= wildcard && wildcards_count;
    }
  }
};

// An empty value counts as unset: "${ROOT}/lib" must not quietly become "/lib".
std::string variable(const std::string& name, const std::string& path) {
  if (!core::is_identifier(name)) {
    reject("\"${{{}}}\" in \"{}\" is not a variable. Write it as ${{NAME}}.", name, path);
  }
  const char* value = std::getenv(name.c_str());
  if (value != nullptr && *value != '\0') return value;
  throw UnsetVariable(fmt::format("the path \"{}\" needs the environment variable {}, which is {}.",
                                  path, name, value == nullptr ? "not set" : "empty"));
}

Expansion expand_variables(const std::string& path) {
  Expansion result;
  std::string_view rest = path;
  if (rest.starts_with('~')) {
    if (rest != "~" && !rest.starts_with("~/")) {
      reject("\"~\" expands only before a \"/\". Write \"{}\" out in full.", path);
    }
    result.append(variable("HOME", path), false);
    rest.remove_prefix(1);
  }
  for (size_t start = rest.find("${"); start != std::string_view::npos; start = rest.find("${")) {
    const size_t end = rest.find('}', start);
    if (end == std::string_view::npos) reject("\"${{\" in \"{}\" has no closing \"}}\".", path);
    result.append(rest.substr(0, start), true);
    result.append(variable(std::string(rest.substr(start + 2, end - start - 2)), path), false);
    rest.remove_prefix(end + 1);
  }
  result.append(rest, true);
  return result;
}

Expansion expand(const Node& node) {
  Expansion path = expand_variables(text_of(node));
  if (path.plain.size() >= PATH_MAX) {
    reject("this path has {} bytes, and the limit is {}.", path.plain.size(), PATH_MAX - 1);
  }
  if (path.plain.starts_with('/')) return path;
  if (node.file->folder.empty()) {
    reject(
        "the path \"{}\" is relative, and this manifest is not a file in a folder. Make the path "
        "absolute, or save the manifest as a file.",
        path.plain);
  }
  Expansion folder;
  folder.append((node.file->folder / "").native(), false);
  return {folder.plain + path.plain, folder.pattern + path.pattern, path.has_wildcard};
}

std::vector<std::string> glob_names(const std::string& pattern, const std::string& shown) {
  const auto is_fatal = [](const char*, int error) {
    return error == ENOENT || error == ENOTDIR ? 0 : 1;
  };
  glob_t found{};
  const int status = glob(pattern.c_str(), GLOB_NOSORT | GLOB_MARK, is_fatal, &found);
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  if (status != 0 && status != GLOB_NOMATCH) {
    reject("a folder of {} cannot be listed. Check its permissions.", shown);
  }
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

// One folder at a time: "*/*/*/*" could walk a whole disk, and with links in circles far more.
std::vector<fs::path> glob_files(const Expansion& path) {
  std::vector<std::string> names = {"/"};
  for (const fs::path& part : fs::path(path.pattern).relative_path()) {
    for (const std::string& name : std::exchange(names, {})) {
      if (!name.ends_with('/')) continue;
      Expansion folder;
      folder.append(name, false);
      std::ranges::move(glob_names(folder.pattern + part.native(), path.plain),
                        std::back_inserter(names));
      if (names.size() > kMaxGlobMatches) {
        reject("the glob {} matches more than {} names. Narrow it.", path.plain, kMaxGlobMatches);
      }
    }
  }
  std::sort(names.begin(), names.end());  // by bytes, where glob would go by the locale
  std::vector<fs::path> files;
  for (const std::string& name : names) {
    if (!name.ends_with('/')) files.push_back(tidy(name));
  }
  return files;
}

}  // namespace

fs::path path_of(const Node& node) { return tidy(expand(node).plain); }

Matches matches_of(const Node& node) {
  const Expansion path = expand(node);
  // "site [old].toml" means the file of that name, if there is one.
  if (std::error_code ignored; !path.has_wildcard || fs::exists(path.plain, ignored)) {
    return {false, {tidy(path.plain)}};
  }
  return {true, glob_files(path)};
}

fs::path tidy(const fs::path& absolute) {
  fs::path result;
  for (const fs::path& part : absolute) {
    std::error_code ignored;
    if (part == ".." && result.filename() != ".." &&
        fs::is_directory(fs::symlink_status(result, ignored))) {
      result = result.parent_path();
    } else if (part != "." && !part.empty()) {
      result /= part;
    }
  }
  return result;
}

std::string display_name(const fs::path& path, const SourceFile& holder) {
  const fs::path relative = path.lexically_relative(holder.folder);
  if (relative.empty() || *relative.begin() == "..") return path;
  return fs::path(holder.name).parent_path() / relative;
}

std::string read_named_file(const fs::path& path) {
  // A helper process reads these files again, and a pipe would then be empty or block.
  if (std::error_code ignored; fs::is_other(path, ignored) && path != "/dev/null") {
    reject("cannot read {}: it is a pipe or a device, not a regular file.", path.string());
  }
  try {
    return read_text(path);
  } catch (const Error& error) {
    throw Mistake(error.what());
  }
}

}  // namespace opyard::loader
