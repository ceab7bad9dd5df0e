// A write that something else can see stays a write: one to a buffer or an input, or one to memory
// that another view still shows. Making those functional would copy the whole of, say, a key/value
// cache in each run.
#include <algorithm>
#include <numeric>

#include "program/model/example_strides.hpp"
#include "program/passes/aliases.hpp"
#include "program/passes/layouts.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

constexpr size_t kForEver = SIZE_MAX;

class Functionalizer {
 public:
  Functionalizer(Catalog& catalog, Graph& graph, const Aliases& aliases)
      : catalog_(catalog),
        graph_(graph),
        aliases_(aliases),
        is_read_raw_(find_read_raw(graph, aliases)),
        last_use_(graph.values.size(), kForEver),
        latest_(graph.values.size()),
        parent_(graph.values.size()),
        sharers_(graph.values.size()) {
    std::iota(latest_.begin(), latest_.end(), 0);
    std::iota(parent_.begin(), parent_.end(), 0);
    for (const ValueId value : parent_) sharers_[value] = {value};
    number(graph.body);
  }

  void run(Block& block) {
    const Substitution renamed = [&](ValueId value) { return Operand::of(newest(value)); };
    for (Node& node : block.nodes) {
      const size_t first = std::exchange(now_, now_ + 1);
      for (Argument& argument : node.arguments) substitute(argument.operand, renamed);
      const size_t outer_start = block_start_;
      for (Block& branch : node.branches) {
        block_start_ = first;
        run(branch);
      }
      block_start_ = outer_start;
      if (node.kind == Node::Kind::Call) try_functional(node);
      for_each_alias(catalog_, node, [&](ValueId view, ValueId base) { join(view, base); });
    }
    for (Operand& output : block.outputs) substitute(output, renamed);
    ++now_;
  }

 private:
  // Counts as run() does, from 1. Weights and inputs are born at 0, and live for ever.
  void number(const Block& block) {
    born_.resize(graph_.values.size());
    const auto use = [&](ValueId value) {
      if (born_[value] != 0) last_use_[value] = numbered_;
    };
    for (const Node& node : block.nodes) {
      for (const Argument& argument : node.arguments) for_each_value(argument.operand, use);
      ++numbered_;
      for (const Block& branch : node.branches) number(branch);
      for_each_result(node,
                      [&](ValueId value) { last_use_[value] = born_[value] = numbered_ - 1; });
    }
    for (const Operand& output : block.outputs) for_each_value(output, use);
    ++numbered_;
  }

  static ValueId end_of_chain(std::vector<ValueId>& next, ValueId value) {
    while (next[value] != value) value = next[value] = next[next[value]];
    return value;
  }
  ValueId newest(ValueId value) { return end_of_chain(latest_, value); }
  ValueId group_of(ValueId value) { return end_of_chain(parent_, value); }

  void join(ValueId view, ValueId base) {
    ValueId small = group_of(view);
    ValueId large = group_of(base);
    if (small == large) return;
    if (sharers_[small].size() > sharers_[large].size()) std::swap(small, large);
    std::ranges::copy(std::exchange(sharers_[small], {}), std::back_inserter(sharers_[large]));
    parent_[small] = large;
  }

  // A branch leaves alone the memory of the values around it, which the other branch does not see.
  bool is_seen_elsewhere(ValueId target) {
    std::vector<ValueId>& sharers = sharers_[group_of(target)];
    for (size_t i = 0; i < sharers.size();) {
      const ValueId other = sharers[i];
      if (born_[other] <= block_start_ || (other != target && last_use_[other] >= now_))
        return true;
      if (other == target) {
        ++i;
      } else {
        sharers[i] = sharers.back();
        sharers.pop_back();
      }
    }
    return false;
  }

  bool keeps_its_server(const Node& write, const Node& functional) {
    const Server before = catalog_.server(write.op, graph_, write);
    const Server after = catalog_.server(functional.op, graph_, functional);
    if (after.service == Service::Missing) return false;
    if (!before.is_particular()) return true;
    return after.is_particular() && catalog_.may_take(*after.owner, write.op, before);
  }

  // The strides of dimensions of size 1 count too, since they can decide a memory format. A leading
  // one's cannot, in a tensor that is row-major.
  static bool have_same_effect(const Tensor& result, const Example& wanted) {
    const size_t first =
        !wanted.sizes.empty() && wanted.sizes[0] == 1 && is_row_major(wanted) ? 1 : 0;
    return std::ranges::equal(result.strides().subspan(first),
                              IntList(wanted.strides).subspan(first));
  }

  // A write keeps its target's dtype and strides, and later nodes count on both.
  bool gives_the_same(const Node& functional, const ValueInfo& wanted) {
    try {
      const std::vector<Value> made =
          catalog_.try_on_meta(functional, catalog_.example_arguments(graph_, functional));
      const auto result = value_as<Tensor>(made.at(0).get());
      return wanted.example && result.dtype() == wanted.dtype &&
             std::ranges::equal(result.sizes(), wanted.example->sizes) &&
             have_same_effect(result, *wanted.example);
    } catch (const Error&) {
      return false;
    }
  }

  void try_functional(Node& node) {
    const Facts& facts = catalog_.facts(node.op);
    if (node.arguments.empty() || !facts.schema.arguments[0].is_written()) return;
    const Operand& self = node.arguments[0].operand;
    const Facts* form = catalog_.functional_form(facts);
    if (form == nullptr || self.kind != Operand::Kind::Computed || node.results.size() != 1 ||
        node.results[0].kind != Operand::Kind::Computed || is_seen_elsewhere(self.value)) {
      return;
    }
    const ValueId target = self.value;
    const ValueId result = node.results[0].value;
    // The rest of a view's storage would be gone.
    if (is_read_raw_[target] && !aliases_.is_fresh(target)) return;
    Node functional = node;
    functional.op = form->name();
    for (size_t i = 0; i < functional.arguments.size(); ++i) {
      functional.arguments[i].name = form->schema.arguments[i].name;
    }
    if (!keeps_its_server(node, functional) || !gives_the_same(functional, graph_.values[result])) {
      return;
    }
    // Where a size turns out to be 1, the functional operator may forget an order that a write
    // keeps.
    const std::optional<Example>& example = graph_.values[result].example;
    if (example && !example->is_static && !is_row_major(*example)) functional.to_reorder = {result};
    node = std::move(functional);
    latest_[target] = result;
    last_use_[result] = std::max(last_use_[result], std::exchange(last_use_[target], 0));
  }

  Catalog& catalog_;
  Graph& graph_;
  const Aliases& aliases_;  // as they were before
  const std::vector<bool> is_read_raw_;
  size_t numbered_ = 1;
  size_t now_ = 1;  // in run(), one past the node at hand
  size_t block_start_ = 0;
  std::vector<size_t> born_;
  std::vector<size_t> last_use_;
  std::vector<ValueId> latest_;                // the result of the write that replaced each
  std::vector<ValueId> parent_;                // towards the head of those that share its memory
  std::vector<std::vector<ValueId>> sharers_;  // by head; the dead are weeded out
};

}  // namespace

void functionalize(Catalog& catalog, Program& program) {
  const Aliases aliases(catalog, program);
  Functionalizer(catalog, program.graph, aliases).run(program.graph.body);
}

}  // namespace opyard::core::graph
