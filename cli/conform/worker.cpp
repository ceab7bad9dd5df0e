// The two processes exchange one message a line: the job and its outline, and then a question and
// its answer for each sample, before which the child may say what stage it has reached. Paths go as
// arguments, since they need not be UTF-8.
#include "cli/conform/worker.hpp"

#include <algorithm>

#include "cli/conform/advice.hpp"
#include "cli/conform/curriculum.hpp"
#include "cli/conform/supervisor.hpp"
#include "cli/conform/trial.hpp"
#include "cli/report/usage_error.hpp"
#include "core/call/fallback_policy.hpp"
#include "core/support/abi.hpp"
#include "loader/system/message.hpp"

namespace opyard::cli::conform {

struct Reply {
  Outline outline;
  Answer answer;
  std::optional<std::string> error;
  std::optional<oy_code> code;  // none for a UsageError
};

}  // namespace opyard::cli::conform

namespace opyard::loader {

OPYARD_SENT_FIELDS(cli::conform::Job::SampleFile, it.text)
OPYARD_SENT_FIELDS(cli::conform::Job, it.manifest.text, it.sample_files, it.device, it.seed,
                   it.is_quick, it.is_as_written, it.checks_decompositions)
OPYARD_SENT_FIELDS(cli::conform::Gap, it.op, it.key, it.served, it.calls)
OPYARD_SENT_FIELDS(cli::conform::Outline::Item, it.op, it.key, it.device, it.source,
                   it.why_unchecked, it.may_go_unchecked, it.fault_kind, it.fault)
OPYARD_SENT_FIELDS(cli::conform::Outline, it.plugin, it.path, it.devices, it.subjects)
OPYARD_SENT_FIELDS(cli::conform::Question, it.kind, it.subject, it.sample)
OPYARD_SENT_FIELDS(cli::conform::Verdict, it.outcome, it.kind, it.message, it.saw_values,
                   it.elements, it.note, it.excuse)
OPYARD_SENT_FIELDS(cli::conform::Timing, it.arguments, it.seconds, it.cpu_seconds)
OPYARD_SENT_FIELDS(cli::conform::Answer, it.verdict, it.timing, it.samples, it.unvaried, it.gaps)
OPYARD_SENT_FIELDS(cli::conform::Reply, it.outline, it.answer, it.error, it.code)

}  // namespace opyard::loader

