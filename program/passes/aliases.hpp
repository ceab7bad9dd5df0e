// Which values of a program may share memory, and which of those a run may write to.
#pragma once

#include <vector>

#include "program/model/program.hpp"
#include "program/passes/catalog.hpp"

namespace opyard::core::graph {

// The schemas of batch_norm and its kin do not say that in training they write to these arguments.
bool updates_statistics(const Node& node, std::string_view argument);

// These two go into branches too.
void for_each_write(Catalog& catalog, const Node& node, const std::function<void(ValueId)>& visit);
// Calls `visit(result, source)` for each result that may be, or be a view of, another value.
void for_each_alias(Catalog& catalog, const Node& node,
                    const std::function<void(ValueId, ValueId)>& visit);

class Aliases {
 public:
  Aliases(Catalog& catalog, const Program& program);

  const std::vector<ValueId>& bases(ValueId value) const { return bases_[value]; }
  bool is_fresh(ValueId value) const { return bases_[value].empty(); }
  // The fresh value at the end of its first bases.
  ValueId root(ValueId value) const;

  // Marks also each value that may share memory with a marked one.
  void spread(std::vector<bool>& marks) const;

  // By value.
  std::vector<bool> written;
  std::vector<bool> may_change;  // it is written, or may lie where another weight or input is
  std::vector<bool> in_outputs;  // an output may share its memory

 private:
  void spread_between_given(const Program& program);

  std::vector<std::vector<ValueId>> bases_;
  std::vector<std::vector<ValueId>> views_;
};

}  // namespace opyard::core::graph
