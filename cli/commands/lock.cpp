#include <fmt/core.h>

#include <filesystem>

#include "cli/commands/commands.hpp"
#include "cli/lock/snapshot.hpp"
#include "cli/pytorch/inspection.hpp"
#include "cli/report/output.hpp"
#include "core/audit/audit.hpp"
#include "core/support/fail.hpp"
#include "core/support/json.hpp"
#include "core/support/text.hpp"
#include "loader/manifest/text_file.hpp"
#include "loader/plugin/locations.hpp"
#include "loader/plugin/stderr_log.hpp"
#include "loader/system/atomic_file.hpp"

namespace opyard::cli {
namespace {

using core::Json;

// What the file holds now. A slip such as `--out site.toml` must not cost that file.
std::string read_old_lock(const std::string& path, bool is_torch) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return "";
  std::string text = loader::read_text(path);
  if (!text.empty() && text.find(lock::kHeader) == std::string::npos) {
    core::fail(OY_IO_ERROR,
               "{} is not a lock file, and is left as it is. Remove it, or name "
               "another file with --out.",
               path);
  }
  // It is not parsed, since writing it anew is how a damaged one is mended.
  const bool was_torch =
      text.find(fmt::format("\n{} = [", lock::kTorchSetting)) != std::string::npos;
  if (was_torch != is_torch && text.find("\n[end]") != std::string::npos) {
    core::fail(OY_IO_ERROR,
               "{} locks {}, and is left as it is. Remove it, or name another file with --out.",
               path, was_torch ? "PyTorch packages, not plugins" : "plugins, not PyTorch packages");
  }
  return text;
}

// Even an optional plugin's failure would make the file depend on this machine.
void require_complete(const lock::Snapshot& snapshot) {
  std::string failures;
  for (const auto& [name, plugin] : snapshot.reports) {
    if (plugin.has_failed()) failures += describe_failure(plugin) + '\n';
  }
  if (failures.empty()) return;
  core::fail(OY_PLUGIN_FAILED,
             "{}No lock was written, since it would lack that. Mend the cause, or set enabled = "
             "false for the plugin.",
             failures);
}

void warn_of_gaps(const lock::Snapshot& snapshot) {
  const core::Log::Sink log = loader::stderr_log();
  for (const auto& [name, plugin] : snapshot.reports) {
    if (plugin.status == core::PluginStatus::Loaded) continue;
    log(OY_LOG_WARNING,
        fmt::format("{}: the lock {}", plugin.source,
                    snapshot.lock.plugins.contains(name)
                        ? fmt::format("has the file and settings of \"{}\", but not its "
                                      "kernels: only some processors load it.",
                                      name)
                        : fmt::format("lacks \"{}\": {}", name, plugin.reason)));
  }
}

lock::Lock lock_plugins(const loader::ManifestSource& manifest) {
  lock::Snapshot snapshot = lock::take_snapshot(manifest);
  require_complete(snapshot);
  warn_of_gaps(snapshot);
  return std::move(snapshot.lock);
}

// A library's failure may be this machine's, so only an allow entry gets it into a lock.
lock::Lock lock_packages(const pytorch::Settings& settings, const loader::ManifestSource& source) {
  const loader::Manifest manifest = loader::read_manifest(source, loader::bundled_plugins_dir());
  const pytorch::Observation seen = pytorch::observe(settings);
  const bool has_all_modules = seen.failed_steps.empty();
  std::string failures;
  for (const core::Finding& finding : core::conclude_audit(
           pytorch::find_failures(seen), manifest.allowances, pytorch::advice_for)) {
    if (finding.kind != core::FindingKind::PluginFailed) continue;
    if (has_all_modules && finding.severity == core::Severity::Note) continue;
    failures += fmt::format("package \"{}\": {}\n", finding.plugin, finding.message);
  }
  if (failures.empty()) return pytorch::take_snapshot(seen, settings.modules).lock;
  core::fail(OY_PLUGIN_FAILED, "{}No lock was written, since it would lack that. Mend the cause{}.",
             failures, has_all_modules ? ", or accept it with an [audit] allow entry" : "");
}

void print_summary(const LockOptions& options, const std::string& out, const std::string& subject,
                   const lock::Lock& lock, bool changed) {
  const size_t plugins = lock.plugins.size();
  const size_t operators = lock.inventory.operators.size();
  size_t fusions = 0;
  for (const auto& [name, op] : lock.inventory.operators) fusions += op.fusions.size();
  if (options.wants_json()) {
    const Json report = Json::report({{"file", out},
                                      {"changed", changed},
                                      {"plugins", plugins},
                                      {"operators", operators},
                                      {"fusions", fusions}});
    print(report.indented() + '\n');
  } else {
    std::vector<std::string> counts = {
        core::count_of(plugins, lock.is_of_torch() ? "package" : "plugin"),
        core::count_of(operators, "operator")};
    if (!lock.is_of_torch()) counts.push_back(core::count_of(fusions, "fusion"));
    print(fmt::format("{} {} for {}: {}.\n", out, changed ? "is written" : "is up to date", subject,
                      core::list_in_words(counts)));
  }
}

}  // namespace

ExitStatus run(const LockOptions& options) {
  const std::string out = options.out.value_or("opyard.lock");
  if (std::error_code ignored; !options.out && std::filesystem::is_fifo(out, ignored)) {
    throw UsageError("opyard.lock is a pipe. To wait for its reader, name it with --out.");
  }
  const bool is_piped = out == "-" || out == "/dev/stdout";
  if (is_piped && options.wants_json()) {
    throw UsageError("a lock file is TOML, and --format json is for its summary. Leave that out.");
  }
  const bool is_torch = options.torch.is_wanted();
  const std::string before = is_piped ? "" : read_old_lock(out, is_torch);
  const loader::ManifestSource manifest = loader::find_manifest(options.manifest);
  const lock::Lock now = is_torch ? lock_packages(options.torch, manifest) : lock_plugins(manifest);
  const std::string text = lock::write_lock(now);
  loader::parse_document(text, {"the lock, which is not written"});  // it must be within the limits
  if (is_piped) {
    print(text);
    return ExitStatus::Fine;
  }
  if (text != before) {
    loader::AtomicFile file(out);
    file.write(text);
    file.commit();
  }
  print_summary(options, out, is_torch ? options.torch.describe() : manifest.name, now,
                text != before);
  return ExitStatus::Fine;
}

}  // namespace opyard::cli
