#include "cli/conform/delegation/graph_trial.hpp"

#include <deque>
#include <future>

#include "cli/conform/compare.hpp"
#include "cli/conform/delegation/random_graph.hpp"
#include "cli/conform/delegation/temporary_folder.hpp"
#include "cli/conform/fault.hpp"
#include "cli/report/listing.hpp"
#include "core/call/fallback_policy.hpp"
#include "core/support/abi.hpp"
#include "program/run/instance.hpp"

namespace opyard::cli::conform {
namespace {

using namespace core::graph;

constexpr size_t kRuns = 4;
constexpr size_t kRunsOnEachThread = 12;
constexpr double kGraphTolerance = 1e-3;

class GraphRuns {
 public:
  GraphRuns(const GraphTrial& trial, uint64_t seed, const Program& program)
      : trial_(trial),
        seed_(seed),
        bundled_(&core::kHost, &trial.bundled),
        // Not for running, so that nothing is compiled yet, and the manifest's policy hides
        // nothing.
        tested_(std::make_shared<Executable>(trial.deployment, program, trial.device,
                                             core::Dialect::Execution, Purpose::Audit)),
        reference_(std::make_shared<Executable>(trial.bundled, program, Device::cpu(),
                                                core::Dialect::ATen)) {}

  const Program& lowered() const { return tested_->program; }

  void check_all() const {
    const TemporaryFolder folder;
    const std::deque<PartRunner> compiled = runners_with({folder.path()});
    check_runs(compiled, 0, kRuns, "");
    if (trial_.delegate.table.save != nullptr) {
      const std::deque<PartRunner> loaded = runners_with({folder.path()});
      check_runs(loaded, 0, kRuns, "after load(), ");
      for (const PartRunner& runner : loaded) {
        if (runner.counts().compiles == 0) continue;
        throw Fault(
            "blob",
            "{} was compiled again, because save() or load() failed, or identity() changed: {}",
            runner.part().name, runner.last_cache_problem());
      }
    }
    const auto on_a_thread = [&](size_t first) {
      const core::OneTimeWork may_pass_through_the_host;
      check_runs(compiled, first, kRunsOnEachThread, "while another thread runs it too, ");
    };
    std::future<void> other = std::async(std::launch::async, on_a_thread, kRuns);
    on_a_thread(kRuns + kRunsOnEachThread);
    other.get();
  }

 private:
  std::deque<PartRunner> runners_with(const core::CacheSettings& cache) const {
    std::deque<PartRunner> runners;
    for (const std::shared_ptr<Part>& part : lowered().parts) {
      runners.emplace_back(trial_.deployment, trial_.device, part, lowered().name, cache);
    }
    return runners;
  }

  std::vector<core::Value> run_part(const PartRunner& runner, const PartCall& call) const {
    if (runner.part().delegate.get() != &trial_.delegate)
      return runner.run_without_delegate(call.arguments, {});
    try {
      return runner.run_by_delegate(call.arguments, call.symbols);
    } catch (const Error& error) {
      if (error.code() != OY_NOT_IMPLEMENTED) throw;
      return runner.run_without_delegate(call.arguments, {});
    }
  }

  // The outputs are compared after the last run, since a later one must leave them as they are.
  void check_runs(const std::deque<PartRunner>& runners, size_t first, size_t count,
                  std::string_view condition) const {
    Instance tested(tested_);
    Instance reference(reference_);
    const Hooks hooks{
        .part = [&](const PartCall& call) { return run_part(runners[call.node.part], call); }};
    std::vector<std::tuple<std::string, Tensor, Tensor>> pairs;
    for (size_t run = 0; run < count; ++run) {
      const auto run_on = [&](Instance& instance, const std::vector<Tensor>& inputs,
                              const Hooks& with) {
        std::vector<oy_value> lent;
        lent.reserve(inputs.size());
        for (const Tensor& input : inputs) lent.push_back(oy_value_tensor(input.get()));
        return instance.run(lent, {.hooks = with});
      };
      const std::vector<Tensor> given = inputs_for_random_graph(lowered(), seed_, first + run);
      const std::vector<Tensor> untouched = inputs_for_random_graph(lowered(), seed_, first + run);
      const std::vector<core::Value> actual = run_on(tested, given, hooks);
      const std::vector<core::Value> wanted = run_on(reference, untouched, {});
      const std::string when =
          fmt::format("in run {}, with x0 of shape {}", run + 1, to_string(given[0].sizes()));
      for (size_t i = 0; i < given.size(); ++i) {
        pairs.emplace_back(fmt::format("{}the input x{} {},", condition, i, when), given[i],
                           untouched[i]);
      }
      for (size_t i = 0; i < actual.size(); ++i) {
        pairs.emplace_back(fmt::format("{}output {} {},", condition, i, when),
                           value_as<Tensor>(actual[i].get()), value_as<Tensor>(wanted[i].get()));
      }
    }
    const Accuracy accuracy{.relative = kGraphTolerance, .absolute = kGraphTolerance};
    for (const auto& [name, actual, wanted] : pairs) {
      Comparison(accuracy, bundled_, "cpu's").of_tensors(name, actual, wanted);
    }
  }

  const GraphTrial& trial_;
  const uint64_t seed_;
  const RuntimeRef bundled_;
  const std::shared_ptr<const Executable> tested_;
  const std::shared_ptr<const Executable> reference_;
};

}  // namespace

void GraphTrial::run(uint64_t seed) const {
  const GraphRuns runs(*this, seed, make_random_graph(deployment, device, seed, taken));
  const auto listing = [&] {
    Catalog catalog(deployment, device);
    return listing_as_text(catalog, runs.lowered());
  };
  try {
    runs.check_all();
  } catch (const Fault& fault) {
    throw Fault(fault.kind, "{}\n{}", fault.what(), listing());
  } catch (const Error& error) {
    if (error.code() == OY_OUT_OF_MEMORY) throw;
    throw Fault("error", "{}\n{}", error.what(), listing());
  }
}

}  // namespace opyard::cli::conform
