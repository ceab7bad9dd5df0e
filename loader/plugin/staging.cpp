#include "loader/plugin/staging.hpp"

#include <tuple>
#include <vector>

#include "core/support/abi.hpp"
#include "core/support/float_mode.hpp"
#include "core/support/forks.hpp"
#include "core/support/text.hpp"
#include "loader/manifest/option_files.hpp"
#include "loader/plugin/plugin_file.hpp"
#include "loader/system/cpu_features.hpp"
#include "loader/system/digest.hpp"

namespace opyard::loader {
namespace {

using core::PluginStatus;

constexpr size_t kMaxBadLinesShown = 10;

// Empty if the file is no longer the one that is mapped.
std::string digest_of(const SharedLibrary& code, const std::filesystem::path& path) try {
  const InputFile file(path);
  std::string digest = Digest().add(file.read(0, file.size())).text();
  return code.is_same_as(path) ? digest : "";
} catch (const Error&) {
  return "";
}

OptionFileVersions versions_of(const PluginEntry& entry, const core::PluginReport& report) {
  OptionFileVersions versions;
  for (const OptionFile& file : files_of_options(entry, report.file_options)) {
    versions.push_back(file_version(file.path));
  }
  return versions;
}

void open_plugin(core::Transaction& transaction, ListedPlugin& listed) {
  const core::ForkDelay opening;
  const core::KeptFloatMode float_mode;
  const std::shared_ptr<SharedLibrary> code = map_plugin(listed.entry);
  const oy_plugin plugin = query_plugin(*code);
  listed.code = code;
  listed.report.version = core::text_or_empty(plugin.version);
  listed.report.file_options = option_names(plugin.file_options);
  listed.option_files = versions_of(listed.entry, listed.report);
  if ((plugin.flags & OY_PLUGIN_MAY_UNMAP) != 0) code->allow_unmapping();
  core::Owner& owner = transaction.open(plugin, settings_for(listed.entry, plugin), code);
  if (owner.root->has_delegate()) owner.file_digest = digest_of(*code, listed.entry.path);
}

}  // namespace

// Whoever claims a name first keeps it, and the other fails. So that one plugin's slip cannot take
// a deployment down, required plugins come before optional ones and bundled ones before vendors'.
bool commits_before(const PluginEntry& a, const PluginEntry& b) {
  return std::tie(a.optional, b.bundled, b.priority, a.name) <
         std::tie(b.optional, a.bundled, a.priority, b.name);
}

// A path that is wrong is left for the opening to report.
bool keeps_option_files(const ListedPlugin& open, const PluginEntry& next) try {
  return versions_of(next, open.report) == open.option_files;
} catch (const Error&) {
  return false;
}

std::optional<Failure> reason_not_to_try(const PluginEntry& entry) {
  if (!entry.enabled) return Failure{PluginStatus::Disabled, "the manifest sets enabled = false."};
  std::vector<std::string> absent = entry.requires_cpu;
  std::erase_if(absent, cpu_has);
  if (!absent.empty()) {
    return Failure{PluginStatus::Skipped,
                   fmt::format("it needs {}, which this CPU lacks.", core::list_in_words(absent))};
  }
  if (entry.left_out && entry.optional) return Failure{PluginStatus::Skipped, entry.unresolved};
  if (!entry.unresolved.empty()) return Failure{PluginStatus::Failed, entry.unresolved};
  return std::nullopt;
}

void stage_plugin(core::Transaction& transaction, ListedPlugin& plugin, const Gate& gate) {
  const PluginEntry& entry = plugin.entry;
  plugin.report = {entry.name, entry.source, entry.path.string(), entry.optional};
  try {
    std::optional<Failure> failure = reason_not_to_try(entry);
    if (!failure) failure = gate(entry);
    if (!failure) return open_plugin(transaction, plugin);
    plugin.report.status = failure->status;
    plugin.report.reason = failure->reason;
  } catch (const Error& error) {
    record_failure(plugin.report, error);
  }
}

void record_failure(core::PluginReport& report, const Error& error) {
  report.status = PluginStatus::Failed;
  report.reason = error.what();
  report.lost_conflict = error.code() == OY_CONFLICT;
}

void stage_definitions(core::Transaction& transaction, const Manifest& manifest) {
  core::Library& library = transaction.replace_definitions();
  std::string mistakes;
  size_t count = 0;
  for (const DefinitionLine& line : manifest.definitions) {
    try {
      library.define({sizeof(oy_definition), line.file.c_str(), line.line, line.schema.c_str()});
    } catch (const Error& error) {
      if (++count > kMaxBadLinesShown) continue;
      mistakes += fmt::format("{}{}", count > 1 ? "\n" : "", error.what());
    }
  }
  if (count > kMaxBadLinesShown)
    mistakes += fmt::format("\nand {} more", count - kMaxBadLinesShown);
  if (count > 0) throw Error(OY_BAD_MANIFEST, mistakes);
}

core::Deployment deployment_for(core::Runtime& runtime, const Manifest& manifest) {
  core::Deployment deployment{
      .allowances = manifest.allowances, .devices = manifest.devices, .cache = manifest.cache};
  runtime.write([&](core::Registry& registry) {
    deployment.routes = registry.intern_routes(manifest.routes);
  });
  for (const UnusedRule& rule : manifest.unused_rules) {
    deployment.findings.push_back({.kind = core::FindingKind::UnusedRule,
                                   .severity = core::Severity::Warning,
                                   .source = rule.source,
                                   .message = rule.message});
  }
  for (const PassedOver& each : manifest.passed_over) {
    deployment.findings.push_back(
        {.kind = core::FindingKind::UnusedRule,
         .severity = each.hides_plugin ? core::Severity::Warning : core::Severity::Note,
         .source = each.source,
         .message = each.describe(),
         .suggestion = each.hides_plugin ? "" : "Nothing needs to be done."});
  }
  return deployment;
}

}  // namespace opyard::loader
