#include "cli/conform/fake_trial.hpp"

#include <algorithm>
#include <memory>

#include "cli/conform/compare.hpp"
#include "cli/conform/fault.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli::conform {
namespace {

using core::kHost;

// The same shapes and dtypes, with one value in every element.
Inputs filled_with(int value, const Inputs& inputs, const RuntimeRef& bundled) {
  Inputs filled;
  for (const core::Value& argument : inputs.arguments) {
    filled.arguments.push_back(core::map_tensors(argument.get(), [&](oy_tensor* original) {
      Tensor copy = placed(Tensor::share(original), Device::cpu(), nullptr);
      bundled.op("aten::fill_.Scalar")(whole_storage(copy), value);
      if (inputs.staying_on_cpu.contains(original)) filled.staying_on_cpu.insert(copy.get());
      return copy.release();
    }));
  }
  return filled;
}

std::string shapes_of(const StagedCall& call) {
  std::string text;
  for (const NamedTensor& argument : call.argument_tensors()) {
    text += fmt::format("{}{} of shape {}", text.empty() ? "" : " and ", argument.name,
                        to_string(argument.tensor.sym_sizes()));
  }
  return text;
}

class FakeTrial {
 public:
  FakeTrial(const Case& given, Verdict on_meta) : case_(given), verdict_(std::move(on_meta)) {}

  Verdict run() && {
    find_real_call();
    if (real_ == nullptr) return std::move(verdict_);
    if (real_->error) {
      judge_refusal();
    } else if (verdict_.outcome == "declined") {
      require_another_candidate();
    } else if (check_on(real_->target().device)) {
      for (const Reference& other : case_.subject.references) {
        const Device device = other.target.device;
        if (!is_bundled_ && device != real_->target().device) check_on(device);
      }
      check_symbolic_sizes();
      verdict_.outcome = "passed";
    }
    return std::move(verdict_);
  }

 private:
  void find_real_call() {
    for (const Reference& candidate : case_.subject.references) {
      Target target = candidate.target;
      is_bundled_ = candidate.is_bundled;
      if (is_bundled_) target.device = Device::cpu();
      authority_ = name_of_authority({target, is_bundled_});
      case_.announce(fmt::format("in {}, with which it is compared", authority_));
      auto call = std::make_unique<StagedCall>(target, case_.inputs);
      call->run();
      if (call->error && call->error->code() == OY_NOT_IMPLEMENTED) continue;
      real_ = std::move(call);
      return;
    }
  }

  Target faked(Device device) const {
    Target target = case_.subject.target;
    target.device = device;
    target.is_fake = true;
    return target;
  }

  // What the bundled meta cannot do for an aten operator is asked of no one.
  bool bundled_fails_too(Target target) const {
    if (!is_bundled_) return false;
    target.op = real_->target().op;
    target.kernel = nullptr;
    StagedCall call(target, case_.inputs);
    call.run();
    return call.error.has_value();
  }

  // Only a note: no number of tries proves that the values were not the reason.
  void judge_refusal() {
    if (is_bundled_ || verdict_.outcome == "declined") return;
    const auto is_taken_with = [&](int value) {
      const Inputs inputs = filled_with(value, case_.inputs, case_.bundled);
      StagedCall call(real_->target(), inputs);
      call.run();
      return !call.error;
    };
    if (is_taken_with(1) || is_taken_with(0)) return;
    case_.announce("on fake tensors");
    StagedCall fake(faked(real_->target().device), case_.inputs);
    fake.run();
    if (fake.error) verdict_.outcome = "refused";
    if (fake.error || fake.declined) return;
    verdict_.kind = "accepts";
    verdict_.note = fmt::format(
        "it gives a result for a call that {} refuses: {}\nIf shapes or dtypes are the reason, "
        "refuse the call here too.",
        authority_, real_->error->what());
  }

