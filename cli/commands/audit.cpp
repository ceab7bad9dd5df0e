#include <fmt/core.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/lock/drift.hpp"
#include "cli/pytorch/inspection.hpp"
#include "cli/report/findings.hpp"
#include "cli/report/html.hpp"
#include "cli/report/output.hpp"
#include "cli/report/sarif.hpp"
#include "cli/report/workload.hpp"
#include "core/audit/findings_report.hpp"
#include "core/support/json.hpp"
#include "loader/plugin/inspect.hpp"
#include "loader/plugin/locations.hpp"
#include "program/workload_request.hpp"

namespace opyard::cli {
namespace {

using core::Json;

std::string format_report(const AuditOptions& options, const loader::ManifestSource& manifest,
                          const loader::Inspection& inspection) {
  const bool is_torch = options.torch.is_wanted();
  const Wording wording = is_torch ? pytorch::kWording : Wording();
  if (options.format == "sarif") return format_sarif(inspection, manifest.name, wording);
  if (options.format == "html") {
    const std::string subject = is_torch ? options.torch.describe() : manifest.name;
    return format_html(inspection, subject, wording);
  }
  if (options.wants_json()) {
    Json report = core::findings_as_json(inspection.findings);
    if (inspection.workload) report.set("workload", workload_as_json(*inspection.workload));
    return report.indented() + '\n';
  }
  return (inspection.workload ? format_workload(*inspection.workload) : "") +
         format_findings(inspection, options.all, wording);
}

// CI wants its report most when the workload cannot be audited, as when its device did not load.
loader::Inspection inspect_or_report(const AuditOptions& options,
                                     const loader::ManifestSource& manifest,
                                     loader::InspectionRequest request) {
  try {
    return loader::inspect(manifest, request);
  } catch (const Error& error) {
    if (!request.workload) throw;
    request.findings.push_back({.kind = core::FindingKind::WorkloadUnaudited,
                                .severity = core::Severity::Error,
                                .source = request.workload->source,
                                .message = error.what()});
    request.workload.reset();
    loader::Inspection rest = loader::inspect(manifest, request);
    if (error.code() != OY_IO_ERROR) return rest;
    print(format_report(options, manifest, rest));
    throw;
  }
}

lock::LockFile read_fitting_lock(const std::string& path, bool is_torch) {
  lock::LockFile file = lock::read_lock(path);
  if (file.lock.is_of_torch() == is_torch) return file;
  throw UsageError(is_torch
                       ? fmt::format("{} locks plugins, not PyTorch packages. Name a file that "
                                     "`opyard lock --torch` wrote, or leave --torch out.",
                                     path)
                       : fmt::format("{} locks the PyTorch packages {}. Name them with --torch.",
                                     path, file.lock.settings.at(lock::kTorchSetting)));
}

loader::Inspection audit_plugins(const AuditOptions& options,
                                 const loader::ManifestSource& manifest) {
  loader::InspectionRequest request{.take_inventory = options.format == "html"};
  if (options.workload) {
    request.workload = loader::read_workload(*options.workload, options.device.value_or("cpu"));
  }
  if (options.lock) {
    const lock::LockFile locked = read_fitting_lock(*options.lock, false);
    request.findings = lock::find_drift(locked, lock::take_snapshot(manifest));
  }
  return inspect_or_report(options, manifest, request);
}

loader::Inspection audit_torch(const AuditOptions& options, const loader::ManifestSource& source) {
  const loader::Manifest manifest = loader::read_manifest(source, loader::bundled_plugins_dir());
  std::optional<lock::LockFile> locked;
  if (options.lock) locked = read_fitting_lock(*options.lock, true);
  const pytorch::Observation seen = pytorch::observe(options.torch);
  std::vector<core::Finding> drift;
  if (locked)
    drift = lock::find_drift(*locked, pytorch::take_snapshot(seen, options.torch.modules));
  return pytorch::inspect(seen, manifest.allowances, std::move(drift));
}

}  // namespace

ExitStatus run(const AuditOptions& options) {
  if (options.device == "auto")
    throw UsageError("an audit starts no hardware, so name the device.");
  const loader::ManifestSource manifest = loader::find_manifest(options.manifest);
  const loader::Inspection inspection =
      options.torch.is_wanted() ? audit_torch(options, manifest) : audit_plugins(options, manifest);
  print(format_report(options, manifest, inspection));

  const std::vector<core::Finding>& findings = inspection.findings;
  const core::Severity mildest = options.strict ? core::Severity::Warning : core::Severity::Error;
  const bool fails = std::any_of(findings.begin(), findings.end(), [&](const core::Finding& each) {
    return each.severity <= mildest;
  });
  return fails ? ExitStatus::FoundProblem : ExitStatus::Fine;
}

}  // namespace opyard::cli
