#include "cli/conform/trial.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>

#include "cli/conform/compare.hpp"
#include "cli/conform/destination_trial.hpp"
#include "cli/conform/fake_trial.hpp"
#include "cli/conform/fault.hpp"
#include "cli/conform/gradient_trial.hpp"
#include "cli/conform/guarded_memory.hpp"
#include "cli/conform/numbers.hpp"
#include "cli/conform/patterns.hpp"
#include "cli/conform/random_trial.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::cli::conform {
namespace {

constexpr double kLeastBatchSeconds = 0.02;
constexpr int kBatches = 3;
constexpr const char* kNoRealKernel = "no real kernel takes its samples; see --samples";

// Whether anything in the call says where it runs.
bool names_a_device(const Inputs& inputs) {
  const auto is_device = [](const core::Value& value) { return value.get().tag == OY_TAG_DEVICE; };
  return inputs.has_tensors || std::ranges::any_of(inputs.arguments, is_device);
}

// The dispatcher never gives such a call to this kernel.
bool is_out_of_reach(const Subject& subject, const Inputs& inputs) {
  if (subject.is_factory()) return inputs.has_tensors;
  const Target& target = subject.target;
  if (target.kernel == nullptr || !is_added(target.device) || target.kernel->only_calls() ||
      (target.kernel->flags & OY_KERNEL_MIXED_DEVICES) != 0) {
    return false;
  }
  return std::ranges::any_of(inputs.staying_on_cpu,
                             [](const oy_tensor* tensor) { return tensor->ndim > 0; });
}

bool has_equal_elements(const Inputs& inputs, const RuntimeRef& bundled) {
  if (inputs.arguments.empty() || inputs.arguments[0].get().tag != OY_TAG_TENSOR) return false;
  const auto first = value_as<Tensor>(inputs.arguments[0].get());
  if (!is_floating(first.dtype())) return true;
  const Tensor wide = widened(bundled, first);
  const std::span<double> values = wide.mutable_values<double>();
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return true;
  std::ranges::sort(values);
  return std::ranges::adjacent_find(values) != values.end();
}

class Trial {
 public:
  explicit Trial(const Case& given)
      : case_(given),
        subject_(given.subject),
        inputs_(given.inputs),
        bundled_(given.bundled),
        tested_(subject_.target, inputs_) {}

  Verdict run() {
    if (subject_.target.kernel == nullptr) tested_.check_round_trip();
    // No kernel can take an empty destination, but those that would take another ask for it.
    const Tensor unfit = bundled_.empty({0}, DType::Bool);
    bool asks_for_destination = false;
    run_with_guarded_memory([&] { asks_for_destination = tested_.run_into(unfit); });
    tested_.check_mutation();
    Verdict verdict{"declined"};
    // Nothing serves what it has called in turn.
    const bool gives_way =
        subject_.passes_calls_on() && tested_.error && tested_.error->code() == OY_NOT_IMPLEMENTED;
    if (!tested_.declined && !gives_way) {
      ask_references();
      verdict = tested_.error ? judge_error() : judge_results();
    }
    if (asks_for_destination && verdict.outcome == "passed" && subject_.target.has_data()) {
      check_destinations(tested_, inputs_, bundled_);
    }
    tested_.check_references();
    return verdict;
  }

 private:
  void ask_references() {
    for (const Reference& candidate : subject_.references) {
      authority_ = name_of_authority(candidate);
      if (!candidate.is_bundled) {
        case_.announce(fmt::format("in {}, with which it is compared", authority_));
      }
      std::unique_ptr<StagedCall> call = ask(candidate);
      if (call->error && call->error->code() == OY_NOT_IMPLEMENTED) continue;
      reference_ = std::move(call);
      is_bundled_ = candidate.is_bundled;
      is_pattern_ = candidate.is_pattern();
      return;
    }
  }

  // Only fake tensors take a factory's call to its abstract impl, or can have a dynamic size.
  std::unique_ptr<StagedCall> ask(const Reference& reference) const {
    Target target = reference.target;
    const bool may_fake = !reference.is_bundled && !target.has_data();
    if (!may_fake || !subject_.is_factory()) {
      auto call = std::make_unique<StagedCall>(target, inputs_);
      call->run();
      if (!may_fake || !call->error || call->error->code() != OY_DATA_DEPENDENT) return call;
    }
    target.device = subject_.target.device;
    target.is_fake = true;
    auto call = std::make_unique<StagedCall>(target, inputs_);
    call->run();
    return call;
  }

  Verdict judge_error() const {
    if (subject_.is_abstract() && !is_bundled_ && tested_.error->code() == OY_DATA_DEPENDENT) {
      return {"unchecked", "", kNoRealKernel};  // unless fake tensors do better
    }
    if (reference_ != nullptr && reference_->error && inputs_.expected.empty()) return {"refused"};
    if (tested_.error->code() == OY_OUT_OF_MEMORY) return {"unchecked", "", tested_.error->what()};
    // A guess may hold values that the operator refuses, which only a reference with data can tell.
    if (case_.is_guessed && (reference_ == nullptr || !reference_->target().has_data())) {
      return {"unchecked", "", "it refuses the samples guessed from its schema; see --samples"};
    }
    throw Fault("error", "it failed on a valid call: {}", tested_.error->what());
  }