  void require_another_candidate() const {
    if (is_bundled_) return;
    Target any = faked(real_->target().device);
    any.kernel = nullptr;
    case_.announce("on fake tensors");
    StagedCall fake(any, case_.inputs);
    fake.run();
    if (!fake.error) return;
    throw Fault("error", "it declined a call that {} takes, and nothing else serves that: {}",
                authority_, fake.error->what());
  }

  // False if it was right to give no results.
  bool check_on(Device device) {
    const std::string where = fmt::format("on fake {} tensors", to_string(&kHost, device));
    case_.announce(where);
    StagedCall fake(faked(device), case_.inputs);
    fake.run();
    if (fake.declined) return false;
    if (fake.error) {
      if (!bundled_fails_too(fake.target())) {
        throw Fault("error", "{}, it failed on a call that {} takes: {}", where, authority_,
                    fake.error->what());
      }
      verdict_.outcome = "refused";
      verdict_.excuse = "it refuses valid calls, as the bundled meta does for want of data";
      return false;
    }
    compare(fake, where);
    return true;
  }

  // An operator may well fix a size, so the first alone gets a second try.
  void check_symbolic_sizes() {
    if ((case_.subject.target.kernel->flags & OY_KERNEL_SYMBOLIC) == 0) return;
    Target target = faked(real_->target().device);
    target.symbolic_sizes = sizes_to_vary();
    if (target.symbolic_sizes.empty() || !try_symbols(target)) return;
    target.symbolic_sizes.resize(1);
    const std::optional<std::string> refusal = try_symbols(target);
    if (!refusal || bundled_fails_too(target)) return;
    verdict_.kind = "symbolic";
    verdict_.note = *refusal;
  }

  // 0 and 1 stay plain, since broadcasting and strides depend on them.
  std::vector<int64_t> sizes_to_vary() const {
    std::vector<int64_t> sizes;
    for (const core::Value& argument : case_.inputs.arguments) {
      bool is_plain = true;
      core::for_each_tensor(argument.get(), [&](oy_tensor* handle) {
        const Tensor tensor = Tensor::share(handle);
        is_plain = is_plain && tensor.is_contiguous() && tensor.storage_offset() == 0;
        for (const int64_t size : tensor.sizes()) {
          if (size > 1 && std::ranges::count(sizes, size) == 0) sizes.push_back(size);
        }
      });
      if (!is_plain) return {};
    }
    return sizes;
  }

  // Gives its refusal, if that says that it cannot tell without plain numbers.
  std::optional<std::string> try_symbols(const Target& target) const {
    StagedCall fake(target, case_.inputs);
    const std::string where = "for " + shapes_of(fake);
    case_.announce(where + ". A symbolic tensor has no `sizes`: read them with oy_sym_sizes()");
    fake.run();
    if (fake.declined) return std::nullopt;
    if (!fake.error) {
      compare(fake, where);
      return std::nullopt;
    }
    std::string refusal = fmt::format(
        "it is registered as taking symbolic sizes, but failed {}: {}", where, fake.error->what());
    const oy_code code = fake.error->code();
    if (code == OY_DATA_DEPENDENT || code == OY_NOT_IMPLEMENTED) return refusal;
    if (bundled_fails_too(target)) return std::nullopt;
    throw Fault("error", "{}", refusal);
  }

  void compare(const StagedCall& fake, const std::string& where) const {
    try {
      Comparison(case_.inputs.accuracy, case_.bundled, authority_ + "'s").of_calls(fake, *real_);
      const bool has_same_device = fake.target().device == real_->target().device;
      check_result_devices(fake, has_same_device ? real_.get() : nullptr);
      if (!is_bundled_) check_aliasing(fake, nullptr);
    } catch (const Fault& fault) {
      throw Fault(fault.kind, "{}, {}", where, fault.what());
    }
  }

  const Case& case_;
  Verdict verdict_;
  std::unique_ptr<StagedCall> real_;
  bool is_bundled_ = false;
  std::string authority_;
};

}  // namespace

Verdict judge_on_fakes(const Case& given, Verdict on_meta) {
  return FakeTrial(given, std::move(on_meta)).run();
}

}  // namespace opyard::cli::conform
