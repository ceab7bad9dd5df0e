// The gradients are first checked on contiguous tensors of the widest dtype that the operator
// takes. Every other way to call it must then give the same ones.
#include "cli/conform/gradient_trial.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "cli/conform/compare.hpp"
#include "cli/conform/differentiable_call.hpp"
#include "cli/conform/fault.hpp"
#include "cli/conform/numbers.hpp"

namespace opyard::cli::conform {
namespace {

using Gradients = std::vector<std::optional<Numbers>>;

constexpr const char* kInForward = "in the forward call";
constexpr double kClose = 1e-3;      // relative; two ways to the same number differ by less
constexpr size_t kMostSuspects = 4;  // elements to try, of those that two such ways disagree on
constexpr int64_t kMostForAten = 30'000;

bool are_finite(const Numbers& numbers) {
  return std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); });
}

bool is_close(double a, double b) {
  return a == b || std::abs(a - b) <= kClose * (std::abs(b) + kClose) ||
         (std::isnan(a) && std::isnan(b));
}

bool are_close(const Numbers& a, const Numbers& b) { return std::ranges::equal(a, b, is_close); }

// In bytes, among the variables and the outputs.
size_t narrowest_dtype(const DifferentiableCall& call) {
  size_t bytes = sizeof(double);
  for (const auto& variable : call.variables()) {
    bytes = std::min<size_t>(bytes, element_size(variable.argument.tensor.dtype()));
  }
  for (const NamedTensor& output : call.outputs()) {
    bytes = std::min<size_t>(bytes, element_size(output.tensor.dtype()));
  }
  return bytes;
}

std::string element_of(const NamedTensor& named, size_t position) {
  if (named.tensor.dim() == 0) return named.name;
  return fmt::format("{} at {}", named.name,
                     index_of(static_cast<int64_t>(position), named.tensor.sizes()));
}

class GradientTrial {
 public:
  explicit GradientTrial(const Case& given)
      : case_(given), random_(given.inputs.seed), own_(given, std::nullopt) {}

  Verdict run() {
    if (own_.variables().empty()) return unchecked("no sample has a floating-point tensor to vary");
    case_.announce(kInForward);
    try {
      own_.run();
    } catch (const Error& error) {
      // Whether that is right is for the kernel's own row to say.
      if (error.code() == OY_NOT_IMPLEMENTED) return {"declined"};
      if (!case_.is_guessed) return {"refused"};
      return unchecked("the operator refuses the samples guessed from its schema; see --samples");
    }
    record(own_, std::nullopt, "");
    if (own_.outputs().empty()) return unchecked("no result is differentiable");
    weights_ = weights_for(own_.results());
    const Gradients as_sampled = pull(own_, weights_, false, "");

    if (!widen(DType::Float64) && !widen(DType::Float32)) {
      return unchecked("finite differences need float32 or float64");
    }
    case_.announce(kInForward);
    if (!is_repeatable()) return unchecked("equal calls give different results");
    for (size_t i = 0; i < gradients_.size(); ++i) check_variable(i);
    if (has_elements_ && !has_confirmed_) {
      return unchecked("kinks, jumps or rounding hide the slopes at every sample; see --samples");
    }
    check_other_ways(as_sampled);
    return {.outcome = "passed", .saw_values = has_confirmed_};
  }

 private:
  static Verdict unchecked(const char* why) { return {"unchecked", "", why}; }

  // The same for equal counts, whatever the dtype.
  Numbers weights_for(const Numbers& results) const {
    std::mt19937_64 random(~case_.inputs.seed);
    Numbers weights = random_weights(results.size(), random);
    for (size_t i = 0; i < results.size(); ++i) weights[i] *= std::isfinite(results[i]) ? 1 : 0;
    return weights;
  }

  // `when` is empty, or reads on to "it failed": "when only 'x' requires grad, ".
  void record(DifferentiableCall& call, std::optional<size_t> only, const std::string& when) const {
    case_.announce(when + "in the save_for_backward");
    try {
      call.record(only);
    } catch (const Error& error) {
      throw Fault("error", "{}a call that works without gradients failed with them: {}", when,
                  error.what());
    }
  }

