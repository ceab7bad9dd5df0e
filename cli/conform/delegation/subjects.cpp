#include "cli/conform/delegation/subjects.hpp"

#include <algorithm>

#include "cli/conform/delegation/graph_trial.hpp"
#include "cli/conform/delegation/single_node.hpp"
#include "cli/conform/variation/draft.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli::conform {
namespace {

constexpr int64_t kMostProbedElements = 20'000;
constexpr uint64_t kGraphs = 200;
constexpr uint64_t kQuickGraphs = 24;

bool takes_a_sample(const Plan& plan, const std::shared_ptr<const core::Delegate>& delegate,
                    Device device, const core::OperatorEntry& op) {
  const core::Schema& schema = op.definition->schema;
  const RuntimeRef bundled(&core::kHost, plan.bundled.get());
  return std::ranges::any_of(plan.book.for_kernel(schema, false), [&](const Sample& sample) {
    if (Draft(schema, sample.text).most_elements() > kMostProbedElements) return false;
    const Inputs inputs = make_inputs(sample, schema, 0, bundled);
    std::vector<oy_value> arguments;
    arguments.reserve(inputs.arguments.size());
    for (const core::Value& argument : inputs.arguments)
      arguments.push_back(made_for(device, argument));
    return takes_call(delegate, device, op, arguments);
  });
}

}  // namespace

std::vector<Subject> subjects_for_delegate(const Plan& plan, const Job& job,
                                           const std::shared_ptr<const core::Delegate>& delegate,
                                           Device device) {
  const auto trial =
      std::make_shared<GraphTrial>(GraphTrial{*plan.deployment, *plan.bundled, *delegate, device});
  const std::string source = delegate->origin.source();
  std::vector<Subject> subjects;
  for (const core::OperatorEntry* op :
       plan.deployment->read([](const core::Registry& all) { return all.operators(); })) {
    const auto excludes = [&](const core::OperatorPattern& each) {
      return each.matches(op->full_name);
    };
    if (!can_be_delegated(*op) ||
        std::ranges::any_of(delegate->owner().settings.exclude, excludes) ||
        !takes_a_sample(plan, delegate, device, *op)) {
      continue;
    }
    Subject& subject = subjects.emplace_back(Subject{{op, nullptr, device}, kDelegateKey, source});
    subject.own_kernel = kernel_for_delegate(delegate, device, *op);
    subject.target.kernel = subject.own_kernel.get();
    trial->taken.insert(op->full_name);
  }
  if (subjects.empty()) return subjects;  // no graph would reach it either
  Subject& graphs =
      subjects.emplace_back(Subject{{nullptr, nullptr, device}, kDelegateKey, source, "graphs"});
  for (uint64_t i = 0; i < (job.is_quick ? kQuickGraphs : kGraphs); ++i) {
    const uint64_t seed = (job.seed * kGraphs) + i;
    graphs.exercises.push_back(
        {fmt::format("graph {}", seed), [trial, seed] { trial->run(seed); }});
  }
  return subjects;
}

}  // namespace opyard::cli::conform
