#include "program/passes/matcher.hpp"

#include <algorithm>
#include <cmath>

#include "core/ir/literals.hpp"

namespace opyard::core::graph {
namespace {

constexpr size_t kUnmatched = SIZE_MAX;
// For one anchor. Only a pattern with many unconnected results comes near it.
constexpr size_t kMostTrials = 100'000;

const std::vector<size_t> kNoPositions;

template <class Map, class Key>
const std::vector<size_t>& positions_at(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : kNoPositions;
}

std::optional<std::vector<Operand>> items_of_list(const Operand& list) {
  if (list.kind == Operand::Kind::List) return list.items;
  if (list.kind == Operand::Kind::Computed) return std::nullopt;
  const oy_value& value = list.constant->get();
  if (value.tag != OY_TAG_INT_LIST && value.tag != OY_TAG_LIST) return std::nullopt;
  std::vector<Operand> items;
  items.reserve(value.count);
  for (uint32_t i = 0; i < value.count; ++i) {
    items.push_back(
        Operand::of(value.tag == OY_TAG_LIST ? value.as_list[i] : oy_value_int(value.as_ints[i])));
  }
  return items;
}

double as_real(const oy_value& number) {
  return number.tag == OY_TAG_FLOAT ? number.as_float : static_cast<double>(number.as_int);
}

// 2 and 2.0 mean the same only where the result is a float in any case.
bool are_same(const Operand& a, const Operand& b, bool is_floating) {
  if (a.kind != b.kind) return false;
  if (a.kind == Operand::Kind::Computed) return a.value == b.value;
  if (a.kind == Operand::Kind::List) {
    return std::ranges::equal(a.items, b.items, [&](const Operand& x, const Operand& y) {
      return are_same(x, y, is_floating);
    });
  }
  const oy_value x = unwrapped(a.constant->get());
  const oy_value y = unwrapped(b.constant->get());
  if (is_number(x) && is_number(y) && x.tag != y.tag)
    return is_floating && as_real(x) == as_real(y) &&
           std::signbit(as_real(x)) == std::signbit(as_real(y));
  return literal_text(x) == literal_text(y);
}

bool commutes(const Node& call) {
  if (call.op == "aten::mul.Tensor") return true;
  const Operand* alpha = call.op == "aten::add.Tensor" ? find_argument(call, "alpha") : nullptr;
  return alpha != nullptr && are_same(*alpha, Operand::of(oy_value_int(1)), true);
}

// A run puts its own device in every call, and the other two have one value that matters.
bool is_always_alike(const Argument& wanted) {
  return wanted.operand.kind == Operand::Kind::Constant &&
         (wanted.name == "device" || wanted.name == "layout" || wanted.name == "pin_memory");
}

class Matcher {
 public:
  Matcher(const Graph& pattern, const Graph& graph, const BlockIndex& index,
          const std::function<bool(const Match&)>& accept)
      : calls_(pattern.body.nodes), graph_(graph), index_(index), accept_(accept) {}

  // From the last call to the first, so that a result usually says where its node is.
  bool place(const Match& match, size_t call, size_t position) {
    const Node& wanted = calls_[call];
    const Node& node = index_.block.nodes[position];
    if (++trials_ > kMostTrials || index_.is_taken[position] || index_.ops[position] != wanted.op ||
        node.results.size() != wanted.results.size() ||
        std::ranges::count(match.nodes, position) > 0) {
      return false;
    }
    for (const bool is_swapped : {false, true}) {
      if (is_swapped && !commutes(node)) break;
      Match next = match;
      next.nodes[call] = position;
      if (unify(wanted, node, is_swapped, next) && go_on(next, call)) return true;
    }
    return false;
  }

 private:
  bool go_on(const Match& match, size_t placed) {
    if (placed == 0) return accept_(match);
    return std::ranges::any_of(candidates(match, calls_[placed - 1]),
                               [&](size_t position) { return place(match, placed - 1, position); });
  }

  static std::optional<ValueId> first_bound(const Match& match, const Operand& operand) {
    std::optional<ValueId> found;
    for_each_value(operand, [&](ValueId slot) {
      if (const std::optional<Operand>& bound = match.bound[slot]) {
        for_each_value(*bound, [&](ValueId value) { found = value; });
      }
    });
    return found;
  }