  Verdict judge_results() const {
    if (reference_ != nullptr && reference_->error) {
      // A kernel may refuse them for their values, and a program holds no pattern that fails.
      if (is_pattern_ || case_.is_variation ||
          (!is_bundled_ && subject_.target.device == Device::meta())) {
        return {"unchecked", "", authority_ + " refuses its samples"};
      }
      throw Fault("accepts", "it gave a result for a call that {} refuses: {}", authority_,
                  reference_->error->what());
    }
    if (!subject_.is_factory() || names_a_device(inputs_)) check_result_devices(tested_);
    if (!subject_.is_delegate()) check_aliasing(tested_, is_bundled_ ? reference_.get() : nullptr);
    if (reference_ == nullptr && inputs_.expected.empty()) {
      Verdict verdict{
          "unchecked", "",
          "there is nothing to compare with; give the operator CPU and Meta kernels, or "
          "expected results in --samples"};
      // Such a kernel says what is right for the operator's others.
      if (subject_.target.device == Device::cpu()) verdict.excuse = verdict.message;
      return verdict;
    }
    const Accuracy accuracy = accuracy_for_reference();
    std::optional<Sensitivity> sensitivity;
    if (reference_ != nullptr && reference_->target().has_data()) {
      sensitivity.emplace(reference_->target(), inputs_, bundled_);
    }
    Comparison with_reference(accuracy, bundled_, authority_ + "'s",
                              sensitivity ? &*sensitivity : nullptr);
    if (is_pattern_ || (subject_.is_delegate() && reference_ != nullptr)) {
      with_reference.of_results(tested_, reference_->results);
    } else if (reference_ != nullptr) {
      with_reference.of_calls(tested_, *reference_);
    }
    Comparison with_expected(inputs_.accuracy, bundled_, "the expected one");
    with_expected.of_results(tested_, inputs_.expected);

    int64_t elements = inputs_.accuracy.most_elements;
    for (const NamedTensor& result : tested_.result_tensors()) {
      elements = std::max(elements, result.tensor.numel());
    }
    const bool saw_values = with_reference.saw_values() || with_expected.saw_values();
    return {.outcome = "passed",
            .saw_values = saw_values,
            .elements = elements,
            .is_repeatable = saw_values && !accuracy.has_open_ties,
            .has_host_tensors = !inputs_.staying_on_cpu.empty()};
  }

  Accuracy accuracy_for_reference() const {
    Accuracy accuracy = inputs_.accuracy;
    if (reference_ == nullptr) return accuracy;
    if (is_pattern_) allow_for_steps(accuracy, *reference_->target().kernel, inputs_);
    // Such a reference rounds the result of each operator that it calls.
    accuracy.rounds_steps |= is_pattern_ || !has_cpu_kernel(*reference_->target().op);
    accuracy.uninitialised |= check_if_random(tested_, *reference_, inputs_, bundled_);
    accuracy.has_open_ties = accuracy.has_open_ties && has_equal_elements(inputs_, bundled_);
    return accuracy;
  }

  const Case& case_;
  const Subject& subject_;
  const Inputs& inputs_;
  const RuntimeRef& bundled_;
  StagedCall tested_;
  std::unique_ptr<StagedCall> reference_;
  bool is_bundled_ = false;
  bool is_pattern_ = false;
  std::string authority_;
};

Verdict try_kernel(const Case& given) {
  if (given.subject.is_backward()) return judge_backward(given);
  if (!given.subject.is_abstract()) return Trial(given).run();
  const bool reaches_meta = names_a_device(given.inputs);
  return judge_on_fakes(
      given, reaches_meta ? Trial(given).run() : Verdict{"unchecked", "", kNoRealKernel});
}

// A kernel may keep a workspace from its first call, so only growth on a second call is a leak.
void check_storages(const Case& given) {
  const int64_t before = core::count_storages();
  given.announce("");
  if (given.subject.is_backward()) {
    run_backward_once(given);
  } else {
    StagedCall(given.subject.target, given.inputs).run();
  }
  const int64_t left = core::count_storages() - before;
  if (left <= 0) return;
  throw Fault("leak", "each call leaves {} behind. Release every tensor that is not a result.",
              core::count_of(left, "tensor"));
}

// A driver that damages what it copies would make every kernel look guilty.
Verdict failure_for(const Fault& fault, const Target& target, const Inputs& inputs) {
  try {
    if (is_added(target.device)) StagedCall(target, inputs).check_round_trip();
  } catch (const Fault& of_driver) {
    return {"failed", of_driver.kind, of_driver.what()};
  } catch (const Error& error) {
    return {"failed", fault.kind,
            fmt::format("{}\nAfter that the device failed: {}", fault.what(), error.what())};
  }
  return {"failed", fault.kind, fault.what()};
}

}  // namespace

Verdict judge(const Case& given) {
  if (is_out_of_reach(given.subject, given.inputs)) return {"declined"};
  // So that a sample draws the same when it is run alone.
  given.bundled.seed(given.inputs.seed);
  RuntimeRef(&core::kHost, given.subject.target.op->runtime).seed(given.inputs.seed + 1);
  try {
    const int64_t storages = core::count_storages();
    Verdict verdict = try_kernel(given);
    if (core::count_storages() > storages) check_storages(given);
    return verdict;
  } catch (const Fault& fault) {
    return failure_for(fault, given.subject.target, given.inputs);
  } catch (const Error& error) {
    if (error.code() == OY_OUT_OF_MEMORY) return {"unchecked", "", error.what()};
    return {"failed", "error",
            fmt::format("its tensors could not be placed or read back: {}", error.what())};
  }
}

double time_of(const Target& target, const Inputs& inputs) {
  StagedCall call(target, inputs);
  const auto seconds_for = [&](int64_t times) {
    const auto start = std::chrono::steady_clock::now();
    call.run(times);
    if (call.error) throw Error(*call.error);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  seconds_for(1);  // may compile, or fill caches
  int64_t times = 1;
  double best = seconds_for(times);
  while (best < kLeastBatchSeconds) best = seconds_for(times *= 2);
  for (int batch = 1; batch < kBatches; ++batch) best = std::min(best, seconds_for(times));
  return best / static_cast<double>(times);
}

}  // namespace opyard::cli::conform
