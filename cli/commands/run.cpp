#include <algorithm>
#include <chrono>
#include <functional>
#include <opyard/cxx/devices.hpp>

#include "cli/commands/deployment.hpp"
#include "cli/report/listing.hpp"
#include "cli/report/values.hpp"
#include "cli/report/workload.hpp"
#include "cli/run/comparer.hpp"
#include "cli/run/input_files.hpp"
#include "cli/run/memory_meter.hpp"
#include "cli/run/profile_report.hpp"
#include "core/device/memory.hpp"
#include "core/support/json.hpp"
#include "program/formats/pt2_program.hpp"
#include "program/formats/safetensors.hpp"

namespace opyard::cli {
namespace {

using core::Json;
using core::Value;
using core::graph::answer_name;

void require_sense(const RunOptions& options, Device device) {
  if (device == Device::meta() && (options.outputs || options.compare)) {
    throw UsageError(fmt::format("meta computes no values, so there are none for {}.",
                                 options.outputs ? "--outputs" : "--compare"));
  }
  if (options.compare && (options.profile || options.trace)) {
    throw UsageError("--compare makes calls of its own, so use --profile and --trace without it.");
  }
  if (options.outputs == "-" && (options.wants_json() || options.profile || options.compare)) {
    throw UsageError("--outputs - needs standard output for itself. Name a file.");
  }
}

core::graph::Purpose purpose_of(const RunOptions& options) {
  return options.compare ? core::graph::Purpose::Compare : core::graph::Purpose::Run;
}

Json counts_as_json(const core::graph::PartRunner& runner) {
  const auto& counts = runner.counts();
  return Json::object({{"name", runner.part().name},
                       {"plugin", runner.part().delegate->name},
                       {"compiles", counts.compiles.load()},
                       {"loads", counts.loads.load()},
                       {"runs", counts.runs.load()},
                       {"fallbacks", counts.fallbacks.load()}});
}

// Runs the program, and gathers what the options ask to know about that.
class Job {
 public:
  Job(const RunOptions& options, core::Runtime& runtime, core::graph::Program program,
      Device device)
      : options_(options),
        runtime_(&core::kHost, &runtime),
        device_(device),
        instance_(std::make_shared<core::graph::Executable>(runtime, std::move(program), device,
                                                            dialect_named(options.dialect),
                                                            purpose_of(options))),
        inputs_(gather_inputs(instance_.executable().program, options.input_files,
                              options.named_inputs, device)) {
    if (options.seed) runtime_.seed(*options.seed);
    if (options.profile || options.trace) profiler_.emplace(runtime, device);
    if (options.compare) comparer_.emplace(runtime);
  }

  void run() {
    std::vector<oy_value> inputs(inputs_.size());
    std::ranges::transform(inputs_, inputs.begin(), &Value::get);
    const core::graph::RunOptions how{.hooks = hooks()};
    std::optional<MemoryMeter> meter;
    if (device_ == Device::meta()) meter.emplace();
    core::CopyCounts before;
    for (size_t i = 0; i < options_.repeat; ++i) {
      answers_.clear();
      before = core::copies_of_this_thread();
      const auto start = std::chrono::steady_clock::now();
      answers_ = instance_.run(inputs, how);
      DeviceRef(runtime_, device_).synchronize();
      times_.push_back(Microseconds(std::chrono::steady_clock::now() - start).count() / 1000);
    }
    if (meter) memory_ = MemoryMeter::read(instance_, inputs);
    if (profiler_) calls_ = profiler_->calls();
    profiler_.reset();
    for (Value& answer : answers_) {
      if (answer.get().tag != OY_TAG_TENSOR || core::is_on_host(to_c(device_))) continue;
      Tensor on_cpu =
          runtime_.op("aten::_to_copy")(answer.get(), std::nullopt, std::nullopt, Device::cpu());
      answer = Value::adopt(oy_value_tensor(on_cpu.release()));
    }
    if (!core::is_on_host(to_c(device_)) && !comparer_) {
      copies_ = core::copies_of_this_thread().since(before);
    }
  }

  void write_files() const {
    if (options_.trace) write_trace(calls_, *options_.trace);
    if (!options_.outputs) return;
    std::vector<loader::NamedTensor> tensors;
    for (size_t i = 0; i < answers_.size(); ++i) {
      const oy_value& answer = answers_[i].get();
      if (answer.tag == OY_TAG_TENSOR)
        tensors.push_back({answer_name(i), value_as<Tensor>(answer)});
      if (core::graph::is_number(answer)) {
        tensors.push_back({answer_name(i), wrap_number(&core::kHost, Scalar(answer))});
      }
    }
    const TrueStandardOutput restored;
    loader::write_safetensors(tensors,
                              *options_.outputs == "-" ? "/dev/stdout" : *options_.outputs);
  }

