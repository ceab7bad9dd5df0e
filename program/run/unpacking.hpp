// Lets a program hold a packed weight once.
//
// A fused node runs the nodes that it replaced if its kernel declines, and those read the weight as
// it was exported. If the operator that packs it has an overload `blocks`, which views the packed
// weight as blocks of the original's rows, those nodes get aten calls in front that put the
// original together again. So it can be freed, and even a reload that takes the plugin's operators
// away leaves the program working.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "program/model/program.hpp"
#include "program/passes/catalog.hpp"

namespace opyard::core::graph {

class Unpacking {
 public:
  // Changes nothing.
  Unpacking() = default;
  // Gives the replaced nodes new values in the place of such weights, which finish() defines.
  Unpacking(Catalog& catalog, Program& program);

  bool is_empty() const { return packings_.empty(); }

  // For each call among the program's constants. `results` is empty if it failed.
  void note_call(const Node& call, std::span<const oy_value> arguments,
                 std::span<const oy_value> results);

  // Gives the constants that the replaced nodes now need.
  std::vector<Weight> finish(Graph& graph);

 private:
  struct Reader {
    Block* replaced;
    ValueId value;
    bool is_transposed;  // it is the transpose of what was packed
  };
  struct Packing {
    const OperatorEntry* blocks_op = nullptr;
    std::vector<Reader> readers;

    std::vector<int64_t> sizes;  // of the original
    Tensor blocks;
    Tensor original;  // only where there are no blocks
  };
  using Definers = std::map<ValueId, const Node*>;

  void find_readers(Catalog& catalog, Graph& graph, Block& block, const Definers& definers);
  void add_reader(Catalog& catalog, Graph& graph, Block& replaced, const Node& packer,
                  const Definers& definers);

  std::map<const Node*, Packing> packings_;
};

}  // namespace opyard::core::graph
