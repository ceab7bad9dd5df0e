#include <algorithm>
#include <map>
#include <numeric>

#include "core/registry/precedence.hpp"
#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "program/passes/delegation/partition.hpp"
#include "program/passes/folded_matches.hpp"
#include "program/passes/layouts.hpp"
#include "program/passes/passes.hpp"
#include "program/passes/rewrite.hpp"

namespace opyard::core::graph {
namespace {

// Finds and makes the fusions of one block.
class BlockFuser {
 public:
  BlockFuser(Catalog& catalog, Program& program, Block& block, const Aliases& aliases,
             const LayoutMarks& layouts, Rewriter& rewriter)
      : program_(program),
        block_(block),
        aliases_(aliases),
        layouts_(layouts),
        rewriter_(rewriter),
        index_(catalog, block),
        home_(block.nodes.size() + 1),
        writes_before_(home_.size()) {
    std::iota(home_.begin(), home_.end(), 0);
    for (size_t i = 0; i < block.nodes.size(); ++i) {
      bool writes = false;
      for_each_write(catalog, block.nodes[i], [&](ValueId) { writes = true; });
      writes_before_[i + 1] = writes_before_[i] + (writes ? 1 : 0);
    }
  }

  void apply(const Fusion& fusion) {
    for (const size_t anchor : index_.calls_of(fusion.equivalent.body.nodes.back().op)) {
      find_match(fusion.equivalent, program_.graph, index_, anchor, [&](const Match& match) {
        const std::string why = try_fusing(fusion, match);
        if (!why.empty()) misses_.push_back({anchor, fusion.op, why});
        return why.empty();
      });
    }
  }

  void finish() {
    add_remarks();
    std::vector<Node> nodes;
    for (size_t i = 0; i < block_.nodes.size(); ++i) {
      if (!index_.is_taken[i]) nodes.push_back(std::move(block_.nodes[i]));
      if (const auto fused = fused_.find(i); fused != fused_.end()) {
        nodes.push_back(std::move(fused->second));
      }
    }
    block_.nodes = std::move(nodes);
  }

 private:
  struct Miss {
    size_t anchor;
    std::string op;
    std::string why;
  };

  const std::string& name_of(ValueId value) const { return program_.graph.values[value].name; }

  // A fused kernel's result is new memory, in any order.
  const char* obstacle_to_returning(ValueId value) const {
    if (has_unknown_layout(program_.graph.values[value])) return "has sizes that depend on data";
    if (layouts_.is_decisive[value]) return "has strides that decide between a view and a copy";
    if (aliases_.is_fresh(value)) return nullptr;
    if (aliases_.may_change[value]) return "is a view that is written to";
    return layouts_.is_read_raw[value] ? "is a view whose place in its storage counts" : nullptr;
  }

  // Gives why not, or nothing once it is done.
  std::string try_fusing(const Fusion& fusion, const Match& match) {
    std::vector<size_t> members = match.nodes;
    std::ranges::sort(members);
    if (writes_before_[members.back() + 1] != writes_before_[members.front()]) {
      return "something is written between its nodes";
    }
    const auto is_member = [&](size_t position) {
      return std::ranges::binary_search(members, position);
    };
    std::vector<ValueId> outputs;
    for (const Operand& output : fusion.equivalent.body.outputs) {
      if (const auto& bound = match.bound[output.value]) {
        for_each_value(*bound, [&](ValueId value) { outputs.push_back(value); });
      }
    }

    // The fused node must run after all that it takes, and before all that uses it.
    size_t earliest = 0;
    size_t first_use = SIZE_MAX;
    std::string why;
    for (const size_t member : members) {
      for_each_result(block_.nodes[member], [&](ValueId value) {
        const bool is_output = std::ranges::count(outputs, value) > 0;
        for (const size_t user : index_.users(value)) {
          if (is_member(user)) continue;
          if (!is_output) why = fmt::format("\"{}\" is used elsewhere", name_of(value));
          first_use = std::min(first_use, home_[user]);
        }
        if (const char* obstacle = is_output ? obstacle_to_returning(value) : nullptr) {
          why = fmt::format("\"{}\" {}", name_of(value), obstacle);
        }
      });
    }
    for (const ValueId slot : fusion.pattern->equivalent.parameters) {
      for_each_value(match.bound[slot].value_or(Operand()), [&](ValueId value) {
        const std::optional<size_t> definer = index_.definer(value);
        if (!definer) return;
        if (is_member(*definer)) why = fmt::format("\"{}\" is used elsewhere", name_of(value));
        earliest = std::max(earliest, home_[*definer] + 1);
      });
    }
    if (!why.empty()) return why;
    const auto after = std::ranges::lower_bound(members, first_use);
    if (after == members.begin() || *std::prev(after) < earliest) {
      return "one of its results is needed before all its arguments are there";
    }
    return place(fusion, match, members, *std::prev(after));
  }

