#include "cli/conform/random_trial.hpp"

#include <algorithm>
#include <cmath>

#include "cli/conform/fault.hpp"
#include "cli/conform/numbers.hpp"
#include "core/registry/definition.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli::conform {
namespace {

using Draws = std::vector<double>;

constexpr size_t kLeastDifferences = 48;
constexpr size_t kLeastDraws = 1000;
constexpr int kMostRedraws = 200;
constexpr double kStandardErrors = 8;

Draws draws_of(const StagedCall& call, const RuntimeRef& bundled) {
  const std::vector<NamedTensor> outputs = call.output_tensors();
  if (outputs.empty() || call.error || call.declined) return {};
  const Tensor& first = outputs.front().tensor;
  const Tensor wide = bundled.empty(first.sizes(), DType::Float64);
  bundled.op("aten::copy_")(wide, fetched(first));
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

size_t differences_in_second_call(const StagedCall& call, const Draws& first, const Inputs& inputs,
                                  const RuntimeRef& bundled) {
  StagedCall again(call.target(), inputs);
  again.run();
  const Draws second = draws_of(again, bundled);
  size_t count = 0;
  for (size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    count += Tolerance().allows(first[i], second[i]) ? 0 : 1;
  }
  return count;
}

uint64_t places_used(const StagedCall& call) {
  oy_random_place place{};
  check(core::kHost.generator_take(call.target().op->runtime, nullptr, 0, &place));
  return place.offset;
}

// Two draws of a few values may agree by chance, as with a dropout that is rare.
size_t differences_in_later_calls(const StagedCall& call, const Draws& first, const Inputs& inputs,
                                  const RuntimeRef& bundled) {
  const uint64_t before = places_used(call);
  size_t count = differences_in_second_call(call, first, inputs, bundled);
  if (places_used(call) == before || first.size() >= kLeastDraws) return count;
  for (int i = 0; i < kMostRedraws && count == 0; ++i) {
    count = differences_in_second_call(call, first, inputs, bundled);
  }
  return count;
}

struct Estimate {
  double mean = 0;
  double variance = 0;  // of that mean
};

template <class Measure>
Estimate estimate_of(const Draws& draws, const Measure& measure) {
  const auto count = static_cast<double>(draws.size());
  Estimate estimate;
  for (const double draw : draws) estimate.mean += measure(draw) / count;
  for (const double draw : draws) {
    estimate.variance += std::pow((measure(draw) - estimate.mean) / count, 2);
  }
  return estimate;
}

template <class Measure>
double require_alike(const char* name, const Draws& ours, const Draws& theirs,
                     const Measure& measure) {
  const Estimate actual = estimate_of(ours, measure);
  const Estimate wanted = estimate_of(theirs, measure);
  // One in a hundred is for rounding to 16 bits.
  const Tolerance tolerance{0.01, kStandardErrors * std::sqrt(actual.variance + wanted.variance)};
  if (!std::isfinite(wanted.mean) || tolerance.allows(actual.mean, wanted.mean)) return wanted.mean;
  throw Fault("random", "its {} values have a {} of {:.4g}, but the reference's have {:.4g}.",
              ours.size(), name, actual.mean, wanted.mean);
}

}  // namespace

bool check_if_random(const StagedCall& tested, const StagedCall& reference, const Inputs& inputs,
                     const RuntimeRef& bundled) {
  const std::vector<std::string>& tags = tested.target().op->definition->tags;
  if (std::ranges::count(tags, "nondeterministic_seeded") == 0) return false;
  if (!tested.target().has_data() || !reference.target().has_data()) return false;
  const Draws theirs = draws_of(reference, bundled);
  const size_t expected = differences_in_later_calls(reference, theirs, inputs, bundled);
  if (expected == 0) return false;
  const Draws ours = draws_of(tested, bundled);
  if (ours.size() != theirs.size()) return true;  // the comparison of shapes says so
  if (expected >= kLeastDifferences &&
      differences_in_second_call(tested, ours, inputs, bundled) == 0) {
    throw Fault("random",
                "two calls gave the same values, where the reference draws new ones. Take places "
                "from the generator with generator_take().");
  }
  if (inputs.accuracy.uninitialised && ours.size() >= kLeastDraws) {
    const double mean = require_alike("mean", ours, theirs, [](double draw) { return draw; });
    require_alike("mean deviation", ours, theirs,
                  [&](double draw) { return std::abs(draw - mean); });
  }
  return true;
}

}  // namespace opyard::cli::conform