  Json as_json() const {
    Json outputs = Json::list();
    for (size_t i = 0; i < answers_.size(); ++i) {
      outputs.add(named_value_as_json(answer_name(i), answers_[i].get(), !options_.outputs));
    }
    Json report = Json::report({{"device", to_string(&core::kHost, device_)},
                                {"dialect", to_string(instance_.executable().program.dialect)},
                                {"outputs", std::move(outputs)},
                                {"times_ms", times_}});
    if (const auto arena = instance_.arena_use()) {
      report.set("arena", Json::object({{"bytes", arena->bytes},
                                        {"unplanned_bytes", arena->unplanned_bytes}}));
    }
    if (memory_) {
      report.set("memory", Json::object({{"peak_bytes", memory_->peak()},
                                         {"weight_bytes", memory_->weights},
                                         {"input_bytes", memory_->inputs},
                                         {"activation_bytes", memory_->activations}}));
    }
    if (copies_) report.set("copies", copies_as_json(*copies_));
    if (const auto& parts = instance_.executable().parts; !parts.empty()) {
      report.set("partitions", Json::list(parts, counts_as_json));
    }
    if (options_.profile) report.set("profile", profile_as_json(calls_));
    if (!comparer_) return report;
    Json parting;
    if (has_diverged()) {
      const auto& [node, difference, part] = *comparer_->divergence();
      parting = Json::object({{"node", node->name}, {"op", node->op}, {"message", difference}});
      if (!part.empty()) parting.set("part", part);
    }
    report.set("compare", Json::object({{"nodes", comparer_->compared()}, {"parting", parting}}));
    return report;
  }

  std::string as_text() const {
    std::string text;
    const bool shows_answers = !options_.outputs && !options_.profile && !comparer_;
    for (size_t i = 0; shows_answers && i < answers_.size(); ++i) {
      text += fmt::format("{}: {}\n", answer_name(i), value_as_text(answers_[i].get()));
    }
    if (memory_) {
      text += fmt::format("peak memory: {} (weights {}, inputs {}, activations {})\n",
                          format_bytes(memory_->peak()), format_bytes(memory_->weights),
                          format_bytes(memory_->inputs), format_bytes(memory_->activations));
    }
    if (options_.profile) text += profile_as_text(calls_);
    if (options_.profile && copies_) text += describe_copies(*copies_);
    if (has_diverged()) {
      const auto& [node, difference, part] = *comparer_->divergence();
      text += fmt::format("The results first differ from cpu's at {}{}:\n  {}.\n", describe(*node),
                          part.empty() ? "" : " in " + part, difference);
    } else if (comparer_) {
      text += fmt::format("Every node agrees with cpu ({} compared).\n", comparer_->compared());
    }
    return text;
  }

  std::string timing() const {
    std::vector<double> later(times_.begin() + 1, times_.end());
    std::ranges::sort(later);
    return fmt::format(
        "{} runs: the first {:.3f} ms, then a median of {:.3f} ms, at best {:.3f} ms\n",
        times_.size(), times_[0], later[later.size() / 2], later[0]);
  }

  bool has_diverged() const { return comparer_ && comparer_->divergence(); }

 private:
  // Those for calls serve a part's fallback too.
  core::graph::Hooks hooks() {
    core::graph::Hooks hooks;
    if (comparer_) {
      hooks.call = std::bind_front(&Comparer::call, &*comparer_);
      hooks.compare = std::bind_front(&Comparer::compare_fused, &*comparer_);
    } else if (profiler_) {
      hooks.call = [this](const core::graph::Step& step, auto arguments, auto results) {
        profiler_->enter(*step.node);
        call_step(step, arguments, results);
      };
    } else {
      return hooks;
    }
    hooks.part = [this, hooks](const core::graph::PartCall& call) {
      const auto run = [&] { return instance_.executable().run_part(call, hooks); };
      if (profiler_) return profiler_->time_part(call, run);
      comparer_->compare_part(call);
      return run();
    };
    return hooks;
  }

  const RunOptions& options_;
  const RuntimeRef runtime_;
  const Device device_;
  core::graph::Instance instance_;
  const std::vector<Value> inputs_;
  std::optional<Profiler> profiler_;
  std::optional<Comparer> comparer_;

  std::vector<Value> answers_;  // of the last run
  std::vector<double> times_;   // in milliseconds
  std::optional<MemoryUse> memory_;
  std::optional<core::CopyCounts> copies_;  // of the last run, with those of its answers
  std::vector<ProfiledCall> calls_;
};

}  // namespace

ExitStatus run(const RunOptions& options) {
  core::graph::Program program =
      loader::read_pt2(options.program, options.maps_weights ? loader::WeightMode::Mapped
                                                             : loader::WeightMode::Owned);
  const core::Runtime::Handle deployment = load_deployment(options);
  const Device device =
      RuntimeRef(&core::kHost, deployment.get()).device(options.device.value_or("cpu"));
  require_sense(options, device);
  Job job(options, *deployment, std::move(program), device);
  job.run();
  job.write_files();
  print(options.wants_json() ? job.as_json().on_one_line() + '\n' : job.as_text());
  if (options.repeat > 1 && !options.wants_json()) print_error(job.timing());
  return job.has_diverged() ? ExitStatus::FoundProblem : ExitStatus::Fine;
}

}  // namespace opyard::cli
