// Finds the places in a block where a pattern's calls occur.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "program/passes/catalog.hpp"

namespace opyard::core::graph {

// Nodes go by their positions. The block's outputs count as a use at the position after the last.
struct BlockIndex {
  BlockIndex(Catalog& catalog, const Block& block);

  std::optional<size_t> definer(ValueId value) const;
  const std::vector<size_t>& users(ValueId value) const;
  const std::vector<size_t>& calls_of(const std::string& op) const;

  const Block& block;
  std::vector<std::string_view> ops;  // the matching name of each call; empty for other nodes
  std::vector<bool> is_taken;         // by a fusion

 private:
  std::unordered_map<ValueId, size_t> definers_;
  std::unordered_map<ValueId, std::vector<size_t>> users_;
  std::unordered_map<std::string, std::vector<size_t>> calls_;
};

struct Match {
  std::vector<size_t> nodes;                  // for each of the pattern's calls
  std::vector<std::optional<Operand>> bound;  // for each of its values
};

// Offers each match that has the pattern's last call at `anchor`, until one is accepted. The calls
// of both graphs are normalized.
bool find_match(const Graph& pattern, const Graph& graph, const BlockIndex& index, size_t anchor,
                const std::function<bool(const Match&)>& accept);

}  // namespace opyard::core::graph
