#include "loader/plugin/plugin_file.hpp"

#include <algorithm>
#include <variant>
#include <vector>

#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "loader/manifest/option_files.hpp"

namespace opyard::loader {
namespace {

using core::fail;
using core::Value;

void require_compatible(const oy_plugin* plugin) {
  if (plugin == nullptr) {
    fail(OY_PLUGIN_FAILED,
         "it does not support plugin ABI {0}.{1}, which this opyard provides.\n"
         "Rebuild it against the {0}.{1} headers.",
         OY_ABI_MAJOR, OY_ABI_MINOR);
  }
  if (!OY_HAS_FIELD(oy_plugin, plugin, abi_minor) || plugin->abi_major == 0) {
    fail(OY_PLUGIN_FAILED,
         "its oy_plugin states no size or no ABI version. Begin it with OY_PLUGIN_HEADER.");
  }
  if (plugin->abi_major != OY_ABI_MAJOR || plugin->abi_minor > OY_ABI_MINOR) {
    fail(OY_PLUGIN_FAILED,
         "it needs plugin ABI {0}.{1}, and this opyard provides {2}.{3}. Nothing was registered.\n"
         "Upgrade opyard, or rebuild the plugin against the {2}.{3} headers.",
         plugin->abi_major, plugin->abi_minor, OY_ABI_MAJOR, OY_ABI_MINOR);
  }
}

struct ToValue {
  Value operator()(bool truth) const {
    return Value::adopt(oy_value_bool(static_cast<int>(truth)));
  }
  Value operator()(int64_t number) const { return Value::adopt(oy_value_int(number)); }
  Value operator()(double number) const { return Value::adopt(oy_value_float(number)); }
  Value operator()(const std::string& text) const {
    return Value::copy_of(oy_value_string(text.data(), static_cast<uint32_t>(text.size())));
  }
  Value operator()(const std::vector<OptionValue>& list) const {
    std::vector<Value> items;
    std::vector<int64_t> numbers;
    for (const OptionValue& item : list) {
      items.push_back(std::visit(*this, item.value));
      if (const auto* number = std::get_if<int64_t>(&item.value)) numbers.push_back(*number);
    }
    if (list.empty() || numbers.size() < list.size()) return Value::list_of(std::move(items));
    return Value::copy_of(oy_value_ints(numbers.data(), static_cast<uint32_t>(numbers.size())));
  }
};

[[noreturn]] void refuse_option(const PluginOption& option, const std::vector<std::string>& known) {
  std::string advice = core::did_you_mean(core::nearest_name(option.name, known));
  if (advice.empty()) {
    advice = known.empty() ? " It takes none." : " It takes " + core::list_in_words(known) + '.';
  }
  fail(OY_PLUGIN_FAILED, "it has no option \"{}\" ({}).{}", option.name, option.source, advice);
}

}  // namespace

std::shared_ptr<SharedLibrary> map_plugin(const PluginEntry& entry) {
  return std::make_shared<SharedLibrary>(entry.path, entry.sha256, "oy_plugin_query",
                                         entry.bundled ? Libraries::Shared : Libraries::Own);
}

oy_plugin query_plugin(const SharedLibrary& file) {
  const auto query = reinterpret_cast<decltype(&oy_plugin_query)>(file.address());
  const oy_plugin* theirs = nullptr;
  try {
    theirs = query(OY_ABI_MAJOR);
  } catch (...) {
    fail(OY_PLUGIN_FAILED, "its oy_plugin_query() threw an exception, which the ABI forbids.");
  }
  require_compatible(theirs);
  const oy_plugin plugin = core::read_struct(theirs, "oy_plugin");
  if (plugin.name == nullptr || plugin.open == nullptr) {
    fail(OY_PLUGIN_FAILED, "it lacks the required entry oy_plugin.{}. Set it and rebuild.",
         plugin.name == nullptr ? "name" : "open");
  }
  return plugin;
}

std::vector<std::string> option_names(const char* const* list) {
  std::vector<std::string> names;
  for (; list != nullptr && *list != nullptr; ++list) names.emplace_back(*list);
  return names;
}

core::PluginSettings settings_for(const PluginEntry& entry, const oy_plugin& plugin) {
  const std::vector<std::string> known = option_names(plugin.options);
  const std::vector<std::string> naming_files = option_names(plugin.file_options);
  core::PluginSettings settings{entry.name, entry.priority, entry.exclude, {}, entry.cpu_fallback};
  for (const PluginOption& option : entry.options) {
    if (std::count(known.begin(), known.end(), option.name) == 0) refuse_option(option, known);
    const bool names_files = std::ranges::count(naming_files, option.name) > 0;
    const OptionValue given = names_files ? with_absolute_paths(option) : option.value;
    settings.options.emplace(option.name, std::visit(ToValue(), given.value));
  }
  return settings;
}

}  // namespace opyard::loader
