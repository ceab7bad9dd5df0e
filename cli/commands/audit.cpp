#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/lock/drift.hpp"
#include "cli/report/findings.hpp"
#include "cli/report/html.hpp"
#include "cli/report/output.hpp"
#include "cli/report/sarif.hpp"
#include "cli/report/workload.hpp"
#include "core/audit/findings_report.hpp"
#include "core/support/json.hpp"
#include "loader/plugin/inspect.hpp"
#include "program/workload_request.hpp"

namespace opyard::cli {
namespace {

using core::Json;

std::string format_report(const AuditOptions& options, const loader::ManifestSource& manifest,
                          const loader::Inspection& inspection) {
  if (options.format == "sarif") return format_sarif(inspection, manifest.name);
  if (options.format == "html") return format_html(inspection, manifest.name);
  if (options.wants_json()) {
    Json report = core::findings_as_json(inspection.findings);
    if (inspection.workload) report.set("workload", workload_as_json(*inspection.workload));
    return report.indented() + '\n';
  }
  return (inspection.workload ? format_workload(*inspection.workload) : "") +
         format_findings(inspection, options.all);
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

}  // namespace

ExitStatus run(const AuditOptions& options) {
  if (options.device == "auto")
    throw UsageError("an audit starts no hardware, so name the device.");
  loader::InspectionRequest request{.take_inventory = options.format == "html"};
  if (options.workload) {
    request.workload = loader::read_workload(*options.workload, options.device.value_or("cpu"));
  }
  const loader::ManifestSource manifest = loader::find_manifest(options.manifest);
  if (options.lock) {
    const lock::LockFile locked = lock::read_lock(*options.lock);
    request.findings = lock::find_drift(locked, lock::take_snapshot(manifest));
  }
  const loader::Inspection inspection = inspect_or_report(options, manifest, request);
  print(format_report(options, manifest, inspection));

  const std::vector<core::Finding>& findings = inspection.findings;
  const core::Severity mildest = options.strict ? core::Severity::Warning : core::Severity::Error;
  const bool fails = std::any_of(findings.begin(), findings.end(), [&](const core::Finding& each) {
    return each.severity <= mildest;
  });
  return fails ? ExitStatus::FoundProblem : ExitStatus::Fine;
}

}  // namespace opyard::cli
