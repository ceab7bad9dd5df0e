#include "program/run/unpacking.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <opyard/cxx/operator.hpp>

#include "core/device/memory.hpp"
#include "core/support/abi.hpp"

namespace opyard::core::graph {
namespace {

// Below this, the calls that unpack a weight would take about as much memory as the weight.
constexpr double kLeastUnpackedBytes = 16 << 10;
constexpr std::array kUnpackingOps = {"aten::reshape", "aten::slice.Tensor", "aten::t"};

bool is_worth_unpacking(const ValueInfo& info) {
  if (info.tag != OY_TAG_TENSOR || !info.example) return false;
  auto bytes = static_cast<double>(element_size(info.dtype));
  for (const int64_t size : info.example->sizes) bytes *= static_cast<double>(size);
  return bytes >= kLeastUnpackedBytes;
}

bool can_unpack(const Catalog& catalog) {
  return std::ranges::all_of(kUnpackingOps, [&](const char* op) {
    return catalog.server(op, DTypes{}).service != Service::Missing;
  });
}

std::optional<ValueId> first_argument_of(const Node& call) {
  if (call.arguments.empty() || call.arguments[0].operand.kind != Operand::Kind::Computed) {
    return std::nullopt;
  }
  return call.arguments[0].operand.value;
}

// Not defined() if the overload declines or fails, or gives what does not fit the original.
Tensor blocks_of(const OperatorEntry* overload, const oy_value& packed, const Tensor& original) {
  Tensor blocks;
  try {
    blocks = Operator(overload).call<Tensor>(packed);
  } catch (const Error&) {
    return {};
  }
  const bool fits = blocks.dtype() == original.dtype() && original.dim() > 0 &&
                    blocks.dim() == original.dim() + 1 && blocks.numel() >= original.numel() &&
                    std::ranges::equal(blocks.sizes().subspan(2), original.sizes().subspan(1));
  return fits ? blocks : Tensor();
}

ValueId add_value(Graph& graph, ValueInfo info) {
  graph.values.push_back(std::move(info));
  return static_cast<ValueId>(graph.values.size() - 1);
}

// Nothing if the block's nodes do not use it.
std::optional<ValueId> rename_uses(Graph& graph, Block& block, ValueId old) {
  std::optional<ValueId> renamed;
  const Substitution rename = [&](ValueId value) {
    if (value != old) return Operand::of(value);
    if (!renamed) renamed = add_value(graph, graph.values[old]);
    return Operand::of(*renamed);
  };
  for (Node& node : block.nodes) substitute(node, rename);
  return renamed;
}

Tensor transpose_of(const Tensor& matrix) {
  const std::vector<int64_t> sizes(matrix.sizes().rbegin(), matrix.sizes().rend());
  const std::vector<int64_t> strides(matrix.strides().rbegin(), matrix.strides().rend());
  oy_tensor_spec spec = spec_of(matrix.get());
  spec.sizes = sizes.data();
  spec.strides = strides.data();
  return Tensor::adopt(view_tensor(matrix.get(), spec));
}

// Calls that each take the last one's result as `self`.
class CallChain {
 public:
  CallChain(Graph& graph, ValueId start, ValueId target)
      : graph_(graph), last_(start), target_(target) {}

  void add(const char* op, std::vector<Argument> arguments = {}) {
    const ValueInfo& target = graph_.values[target_];
    const std::string name = target.name + "_unpacked";
    arguments.insert(arguments.begin(), {"self", Operand::of(last_)});
    last_ = add_value(graph_, {.name = name, .dtype = target.dtype});
    calls_.push_back({.name = name,
                      .op = op,
                      .arguments = std::move(arguments),
                      .results = {Operand::of(last_)},
                      .unpacks = true});
  }

  // The last call defines the target, which gets the strides that it had.
  void put_before(Block& block) && {
    calls_.back().results = {Operand::of(target_)};
    calls_.back().to_reorder = {target_};
    block.nodes.insert(block.nodes.begin(), calls_.begin(), calls_.end());
  }

