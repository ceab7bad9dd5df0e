// Rewrites the calls that would need indices or masks on a device only as a matter of form.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "program/model/example_strides.hpp"
#include "program/passes/aliases.hpp"
#include "program/passes/index_arithmetic.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

constexpr auto kPromoting = std::to_array<std::string_view>(
    {"aten::add.Tensor", "aten::sub.Tensor", "aten::mul.Tensor", "aten::div.Tensor"});

class DTypeSparer {
 public:
  DTypeSparer(Catalog& catalog, Program& program)
      : catalog_(catalog),
        graph_(program.graph),
        is_used_(find_used(graph_)),
        may_change_(Aliases(catalog, program).may_change) {}

  void run(Block& block) {
    std::map<std::pair<ValueId, DType>, ValueId> additive_masks;
    std::vector<Node> nodes;
    for (Node& node : block.nodes) {
      for (Block& branch : node.branches) run(branch);
      if (node.op == "aten::max_pool2d_with_indices") drop_indices(node);
      if (node.op == "aten::scaled_dot_product_attention" && !catalog_.device_has(DType::Bool)) {
        make_mask_additive(node, additive_masks, nodes);
      }
      if (std::ranges::count(kPromoting, node.op) > 0) cast_operands(node, nodes);
      nodes.push_back(std::move(node));
    }
    block.nodes = std::move(nodes);
  }

 private:
  void drop_indices(Node& call) const {
    constexpr const char* kPlain = "aten::max_pool2d";
    if (call.results.size() != 2 || catalog_.find(kPlain) == nullptr) return;
    const Operand& indices = call.results[1];
    if (indices.kind == Operand::Kind::Computed && is_used_[indices.value]) return;
    const bool is_served = catalog_.device_has(DType::Int64) &&
                           catalog_.server(call.op, graph_, call).service == Service::Native;
    if (is_served || catalog_.server(kPlain, graph_, call).service == Service::Composite) return;
    call.op = kPlain;
    call.results.pop_back();
  }

  ValueId add_call(const char* op, std::vector<Argument> arguments, const ValueInfo& result,
                   std::vector<Node>& nodes) {
    const auto value = static_cast<ValueId>(graph_.values.size());
    graph_.values.push_back(result);
    catalog_.normalize(graph_, nodes.emplace_back(Node{.name = result.name,
                                                       .op = op,
                                                       .arguments = std::move(arguments),
                                                       .results = {Operand::of(value)}}));
    return value;
  }

  // As a call of its own, the promotion in `x * mask` can stay on the host.
  void cast_operands(Node& call, std::vector<Node>& nodes) {
    if (call.results.size() != 1 || call.results[0].kind != Operand::Kind::Computed) return;
    const DType promoted = graph_.values[call.results[0].value].dtype;
    if (!is_floating(promoted) || !catalog_.device_has(promoted)) return;
    for (Argument& argument : std::span(call.arguments).first(2)) {
      if (argument.operand.kind != Operand::Kind::Computed) continue;
      ValueInfo info = graph_.values[argument.operand.value];
      // A copy of one that is not dense would have other strides, and so might the result.
      if (!is_index_or_mask(info) || catalog_.device_has(info.dtype) || !info.example ||
          !is_dense(*info.example)) {
        continue;
      }
      info.name += "_promoted";
      info.dtype = promoted;
      info.example->storage_offset = 0;
      argument.operand = Operand::of(add_call(
          "aten::_to_copy",
          {{"self", argument.operand}, {"dtype", Operand::of(oy_value_dtype(to_c(promoted)))}},
          info, nodes));
    }
  }

  // A mask that nothing writes to is converted once, for all layers.
  void make_mask_additive(Node& call, std::map<std::pair<ValueId, DType>, ValueId>& known,
                          std::vector<Node>& nodes) {
    const Operand& query = call.arguments.at(0).operand;
    Operand& mask = call.arguments.at(3).operand;
    if (mask.kind != Operand::Kind::Computed || query.kind != Operand::Kind::Computed) return;
    ValueInfo info = graph_.values[mask.value];
    if (info.dtype != DType::Bool || !info.example) return;
    info.dtype = graph_.values[query.value].dtype;
    const auto [additive, is_new] = known.try_emplace({mask.value, info.dtype});
    if (is_new || may_change_[mask.value]) {
      std::vector<size_t> order(info.example->sizes.size());
      std::iota(order.begin(), order.end(), 0);
      info.example->strides = strides_in_order(order, info.example->sizes);
      info.example->storage_offset = 0;
      info.name += "_hidden";
      const ValueId hidden =
          add_call("aten::full_like",
                   {{"self", mask},
                    {"fill_value", Operand::of(oy_value_float(-HUGE_VAL))},
                    {"dtype", Operand::of(oy_value_dtype(to_c(info.dtype)))},
                    {"memory_format",
                     Operand::of(oy_value_tagged(OY_TAG_MEMORY_FORMAT, OY_FORMAT_CONTIGUOUS))}},
                   info, nodes);
      info.name = graph_.values[mask.value].name + "_additive";
      additive->second = add_call(
          "aten::masked_fill.Scalar",
          {{"self", Operand::of(hidden)}, {"mask", mask}, {"value", Operand::of(oy_value_int(0))}},
          info, nodes);
    }
    mask = Operand::of(additive->second);
  }

  Catalog& catalog_;
  Graph& graph_;
  const std::vector<bool> is_used_;
  const std::vector<bool> may_change_;
};

}  // namespace

void spare_dtypes(Catalog& catalog, Program& program) {
  DTypeSparer(catalog, program).run(program.graph.body);
}

}  // namespace opyard::core::graph
