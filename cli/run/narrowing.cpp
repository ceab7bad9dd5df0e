// A part's inner values cannot be seen, so the delegate compiles other graphs of the same nodes.
#include "cli/run/narrowing.hpp"

#include <algorithm>
#include <opyard/cxx/operator.hpp>

#include "core/support/abi.hpp"
#include "program/model/tensors.hpp"
#include "program/passes/delegation/extraction.hpp"
#include "program/run/instance.hpp"

namespace opyard::cli {
namespace {

using namespace core;
using namespace core::graph;

constexpr double kSlackForParts = 10;  // the rounding errors of their nodes add up

struct WrongValue {
  ValueId value;
  std::string difference;
};

class Narrower {
 public:
  Narrower(const Differences& differences, const PartCall& call)
      : differences_(differences),
        call_(call),
        part_(call.runner.part()),
        graph_(part_.program.graph),
        nodes_(graph_.body.nodes),
        last_use_(graph_.values.size()) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for_each_use(nodes_[i], [&](ValueId value) { last_use_[value] = i + 1; });
    }
    for (const Operand& output : graph_.body.outputs) last_use_[output.value] = nodes_.size() + 1;
  }

  // The first of the runner's outputs that is wrong. Throws if the delegate fails.
  std::optional<WrongValue> try_out(const PartRunner& runner) const {
    const Part& part = runner.part();
    const Operator clone = RuntimeRef(&kHost, &differences_.tested).op("aten::clone");
    std::vector<oy_value> arguments(call_.arguments.begin(), call_.arguments.end());
    std::vector<Value> updated;
    for (const std::optional<size_t>& input : part.updated_inputs) {
      if (!input) continue;
      arguments[*input] = updated.emplace_back(boxed(clone(arguments[*input]))).get();
    }
    std::vector<Value> actual = runner.run_by_delegate(arguments, call_.symbols);
    std::ranges::move(updated, std::back_inserter(actual));  // those are a part's last outputs
    const std::vector<Value> wanted = run_on_cpu(part);
    for (size_t i = 0; i < wanted.size(); ++i) {
      std::string found = differences_.between(actual[i].get(), wanted[i].get(), kSlackForParts);
      if (!found.empty()) return WrongValue{part.program.graph.body.outputs[i].value, found};
    }
    return std::nullopt;
  }

  Divergence locate(const WrongValue& seen) const {
    try {
      // One graph that shows every value is enough, unless that keeps the compiler from the very
      // fusion that is wrong.
      if (const auto wrong = try_first(nodes_.size(), 0)) return blame(*wrong, "");
      if (const auto wrong = bisect()) {
        return blame(*wrong, ", but only if it is compiled together with the nodes before it");
      }
    } catch (const Error& error) {
      if (error.code() == OY_CANCELLED) throw;
    }
    return {&call_.node,
            fmt::format("its output \"{}\" {}, and no smaller graph shows why. It may write to "
                        "an input, or its blob may differ from what was compiled",
                        graph_.values[seen.value].name, seen.difference)};
  }

 private:
  // An operator that the bundled plugins lack runs on the deployment's own CPU kernel.
  std::vector<Value> run_on_cpu(const Part& part) const {
    const auto load = [&](Runtime& runtime) {
      return std::make_shared<Executable>(runtime, program_of(part), Device::cpu(),
                                          core::Dialect::ATen);
    };
    std::shared_ptr<Executable> executable;
    try {
      executable = load(differences_.reference);
    } catch (const Error&) {
      executable = load(differences_.tested);
    }
    std::vector<Value> twins;
    std::vector<oy_value> lent;
    for (const oy_value& argument : call_.arguments) {
      twins.push_back(map_tensors(argument, [&](oy_tensor* tensor) {
        return differences_.on_cpu(Tensor::share(tensor)).release();
      }));
      lent.push_back(twins.back().get());
    }
    return Instance(executable).run(lent);
  }

  // Runs the first `count` nodes, and looks at their values that a node after `place` reads.
  std::optional<WrongValue> try_first(size_t count, size_t place) const {
    std::vector<ValueId> outputs;
    for (const Node& node : std::span(nodes_).first(count)) {
      for_each_result(node, [&](ValueId value) {
        if (graph_.values[value].tag == OY_TAG_TENSOR && last_use_[value] > place) {
          outputs.push_back(value);
        }
      });
    }
    if (outputs.empty()) return std::nullopt;
    const auto part = std::make_shared<const Part>(first_nodes_of(part_, count, outputs));
    const Device device = call_.runner.device();
    return try_out(PartRunner(differences_.tested, device, part, part->name, CacheSettings()));
  }

  std::optional<WrongValue> bisect() const {
    size_t right = 0;
    size_t wrong = nodes_.size();
    std::optional<WrongValue> found = try_first(wrong, wrong);
    while (found && wrong - right > 1) {
      const size_t middle = (right + wrong) / 2;
      std::optional<WrongValue> there = try_first(middle, middle);
      (there ? wrong : right) = middle;
      if (there) found = std::move(there);
    }
    return found;
  }

  Divergence blame(const WrongValue& wrong, std::string_view condition) const {
    const auto definer = std::ranges::find_if(nodes_, [&](const Node& node) {
      bool defines = false;
      for_each_result(node, [&](ValueId value) { defines |= value == wrong.value; });
      return defines;
    });
    return {&*definer, fmt::format("its result {}{}", wrong.difference, condition), part_.name};
  }

  const Differences& differences_;
  const PartCall& call_;
  const Part& part_;
  const Graph& graph_;
  const std::vector<Node>& nodes_;
  std::vector<size_t> last_use_;  // counting the nodes from 1
};

}  // namespace

PartComparison narrow_down(const Differences& differences, const PartCall& call) {
  const Arena::Scope outside_the_run(nullptr);
  const Narrower narrower(differences, call);
  std::optional<WrongValue> wrong;
  try {
    wrong = narrower.try_out(call.runner);
  } catch (const Error& error) {
    if (error.code() == OY_CANCELLED) throw;
    return {};
  }
  return {call.runner.part().program.graph.body.nodes.size(),
          wrong ? std::optional(narrower.locate(*wrong)) : std::nullopt};
}

}  // namespace opyard::cli
