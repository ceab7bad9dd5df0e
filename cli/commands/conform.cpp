#include <fmt/core.h>

#include <cmath>

#include "cli/commands/commands.hpp"
#include "cli/conform/report.hpp"
#include "cli/conform/supervisor.hpp"
#include "cli/report/output.hpp"
#include "core/support/text.hpp"
#include "loader/system/atomic_file.hpp"

namespace opyard::cli {
namespace {

// The rows of the driver and of fallbacks count only where there is no kernel beside them.
bool has_passed_a_kernel(const conform::Report& report) {
  bool has_kernels = false;
  for (const conform::Score& row : report.kernels) {
    if (row.key == "driver" || row.op == "fallback") continue;
    if (row.status == "passed") return true;
    has_kernels = true;
  }
  return !has_kernels && conform::count_kernels(report, "passed") > 0;
}

}  // namespace

ExitStatus run(const ConformOptions& options) {
  if (std::isnan(options.timeout))
    throw UsageError("--timeout takes a number of seconds, not nan.");
  const conform::Report report = conform::supervise(options, options.manifest);
  print(options.wants_json() ? conform::report_as_json(report) : conform::report_as_text(report));
  if (options.junit) {
    finish_output();  // the file may be standard output too
    loader::AtomicFile file(*options.junit);
    file.write(conform::report_as_junit(report));
    file.commit();
  }
  if (conform::count_kernels(report, "failed") > 0) return ExitStatus::FoundProblem;
  const size_t unreached = conform::count_unreached(report);
  if (!has_passed_a_kernel(report)) {
    print_error("opyard: error: no kernel could be checked.\n");
  } else if (unreached > 0) {
    print_error(fmt::format(
        "opyard: error: no sample checked {}. Add samples with --samples, or accept that with "
        "--allow-unchecked.\n",
        core::count_of(unreached, "kernel")));
  } else {
    return ExitStatus::Fine;
  }
  return ExitStatus::FoundProblem;
}

}  // namespace opyard::cli
