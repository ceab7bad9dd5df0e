// Divides a program between an added device and the CPU. A value keeps its number on the device,
// and has a twin for the host.
#include <algorithm>
#include <map>

#include "program/passes/host_nodes.hpp"
#include "program/passes/index_arithmetic.hpp"
#include "program/passes/layouts.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

constexpr const char* kUpload = "aten::_to_copy";

class Placer {
 public:
  Placer(Catalog& catalog, Program& program)
      : catalog_(catalog),
        program_(program),
        graph_(program.graph),
        can_be_on_host_(graph_.values.size()),
        is_wanted_on_device_(graph_.values.size()) {}

  void run() {
    const Aliases aliases(catalog_, program_);
    mark_constants(aliases);
    place_body(choose_host_nodes(catalog_, program_, aliases, can_be_on_host_));
    place_constants();
    std::vector<Weight>& weights = program_.weights;
    for (size_t i = weights.size(); i-- > 0;) {
      if (!twins_.contains(weights[i].value)) continue;
      Weight twin = weights[i];
      twin.value = twins_.at(twin.value);
      weights.push_back(std::move(twin));
    }
  }

 private:
  void mark_constants(const Aliases& aliases) {
    const std::vector<bool> is_read_raw = find_read_raw(graph_, aliases);
    for (const Weight& weight : program_.weights) {
      can_be_on_host_[weight.value] = !aliases.may_change[weight.value];
    }
    // What prepares a weight for a fusion is the device's own work.
    for (const Node& call : program_.constants.nodes) {
      bool can = !call.may_decline && catalog_.cpu_serves(graph_, call);
      for_each_use(call, [&](ValueId value) { can &= can_be_on_host_[value]; });
      for_each_result(call, [&](ValueId value) { can &= !is_read_raw[value]; });
      for_each_result(call, [&](ValueId value) { can_be_on_host_[value] = can; });
    }
  }

  ValueId twin_of(ValueId value) {
    if (graph_.values[value].tag != OY_TAG_TENSOR) return value;
    const auto [twin, is_new] = twins_.try_emplace(value, graph_.values.size());
    if (is_new) {
      ValueInfo info = graph_.values[value];
      info.name += "_on_host";
      info.is_on_host = true;
      graph_.values.push_back(std::move(info));
    }
    return twin->second;
  }

  Node on_host(Node call) {
    const Substitution twin = [&](ValueId value) { return Operand::of(twin_of(value)); };
    substitute(call, twin);
    for (Operand& result : call.results) substitute(result, twin);
    for (ValueId& value : call.to_reorder) value = twin_of(value);
    for (Argument& argument : call.arguments) {
      Operand& operand = argument.operand;
      if (operand.constant == nullptr || operand.constant->get().tag != OY_TAG_DEVICE) continue;
      operand = Operand::of(oy_value_device(to_c(Device::cpu())));
    }
    call.runs_on_host = true;
    return call;
  }

  void want_on_device(const Node& node) {
    for_each_use(node, [&](ValueId value) { is_wanted_on_device_[value] = true; });
  }

  void upload_if_wanted(ValueId value, std::vector<Node>& nodes) {
    if (!is_wanted_on_device_[value] || graph_.values[value].tag != OY_TAG_TENSOR) return;
    const ValueId twin = twin_of(value);
    Node& upload = nodes.emplace_back(
        Node{.name = graph_.values[value].name,
             .op = kUpload,
             .arguments = {{"self", Operand::of(twin)},
                           {"device", Operand::of(oy_value_device(to_c(catalog_.device)))}},
             .results = {Operand::of(value)},
             .uploads = true});
    catalog_.normalize(graph_, upload);
  }

  void place_body(const std::vector<bool>& runs_on_host) {
    std::vector<Node>& nodes = graph_.body.nodes;
    for (const Operand& output : graph_.body.outputs) {
      for_each_value(output, [&](ValueId value) { is_wanted_on_device_[value] = true; });
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (!runs_on_host[i]) want_on_device(nodes[i]);
    }
    std::vector<Node> placed;
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (!runs_on_host[i]) {
        placed.push_back(std::move(nodes[i]));
        continue;
      }
      placed.push_back(on_host(nodes[i]));
      for_each_result(nodes[i], [&](ValueId value) { upload_if_wanted(value, placed); });
    }
    nodes.clear();
    for (Input& input : program_.inputs) {
      const ValueId value = input.operand.value;
      if (input.operand.kind != Operand::Kind::Computed || !twins_.contains(value)) continue;
      input.operand = Operand::of(twins_.at(value));
      graph_.values[input.operand.value].name = graph_.values[value].name;
      graph_.values[value].name += "_on_device";
      upload_if_wanted(value, nodes);
    }
    std::ranges::move(placed, std::back_inserter(nodes));
  }

  // From the last, so that each node knows where its results are wanted. A view is made on each
  // side that wants it, so weights that share memory still do, and need not stay on the host.
  void place_constants() {
    std::vector<Node>& nodes = program_.constants.nodes;
    std::vector<Node> reversed;
    for (size_t i = nodes.size(); i-- > 0;) {
      const Node& call = nodes[i];
      bool can_move = true;
      bool on_device = false;
      bool has_twin = false;
      for_each_result(call, [&](ValueId value) {
        can_move &= can_be_on_host_[value];
        on_device |= is_wanted_on_device_[value];
        has_twin |= twins_.contains(value);
      });
      const bool is_uploaded = on_device && can_move && !is_view(catalog_, graph_, call);
      if (is_uploaded) {
        for_each_result(call, [&](ValueId value) { upload_if_wanted(value, reversed); });
      } else if (on_device || !can_move) {
        want_on_device(reversed.emplace_back(call));
      }
      if (is_uploaded || has_twin) reversed.push_back(on_host(call));
    }
    nodes.assign(std::move_iterator(reversed.rbegin()), std::move_iterator(reversed.rend()));
  }

  Catalog& catalog_;
  Program& program_;
  Graph& graph_;
  std::vector<bool> can_be_on_host_;  // of weights and constants
  std::vector<bool> is_wanted_on_device_;
  std::map<ValueId, ValueId> twins_;
};

}  // namespace

void place_on_host(Catalog& catalog, Program& program) {
  if (catalog.find(kUpload) != nullptr) Placer(catalog, program).run();
}

}  // namespace opyard::core::graph