 private:
  Graph& graph_;
  ValueId last_;
  ValueId target_;
  std::vector<Node> calls_;
};

}  // namespace

Unpacking::Unpacking(Catalog& catalog, Program& program) {
  Definers definers;
  for (const Node& call : program.constants.nodes) {
    if (call.results.empty() || call.results[0].kind != Operand::Kind::Computed) continue;
    definers[call.results[0].value] = &call;
  }
  if (definers.empty() || !can_unpack(catalog)) return;
  find_readers(catalog, program.graph, program.graph.body, definers);
}

void Unpacking::find_readers(Catalog& catalog, Graph& graph, Block& block,
                             const Definers& definers) {
  for (Node& node : block.nodes) {
    if (node.kind != Node::Kind::Fused) {
      for (Block& branch : node.branches) find_readers(catalog, graph, branch, definers);
      continue;
    }
    for (const Node& call : node.branches[0].nodes) {
      for_each_use(call, [&](ValueId value) {
        const auto packer = definers.find(value);
        if (packer == definers.end() || !packer->second->may_decline) return;
        add_reader(catalog, graph, node.branches[1], *packer->second, definers);
      });
    }
  }
}

void Unpacking::add_reader(Catalog& catalog, Graph& graph, Block& replaced, const Node& packer,
                           const Definers& definers) {
  const std::optional<ValueId> packed = first_argument_of(packer);
  if (!packed) return;
  const auto definer = definers.find(*packed);
  const bool is_transpose = definer != definers.end() && definer->second->op == "aten::t";
  for (const std::optional<ValueId> original :
       {packed, is_transpose ? first_argument_of(*definer->second) : std::nullopt}) {
    if (!original || !is_worth_unpacking(graph.values[*original])) continue;
    const Facts* blocks = catalog.find(packer.op + ".blocks");
    if (blocks == nullptr) return;
    const std::optional<ValueId> renamed = rename_uses(graph, replaced, *original);
    if (!renamed) continue;
    Packing& packing = packings_[&packer];
    packing.blocks_op = blocks->entry;
    packing.readers.push_back({&replaced, *renamed, original != packed});
  }
}

void Unpacking::note_call(const Node& call, std::span<const oy_value> arguments,
                          std::span<const oy_value> results) {
  const auto found = packings_.find(&call);
  if (found == packings_.end()) return;
  if (arguments[0].tag != OY_TAG_TENSOR) {
    fail(OY_KERNEL_FAILED, "the weight that it packs could not be computed.");
  }
  const Tensor original = Tensor::share(arguments[0].as_tensor);
  Packing& packing = found->second;
  packing.sizes.assign(original.sizes().begin(), original.sizes().end());
  if (!results.empty()) packing.blocks = blocks_of(packing.blocks_op, results[0], original);
  if (!packing.blocks.defined()) packing.original = original;
}

std::vector<Weight> Unpacking::finish(Graph& graph) {
  std::vector<Weight> constants;
  for (const auto& [packer, packing] : packings_) {
    for (const auto& [replaced, value, is_transposed] : packing.readers) {
      const std::string name = graph.values[value].name;
      if (packing.original.defined()) {
        constants.push_back(
            {name, value, is_transposed ? transpose_of(packing.original) : packing.original});
        continue;
      }
      const ValueId blocks =
          add_value(graph, {.name = name + "_blocks", .dtype = packing.blocks.dtype()});
      constants.push_back({name + "_blocks", blocks, packing.blocks});
      CallChain chain(graph, blocks, value);
      std::vector<int64_t> shape = packing.sizes;
      shape[0] = -1;
      const oy_value list = oy_value_ints(shape.data(), static_cast<uint32_t>(shape.size()));
      chain.add("aten::reshape", {{"shape", Operand::of(list)}});
      chain.add("aten::slice.Tensor", {{"end", Operand::of(oy_value_int(packing.sizes[0]))}});
      if (is_transposed) chain.add("aten::t");
      std::move(chain).put_before(*replaced);
    }
  }
  return constants;
}

}  // namespace opyard::core::graph
