// The two processes exchange one JSON object a line: the job and its plan, and then a request and
// its answer for each sample, before which the child may say what stage it has reached. Paths go as
// arguments, since they need not be UTF-8.
#include "cli/conform/worker.hpp"

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/conform/trial.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli::conform {
namespace {

using core::Json;
using loader::Ending;
using Seconds = std::chrono::duration<double>;

// --timeout is for kernels, and may be too short to load plugins in.
constexpr Seconds kLeastToLoad{60};
constexpr int64_t kMostQuickElements = 30'000;
constexpr size_t kFixedArguments = 3;
constexpr char kStageMark = '>';  // begins such a line, which is plain text

std::string line_of(const Json& message) { return core::to_text(message, -1); }

std::vector<std::string> arguments_for(const Job& job) {
  std::vector<std::string> arguments = {kConformWorker, job.plugin, job.manifest.name,
                                        job.manifest.folder.string()};
  for (const Job::SampleFile& file : job.sample_files) arguments.push_back(file.path);
  return arguments;
}

Json to_json(const Job& job) {
  Json samples = Json::array();
  for (const Job::SampleFile& file : job.sample_files) samples.push_back(file.text);
  return {{"manifest", job.manifest.text},
          {"samples", samples},
          {"device", job.device},
          {"seed", job.seed},
          {"is_quick", job.is_quick}};
}

Job job_from(const Json& json, const std::vector<std::string>& arguments) {
  Job job{.plugin = arguments.at(0),
          .manifest = {json.at("manifest"), arguments.at(1), arguments.at(2)},
          .device = json.at("device"),
          .seed = json.at("seed"),
          .is_quick = json.at("is_quick")};
  for (const Json& text : json.at("samples")) {
    job.sample_files.push_back({arguments.at(kFixedArguments + job.sample_files.size()), text});
  }
  return job;
}

Json to_json(const Subject& subject) {
  Json samples = Json::array();
  for (const Sample& sample : subject.samples) samples.push_back(sample.text);
  return {{"op", subject.target.op->full_name},
          {"key", subject.key},
          {"device", to_string(&core::kHost, subject.target.device)},
          {"source", subject.source},
          {"reason", subject.why_unchecked},
          {"fault", {{"kind", subject.fault_kind}, {"message", subject.fault}}},
          {"samples", samples}};
}

Json to_json(const Plan& plan) {
  Json subjects = Json::array();
  for (const Subject& subject : plan.subjects) subjects.push_back(to_json(subject));
  Json gaps = Json::array();
  for (const Gap& gap : plan.gaps) {
    gaps.push_back({{"op", gap.op}, {"key", gap.key}, {"served", gap.served}});
  }
  return {{"plugin", plan.plugin.name},
          {"path", plan.plugin.path},
          {"devices", plan.devices},
          {"subjects", subjects},
          {"gaps", gaps}};
}

Json timings(const Subject& subject, const Inputs& inputs) {
  const auto on_cpu = std::ranges::find(subject.references, Device::cpu(),
                                        [](const Reference& each) { return each.target.device; });
  Json seconds = Json::object();
  try {
    seconds["kernel"] = time_of(subject.target, inputs);
    if (on_cpu != subject.references.end()) seconds["cpu"] = time_of(on_cpu->target, inputs);
  } catch (const Error& error) {
    if (seconds.empty()) return {{"kind", "error"}, {"message", error.what()}};
  }
  return seconds;
}

Json answer(const Json& request, const Plan& plan, const Job& job, loader::ParentChannel& parent) {
  const RuntimeRef bundled(&core::kHost, plan.bundled.get());
  const Subject& subject = plan.subjects.at(request.at("subject"));
  const Sample& sample = subject.samples.at(request.at("sample"));
  const Inputs inputs = make_inputs(sample, subject.target.schema(), job.seed, bundled);
  if (request.at("action") == "time") return timings(subject, inputs);
  if (job.is_quick && inputs.accuracy.most_elements > kMostQuickElements) {
    return {{"outcome", "not_run"}};
  }
  const auto announce = [&](const std::string& stage) { parent.send(kStageMark + stage); };
  const Verdict verdict = judge({subject, inputs, sample.guessed, bundled, announce});
  return {{"outcome", verdict.outcome},       {"kind", verdict.kind},
          {"message", verdict.message},       {"note", verdict.note},
          {"saw_values", verdict.saw_values}, {"elements", verdict.elements}};
}

void serve(loader::ParentChannel& parent, const std::vector<std::string>& arguments) {
  const Job job = job_from(Json::parse(parent.receive().value()), arguments);
  const Plan plan = make_plan(job);
  parent.send(line_of(to_json(plan)));
  for (auto line = parent.receive(); line && !line->empty(); line = parent.receive()) {
    parent.send(line_of(answer(Json::parse(*line), plan, job, parent)));
  }
}

Json read_reply(const std::string& line) {
  Json reply = Json::parse(line);
  if (reply.contains("usage")) throw UsageError(reply.at("usage").get<std::string>());
  if (reply.contains("error")) throw Error(reply.at("code"), reply.at("error"));
  return reply;
}

}  // namespace

Worker::Worker(const Job& job, Seconds timeout)
    : timeout_(timeout),
      child_(std::filesystem::read_symlink("/proc/self/exe"), arguments_for(job)) {
  child_.send(line_of(to_json(job)));
  const auto line = child_.receive(std::max(timeout, kLeastToLoad));
  if (!line) {
    core::fail(OY_PLUGIN_FAILED,
               "nothing was checked: a child process {} while it loaded the plugins and started "
               "the device. `opyard doctor` tries them one by one.",
               child_.ending().description);
  }
  plan_ = read_reply(*line);
}

Json Worker::ask(const char* action, size_t subject, size_t sample) {
  child_.send(line_of({{"action", action}, {"subject", subject}, {"sample", sample}}));
  std::string stage;
  while (const auto line = child_.receive(timeout_)) {
    if (!line->starts_with(kStageMark)) return read_reply(*line);
    stage = line->substr(1);
  }
  return verdict_on_ending(stage);
}

Json Worker::finish() {
  child_.send("");
  while (child_.receive(std::max(timeout_, kLeastToLoad))) continue;
  const Ending& ending = child_.ending();
  const bool is_clean = ending.kind == Ending::Kind::Unknown ||
                        (ending.kind == Ending::Kind::Exited && ending.code == 0);
  return is_clean ? Json::object() : verdict_on_ending();
}

Json Worker::verdict_on_ending(const std::string& stage) const {
  const bool hung = child_.ending().kind == Ending::Kind::TimedOut;
  return {
      {"outcome", "failed"},
      {"kind", hung ? "hang" : "crash"},
      {"message", fmt::format("it {}{}{}.{}", child_.ending().description, stage.empty() ? "" : " ",
                              stage, hung ? " If it is only slow, raise --timeout." : "")},
      {"fatal", true}};
}

}  // namespace opyard::cli::conform

namespace opyard::cli {

ExitStatus serve_conform(const std::vector<std::string>& arguments) {
  loader::ParentChannel parent;
  try {
    conform::serve(parent, arguments);
  } catch (const UsageError& error) {
    parent.send(conform::line_of({{"usage", error.what()}}));
  } catch (const Error& error) {
    parent.send(conform::line_of({{"error", error.what()}, {"code", error.code()}}));
  }
  return ExitStatus::Fine;
}

}  // namespace opyard::cli
