#include "cli/conform/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/report/output.hpp"
#include "core/support/text.hpp"

namespace opyard::cli::conform {
namespace {

using core::Json;
using Rows = std::vector<std::vector<std::string>>;

std::string field(const Json& object, const char* name) { return object.at(name); }

std::string result_of(const Json& kernel) {
  const std::string status = kernel["status"];
  if (status == "unchecked") return "not checked: " + field(kernel, "reason");
  if (status == "failed") {
    const int64_t left = kernel["samples"]["not_run"];
    return left == 0 ? "FAILED"
                     : fmt::format("FAILED ({} not run)", core::count_of(left, "sample"));
  }
  const bool has_values = kernel["values_checked"] || kernel["device"] == "meta";
  return has_values ? "passed" : "passed, but no values were compared";
}

std::string table_of(const Json& kernels) {
  Rows rows = {{"OPERATOR", "KEY", "PASSED", "FAILED", "DECLINED", "REFUSED", "RESULT"}};
  for (const Json& kernel : kernels) {
    rows.push_back({field(kernel, "op"), field(kernel, "key")});
    for (const char* outcome : {"passed", "failed", "declined", "refused"}) {
      rows.back().push_back(kernel["samples"][outcome].dump());
    }
    rows.back().push_back(result_of(kernel));
  }
  return kernels.empty() ? "" : format_table(rows);
}

std::string describe_failure(const Json& kernel, const Json& failure, const char* grade = "") {
  const std::string source = kernel["source"];
  std::string text =
      fmt::format("{}{}{} ({}): {}{}: {}\n", source, source.empty() ? "" : ": ",
                  field(kernel, "op"), field(kernel, "key"), grade, field(failure, "kind"),
                  core::indent_rest(field(failure, "message"), "    "));
  if (!failure["sample"].is_null()) {
    text += fmt::format("  Sample {}: {}\n", failure["sample"].dump(), field(failure, "arguments"));
  }
  return text + fmt::format("  Reproduce: {}\n", field(failure, "command"));
}

std::string timings_of(const Json& kernels) {
  Rows rows = {{"OPERATOR", "KERNEL", "CPU", "SPEED-UP", "SAMPLE"}};
  const auto microseconds = [](double seconds) { return fmt::format("{:.1f} µs", seconds * 1e6); };
  for (const Json& kernel : kernels) {
    if (!kernel.contains("bench")) continue;
    const Json& bench = kernel["bench"];
    const double ours = bench["seconds"];
    const Json& cpu = bench["cpu_seconds"];
    rows.push_back({field(kernel, "op"), microseconds(ours),
                    cpu.is_null() ? "-" : microseconds(cpu),
                    cpu.is_null() ? "-" : fmt::format("{:.2f}", cpu.get<double>() / ours),
                    field(bench, "arguments")});
  }
  return rows.size() == 1 ? "" : '\n' + format_table(rows);
}

std::string what_to_write(const Json& gaps) {
  std::map<std::string, std::string> by_heading;
  for (const Json& gap : gaps) {
    const char* state = gap["served"] == "fallback" ? "go to the CPU fallback"
                        : gap["served"] == "composite"
                            ? "run as composites, perhaps through the CPU"
                            : "cannot be called";
    by_heading[fmt::format("To write next for {}: these operators {}.", field(gap, "key"),
                           state)] += fmt::format("  {}\n", field(gap, "op"));
  }
  std::string text;
  for (const auto& [heading, ops] : by_heading) text += fmt::format("\n{}\n{}", heading, ops);
  return text;
}

int64_t count_samples(const Json& report, const char* outcome) {
  int64_t total = 0;
  for (const Json& kernel : report["kernels"]) total += kernel["samples"][outcome].get<int64_t>();
  return total;
}

std::string summary_of(const Json& report) {
  const auto devices = report["devices"].get<std::vector<std::string>>();
  return fmt::format(
      "\n{}{}{}: {} passed, {} failed, {} not checked.\n"
      "Samples: {} passed, {} failed, {} declined, {} rightly refused. The seed was {}.\n",
      field(report, "plugin"), devices.empty() ? "" : " on ", core::list_in_words(devices),
      count_kernels(report, "passed"), count_kernels(report, "failed"),
      count_kernels(report, "unchecked"), count_samples(report, "passed"),
      count_samples(report, "failed"), count_samples(report, "declined"),
      count_samples(report, "refused"), report["seed"].dump());
}

// XML has no way to write most control characters, or bytes that are not UTF-8.
std::string escaped(std::string_view raw) {
  const std::string text = core::printable(raw);
  const std::map<char, const char*> entities = {
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\n', "&#10;"}};
  std::string xml;
  for (const char c : text) xml += entities.contains(c) ? entities.at(c) : std::string(1, c);
  return xml;
}

std::string test_case_of(const Json& report, const Json& kernel) {
  std::string body;
  if (kernel["status"] == "unchecked") {
    body = fmt::format("<skipped message=\"{}\"/>", escaped(field(kernel, "reason")));
  } else if (kernel["status"] == "failed") {
    std::string all;
    for (const Json& failure : kernel["failures"]) all += describe_failure(kernel, failure);
    const Json& first = kernel["failures"].front();
    body = fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", field(first, "kind"),
                       escaped(field(first, "message")), escaped(all));
  }
  return fmt::format("    <testcase classname=\"{}.{}\" name=\"{}\">{}</testcase>\n",
                     escaped(field(report, "plugin")), escaped(field(kernel, "key")),
                     escaped(field(kernel, "op")), body);
}

}  // namespace

size_t count_kernels(const Json& report, const char* status) {
  return std::count_if(report["kernels"].begin(), report["kernels"].end(),
                       [&](const Json& kernel) { return kernel["status"] == status; });
}

std::string report_as_text(const Json& report) {
  std::string text = table_of(report["kernels"]);
  for (const Json& kernel : report["kernels"]) {
    for (const Json& failure : kernel["failures"]) text += '\n' + describe_failure(kernel, failure);
    for (const Json& note : kernel["notes"])
      text += '\n' + describe_failure(kernel, note, "note: ");
  }
  return text + timings_of(report["kernels"]) + what_to_write(report["next"]) + summary_of(report);
}

std::string report_as_junit(const Json& report) {
  std::string cases;
  for (const Json& kernel : report["kernels"]) cases += test_case_of(report, kernel);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"conform {}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n"
      "{}  </testsuite>\n</testsuites>\n",
      escaped(field(report, "plugin")), report["kernels"].size(), count_kernels(report, "failed"),
      count_kernels(report, "unchecked"), cases);
}

}  // namespace opyard::cli::conform
