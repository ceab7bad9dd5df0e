#include "cli/conform/supervisor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "cli/conform/worker.hpp"
#include "cli/report/output.hpp"
#include "cli/report/usage_error.hpp"
#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "loader/manifest/text_file.hpp"

namespace opyard::cli::conform {
namespace {

using core::shell_word;

// More would only repeat the same mistake.
constexpr size_t kMostFailures = 5;

// All of the command line but what picks the samples and the reports.
std::string command_for(const Settings& options, const std::optional<std::string>& manifest) {
  std::string command =
      fmt::format("{} conform {}", shell_word(program_invocation_name), shell_word(options.plugin));
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) command += fmt::format(" {} {}", flag, shell_word(value));
  };
  const char* from_environment = std::getenv("OPYARD_MANIFEST");
  add("--manifest", manifest.value_or(from_environment != nullptr ? from_environment : ""));
  for (const std::string& file : options.sample_files) add("--samples", file);
  add("--device", options.device.value_or(""));
  if (options.timeout != Settings().timeout) {
    add("--timeout", fmt::format("{}", options.timeout));
  }
  if (options.quick) command += " --quick";  // it has fewer variations, and so other numbers
  if (options.as_written) command += " --as-written";
  if (options.decompositions) command += " --decompositions";
  return fmt::format("{} --seed {}", command, options.seed);
}

Job job_for(const Settings& options, const std::optional<std::string>& manifest) {
  Job job{.plugin = options.plugin,
          .manifest = loader::find_manifest(manifest),
          .device = options.device.value_or(""),
          .workload = options.workload.value_or(""),
          .seed = options.seed,
          .is_quick = options.quick,
          .is_as_written = options.as_written,
          .checks_decompositions = options.decompositions};
  for (const std::string& file : options.sample_files) {
    job.sample_files.push_back(
        {file, file == "-" ? loader::read_standard_input() : loader::read_text(file)});
  }
  return job;
}

void conclude(Score& score) {
  if (!score.failures.empty() || score.count("passed") > 0) {
    score.status = score.failures.empty() ? "passed" : "failed";
    score.reason.clear();
  } else if (score.reason.empty()) {
    score.reason = score.count("declined") > 0  ? "it declined every valid sample"
                   : score.count("refused") > 0 ? "every sample is an invalid call; see --samples"
                   : score.count("not_run") > 0 ? "--quick left its large samples out"
                                                : "it has no samples; see --samples";
  }
}

class Supervisor {
 public:
  Supervisor(const Settings& options, const std::optional<std::string>& manifest)
      : options_(options),
        job_(job_for(options, manifest)),
        command_(command_for(options, manifest)) {
    plan_ = worker().outline();
  }

  Report run() {
    Report report{plan_.plugin, plan_.path, plan_.devices, options_.seed};
    const std::vector<size_t> chosen = chosen_subjects();
    if (options_.workload || (!options_.op && !options_.key)) report.next = advice();
    for (const size_t index : chosen) {
      const Outline::Item& subject = plan_.subjects[index];
      print_error(fmt::format("[{}/{}] {} ({})\n", report.kernels.size() + 1, chosen.size(),
                              subject.op, subject.key));
      report.kernels.push_back(score_of(index));
    }
    if (const std::optional<Verdict> fault = worker_ ? worker_->finish() : std::nullopt) {
      report.kernels.push_back({.op = "closing",
                                .key = "plugin",
                                .status = "failed",
                                .failures = {{fault->kind, fault->message, command_}}});
    }
    return report;
  }

 private:
  Worker& worker() {
    if (!worker_) worker_.emplace(job_, std::chrono::duration<double>(options_.timeout));
    return *worker_;
  }

  std::vector<Gap> advice() {
    Answer answer = worker().ask({Question::Kind::Advise});
    if (!answer.is_fatal) return std::move(answer.gaps);
    core::fail(OY_PLUGIN_FAILED, "a child process ran the workload on meta, and {}",
               answer.verdict.message);
  }

  bool is_chosen_key(const std::string& key) const {
    const auto is_it = [&](const std::string& given) {
      return core::to_lower(given) == core::to_lower(key);
    };
    return is_it(options_.key.value_or(key)) && std::ranges::none_of(options_.skipped_keys, is_it);
  }

  std::vector<size_t> chosen_subjects() const {
    const core::OperatorPattern as_given{options_.op.value_or("*"), {}};
    const core::OperatorPattern in_any_namespace{"*::" + as_given.text, {}};
    core::NearestName nearest(as_given.text);
    std::vector<size_t> chosen;
    for (size_t i = 0; i < plan_.subjects.size(); ++i) {
      const std::string& op = plan_.subjects[i].op;
      if (!as_given.matches(op) && !in_any_namespace.matches(op)) {
        nearest.consider(op);
      } else if (is_chosen_key(plan_.subjects[i].key)) {
        chosen.push_back(i);
      }
    }
    if (chosen.empty() && (options_.op || options_.key)) {
      throw UsageError(fmt::format("the plugin has no kernel that matches --op and --key.{}",
                                   core::did_you_mean(nearest.best())));
    }
    return chosen;
  }

