// Random numbers from Philox. Element i, in row-major order, is made from word i of what its call
// took from the generator, so neither threads nor strides change the numbers.
#include "common/random.hpp"

#include <Random123/philox.h>

#include <cmath>
#include <numbers>
#include <vector>

#include "cpu/cpu.hpp"

namespace opyard::cpu {
namespace {

namespace rules = common::rules;
using rules::MaybeGenerator;
__extension__ using Wide = unsigned __int128;

// A run of random 64-bit words, of which one place of the generator gives four.
class Words {
 public:
  static constexpr int64_t kPerPlace = 4;

  Words(const Call& call, MaybeGenerator generator, int64_t count) {
    check(call.host()->generator_take(call.runtime().get(), generator ? generator->get() : nullptr,
                                      divide_up(count, kPerPlace), &first_));
  }

  // Quickest when they are asked for in order. Each thread needs a copy of its own.
  uint64_t operator[](int64_t index) {
    if (index / kPerPlace != held_) {
      held_ = index / kPerPlace;
      words_ = r123::Philox4x64()({{first_.offset + held_, 0, 0, 0}}, {{first_.seed, 0}});
    }
    return words_[index % kPerPlace];
  }

 private:
  oy_random_place first_{};
  int64_t held_ = -1;
  r123::Philox4x64::ctr_type words_{};
};

// From 0 up to but not including 1.
double fraction(uint64_t word) { return static_cast<double>(word >> 11U) * 0x1p-53; }
// Neither 0 nor 1, so its logarithm is finite and negative.
double open_fraction(uint64_t word) { return (static_cast<double>(word >> 12U) + 0.5) * 0x1p-52; }

// From 0 to `highest`, out of two words: the bias is below 2^-64.
uint64_t integer_up_to(uint64_t highest, Words& words, int64_t index) {
  const Wide count = Wide{highest} + 1;
  return static_cast<uint64_t>((words[2 * index] * count + (words[2 * index + 1] * count >> 64U)) >>
                               64U);
}

// Sets element i of `self` to `value(words, i)`, a double or an int64_t.
template <class Value>
Tensor draw(const Context& context, const Tensor& self, const Words& words, const Value& value) {
  using T = std::invoke_result_t<Value, Words&, int64_t>;
  if (self.numel() == 0) return self;
  const DType dtype = self.dtype();
  const Loops::Convert convert =
      context.loops.convert[common::element_index(dtype)][common::element_index(dtype_of<T>)];
  write_as(context, self, dtype, [&](const Tensor& out) {
    context.threads.split(out.numel(), kGrain / 8, [&](int64_t begin, int64_t end) {
      Words own = words;
      Value next = value;
      std::array<T, 256> buffer;
      for (int64_t count = 0; begin < end; begin += count) {
        count = std::min(std::ssize(buffer), end - begin);
        void* to = static_cast<std::byte*>(out.data()) + begin * bytes_of(dtype);
        T* values = dtype == dtype_of<T> ? static_cast<T*>(to) : buffer.data();
        for (int64_t i = 0; i < count; ++i) values[i] = next(own, begin + i);
        if (values != to) convert(to, values, count);
      }
    });
  });
  return self;
}

// Element i has the chance `chances[i * step]`.
Tensor coins(const Context& context, const Call& call, const rules::Coins& plan,
             const double* chances, int64_t step) {
  const Tensor& self = *plan.self;
  return draw(context, self, Words(call, *plan.generator, self.numel()),
              [=](Words& words, int64_t i) {
                return static_cast<double>(fraction(words[i]) < chances[i * step]);
              });
}

// Gives the largest.
double check_weights(std::span<const double> weights) {
  double largest = 0;
  for (const double weight : weights) {
    if (weight < 0 || !std::isfinite(weight)) {
      common::fail(OY_INVALID_ARGUMENT, "a weight is {}, but must be finite and not negative",
                   Scalar(weight));
    }
    largest = std::max(largest, weight);
  }
  if (largest == 0) common::fail(OY_INVALID_ARGUMENT, "all weights of a distribution are 0");
  return largest;
}

void choose_with_replacement(std::span<const double> weights, std::span<int64_t> chosen,
                             Words& words, int64_t word) {
  const double largest = check_weights(weights);
  std::vector<double> sums;
  sums.reserve(weights.size());
  double total = 0;
  for (const double weight : weights) sums.push_back(total += weight / largest);
  for (int64_t& choice : chosen) {
    choice = std::ranges::lower_bound(sums, open_fraction(words[word++]) * total) - sums.begin();
  }
}

// Each choice comes after an exponential wait whose rate is its weight, and the earliest win.
void choose_without_replacement(std::span<const double> weights, std::span<int64_t> chosen,
                                Words& words, int64_t word) {
  const double largest = check_weights(weights);
  std::vector<std::pair<double, int64_t>> arrivals;
  arrivals.reserve(weights.size());
  for (const double weight : weights) {
    const double rate = std::abs(weight) / largest;  // -0 would come first
    arrivals.emplace_back(-std::log(open_fraction(words[word++])) / rate, arrivals.size());
  }
  std::partial_sort(arrivals.begin(), arrivals.begin() + std::ssize(chosen), arrivals.end());
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = arrivals[i].second;
}

}  // namespace

Tensor evaluate(const Context& context, const Call& call, const rules::Uniform& plan) {
  const Tensor& self = *plan.self;
  const double from = plan.from;
  const double to = plan.to;
  const auto rounded = common::with_element_type(self.dtype(), []<class T>(T) {
    return +[](double x) { return common::convert<double>(common::convert<T>(x)); };
  });
  // A fraction has only as many digits as the dtype, so those near 1 are not rounded up to it.
  const uint64_t digits = ~(~uint64_t{0} >> static_cast<unsigned>(rules::precision(self.dtype())));
  const double end = rounded(to);
  return draw(context, self, Words(call, *plan.generator, self.numel()),
              [=](Words& words, int64_t i) {
                const double value = from + fraction(words[i] & digits) * (to - from);
                return rounded(value) == end ? from : value;
              });
}

// Box and Muller's method, which makes each pair of elements from a pair of words.
Tensor evaluate(const Context& context, const Call& call, const rules::Normal& plan) {
  const Tensor& self = *plan.self;
  const double mean = plan.mean;
  const double std = plan.std;
  auto value = [=, held = int64_t{-1}, pair = std::array<double, 2>()](Words& words,
                                                                       int64_t i) mutable {
    if (i / 2 != held) {
      held = i / 2;
      const double radius = std * std::sqrt(-2 * std::log(open_fraction(words[2 * held])));
      const double angle = 2 * std::numbers::pi * fraction(words[2 * held + 1]);
      pair = {mean + radius * std::cos(angle), mean + radius * std::sin(angle)};
    }
    return pair[i % 2];
  };
  return draw(context, self, Words(call, *plan.generator, self.numel()), value);
}

Tensor evaluate(const Context& context, const Call& call, const rules::Integers& plan) {
  const Tensor& self = *plan.self;
  const auto first = static_cast<uint64_t>(plan.lowest);
  const uint64_t span = static_cast<uint64_t>(plan.highest) - first;
  return draw(context, self, Words(call, *plan.generator, 2 * self.numel()),
              [=](Words& words, int64_t i) {
                return static_cast<int64_t>(first + integer_up_to(span, words, i));
              });
}

Tensor evaluate(const Context& context, const Call& call, const rules::Coins& plan) {
  if (plan.chances == nullptr) return coins(context, call, plan, &plan.chance, 0);
  const Tensor chances = plan.self->new_empty(plan.self->sizes(), DType::Float64);
  copy_elements(context, chances, *plan.chances);
  for (const double chance : chances.values<double>()) rules::check_probability(chance);
  return coins(context, call, plan, chances.values<double>().data(), 1);
}

Tensor evaluate(const Context& context, const Call& call, const rules::Permutation& plan) {
  Tensor out = common::allocate(call.host(), plan.output(), Device::cpu());
  Words words(call, *plan.generator, 2 * out.numel());
  write_as(context, out, DType::Int64, [&](const Tensor& wide) {
    const std::span<int64_t> values = wide.mutable_values<int64_t>();
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      values[i] = i;
      std::swap(values[i], values[integer_up_to(i, words, i)]);
    }
  });
  return out;
}

Tensor evaluate(const Context& context, const Call& call, const rules::Choices& plan) {
  Tensor out = common::allocate(call.host(), plan.output(), Device::cpu());
  const Tensor weights = contiguous_as(context, *plan.weights, DType::Float64);
  const int64_t choices = weights.size(-1);
  const int64_t samples = out.size(-1);
  const int64_t rows = out.numel() / samples;
  const int64_t row_words = plan.replaces ? samples : choices;
  const Words words(call, *plan.generator, rows * row_words);
  const auto choose = plan.replaces ? choose_with_replacement : choose_without_replacement;
  context.threads.split(rows, divide_up(kGrain / 8, choices), [&](int64_t begin, int64_t end) {
    Words own = words;
    for (int64_t row = begin; row < end; ++row) {
      choose(weights.values<double>().subspan(row * choices, choices),
             out.mutable_values<int64_t>().subspan(row * samples, samples), own, row * row_words);
    }
  });
  return out;
}

void register_random(const Registrar& kernels) { rules::plan_random(kernels); }

}  // namespace opyard::cpu