  Gradients pull(const DifferentiableCall& call, const Numbers& weights, bool with_gaps,
                 const std::string& when) const {
    case_.announce(when + "in the backward");
    try {
      return call.gradients(weights, with_gaps);
    } catch (const Error& error) {
      throw Fault("error", "{}the backward failed: {}", when, error.what());
    }
  }

  // The sample did not promise that this dtype works, so an error here is no fault.
  bool widen(DType dtype) {
    case_.announce(fmt::format("with the sample's tensors as {}", to_string(dtype)));
    try {
      wide_ = std::make_unique<DifferentiableCall>(case_, dtype);
      wide_->record();
      weights_ = weights_for(wide_->results());
      gradients_ = wide_->gradients(weights_);
    } catch (const Error&) {
      return false;
    }
    dtype_ = dtype;
    is_tame_ = are_finite(wide_->results());
    for (const auto& variable : wide_->variables()) is_tame_ &= are_finite(variable.values);
    return narrowest_dtype(*wide_) >= sizeof(float);
  }

  bool is_repeatable() const {
    if (case_.inputs.accuracy.uninitialised) return false;
    const auto again = wide_->results_with(0, wide_->variables()[0].values);
    return again && are_close(*again, wide_->results());
  }

  FiniteDifferences differences_for(size_t variable, bool is_float64) {
    const Accuracy& accuracy = case_.inputs.accuracy;
    const auto evaluate = [this, variable](const Numbers& values) {
      return wide_->results_with(variable, values);
    };
    return {{wide_->variables()[variable].values, wide_->results(), evaluate, is_float64,
             accuracy.relative.value_or(0), accuracy.absolute.value_or(0)},
            random_};
  }

  Numbers or_zeros(const Gradients& gradients, size_t variable) const {
    return gradients[variable].value_or(Numbers(wide_->variables()[variable].values.size()));
  }

  void check_variable(size_t variable) {
    const Numbers gradient = or_zeros(gradients_, variable);
    if (gradient.empty()) return;
    has_elements_ = true;
    FiniteDifferences differences =
        differences_for(variable, narrowest_dtype(*wide_) == sizeof(double));
    // Beside a NaN or an infinity, 0 times that may spoil any element of a right gradient.
    if (!is_tame_) differences.leave_out_where_not_finite(gradient);
    const std::optional<Mismatch> mismatch = differences.search({weights_, gradient});
    has_confirmed_ = has_confirmed_ || differences.has_confirmed();
    if (!mismatch) return;
    name_derivative(variable, mismatch->element, differences);
    throw fault_for(variable, gradients_, *mismatch, fmt::format("in {}, ", to_string(dtype_)),
                    "Is each gradient multiplied by the one that comes in?");
  }

  // Halves the outputs' elements, to throw a Fault with a number that can be checked by hand.
  void name_derivative(size_t variable, size_t element, const FiniteDifferences& differences) {
    Gradients gradients;
    const auto mismatch_for = [&](const Numbers& weights) {
      gradients = pull(*wide_, weights, false, "");
      case_.announce(kInForward);
      const Numbers gradient = or_zeros(gradients, variable);
      if (!is_tame_ && !std::isfinite(gradient[element])) return std::optional<Mismatch>();
      return differences.check_element({weights, gradient}, element);
    };
    size_t begin = 0;
    for (size_t end = weights_.size(); end - begin > 1;) {
      const size_t middle = (begin + end) / 2;
      Numbers half(weights_.size());
      std::copy(&weights_[begin], &weights_[middle], &half[begin]);
      (mismatch_for(half) ? end : begin) = middle;
    }
    if (weights_.empty() || weights_[begin] == 0) return;
    Numbers single(weights_.size());
    single[begin] = 1;
    const std::optional<Mismatch> mismatch = mismatch_for(single);
    if (!mismatch) return;

    auto output = wide_->outputs().begin();
    for (; std::cmp_greater_equal(begin, output->tensor.numel()); ++output) {
      begin -= output->tensor.numel();
    }
    const auto& [argument, values] = wide_->variables()[variable];
    const std::string derivative =
        fmt::format("the derivative of {} by {} (which is {:.7g})", element_of(*output, begin),
                    element_of(argument, element), values[element]);
    if (!gradients[variable]) {
      throw Fault("gradient",
                  "it gives no gradient for {}, but by finite differences {} is {:.7g}. If it is "
                  "meant to have none, add @constant={} to the samples.",
                  argument.name, derivative, mismatch->slope, argument.parameter->name);
    }
    throw Fault("gradient", "in {}, it gives {:.7g} for {}, but finite differences give {:.7g}.",
                to_string(dtype_), (*gradients[variable])[element], derivative, mismatch->slope);
  }

