// The memory that a program's nodes write to, and all the values that may lie in it.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "program/passes/aliases.hpp"

namespace opyard::core::graph {

class WrittenMemory {
 public:
  WrittenMemory(Catalog& catalog, const Program& program, const Aliases& aliases);

  // The same number for all values that may share memory. Nothing if no node writes there.
  std::optional<ValueId> group_of(ValueId value) const;
  // Whether the body's node at that position, or a later one, may write to it.
  bool is_written_from(ValueId value, size_t position) const;

  // The buffer that the value is, or is again as the result of a write, if that is plain state: it
  // shares its memory with no other used weight, each write has all of it as its first argument,
  // and it has no view before the last. Each such write can be seen as making a new tensor.
  std::optional<ValueId> state_behind(ValueId value) const;

 private:
  struct Group {
    size_t last_write = 0;
    std::optional<ValueId> state;
  };

  void join_sharers(const Program& program, const Aliases& aliases);
  void find_plain_state(Catalog& catalog, const Program& program);

  std::vector<ValueId> heads_;
  std::unordered_map<ValueId, Group> groups_;  // by head
  std::vector<bool> is_whole_;                 // it is a weight, or the result of a write to one
};

}  // namespace opyard::core::graph
