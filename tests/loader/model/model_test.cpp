// Random histories of registrations and of changes to plugins, in a real runtime and in a model of
// the rules. A failure is shrunk to a short history. For other histories, or more of them:
//
//   RC_PARAMS='seed=7 max_success=10000' build/release/tests/model_test
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cstdlib>

#include "tests/loader/model/subject.hpp"

namespace opyard::test::model {

// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage): RapidCheck finds it
void showValue(const Outcome& outcome, std::ostream& out) {
  out << "ran " << rc::toString(outcome.ran) << " and gave the code " << outcome.code;
}

namespace {

constexpr const char* kDefaultParameters = "seed=1 max_success=200";

// RapidCheck reads the variable when it runs its first property.
[[maybe_unused]] const int kIsSeeded = setenv("RC_PARAMS", kDefaultParameters, /*overwrite=*/0);

const TempDir& folder() {
  static const TempDir shared;
  return shared;
}

std::vector<Call> calls_for(const Model& model) {
  constexpr std::array<std::array<Name, 2>, 6> kBackends = {{{"CPU", "CPU"},
                                                             {"CPU", "Meta"},
                                                             {"NPU", "CPU"},
                                                             {"XPU", "Meta"},
                                                             {"NPU", "XPU"},
                                                             {"XPU", "XPU"}}};
  std::vector<Call> calls = {{kOperators[1]}};
  for (const auto& backends : kBackends) {
    if (!model.provides(backends[0]) || !model.provides(backends[1])) continue;
    for (const Name op : kOperators) {
      calls.push_back({op, backends, "float32", false});
      calls.push_back({op, backends, "float64", false});
      calls.push_back({op, backends, "float32", true});
    }
  }
  return calls;
}

void require_alike(Subject& subject, const Model& model) {
  std::set<std::string> plugins;
  for (const auto& [name, plugin] : model.plugins) plugins.emplace(name);
  RC_ASSERT(subject.loaded_plugins() == plugins);
  RC_ASSERT(subject.findings() == model.findings());
  RC_ASSERT(subject.kernel_count() == model.kernel_count());
  for (const Call& call : calls_for(model)) {
    const Outcome real = subject.outcome_of(call);
    const Outcome expected = model.outcome_of(call);
    if (real != expected) RC_LOG() << "The call is " << describe(call);
    RC_ASSERT(real == expected);
  }
}

RC_GTEST_PROP(Dispatcher, DoesAsTheModelSaysAfterEachStep, ()) {
  Subject subject(folder());
  Model model;
  for (const Step& step : *any_history()) {
    RC_ASSERT(subject.take(step) == model.take(step));
    require_alike(subject, model);
  }
}

// The model only supplies a deployment without conflicts, and its answers know of no order.
RC_GTEST_PROP(Dispatcher, EndsTheSameInAnyOrderOfLoading, ()) {
  Model model;
  for (const Step& step : *any_history()) model.take(step);

  Step whole{Step::Kind::Restart, {}, {}, {}, {{}, model.routes, model.definitions}};
  std::vector<Step> parts = {whole};
  parts[0].kind = Step::Kind::ReloadManifest;
  for (const auto& [name, plugin] : model.plugins) {
    whole.manifest.plugins.push_back(plugin);
    parts.push_back({.kind = Step::Kind::Load, .plugin = plugin});
  }
  const auto by_name = [](const Step& a, const Step& b) { return a.plugin.name < b.plugin.name; };
  do {
    Subject subject(folder());
    for (const Entry& entry : model.program) RC_ASSERT(subject.take({.entry = entry}) == kFine);
    for (const Step& step : parts) RC_ASSERT(subject.take(step) == kFine);
    require_alike(subject, model);
  } while (std::next_permutation(parts.begin() + 1, parts.end(), by_name));

  Subject fresh(folder());
  RC_ASSERT(fresh.take(whole) == kFine);
  model.program.clear();
  require_alike(fresh, model);
}

}  // namespace
}  // namespace opyard::test::model
