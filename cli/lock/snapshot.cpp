#include "cli/lock/snapshot.hpp"

#include <algorithm>
#include <opyard/cxx/error.hpp>

#include "core/support/json.hpp"
#include "loader/manifest/drop_in_folder.hpp"
#include "loader/manifest/option_files.hpp"
#include "loader/plugin/inspect.hpp"
#include "loader/plugin/locations.hpp"
#include "loader/system/linking/own_libraries.hpp"
#include "loader/system/linking/shared_library.hpp"
#include "loader/system/sha256.hpp"

namespace opyard::cli::lock {
namespace {

using core::PluginReport;
using core::PluginStatus;
using loader::PluginEntry;

// A drop-in's name need not be UTF-8, which the helper's report and the lock both are.
std::string as_utf8(const std::string& name) {
  return core::Json::parse(core::Json(name).on_one_line()).as_text();
}

loader::InputFile open_file_of(const PluginEntry& entry) {
  if (!entry.unresolved.empty()) throw Error(OY_PLUGIN_FAILED, entry.unresolved);
  return loader::InputFile(entry.path);
}

std::string hash_of(const PluginEntry& entry) {
  if (!entry.sha256.empty()) {
    // Opening a plugin checks its pin, but one that needs a certain CPU may not have been opened.
    if (!entry.requires_cpu.empty()) loader::check_hash(open_file_of(entry), entry.sha256);
    return entry.sha256;
  }
  // Its bytes depend on the compiler that built opyard, so its version stands for it.
  if (entry.bundled) return "";
  return loader::sha256_of(open_file_of(entry));
}

// Those in other folders depend on the machine.
std::map<std::string, std::string> hash_libraries(const PluginEntry& entry) {
  std::map<std::string, std::string> hashes;
  if (entry.bundled) return hashes;
  std::set<std::filesystem::path> linked;
  const auto add = [&](const std::filesystem::path& name, const std::filesystem::path& path) {
    hashes[as_utf8(name)] = to_toml(loader::sha256_of(loader::InputFile(path)));
  };
  const auto own = loader::with_own_libraries({entry.path, entry.path});
  for (const loader::LibraryFile& library : own) {
    if (library.path == entry.path || !library.is_beside) continue;
    add(library.path.filename(), library.path);
    linked.insert(std::filesystem::canonical(library.path));
  }
  const auto home =
      std::filesystem::weakly_canonical(std::filesystem::absolute(entry.path).parent_path());
  for (const std::filesystem::path& path : loader::find_openable_libraries(own)) {
    if (!linked.contains(path)) add(path.lexically_relative(home), path);
  }
  return hashes;
}

// The file, and if it is a library, those that come with it.
std::vector<std::filesystem::path> with_libraries_beside(const std::filesystem::path& file) try {
  std::vector<std::filesystem::path> paths;
  // A library for PyTorch's stable ABI may point to libtorch, which is never loaded for it.
  const auto is_libtorch = [](const std::string& name) {
    return name == "libtorch.so" || name == "libtorch_cpu.so" || name == "libtorch_cuda.so" ||
           name == "libtorch_python.so" || name == "libc10.so" || name == "libc10_cuda.so";
  };
  for (const auto& library : loader::with_own_libraries({file, file}, {.skips = is_libtorch})) {
    if (library.is_beside) paths.push_back(library.path);
  }
  return paths;
} catch (const Error&) {
  return {file};
}

// Each is named as the manifest would name it, which holds on any machine.
void hash_option_files(const PluginEntry& entry, const PluginReport& report, LockedPlugin& plugin) {
  for (const loader::OptionFile& file : loader::files_of_options(entry, report.file_options)) {
    const std::filesystem::path folder = std::filesystem::path(file.written).parent_path();
    for (const std::filesystem::path& path : with_libraries_beside(file.path)) {
      const auto beside = folder / path.lexically_relative(file.path.parent_path());
      const std::string name =
          path == file.path ? file.written : beside.lexically_normal().string();
      plugin.libraries[as_utf8(name)] = to_toml(loader::sha256_of(loader::InputFile(path)));
    }
  }
}

std::map<std::string, std::string> lock_settings(const loader::Manifest& manifest) {
  const oy_autograd_fallback fallback = manifest.autograd_fallback;
  const std::string name = fallback == OY_AUTOGRAD_ERROR  ? "error"
                           : fallback == OY_AUTOGRAD_WARN ? "warn"
                                                          : "nothing";
  return {{"autograd.fallback", to_toml(name)}, {"devices", to_toml(manifest.devices)}};
}

LockedPlugin lock_plugin(const PluginEntry& entry, const PluginReport& report) {
  LockedPlugin plugin{.priority = entry.priority, .optional = entry.optional};
  const auto set_list = [&](const char* key, std::vector<std::string> texts) {
    std::ranges::sort(texts);
    if (!texts.empty()) plugin.settings[key] = to_toml(texts);
  };
  if (entry.bundled) plugin.settings["bundled"] = "true";
  if (!report.version.empty()) plugin.settings["version"] = to_toml(report.version);
  if (const std::string hash = hash_of(entry); !hash.empty()) {
    plugin.settings["sha256"] = to_toml(hash);
  }
  plugin.libraries = hash_libraries(entry);
  hash_option_files(entry, report, plugin);
  if (entry.cpu_fallback != core::CpuFallback::Warn) {
    const bool allows = entry.cpu_fallback == core::CpuFallback::Allow;
    plugin.settings["cpu_fallback"] = allows ? "\"allow\"" : "\"deny\"";
  }
  for (const loader::PluginOption& option : entry.options) {
    plugin.settings[option_key(option.name)] = to_toml(option.value);
  }
  std::vector<std::string> excluded;
  excluded.reserve(entry.exclude.size());
  for (const core::OperatorPattern& pattern : entry.exclude) excluded.push_back(pattern.text);
  set_list("exclude", std::move(excluded));
  set_list("requires_cpu", entry.requires_cpu);
  return plugin;
}

}  // namespace

Snapshot take_snapshot(const loader::ManifestSource& source) {
  const loader::Manifest manifest = loader::read_manifest(source, loader::bundled_plugins_dir());
  loader::Inspection inspection =
      loader::inspect(source, {.take_inventory = true, .on_any_cpu = true});
  Snapshot snapshot{
      .lock = {.settings = lock_settings(manifest), .inventory = std::move(inspection.inventory)}};
  for (const core::Route& route : manifest.routes) {
    snapshot.lock.routes[route.operators.text] = route.plugin;
  }
  for (const PluginReport& report : inspection.plugins) {
    if (report.status != PluginStatus::Disabled) snapshot.reports[report.name] = report;
  }
  for (const PluginEntry& entry : manifest.plugins) {
    const auto found = snapshot.reports.find(as_utf8(entry.name));
    if (found == snapshot.reports.end() || entry.left_out) continue;
    PluginReport& report = found->second;
    // Its own status would differ with the processor, and only its file and settings count.
    if (report.has_failed() && entry.requires_cpu.empty()) continue;
    try {
      snapshot.lock.plugins[report.name] = lock_plugin(entry, report);
      const auto& delegates = snapshot.lock.inventory.delegates;
      if (const auto keys = delegates.find(report.name); keys != delegates.end()) {
        snapshot.lock.plugins[report.name].settings["delegates"] = to_toml(keys->second);
      }
      if (!entry.requires_cpu.empty()) report.status = PluginStatus::Skipped;
    } catch (const Error& error) {
      report.status = PluginStatus::Failed;
      report.reason = error.what();
    }
  }
  return snapshot;
}

}  // namespace opyard::cli::lock
