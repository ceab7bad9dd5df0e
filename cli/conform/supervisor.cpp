#include "cli/conform/supervisor.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <numeric>

#include "cli/conform/worker.hpp"
#include "cli/report/output.hpp"
#include "core/support/text.hpp"
#include "loader/manifest/text_file.hpp"

namespace opyard::cli::conform {
namespace {

using core::Json;
using core::shell_word;

// More would only repeat the same mistake.
constexpr size_t kMostFailures = 5;

// All of the command line but what picks the samples and the reports.
std::string command_for(const ConformOptions& options) {
  std::string command =
      fmt::format("{} conform {}", shell_word(program_invocation_name), shell_word(options.plugin));
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) command += fmt::format(" {} {}", flag, shell_word(value));
  };
  const char* from_environment = std::getenv("OPYARD_MANIFEST");
  add("--manifest", options.manifest.value_or(from_environment != nullptr ? from_environment : ""));
  for (const std::string& file : options.sample_files) add("--samples", file);
  add("--device", options.device.value_or(""));
  if (options.timeout != ConformOptions().timeout) {
    add("--timeout", fmt::format("{}", options.timeout));
  }
  return fmt::format("{} --seed {}", command, options.seed);
}

Job job_for(const ConformOptions& options) {
  Job job{.plugin = options.plugin,
          .manifest = loader::find_manifest(options.manifest),
          .device = options.device.value_or(""),
          .seed = options.seed,
          .is_quick = options.quick};
  for (const std::string& file : options.sample_files) {
    job.sample_files.push_back(
        {file, file == "-" ? loader::read_standard_input() : loader::read_text(file)});
  }
  return job;
}

Json new_score(const Json& subject) {
  return {{"op", subject.at("op")},
          {"key", subject.at("key")},
          {"device", subject.at("device")},
          {"source", subject.at("source")},
          {"status", "unchecked"},
          {"reason", subject.at("reason")},
          {"values_checked", false},
          {"samples", Json::object({{"passed", 0},
                                    {"failed", 0},
                                    {"declined", 0},
                                    {"refused", 0},
                                    {"unchecked", 0},
                                    {"not_run", 0}})},
          {"failures", Json::array()},
          {"notes", Json::array()}};
}

void count(Json& score, const std::string& outcome) {
  Json& number = score["samples"].at(outcome);
  number = number.get<int64_t>() + 1;
}

void conclude(Json& score) {
  const Json samples = score["samples"];
  if (!score["failures"].empty() || samples["passed"] > 0) {
    score["status"] = score["failures"].empty() ? "passed" : "failed";
    score["reason"] = "";
  } else if (score["reason"].get<std::string>().empty()) {
    score["reason"] = samples["declined"] > 0 ? "it declined every valid sample"
                                              : "every sample is an invalid call; see --samples";
  }
}

class Supervisor {
 public:
  explicit Supervisor(const ConformOptions& options)
      : options_(options), job_(job_for(options)), command_(command_for(options)) {
    plan_ = worker().plan();
  }

  Json run() {
    const std::vector<size_t> chosen = chosen_subjects();
    Json kernels = Json::array();
    for (const size_t index : chosen) {
      const Json& subject = plan_["subjects"][index];
      print_error(fmt::format("[{}/{}] {} ({})\n", kernels.size() + 1, chosen.size(),
                              subject["op"].get<std::string>(), subject["key"].get<std::string>()));
      kernels.push_back(score_of(index));
    }
    close_plugin(kernels);
    return {{"version", core::kReportVersion},
            {"plugin", plan_["plugin"]},
            {"path", plan_["path"]},
            {"devices", plan_["devices"]},
            {"seed", options_.seed},
            {"kernels", kernels},
            {"next", options_.op || options_.key ? Json::array() : plan_["gaps"]}};
  }

 private:
  Worker& worker() {
    if (!worker_) worker_.emplace(job_, std::chrono::duration<double>(options_.timeout));
    return *worker_;
  }

  std::vector<size_t> chosen_subjects() const {
    const core::OperatorPattern as_given{options_.op.value_or("*"), {}};
    const core::OperatorPattern in_any_namespace{"*::" + as_given.text, {}};
    core::NearestName nearest(as_given.text);
    std::vector<size_t> chosen;
    for (size_t i = 0; i < plan_["subjects"].size(); ++i) {
      const std::string op = plan_["subjects"][i]["op"];
      const std::string key = plan_["subjects"][i]["key"];
      if (!as_given.matches(op) && !in_any_namespace.matches(op)) {
        nearest.consider(op);
      } else if (core::to_lower(options_.key.value_or(key)) == core::to_lower(key)) {
        chosen.push_back(i);
      }
    }
    if (chosen.empty() && (options_.op || options_.key)) {
      throw UsageError(fmt::format("the plugin has no kernel that matches --op and --key.{}",
                                   core::did_you_mean(nearest.best())));
    }
    return chosen;
  }

