// From a manifest's parts to a transaction, for the first load and for every later change.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/registry/transaction.hpp"
#include "loader/manifest/manifest.hpp"
#include "loader/system/linking/shared_library.hpp"

namespace opyard::loader {

struct Failure {
  core::PluginStatus status;
  std::string reason;
};

// Runs just before any of a plugin's code would. If it gives a failure, none does.
using Gate = std::function<std::optional<Failure>(const PluginEntry&)>;

// Of the files that a plugin's options name; none where there is no such file.
using OptionFileVersions = std::vector<std::optional<FileVersion>>;

// A plugin of a deployment, and what became of it.
struct ListedPlugin {
  PluginEntry entry;
  std::shared_ptr<const ManifestSource> source;  // of the entry, for a probe
  core::PluginReport report;
  std::weak_ptr<const SharedLibrary> code;
  OptionFileVersions option_files;  // when it was opened

  bool is_loaded() const { return report.status == core::PluginStatus::Loaded; }
};

bool commits_before(const PluginEntry& a, const PluginEntry& b);

// Whether the options of `next` lead to the files that the open plugin got, and those are
// unchanged.
bool keeps_option_files(const ListedPlugin& open, const PluginEntry& next);

// Why the manifest itself keeps the plugin from loading, if it does.
std::optional<Failure> reason_not_to_try(const PluginEntry& entry);

// Opens the plugin within the transaction. What becomes of it goes into its report, not thrown.
void stage_plugin(core::Transaction& transaction, ListedPlugin& plugin, const Gate& gate);

// For an error of the plugin's opening or of its commit.
void record_failure(core::PluginReport& report, const Error& error);

// Throws OY_BAD_MANIFEST for lines that are not schemas.
void stage_definitions(core::Transaction& transaction, const Manifest& manifest);

// With the manifest's rules, and as yet no plugin.
core::Deployment deployment_for(core::Runtime& runtime, const Manifest& manifest);

}  // namespace opyard::loader