  Score score_of(size_t index) {
    const Outline::Item& subject = plan_.subjects[index];
    Score score{subject.op, subject.key, subject.device, subject.source, subject.why_unchecked};
    if (!subject.fault_kind.empty()) {
      score.failures.push_back({subject.fault_kind, subject.fault, command_for_kernel(subject)});
    }
    score.may_go_unchecked = subject.may_go_unchecked || options_.allow_unchecked;
    samples_.clear();
    const std::optional<size_t> largest = run_samples(index, score);
    const bool is_timed = subject.key != "driver" && subject.op != "fallback" &&
                          subject.device != "meta" && !subject.key.starts_with("Autograd");
    if (options_.bench && is_timed && largest && worker_) add_times(index, *largest, score);
    // It may have damaged memory or the device, for which the next kernel must not be blamed.
    if (!score.failures.empty()) worker_.reset();
    conclude(score);
    return score;
  }

  // False if there is none.
  bool add_round(size_t index, Score& score) {
    const Answer answer = worker().ask({Question::Kind::NextRound, index});
    if (answer.is_fatal) {
      score.failures.push_back(
          {answer.verdict.kind, answer.verdict.message, command_for_kernel(plan_.subjects[index])});
      worker_.reset();
    }
    score.unvaried = answer.unvaried;
    samples_.insert(samples_.end(), answer.samples.begin(), answer.samples.end());
    return !answer.samples.empty();
  }

  Verdict ask_about(Question::Kind kind, size_t index, size_t sample) {
    Answer answer = worker().ask({kind, index, sample});
    if (answer.is_fatal) worker_.reset();
    return std::move(answer.verdict);
  }

  // A later round depends on what passed in the earlier ones, so those run too, without counting.
  void run_chosen_sample(size_t index, Score& score) {
    const Outline::Item& subject = plan_.subjects[index];
    for (size_t next = 0; samples_.size() < options_.sample;) {
      for (; next < samples_.size(); ++next) {
        const Verdict verdict = ask_about(Question::Kind::Rehearse, index, next);
        if (!worker_) return record(verdict, subject, next, score);
      }
      if (add_round(index, score)) continue;
      if (samples_.empty() || !worker_) return;
      throw UsageError(fmt::format("--sample is {}, but {} ({}) has only {}.", options_.sample,
                                   subject.op, subject.key,
                                   core::count_of(samples_.size(), "sample")));
    }
    const size_t sample = options_.sample - 1;
    record(ask_about(Question::Kind::Try, index, sample), subject, sample, score);
  }

  // Gives the largest written sample that passed.
  std::optional<size_t> run_samples(size_t index, Score& score) {
    if (options_.sample != 0) {
      run_chosen_sample(index, score);
      return score.count("passed") > 0 ? std::optional(options_.sample - 1) : std::nullopt;
    }
    if (!add_round(index, score)) return std::nullopt;
    const size_t written = samples_.size();
    std::optional<size_t> largest;
    int64_t most_elements = -1;
    for (size_t sample = 0; sample < samples_.size() || add_round(index, score); ++sample) {
      const Verdict verdict = ask_about(Question::Kind::Try, index, sample);
      record(verdict, plan_.subjects[index], sample, score);
      if (verdict.outcome == "passed" && verdict.elements > most_elements && sample < written) {
        most_elements = verdict.elements;
        largest = sample;
      }
      if (worker_ && score.failures.size() < kMostFailures) continue;
      score.samples["not_run"] += samples_.size() - sample - 1;
      break;
    }
    return largest;
  }

  void record(const Verdict& verdict, const Outline::Item& subject, size_t sample,
              Score& score) const {
    ++score.samples[verdict.outcome];
    if (verdict.outcome == "unchecked") score.reason = verdict.message;
    if (!verdict.excuse.empty()) {
      score.reason = verdict.excuse;
      score.may_go_unchecked = true;
    }
    if (verdict.outcome == "failed") score.failures.push_back(remark_on(verdict, subject, sample));
    score.values_checked |= verdict.saw_values;
    // One note of each kind is enough.
    if (!verdict.note.empty() &&
        std::ranges::count(score.notes, verdict.kind, &Remark::kind) == 0) {
      score.notes.emplace_back(remark_on(verdict, subject, sample)).message = verdict.note;
    }
  }

  void add_times(size_t index, size_t sample, Score& score) {
    const Answer answer = worker().ask({Question::Kind::Time, index, sample});
    score.bench = answer.timing;
    if (answer.timing) score.bench->arguments = samples_[sample];
    if (answer.timing) return;
    score.failures.push_back(remark_on(answer.verdict, plan_.subjects[index], sample));
    score.failures.back().command += " --bench";
  }

  // ".default" keeps the operator's other overloads out.
  std::string command_for_kernel(const Outline::Item& subject) const {
    const bool is_bare =
        subject.op.find("::") != std::string::npos && subject.op.find('.') == std::string::npos;
    return fmt::format("{} --op {}{} --key {}", command_, shell_word(subject.op),
                       is_bare ? ".default" : "", shell_word(subject.key));
  }

  Remark remark_on(const Verdict& verdict, const Outline::Item& subject, size_t sample) const {
    return {verdict.kind, verdict.message,
            fmt::format("{} --sample {}", command_for_kernel(subject), sample + 1), sample + 1,
            samples_[sample]};
  }

  const Settings& options_;
  Job job_;
  std::string command_;
  std::optional<Worker> worker_;
  Outline plan_;
  std::vector<std::string> samples_;  // of the kernel that is being checked
};

}  // namespace

Report supervise(const Settings& options, const std::optional<std::string>& manifest) {
  return Supervisor(options, manifest).run();
}

}  // namespace opyard::cli::conform