  std::vector<size_t> candidates(const Match& match, const Node& wanted) const {
    for (const Operand& result : wanted.results) {
      if (const std::optional<ValueId> value = first_bound(match, result)) {
        const std::optional<size_t> definer = index_.definer(*value);
        return definer ? std::vector{*definer} : std::vector<size_t>();
      }
    }
    for (const Argument& argument : wanted.arguments) {
      if (const std::optional<ValueId> value = first_bound(match, argument.operand)) {
        std::vector<size_t> users = index_.users(*value);
        std::erase(users, index_.block.nodes.size());
        return users;
      }
    }
    return index_.calls_of(wanted.op);
  }

  bool unify(const Node& wanted, const Node& node, bool is_swapped, Match& match) const {
    bool takes_floats = false;
    for_each_use(node, [&](ValueId value) {
      takes_floats |= graph_.values[value].example && is_floating(graph_.values[value].dtype);
    });
    for (size_t i = 0; i < wanted.results.size(); ++i) {
      if (wanted.results[i].kind == Operand::Kind::Constant) continue;
      if (!unify(wanted.results[i], node.results[i], false, match)) return false;
    }
    for (size_t i = 0; i < wanted.arguments.size(); ++i) {
      if (is_always_alike(wanted.arguments[i])) continue;
      const Operand& found = node.arguments[is_swapped && i < 2 ? 1 - i : i].operand;
      if (!unify(wanted.arguments[i].operand, found, takes_floats, match)) return false;
    }
    return true;
  }

  static bool unify(const Operand& wanted, const Operand& found, bool is_floating, Match& match) {
    if (wanted.kind == Operand::Kind::Constant) return are_same(wanted, found, is_floating);
    if (wanted.kind == Operand::Kind::Computed) {
      std::optional<Operand>& bound = match.bound[wanted.value];
      if (bound) return are_same(*bound, found, false);
      const bool is_constant = found.kind == Operand::Kind::Constant;
      bound = is_constant ? Operand::of(unwrapped(found.constant->get())) : found;
      return true;
    }
    const std::optional<std::vector<Operand>> items = items_of_list(found);
    return items && std::ranges::equal(wanted.items, *items, [&](const auto& a, const auto& b) {
             return unify(a, b, is_floating, match);
           });
  }

  const std::vector<Node>& calls_;
  const Graph& graph_;
  const BlockIndex& index_;
  const std::function<bool(const Match&)>& accept_;
  size_t trials_ = 0;
};

}  // namespace

BlockIndex::BlockIndex(Catalog& catalog, const Block& block)
    : block(block), ops(block.nodes.size()), is_taken(block.nodes.size()) {
  size_t position = 0;
  const auto note_use = [&](ValueId value) {
    std::vector<size_t>& users = users_[value];
    if (users.empty() || users.back() != position) users.push_back(position);
  };
  for (; position < block.nodes.size(); ++position) {
    const Node& node = block.nodes[position];
    for_each_use(node, note_use);
    for_each_result(node, [&](ValueId value) { definers_[value] = position; });
    if (node.kind != Node::Kind::Call) continue;
    const std::string& op = catalog.matching_name(node.op);
    ops[position] = op;
    calls_[op].push_back(position);
  }
  for (const Operand& output : block.outputs) for_each_value(output, note_use);
}

std::optional<size_t> BlockIndex::definer(ValueId value) const {
  const auto found = definers_.find(value);
  return found != definers_.end() ? std::optional(found->second) : std::nullopt;
}

const std::vector<size_t>& BlockIndex::users(ValueId value) const {
  return positions_at(users_, value);
}

const std::vector<size_t>& BlockIndex::calls_of(const std::string& op) const {
  return positions_at(calls_, op);
}

bool find_match(const Graph& pattern, const Graph& graph, const BlockIndex& index, size_t anchor,
                const std::function<bool(const Match&)>& accept) {
  const size_t count = pattern.body.nodes.size();
  const Match empty{std::vector(count, kUnmatched),
                    std::vector<std::optional<Operand>>(pattern.values.size())};
  return Matcher(pattern, graph, index, accept).place(empty, count - 1, anchor);
}

}  // namespace opyard::core::graph