  std::string place(const Fusion& fusion, const Match& match, std::span<const size_t> members,
                    size_t position) {
    std::vector<Node> replaced;
    for (const size_t member : members) replaced.push_back(block_.nodes[member]);
    try {
      fused_.emplace(position, rewriter_.rewrite(fusion, match, std::move(replaced)));
    } catch (const Error& error) {
      return error.what();
    }
    for (const size_t member : members) {
      index_.is_taken[member] = true;
      home_[member] = position;
    }
    return "";
  }

  // One for each operator, and none for a place that another fusion took.
  void add_remarks() {
    std::map<std::string, std::vector<const Miss*>> by_operator;
    for (const Miss& miss : misses_) {
      if (index_.is_taken[miss.anchor]) continue;
      std::vector<const Miss*>& own = by_operator[miss.op];
      if (own.empty() || own.back()->anchor != miss.anchor) own.push_back(&miss);
    }
    for (const auto& [op, own] : by_operator) {
      const std::string others =
          own.size() > 1 ? fmt::format(" Nor at {}.", count_of(own.size() - 1, "other node")) : "";
      program_.remarks.push_back(fmt::format("{} is not used at \"{}\": {}.{}", op,
                                             block_.nodes[own[0]->anchor].name, own[0]->why,
                                             others));
    }
  }

  Program& program_;
  Block& block_;
  const Aliases& aliases_;
  const LayoutMarks& layouts_;
  Rewriter& rewriter_;
  BlockIndex index_;
  std::vector<size_t> home_;  // where each node now runs
  std::vector<size_t> writes_before_;
  std::map<size_t, Node> fused_;
  std::vector<Miss> misses_;
};

// How many of the fusions, which are in their order, go before the delegate.
size_t count_outranking(const Runtime& runtime, std::span<const Fusion> fusions,
                        const Delegate& delegate) {
  return runtime.read([&](const Registry&) {
    const auto goes_first = [&](const Fusion& fusion) {
      return fusion.owner.get() != &delegate.owner() &&
             outranks(Claimant{*fusion.owner, nullptr}, Claimant{delegate.owner(), nullptr, true});
    };
    return std::ranges::find_if_not(fusions, goes_first) - fusions.begin();
  });
}

}  // namespace

void fuse(Catalog& catalog, Program& program) {
  const Aliases aliases(catalog, program);
  const LayoutMarks layouts(program.graph, aliases);
  Constants constants(catalog, program, aliases);
  const std::vector<Fusion> fusions = gather_fusions(catalog, program.remarks);
  const FoldedMatches folded_matches(catalog, program, fusions);
  Rewriter rewriter(catalog, program.graph, constants);
  const std::function<void(Block&, std::span<const Fusion>)> fuse_block = [&](Block& block,
                                                                              auto chosen) {
    if (chosen.empty()) return;
    for (Node& node : block.nodes) {
      if (node.kind != Node::Kind::Cond) continue;
      for (Block& branch : node.branches) fuse_block(branch, chosen);
    }
    BlockFuser fuser(catalog, program, block, aliases, layouts, rewriter);
    for (const Fusion& fusion : chosen) fuser.apply(fusion);
    fuser.finish();
  };

  std::span<const Fusion> waiting = fusions;
  const auto delegates = catalog.runtime.read([&](const Registry& registry) {
    return delegates_at(registry, backend_key(registry, catalog.device));
  });
  for (const std::shared_ptr<const Delegate>& delegate : delegates) {
    if (!program.may_be_delegated) break;
    const size_t count = count_outranking(catalog.runtime, waiting, *delegate);
    fuse_block(program.graph.body, waiting.first(count));
    waiting = waiting.subspan(count);
    partition(catalog, program, constants, layouts, delegate);
  }
  fuse_block(program.graph.body, waiting);
  folded_matches.add_remarks(program);
  if (!program.parts.empty()) drop_unused_constants(program);
  keep_layouts(program, aliases, layouts);
}

}  // namespace opyard::core::graph
