#include "cli/new/project.hpp"

#include <sstream>

#include "cli/new/templates.hpp"
#include "core/support/fail.hpp"
#include "loader/system/atomic_file.hpp"

namespace opyard::cli {
namespace {

namespace fs = std::filesystem;

using Values = std::map<std::string_view, std::string>;

// Replaces each @WORD@, in one pass: whatever a value holds stays text.
std::string fill_in(std::string_view text, const Values& values) {
  std::string filled;
  for (size_t start = 0; (start = text.find('@')) != std::string_view::npos;) {
    const size_t end = text.find('@', start + 1);
    filled += text.substr(0, start);
    filled += values.at(text.substr(start + 1, end - start - 1));
    text.remove_prefix(end + 1);
  }
  return filled.append(text);
}

// For the inside of a quoted argument.
std::string escaped_for_cmake(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '\\' || c == '"' || c == '$') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

// Making the folder is what claims the name, so of two runs at once only one writes.
void make_new_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::create_directory(folder, error)) return;
  if (error && error != std::errc::file_exists) {
    core::fail(OY_IO_ERROR, "cannot make the folder {}: {}.", folder.string(), error.message());
  }
  core::fail(OY_IO_ERROR, "{} is already here, and was left as it is. Choose another name.",
             folder.string());
}

}  // namespace

Project::Project(const ProjectOptions& options, const fs::path& prefix) {
  const std::string kind = options.is_delegate ? "delegate" : options.device ? "device" : "overlay";
  const std::string source = "plugin." + options.language;
  const Values values = {{"NAME", options.name},
                         {"SOURCE", source},
                         {"LANGUAGE", options.language == "c" ? "C" : "CXX"},
                         {"VERSION", std::string(kPackageVersion)},
                         {"PREFIX", escaped_for_cmake(prefix.native())}};
  const auto add = [&](const std::string& file, const std::string& from) {
    files_[file] = fill_in(template_text(from), values);
  };
  add(".gitignore", "gitignore");
  add("CMakeLists.txt", "project.cmake");
  add("README.md", kind + ".md");
  add("opyard.toml", kind + ".toml");
  add(source, (options.is_async ? "async" : kind) + '.' + options.language);
  if (options.is_async) files_["CMakeLists.txt"] += template_text("async.cmake");
}

void Project::write(const fs::path& folder) const {
  make_new_folder(folder);
  try {
    for (const auto& [name, text] : files_) {
      loader::AtomicFile file(folder / name);
      file.write(text);
      file.commit();
    }
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    throw;
  }
}

std::vector<std::string> Project::file_names() const {
  std::vector<std::string> names;
  names.reserve(files_.size());
  for (const auto& [name, text] : files_) names.push_back(name);
  return names;
}

std::vector<std::string> Project::first_commands() const {
  constexpr std::string_view kOpening = "```sh\n";
  const std::string& readme = files_.at("README.md");
  std::istringstream block(readme.substr(readme.find(kOpening) + kOpening.size()));
  std::vector<std::string> commands;
  for (std::string line; std::getline(block, line) && line != "```";) commands.push_back(line);
  return commands;
}

}  // namespace opyard::cli
