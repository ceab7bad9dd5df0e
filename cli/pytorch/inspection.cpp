#include "cli/pytorch/inspection.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>

#include "cli/pytorch/inventory.hpp"
#include "core/audit/audit.hpp"

namespace opyard::cli::pytorch {
namespace {

// A package whose import survives the failure of a library counts as loaded.
std::map<std::string, core::PluginReport> report_packages(const Observation& seen) {
  std::map<std::string, core::PluginReport> reports;
  for (const Package& package : seen.packages) {
    reports[package.name] = {
        .name = package.name, .source = package.file, .version = package.version};
  }
  for (const FailedStep& failure : seen.failed_steps) {
    core::PluginReport& report = reports[failure.step.package];
    report.name = failure.step.package;
    report.status = failure.status;
    report.reason = failure.reason;
  }
  return reports;
}

lock::LockedPlugin lock_package(const Observation& seen, const core::PluginReport& package) {
  lock::LockedPlugin locked;
  const auto set_list = [&](const char* key, std::vector<std::string> texts) {
    std::ranges::sort(texts);
    if (!texts.empty()) locked.settings[key] = lock::to_toml(texts);
  };
  if (!package.version.empty()) locked.settings["version"] = lock::to_toml(package.version);
  std::vector<std::string> fallbacks;
  for (const Kernel& fallback : seen.fallbacks) {
    if (fallback.package == package.name) fallbacks.push_back(fallback.key);
  }
  set_list("fallbacks", std::move(fallbacks));
  std::vector<std::string> libraries;
  for (const FailedLibrary& library : seen.failed_libraries) {
    if (library.package != package.name) continue;
    libraries.push_back(std::filesystem::path(library.path).filename());
  }
  set_list("failed_libraries", std::move(libraries));
  return locked;
}

}  // namespace

loader::Inspection inspect(const Observation& seen, std::span<const core::Allowance> allowances,
                           std::vector<core::Finding> more) {
  std::ranges::move(find_failures(seen), std::back_inserter(more));
  std::ranges::move(check_operators(seen), std::back_inserter(more));
  loader::Inspection inspection{
      .findings = core::conclude_audit(std::move(more), allowances, advice_for),
      .inventory = map_coverage(seen)};
  for (auto& [name, report] : report_packages(seen)) {
    inspection.plugins.push_back(std::move(report));
  }
  return inspection;
}

lock::Snapshot take_snapshot(const Observation& seen, const std::vector<std::string>& modules) {
  lock::Snapshot snapshot{.lock = {.inventory = list_registrations(seen)},
                          .reports = report_packages(seen)};
  snapshot.lock.settings[lock::kTorchSetting] = lock::to_toml(modules);
  for (const auto& [name, package] : snapshot.reports) {
    if (!package.has_failed()) snapshot.lock.plugins[name] = lock_package(seen, package);
  }
  return snapshot;
}

}  // namespace opyard::cli::pytorch
