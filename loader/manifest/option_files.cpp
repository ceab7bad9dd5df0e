#include "loader/manifest/option_files.hpp"

#include <algorithm>

#include "core/support/fail.hpp"
#include "loader/manifest/paths.hpp"

namespace opyard::loader {
namespace {

void resolve_paths(const PluginOption& option, OptionValue& value, std::vector<OptionFile>& files) {
  if (auto* items = std::get_if<std::vector<OptionValue>>(&value.value)) {
    for (OptionValue& item : *items) resolve_paths(option, item, files);
  }
  auto* text = std::get_if<std::string>(&value.value);
  if (text == nullptr) return;
  try {
    files.push_back({*text, path_of({.key = option.name, .file = option.file, .value = *text})});
  } catch (const Mistake& mistake) {
    core::fail(OY_PLUGIN_FAILED, "in its option \"{}\" ({}), {}", option.name, option.source,
               mistake.what());
  }
  *text = files.back().path;
}

}  // namespace

OptionValue with_absolute_paths(const PluginOption& option) {
  OptionValue value = option.value;
  std::vector<OptionFile> files;
  resolve_paths(option, value, files);
  return value;
}

std::vector<OptionFile> files_of_options(const PluginEntry& entry,
                                         std::span<const std::string> names) {
  std::vector<OptionFile> files;
  for (PluginOption option : entry.options) {
    if (std::ranges::count(names, option.name) > 0) resolve_paths(option, option.value, files);
  }
  return files;
}

}  // namespace opyard::loader