namespace opyard::cli::conform {
namespace {

using loader::Ending;
using loader::from_line;
using loader::to_line;
using Seconds = std::chrono::duration<double>;

// --timeout is for kernels, and may be too short to load plugins in.
constexpr Seconds kLeastToLoad{60};
constexpr size_t kFixedArguments = 4;
constexpr char kStageMark = '>';  // begins such a line, which is plain text

std::vector<std::string> arguments_for(const Job& job) {
  std::vector<std::string> arguments = {kWorkerFlag, job.plugin, job.manifest.name,
                                        job.manifest.folder.string(), job.workload};
  for (const Job::SampleFile& file : job.sample_files) arguments.push_back(file.path);
  return arguments;
}

Job job_from(const std::string& line, const std::vector<std::string>& arguments) {
  Job job = from_line<Job>(line);
  job.plugin = arguments.at(0);
  job.manifest.name = arguments.at(1);
  job.manifest.folder = arguments.at(2);
  job.workload = arguments.at(3);
  for (size_t i = 0; i < job.sample_files.size(); ++i) {
    job.sample_files[i].path = arguments.at(kFixedArguments + i);
  }
  return job;
}

Outline outline_of(const Plan& plan) {
  Outline outline{plan.plugin.name, plan.plugin.path, plan.devices};
  for (const Subject& subject : plan.subjects) {
    const core::OperatorEntry* op = subject.target.op;
    outline.subjects.push_back({op != nullptr ? op->full_name : subject.name, subject.key,
                                to_string(&core::kHost, subject.target.device), subject.source,
                                subject.why_unchecked, subject.may_go_unchecked, subject.fault_kind,
                                subject.fault});
  }
  return outline;
}

Answer timing_of(const Subject& subject, const Inputs& inputs) {
  const auto on_cpu = std::ranges::find(subject.references, Device::cpu(),
                                        [](const Reference& each) { return each.target.device; });
  Answer answer;
  try {
    answer.timing = {"", time_of(subject.target, inputs)};
    if (on_cpu != subject.references.end()) {
      answer.timing->cpu_seconds = time_of(on_cpu->target, inputs);
    }
  } catch (const Error& error) {
    answer.verdict = {"failed", "error", error.what()};
  }
  return answer;
}

Answer answer_to(const Question& question, Curriculum& curriculum) {
  // The manifest's `cpu_fallback` is for programs. Here it would hide what is to be checked.
  const core::OneTimeWork may_pass_through_the_host;
  if (question.kind == Question::Kind::Time) {
    return timing_of(curriculum.subject(), curriculum.inputs_of(question.sample));
  }
  if (question.kind != Question::Kind::NextRound) {
    return {curriculum.try_sample(question.sample, question.kind == Question::Kind::Rehearse)};
  }
  Answer answer{.samples = curriculum.next_round()};
  if (answer.samples.empty()) answer.unvaried = curriculum.unvaried_arguments();
  return answer;
}

void serve(loader::ParentChannel& parent, const std::vector<std::string>& arguments) {
  const Job job = job_from(parent.receive().value(), arguments);
  const Plan plan = make_plan(job);
  parent.send(to_line(Reply{.outline = outline_of(plan)}));
  const Announce announce = [&](const std::string& stage) { parent.send(kStageMark + stage); };
  std::optional<Curriculum> curriculum;
  for (auto line = parent.receive(); line && !line->empty(); line = parent.receive()) {
    const auto question = from_line<Question>(*line);
    if (question.kind == Question::Kind::Advise) {
      parent.send(to_line(Reply{.answer = {.gaps = find_gaps(plan, job)}}));
      continue;
    }
    const Subject& subject = plan.subjects.at(question.subject);
    if (!curriculum || &curriculum->subject() != &subject) {
      curriculum.emplace(plan, job, subject, announce);
    }
    parent.send(to_line(Reply{.answer = answer_to(question, *curriculum)}));
  }
}

Reply read_reply(const std::string& line) {
  auto reply = from_line<Reply>(line);
  if (!reply.error) return reply;
  if (!reply.code) throw UsageError(*reply.error);
  throw Error(*reply.code, *reply.error);
}

}  // namespace

Worker::Worker(const Job& job, Seconds timeout)
    : timeout_(timeout),
      child_(std::filesystem::read_symlink("/proc/self/exe"), arguments_for(job)) {
  child_.send(to_line(job));
  const auto line = child_.receive(std::max(timeout, kLeastToLoad));
  if (!line) {
    core::fail(OY_PLUGIN_FAILED,
               "nothing was checked: a child process {} while it loaded the plugins and started "
               "the device. `opyard doctor` tries them one by one.",
               child_.ending().description);
  }
  outline_ = read_reply(*line).outline;
}

Answer Worker::ask(const Question& question) {
  child_.send(to_line(question));
  std::string stage;
  while (const auto line = child_.receive(timeout_)) {
    if (!line->starts_with(kStageMark)) return read_reply(*line).answer;
    stage = line->substr(1);
  }
  return {.verdict = verdict_on_ending(stage), .is_fatal = true};
}

std::optional<Verdict> Worker::finish() {
  child_.send("");
  while (child_.receive(std::max(timeout_, kLeastToLoad))) continue;
  const Ending& ending = child_.ending();
  const bool is_clean = ending.kind == Ending::Kind::Unknown ||
                        (ending.kind == Ending::Kind::Exited && ending.code == 0);
  return is_clean ? std::nullopt : std::optional(verdict_on_ending());
}

Verdict Worker::verdict_on_ending(const std::string& stage) const {
  const bool hung = child_.ending().kind == Ending::Kind::TimedOut;
  return {"failed", hung ? "hang" : "crash",
          fmt::format("it {}{}{}.{}", child_.ending().description, stage.empty() ? "" : " ", stage,
                      hung ? " If it is only slow, raise --timeout." : "")};
}

void serve_as_worker(const std::vector<std::string>& arguments) {
  loader::ParentChannel parent;
  try {
    serve(parent, arguments);
  } catch (const UsageError& error) {
    parent.send(to_line(Reply{.error = error.what()}));
  } catch (const Error& error) {
    parent.send(to_line(Reply{.error = error.what(), .code = error.code()}));
  }
}

}  // namespace opyard::cli::conform
