#include "loader/manifest/plugin_list.hpp"

#include <algorithm>
#include <set>
#include <variant>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "loader/manifest/drop_in_folder.hpp"
#include "loader/manifest/paths.hpp"
#include "loader/manifest/plugin_table.hpp"
#include "loader/system/input_file.hpp"

namespace opyard::loader {
namespace fs = std::filesystem;
namespace {

constexpr size_t kMaxPlugins = 10'000;

void require_few_plugins(size_t count, const Node& latest) {
  if (count <= kMaxPlugins) return;
  core::fail(OY_BAD_MANIFEST, "{}: this makes {} plugins, and the limit is {}.", latest.source(),
             count, kMaxPlugins);
}

std::string plugin_name_of(const fs::path& library) {
  const std::string stem = library.stem();
  return stem.starts_with("lib") && stem.size() > 3 ? stem.substr(3) : stem;
}

// Equal for all the names of one file. A file that is missing has only its path.
using Identity = std::variant<FileId, std::string>;

Identity identity_of(const fs::path& path) {
  const std::optional<FileId> id = file_id(path);
  return id ? Identity(*id) : Identity(path.native());
}

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool is_plain_name(std::string name) {
  std::replace(name.begin(), name.end(), '-', '_');
  return !name.empty() && core::is_identifier("_" + name);
}

}  // namespace

PluginList::PluginList(Checker& checker, fs::path bundled_dir, PluginFinder find_installed)
    : checker_(checker),
      bundled_dir_(std::move(bundled_dir)),
      find_installed_(std::move(find_installed)) {}

void PluginList::add_folder(const Node& item, std::vector<UnusedRule>& unused_rules) {
  const fs::path folder = path_of(item);
  folders_.push_back(folder);
  std::error_code error;
  const FolderContents contents = list_drop_in_folder(folder, error);
  for (const fs::path& library : contents.libraries) {
    drop_ins_.push_back({plugin_name_of(library), library, &item});
  }
  for (const fs::path& other : contents.others) others_.push_back({"", other, &item});
  require_few_plugins(drop_ins_.size(), item);
  if (error == std::errc::no_such_file_or_directory) {
    unused_rules.push_back(
        {item.source(), fmt::format("the plugin_dirs folder {} does not exist", folder.string())});
  } else if (error == std::errc::not_a_directory) {
    reject("{} is not a folder. To load one file, give it as the path of a [plugins.NAME] table.",
           folder.string());
  } else if (error) {
    reject("cannot list the folder {}: {}.", folder.string(), error.message());
  }
}

void PluginList::add_table(const Node& table) {
  if (table.as<Node::Table>() == nullptr) {
    checker_.reject_if_top_level(table, "[plugins]");
    reject("the plugin \"{0}\" takes a table, not {1}. Write [plugins.{0}], with its keys below.",
           table.key, table.describe());
  }
  PluginEntry& plugin = plugins_[table.key] = read_plugin_table(table, checker_);
  require_few_plugins(plugins_.size(), table);
  if (!is_plain_name(plugin.name) && find_drop_in(plugin.name) == nullptr) {
    reject(
        "\"{}\" cannot name a plugin. Use letters, digits, \"_\" and \"-\"; a file goes in path.",
        plugin.name);
  }
  if (table.find("path") == nullptr) find_file(table, plugin);
}

void PluginList::find_file(const Node& table, PluginEntry& plugin) const {
  const DropIn* drop_in = find_drop_in(plugin.name);
  const fs::path bundled = bundled_path(plugin.name);
  const bool is_bundled = !bundled_dir_.empty() && is_present(bundled);
  if (is_bundled && (drop_in == nullptr || identity_of(drop_in->path) == identity_of(bundled))) {
    plugin.path = bundled;
    plugin.bundled = true;
    if (table.find("priority") == nullptr) plugin.priority = 0;
  } else if (drop_in == nullptr) {
    if (const fs::path file = plugin.enabled ? find_installed_(plugin.name) : ""; !file.empty()) {
      plugin.path = fs::absolute(file);
      return;
    }
    // These are built only where their toolkits are.
    plugin.left_out = plugin.name == "cuda" || plugin.name == "opencl" || plugin.name == "openvino";
    plugin.unresolved = plugin.left_out ? "this opyard was built without it. Install its toolkit "
                                          "and build again, or give the plugin's path."
                                        : explain_not_found(plugin.name);
  } else {
    plugin.path = drop_in->path;
    if (!is_bundled || !plugin.enabled) return;
    reject(
        "\"{}\" could be the bundled plugin {} or the drop-in {}. To load both, rename the "
        "drop-in; to replace the bundled one, give the drop-in as this table's path.",
        plugin.name, bundled.string(), drop_in->path.string());
  }
}

std::string PluginList::explain_not_found(const std::string& name) const {
  core::NearestName nearest(name);
  std::error_code ignored;
  for (const fs::path& library : list_drop_in_folder(bundled_dir_, ignored).libraries) {
    nearest.consider(plugin_name_of(library));
  }
  for (const DropIn& drop_in : drop_ins_) {
    if ("lib" + drop_in.name == name) {
      return fmt::format("a drop-in's name has no \"lib\". Write [plugins.{}].", drop_in.name);
    }
    nearest.consider(drop_in.name);
  }
  return fmt::format(
      "it has no path, and there is no lib{}.so among the bundled plugins in {}{}.{}", name,
      bundled_dir_.string(),
      folders_.empty() ? "" : " or the drop-ins in " + core::list_in_words(folders_),
      nearest.best().empty() ? " Give its path." : core::did_you_mean(nearest.best()));
}

const PluginList::DropIn* PluginList::find_drop_in(const std::string& name) const {
  for (const DropIn& drop_in : drop_ins_) {
    if (drop_in.name == name) return &drop_in;
  }
  return nullptr;
}

fs::path PluginList::bundled_path(const std::string& name) const {
  return bundled_dir_ / ("lib" + name + ".so");
}

bool PluginList::add_drop_in(const DropIn& drop_in) {
  const auto [place, is_new] = plugins_.try_emplace(
      drop_in.name, PluginEntry{drop_in.name, drop_in.folder->source(), drop_in.path});
  const PluginEntry& holder = place->second;
  require_few_plugins(plugins_.size(), *drop_in.folder);
  if (is_new || !holder.enabled) return is_new;
  reject(
      "two files claim the plugin name \"{}\": the drop-in {}, and {} from {}. Remove or rename "
      "one.",
      drop_in.name, drop_in.path.string(), holder.path.empty() ? "the path" : holder.path.string(),
      holder.source);
}

std::set<fs::path> PluginList::libraries_of_plugins() const {
  std::vector<fs::path> candidates(drop_ins_.size());
  std::ranges::transform(drop_ins_, candidates.begin(), &DropIn::path);
  const std::set<fs::path> dropped_in(candidates.begin(), candidates.end());
  std::vector<fs::path> users;
  for (const auto& [name, plugin] : plugins_) {
    if (!plugin.bundled && !dropped_in.contains(plugin.path)) users.push_back(plugin.path);
  }
  return find_companions(candidates, users);
}

std::vector<PluginEntry> PluginList::finish(std::vector<PassedOver>& passed_over) {
  std::set<Identity> listed;
  for (const auto& [name, plugin] : plugins_) listed.insert(identity_of(plugin.path));
  const std::set<fs::path> companions = libraries_of_plugins();
  for (const DropIn& drop_in : drop_ins_) {
    const Identity identity = identity_of(drop_in.path);
    if (listed.contains(identity)) continue;
    if (companions.contains(drop_in.path)) {
      others_.push_back(drop_in);
      continue;
    }
    checker_.read(*drop_in.folder, [&](const Node&) {
      if (add_drop_in(drop_in)) listed.insert(identity);
    });
  }
  for (const std::string& folder : folders_) listed.insert(identity_of(folder));
  for (const DropIn& other : others_) {
    const SourceFile& manifest = *other.folder->file;
    listed.insert(identity_of(manifest.folder / fs::path(manifest.name).filename()));
    if (listed.contains(identity_of(other.path))) continue;
    passed_over.emplace_back(explain_passing_over(other.path)).source = other.folder->source();
  }
  std::vector<PluginEntry> plugins;
  plugins.reserve(plugins_.size());
  for (auto& [name, plugin] : plugins_) plugins.push_back(std::move(plugin));
  return plugins;
}

}  // namespace opyard::loader