  std::vector<size_t> chosen_samples(const Json& subject) const {
    std::vector<size_t> chosen(subject["samples"].size());
    std::iota(chosen.begin(), chosen.end(), 0);
    if (options_.sample == 0 || chosen.empty()) return chosen;
    if (options_.sample <= chosen.size()) return {options_.sample - 1};
    throw UsageError(fmt::format("--sample is {}, but {} ({}) has only {}.", options_.sample,
                                 subject["op"].get<std::string>(),
                                 subject["key"].get<std::string>(),
                                 core::count_of(chosen.size(), "sample")));
  }

  Json score_of(size_t index) {
    const Json& subject = plan_["subjects"][index];
    Json score = new_score(subject);
    if (!subject["fault"]["kind"].get<std::string>().empty()) {
      score["failures"].push_back(finding(subject["fault"], command_for_kernel(subject)));
    }
    const std::optional<size_t> largest = run_samples(index, score);
    const bool is_timed = subject["key"] != "driver" && subject["device"] != "meta" &&
                          !subject["key"].get<std::string>().starts_with("Autograd");
    if (options_.bench && is_timed && largest && worker_) add_times(index, *largest, score);
    // It may have damaged memory or the device, for which the next kernel must not be blamed.
    if (!score["failures"].empty()) worker_.reset();
    conclude(score);
    return score;
  }

  // Gives the largest sample that passed.
  std::optional<size_t> run_samples(size_t index, Json& score) {
    const Json& subject = plan_["subjects"][index];
    std::optional<size_t> largest;
    int64_t most_elements = -1;
    bool given_up = false;
    for (const size_t sample : chosen_samples(subject)) {
      if (given_up) {
        count(score, "not_run");
        continue;
      }
      const Json verdict = worker().judge(index, sample);
      const std::string outcome = verdict.at("outcome");
      count(score, outcome);
      if (outcome == "not_run") score["reason"] = "--quick left its large samples out";
      if (outcome == "failed") score["failures"].push_back(finding(verdict, subject, sample));
      if (!verdict.value("note", "").empty()) add_note(score, verdict, subject, sample);
      if (outcome == "unchecked") score["reason"] = verdict.at("message");
      if (verdict.value("saw_values", false)) score["values_checked"] = true;
      if (outcome == "passed" && verdict.at("elements") > most_elements) {
        most_elements = verdict.at("elements");
        largest = sample;
      }
      if (verdict.contains("fatal")) worker_.reset();
      given_up = !worker_ || score["failures"].size() == kMostFailures;
    }
    return largest;
  }

  void add_times(size_t index, size_t sample, Json& score) {
    const Json& subject = plan_["subjects"][index];
    const Json seconds = worker().time(index, sample);
    if (seconds.contains("kind")) {
      score["failures"].push_back(finding(seconds, subject, sample, " --bench"));
      return;
    }
    score["bench"] = {{"arguments", subject["samples"][sample]},
                      {"seconds", seconds.at("kernel")},
                      {"cpu_seconds", seconds.value("cpu", Json())}};
  }

  void close_plugin(Json& kernels) {
    const Json verdict = worker_ ? worker_->finish() : Json::object();
    if (verdict.empty()) return;
    Json score = new_score(
        {{"op", "closing"}, {"key", "plugin"}, {"device", ""}, {"source", ""}, {"reason", ""}});
    score["failures"].push_back(finding(verdict, command_));
    conclude(score);
    kernels.push_back(score);
  }

  // ".default" keeps the operator's other overloads out.
  std::string command_for_kernel(const Json& subject) const {
    const std::string op = subject["op"];
    return fmt::format("{} --op {}{} --key {}", command_, shell_word(op),
                       op.find('.') == std::string::npos ? ".default" : "",
                       shell_word(subject["key"].get<std::string>()));
  }

  static Json finding(const Json& verdict, const std::string& command) {
    return {{"kind", verdict.at("kind")},
            {"message", verdict.at("message")},
            {"sample", nullptr},
            {"arguments", nullptr},
            {"command", command}};
  }

  Json finding(const Json& verdict, const Json& subject, size_t sample,
               const char* more = "") const {
    Json made = finding(
        verdict, fmt::format("{} --sample {}{}", command_for_kernel(subject), sample + 1, more));
    made["sample"] = sample + 1;
    made["arguments"] = subject["samples"][sample];
    return made;
  }

  // One of each kind is enough.
  void add_note(Json& score, const Json& verdict, const Json& subject, size_t sample) const {
    for (const Json& note : score["notes"]) {
      if (note["kind"] == verdict.at("kind")) return;
    }
    score["notes"].push_back(finding(verdict, subject, sample));
    score["notes"].back()["message"] = verdict.at("note");
  }

  const ConformOptions& options_;
  Job job_;
  std::string command_;
  std::optional<Worker> worker_;
  Json plan_;
};

}  // namespace

Json supervise(const ConformOptions& options) { return Supervisor(options).run(); }

}  // namespace opyard::cli::conform