  Fault fault_for(size_t variable, const Gradients& gradients, const Mismatch& mismatch,
                  const std::string& when, const std::string& advice) const {
    const auto& gradient = gradients[variable];
    return {"gradient",
            "{}it gives {} for {}, but finite differences give {:.7g}, with random gradients for "
            "the results. {}",
            when,
            gradient ? fmt::format("{:.7g}", (*gradient)[mismatch.element]) : "no gradient",
            element_of(wide_->variables()[variable].argument, mismatch.element),
            mismatch.slope,
            advice};
  }

  void check_other_ways(const Gradients& as_sampled) {
    const size_t count = gradients_.size();
    if (is_tame_ && narrowest_dtype(own_) >= sizeof(float) &&
        are_close(own_.results(), wide_->results())) {
      const std::string advice =
          fmt::format("It is right for contiguous {} tensors.", to_string(dtype_));
      for (size_t i = 0; i < count; ++i) {
        check_same(i, as_sampled, "with the sample's own dtypes and strides, ", advice);
      }
    }
    const std::string gaps = "when the gradients that come in have gaps and an offset, ";
    const Gradients strided = pull(*wide_, weights_, true, gaps);
    for (size_t i = 0; i < count; ++i) check_same(i, strided, gaps, "They may have any strides.");

    for (size_t i = 0; count > 1 && i < count; ++i) {
      const std::string alone =
          fmt::format("when only {} requires grad, ", wide_->variables()[i].argument.name);
      record(*wide_, i, alone);
      check_same(i, pull(*wide_, weights_, false, alone), alone, "It is right when all do.");
    }
  }

  // Rounding may put the two ways on either side of a kink, so finite differences decide.
  void check_same(size_t variable, const Gradients& others, const std::string& when,
                  const std::string& advice) {
    const Numbers checked = or_zeros(gradients_, variable);
    const Numbers other = or_zeros(others, variable);
    std::optional<FiniteDifferences> differences;
    for (size_t i = 0, suspects = 0; i < other.size() && suspects < kMostSuspects; ++i) {
      if (is_close(other[i], checked[i])) continue;
      if (!is_tame_ && !(std::isfinite(other[i]) && std::isfinite(checked[i]))) continue;
      if (suspects++ == 0) differences.emplace(differences_for(variable, false));
      case_.announce(kInForward);
      const auto mismatch = differences->check_element({weights_, other}, i);
      if (mismatch) throw fault_for(variable, others, *mismatch, when, advice);
    }
  }

  const Case& case_;
  std::mt19937_64 random_;
  DifferentiableCall own_;  // with the sample's dtypes and strides
  std::unique_ptr<DifferentiableCall> wide_;
  DType dtype_ = DType::Float64;
  Numbers weights_;
  Gradients gradients_;   // of the wide call
  bool is_tame_ = false;  // whether its variables and results are all finite
  bool has_elements_ = false;
  bool has_confirmed_ = false;
};

}  // namespace

Verdict judge_backward(const Case& given) {
  // An aten formula only calls other operators, whose kernels get the large samples themselves.
  if (std::ranges::any_of(given.subject.references, &Reference::is_bundled) &&
      given.inputs.accuracy.most_elements > kMostForAten) {
    return {"unchecked", "", "an aten operator's backward gets no large sample"};
  }
  return GradientTrial(given).run();
}

void run_backward_once(const Case& given) {
  DifferentiableCall call(given, std::nullopt);
  try {
    call.record();
    call.gradients(Numbers(call.results().size(), 1));
  } catch (const Error&) {
    return;  // judge_backward() has ruled on that
  }
}

}  // namespace opyard::cli::conform
