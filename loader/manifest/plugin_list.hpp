// Which plugins a manifest loads, and from which files: its tables joined with its drop-ins.
#pragma once

#include <map>
#include <set>

#include "loader/manifest/checker.hpp"
#include "loader/manifest/manifest.hpp"

namespace opyard::loader {

// The nodes that it is given must outlive it.
class PluginList {
 public:
  PluginList(Checker& checker, std::filesystem::path bundled_dir, PluginFinder find_installed);

  // One item of `plugin_dirs`. All of them come before the first table.
  void add_folder(const Node& item, std::vector<UnusedRule>& unused_rules);

  // One entry of [plugins].
  void add_table(const Node& table);

  // Adds the drop-ins that no table has claimed, and gives all plugins by name.
  std::vector<PluginEntry> finish(std::vector<PassedOver>& passed_over);

 private:
  struct DropIn {
    std::string name;
    std::filesystem::path path;
    const Node* folder;
  };

  std::set<std::filesystem::path> libraries_of_plugins() const;
  void find_file(const Node& table, PluginEntry& plugin) const;
  std::string explain_not_found(const std::string& name) const;
  const DropIn* find_drop_in(const std::string& name) const;
  std::filesystem::path bundled_path(const std::string& name) const;
  bool add_drop_in(const DropIn& drop_in);  // false if a disabled table has its name

  Checker& checker_;
  std::filesystem::path bundled_dir_;
  PluginFinder find_installed_;
  std::vector<std::string> folders_;
  std::vector<DropIn> drop_ins_;
  std::vector<DropIn> others_;  // what else is in their folders, without names
  std::map<std::string, PluginEntry> plugins_;
};

}  // namespace opyard::loader
