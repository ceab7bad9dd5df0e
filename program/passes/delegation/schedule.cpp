#include "program/passes/delegation/schedule.hpp"

#include <algorithm>
#include <array>
#include <queue>
#include <unordered_map>

namespace opyard::core::graph {
namespace {

constexpr size_t kNobody = SIZE_MAX;

// A custom operator may have effects that its schema does not show.
bool has_effects(Catalog& catalog, const Node& node) {
  if (node.kind == Node::Kind::Call) {
    return !node.op.starts_with("aten::") || draws_random_numbers(catalog, node);
  }
  const size_t first = node.kind == Node::Kind::Fused ? 1 : 0;  // what it replaced
  for (const Block& branch : std::span(node.branches).subspan(first)) {
    for (const Node& inner : branch.nodes) {
      if (has_effects(catalog, inner)) return true;
    }
  }
  return node.kind == Node::Kind::Part;
}

class Scheduler {
 public:
  Scheduler(const Delegation& delegation, const Block& block, std::span<const Decision> decisions)
      : work_(delegation),
        nodes_(block.nodes),
        decisions_(decisions),
        followers_(nodes_.size()),
        waits_(nodes_.size()),
        last_stage_(nodes_.size(), kNobody),
        is_on_host_(nodes_.size()) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for_each_use(nodes_[i], [&](ValueId value) { order(definer_of(value), i); });
      order_effects(i, order_accesses(i));
      for_each_result(nodes_[i], [&](ValueId value) { definers_[value] = i; });
    }
  }

  std::vector<Stage> run(std::span<const Operand> outputs) {
    std::vector<size_t> first;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (waits_[i] == 0) first.push_back(i);
    }
    make_ready(std::move(first));
    while (!ready_[0].empty() || !ready_[1].empty()) {
      for (const size_t node : drain(ready_[0])) run_on_host(node);
      add_part(drain(ready_[1]));
    }
    for (const Operand& output : outputs) {
      for_each_value(output, [&](ValueId value) {
        if (floats(definer_of(value))) run_on_host(definer_of(value));
      });
    }
    return std::move(stages_);
  }

 private:
  using Queue = std::priority_queue<size_t, std::vector<size_t>, std::greater<>>;
  struct Accesses {
    size_t last_write = kNobody;
    std::vector<size_t> reads_since;
  };

  size_t definer_of(ValueId value) const {
    const auto found = definers_.find(value);
    return found != definers_.end() ? found->second : kNobody;
  }
  bool floats(size_t node) const {
    return node != kNobody && decisions_[node].role == Decision::Role::Floating;
  }

  void order(size_t before, size_t after) {
    if (before == kNobody || before == after) return;
    followers_[before].push_back(after);
    ++waits_[after];
  }

  // Gives whether the node writes.
  bool order_accesses(size_t node) {
    for_each_use(nodes_[node], [&](ValueId value) {
      const std::optional<ValueId> group = work_.memory.group_of(value);
      if (!group) return;
      order(accesses_[*group].last_write, node);
      accesses_[*group].reads_since.push_back(node);
    });
    bool writes = false;
    for_each_write(work_.catalog, nodes_[node], [&](ValueId value) {
      Accesses& accesses = accesses_[work_.memory.group_of(value).value()];
      for (const size_t reader : std::exchange(accesses.reads_since, {})) order(reader, node);
      accesses.last_write = node;
      writes = true;
    });
    return writes;
  }

  // An assertion that fails must still keep what follows it from leaving a trace.
  void order_effects(size_t node, bool writes) {
    const bool is_effect = has_effects(work_.catalog, nodes_[node]);
    bool is_assertion = !writes && !is_effect;
    for_each_result(nodes_[node], [&](ValueId) { is_assertion = false; });
    if (is_effect || writes || is_assertion) order(last_assertion_, node);
    if (is_effect) order(std::exchange(last_effect_, node), node);
    if (is_assertion) last_assertion_ = node;
  }

  void make_ready(std::vector<size_t> nodes) {
    while (!nodes.empty()) {
      const size_t node = nodes.back();
      nodes.pop_back();
      if (floats(node)) {
        release_followers(node, nodes);
      } else {
        ready_.at(decisions_[node].role == Decision::Role::Taken ? 1 : 0).push(node);
      }
    }
  }

  void release_followers(size_t node, std::vector<size_t>& released) {
    for (const size_t follower : followers_[node]) {
      if (--waits_[follower] == 0) released.push_back(follower);
    }
  }

  std::vector<size_t> drain(Queue& queue) {
    std::vector<size_t> done;
    while (!queue.empty()) {
      done.push_back(queue.top());
      queue.pop();
      std::vector<size_t> released;
      release_followers(done.back(), released);
      make_ready(std::move(released));
    }
    return done;
  }

  // Adds the floating nodes that these need, as far as `is_new` says, and sorts them all.
  template <class IsNew>
  std::vector<size_t> with_floating(std::vector<size_t> nodes, const IsNew& is_new) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      for_each_use(nodes_[nodes[i]], [&](ValueId value) {
        const size_t definer = definer_of(value);
        if (floats(definer) && is_new(definer)) nodes.push_back(definer);
      });
    }
    std::ranges::sort(nodes);
    return nodes;
  }

  void run_on_host(size_t node) {
    const auto is_new = [&](size_t each) { return std::exchange(is_on_host_[each], 1) == 0; };
    if (!is_new(node)) return;
    for (const size_t each : with_floating({node}, is_new)) stages_.push_back({false, {each}});
  }

  void add_part(std::vector<size_t> taken) {
    if (taken.empty()) return;
    const size_t stage = stages_.size();
    const auto is_new = [&](size_t each) {
      return std::exchange(last_stage_[each], stage) != stage;
    };
    stages_.push_back({true, with_floating(std::move(taken), is_new)});
  }

  const Delegation& work_;
  const std::vector<Node>& nodes_;
  const std::span<const Decision> decisions_;
  std::unordered_map<ValueId, size_t> definers_;
  std::unordered_map<ValueId, Accesses> accesses_;  // by group
  size_t last_effect_ = kNobody;
  size_t last_assertion_ = kNobody;
  std::vector<std::vector<size_t>> followers_;
  std::vector<size_t> waits_;
  std::array<Queue, 2> ready_;  // the host's, and the delegate's
  std::vector<size_t> last_stage_;
  std::vector<uint8_t> is_on_host_;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> schedule(const Delegation& delegation, const Block& block,
                            std::span<const Decision> decisions) {
  return Scheduler(delegation, block, decisions).run(block.outputs);
}

}  // namespace opyard::core::graph
