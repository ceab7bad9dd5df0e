#include "cli/conform/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/report/output.hpp"
#include "core/support/json.hpp"
#include "core/support/text.hpp"

namespace opyard::cli::conform {
namespace {

using core::Json;
using Rows = std::vector<std::vector<std::string>>;

constexpr size_t kMostAdvice = 25;  // under each heading

std::string result_of(const Score& kernel) {
  if (kernel.status == "unchecked") return "not checked: " + kernel.reason;
  if (kernel.status == "failed") {
    const size_t left = kernel.count("not_run");
    return left == 0 ? "FAILED"
                     : fmt::format("FAILED ({} not run)", core::count_of(left, "sample"));
  }
  const bool has_values = kernel.values_checked || kernel.device == "meta";
  if (!has_values) return "passed, but no values were compared";
  if (kernel.unvaried.empty()) return "passed";
  return fmt::format("passed, with only one value of {}", core::list_in_words(kernel.unvaried));
}

std::string table_of(const std::vector<Score>& kernels) {
  Rows rows = {{"OPERATOR", "KEY", "PASSED", "FAILED", "DECLINED", "REFUSED", "RESULT"}};
  for (const Score& kernel : kernels) {
    rows.push_back({kernel.op, kernel.key});
    for (const char* outcome : {"passed", "failed", "declined", "refused"}) {
      rows.back().push_back(std::to_string(kernel.count(outcome)));
    }
    rows.back().push_back(result_of(kernel));
  }
  return kernels.empty() ? "" : format_table(rows);
}

std::string describe_failure(const Score& kernel, const Remark& failure, const char* grade = "") {
  std::string text = fmt::format("{}{}{} ({}): {}{}: {}\n", kernel.source,
                                 kernel.source.empty() ? "" : ": ", kernel.op, kernel.key, grade,
                                 failure.kind, core::indent_rest(failure.message, "    "));
  if (failure.sample) text += fmt::format("  Sample {}: {}\n", *failure.sample, *failure.arguments);
  return text + fmt::format("  Reproduce: {}\n", failure.command);
}

std::string timings_of(const std::vector<Score>& kernels) {
  Rows rows = {{"OPERATOR", "KERNEL", "CPU", "SPEED-UP", "SAMPLE"}};
  const auto microseconds = [](double seconds) { return fmt::format("{:.1f} µs", seconds * 1e6); };
  for (const Score& kernel : kernels) {
    if (!kernel.bench) continue;
    const auto& [arguments, ours, cpu] = *kernel.bench;
    rows.push_back({kernel.op, microseconds(ours), cpu ? microseconds(*cpu) : "-",
                    cpu ? fmt::format("{:.2f}", *cpu / ours) : "-", arguments});
  }
  return rows.size() == 1 ? "" : '\n' + format_table(rows);
}

std::string heading_of(const Gap& gap) {
  const char* state = gap.served == "fallback"     ? "go to the CPU fallback"
                      : gap.served == "decomposed" ? "are decomposed, and a kernel may be faster"
                      : gap.served == "composite"  ? "run as composites, perhaps through the CPU"
                                                   : "cannot be called";
  return fmt::format("To write next for {}: these operators {}.", gap.key, state);
}

std::string what_to_write(const std::vector<Gap>& gaps) {
  std::vector<std::string> headings;
  std::map<std::string, std::vector<std::string>> lines;
  for (const Gap& gap : gaps) {
    if (!lines.contains(heading_of(gap))) headings.push_back(heading_of(gap));
    lines[heading_of(gap)].push_back(
        gap.calls ? fmt::format("{} ({})", gap.op, core::count_of(*gap.calls, "call")) : gap.op);
  }
  std::string text;
  for (const std::string& heading : headings) {
    const std::vector<std::string>& ops = lines[heading];
    text += fmt::format("\n{}\n", heading);
    for (size_t i = 0; i < std::min(ops.size(), kMostAdvice); ++i) text += "  " + ops[i] + '\n';
    if (ops.size() <= kMostAdvice) continue;
    text += fmt::format("  and {} more, which --format json lists\n", ops.size() - kMostAdvice);
  }
  return text;
}

std::string describe_unreached(const Score& kernel) {
  const char* advice =
      kernel.count("declined") > 0
          ? "Check the dtypes that it states and the calls that it declines, or write samples that "
            "it takes and pass them with --samples."
          : "Write samples for it, with expected results if it has no reference, and pass them "
            "with --samples.";
  return fmt::format("no sample checked it: {}.\n  {}", kernel.reason, advice);
}

size_t count_samples(const Report& report, const char* outcome) {
  size_t total = 0;
  for (const Score& kernel : report.kernels) total += kernel.count(outcome);
  return total;
}

std::string summary_of(const Report& report) {
  return fmt::format(
      "\n{}{}{}: {} passed, {} failed, {} not checked.\n"
      "Samples: {} passed, {} failed, {} declined, {} rightly refused. The seed was {}.\n",
      report.plugin, report.devices.empty() ? "" : " on ", core::list_in_words(report.devices),
      count_kernels(report, "passed"), count_kernels(report, "failed"),
      count_kernels(report, "unchecked"), count_samples(report, "passed"),
      count_samples(report, "failed"), count_samples(report, "declined"),
      count_samples(report, "refused"), report.seed);
}

Json remark_as_json(const Remark& remark) {
  return Json::object({{"kind", remark.kind},
                       {"message", remark.message},
                       {"sample", remark.sample},
                       {"arguments", remark.arguments},
                       {"command", remark.command}});
}

Json score_as_json(const Score& score) {
  Json samples = Json::object();
  for (const char* outcome : {"passed", "failed", "declined", "refused", "unchecked", "not_run"}) {
    samples.set(outcome, score.count(outcome));
  }
  Json json = Json::object({{"op", score.op},
                            {"key", score.key},
                            {"device", score.device},
                            {"source", score.source},
                            {"status", score.status},
                            {"reason", score.reason},
                            {"values_checked", score.values_checked},
                            {"unreached", score.is_unreached()},
                            {"unvaried", score.unvaried},
                            {"samples", samples},
                            {"failures", Json::list(score.failures, remark_as_json)},
                            {"notes", Json::list(score.notes, remark_as_json)}});
  if (score.bench) {
    json.set("bench", Json::object({{"arguments", score.bench->arguments},
                                    {"seconds", score.bench->seconds},
                                    {"cpu_seconds", score.bench->cpu_seconds}}));
  }
  return json;
}

Json gap_as_json(const Gap& gap) {
  return Json::object(
      {{"op", gap.op}, {"key", gap.key}, {"served", gap.served}, {"calls", gap.calls}});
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

std::string test_case_of(const Report& report, const Score& kernel) {
  std::string body;
  if (kernel.is_unreached()) {
    body = fmt::format(R"(<failure type="unreached" message="{}"/>)",
                       escaped(describe_unreached(kernel)));
  } else if (kernel.status == "unchecked") {
    body = fmt::format("<skipped message=\"{}\"/>", escaped(kernel.reason));
  } else if (kernel.status == "failed") {
    std::string all;
    for (const Remark& failure : kernel.failures) all += describe_failure(kernel, failure);
    const Remark& first = kernel.failures.front();
    body = fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", first.kind,
                       escaped(first.message), escaped(all));
  }
  return fmt::format("    <testcase classname=\"{}.{}\" name=\"{}\">{}</testcase>\n",
                     escaped(report.plugin), escaped(kernel.key), escaped(kernel.op), body);
}

}  // namespace

size_t count_kernels(const Report& report, const char* status) {
  return std::ranges::count(report.kernels, status, &Score::status);
}

size_t count_unreached(const Report& report) {
  return std::ranges::count_if(report.kernels, &Score::is_unreached);
}

std::string report_as_text(const Report& report) {
  std::string text = table_of(report.kernels);
  for (const Score& kernel : report.kernels) {
    for (const Remark& failure : kernel.failures) text += '\n' + describe_failure(kernel, failure);
    for (const Remark& note : kernel.notes) text += '\n' + describe_failure(kernel, note, "note: ");
    if (!kernel.is_unreached()) continue;
    text += fmt::format("\n{}: {} ({}): {}\n", kernel.source, kernel.op, kernel.key,
                        describe_unreached(kernel));
  }
  return text + timings_of(report.kernels) + what_to_write(report.next) + summary_of(report);
}

std::string report_as_json(const Report& report) {
  const Json json = Json::report({{"plugin", report.plugin},
                                  {"path", report.path},
                                  {"devices", report.devices},
                                  {"seed", report.seed},
                                  {"kernels", Json::list(report.kernels, score_as_json)},
                                  {"next", Json::list(report.next, gap_as_json)}});
  return json.indented() + '\n';
}

std::string report_as_junit(const Report& report) {
  std::string cases;
  for (const Score& kernel : report.kernels) cases += test_case_of(report, kernel);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"conform {}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n"
      "{}  </testsuite>\n</testsuites>\n",
      escaped(report.plugin), report.kernels.size(),
      count_kernels(report, "failed") + count_unreached(report),
      count_kernels(report, "unchecked") - count_unreached(report), cases);
}

}  // namespace opyard::cli::conform
