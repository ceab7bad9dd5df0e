#include "program/passes/host_nodes.hpp"

#include <algorithm>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/edmonds_karp_max_flow.hpp>
#include <map>

#include "program/passes/index_arithmetic.hpp"
#include "program/passes/layouts.hpp"

namespace opyard::core::graph {
namespace {

// A flow network. Its least cut has the host on the side of the source.
class Network {
 public:
  static constexpr size_t kHost = 0;
  static constexpr size_t kDevice = 1;
  static constexpr int64_t kUncut = int64_t{1} << 60;

  size_t add_vertex() { return boost::add_vertex(graph_); }

  void add_edge(size_t from, size_t to, int64_t capacity) {
    const Edge forward = boost::add_edge(from, to, Flow{capacity}, graph_).first;
    const Edge backward = boost::add_edge(to, from, Flow{}, graph_).first;
    graph_[forward].reverse = backward;
    graph_[backward].reverse = forward;
  }

  // Of several least cuts, the one with the least on the host.
  std::vector<bool> find_host_side() {
    std::vector<boost::default_color_type> colors(boost::num_vertices(graph_));
    std::vector<Edge> paths(colors.size());
    boost::edmonds_karp_max_flow(graph_, kHost, kDevice, boost::get(&Flow::capacity, graph_),
                                 boost::get(&Flow::residual, graph_),
                                 boost::get(&Flow::reverse, graph_), colors.data(), paths.data());
    std::vector<bool> reached;
    reached.reserve(colors.size());
    for (const auto color : colors) reached.push_back(color != boost::white_color);
    return reached;
  }

 private:
  using Edge =
      boost::adjacency_list_traits<boost::vecS, boost::vecS, boost::directedS>::edge_descriptor;
  struct Flow {
    int64_t capacity = 0;
    int64_t residual = 0;
    Edge reverse;
  };

  boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, Flow>
      graph_{2};
};

// Each upload waits for the device, so their number counts before their size.
int64_t cost_of_upload(const ValueInfo& value) {
  constexpr double kMostBytes = 1 << 30;
  auto bytes = static_cast<double>(element_size(value.dtype));
  const Example& example = value.example.value_or(Example{});
  for (size_t dim = 0; dim < example.strides.size(); ++dim) {
    if (example.strides[dim] != 0) bytes *= static_cast<double>(example.sizes[dim]);
  }
  return (int64_t{1} << 36) + static_cast<int64_t>(std::clamp(bytes, 0.0, kMostBytes));
}

class Chooser {
 public:
  Chooser(Catalog& catalog, const Program& program, const Aliases& aliases,
          std::vector<bool> can_be_on_host)
      : catalog_(catalog),
        graph_(program.graph),
        aliases_(aliases),
        is_read_raw_(find_read_raw(graph_, aliases)),
        can_be_on_host_(std::move(can_be_on_host)) {
    for (const Input& input : program.inputs) {
      for_each_value(input.operand, [&](ValueId value) {
        if (is_index_or_mask(graph_.values[value]) && can_move(value)) {
          add_result(Network::kHost, value);
        }
      });
    }
  }

  std::vector<bool> run() {
    std::vector<size_t> vertices;
    bool needs_host = false;
    for (const Node& node : graph_.body.nodes) {
      const bool may_move = may_run_on_host(node);
      const size_t vertex =
          vertices.emplace_back(may_move ? network_.add_vertex() : Network::kDevice);
      for_each_use(node, [&](ValueId value) { add_use(vertex, value); });
      if (!may_move) continue;
      for_each_result(node, [&](ValueId value) { add_result(vertex, value); });
      if (is_index_arithmetic(graph_, node) &&
          (reads_foreign_number(node) || passes_through_host(catalog_, graph_, node))) {
        network_.add_edge(Network::kHost, vertex, Network::kUncut);
        needs_host = true;
      }
    }
    std::vector<bool> chosen(vertices.size());
    if (!needs_host) return chosen;
    for (const Operand& output : graph_.body.outputs) {
      for_each_value(output, [&](ValueId value) { add_use(Network::kDevice, value); });
    }
    const std::vector<bool> host_side = network_.find_host_side();
    for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = host_side[vertices[i]];
    return chosen;
  }

 private:
  struct Result {
    size_t maker;
    size_t upload;
  };

  bool is_tensor(ValueId value) const { return graph_.values[value].tag == OY_TAG_TENSOR; }
  bool can_move(ValueId value) const { return !aliases_.written[value] && !is_read_raw_[value]; }

  // The device could only store the tensor, and hand it back.
  bool reads_foreign_number(const Node& node) const {
    const std::optional<ValueId> self = self_of(node);
    return (node.op == "aten::item" || node.op == "aten::_local_scalar_dense") && self &&
           !catalog_.device_has(graph_.values[*self].dtype);
  }

  bool may_run_on_host(const Node& node) const {
    if (node.kind != Node::Kind::Call || !node.op.starts_with("aten::") ||
        catalog_.facts(node.op).is_random()) {
      return false;
    }
    bool may = true;
    bool reads = false;
    bool makes = false;
    for_each_use(node, [&](ValueId value) {
      reads |= is_tensor(value);
      may &= !is_tensor(value) || can_be_on_host_[value];
    });
    for_each_result(node, [&](ValueId value) {
      makes |= is_tensor(value);
      may &= can_move(value);
    });
    // Embeddings that are looked up on the host cross more cheaply as their sum.
    return may &&
           (!reads || !makes || node.op == "aten::add.Tensor" ||
            is_index_arithmetic(graph_, node) || is_view(catalog_, graph_, node)) &&
           catalog_.cpu_serves(graph_, node);
  }

  void add_result(size_t maker, ValueId value) {
    if (!is_tensor(value)) return;
    can_be_on_host_[value] = true;
    const Result& result = results_[value] = {maker, network_.add_vertex()};
    network_.add_edge(maker, result.upload, cost_of_upload(graph_.values[value]));
  }

  void add_use(size_t user, ValueId value) {
    const auto found = results_.find(value);
    if (found == results_.end()) return;
    const auto [maker, upload] = found->second;
    network_.add_edge(upload, user, Network::kUncut);
    if (user != Network::kDevice && maker != Network::kHost) {
      network_.add_edge(user, maker, Network::kUncut);
    }
  }

  Catalog& catalog_;
  const Graph& graph_;
  const Aliases& aliases_;
  const std::vector<bool> is_read_raw_;
  std::vector<bool> can_be_on_host_;
  Network network_;
  std::map<ValueId, Result> results_;
};

}  // namespace

std::vector<bool> choose_host_nodes(Catalog& catalog, const Program& program,
                                    const Aliases& aliases, std::vector<bool> can_be_on_host) {
  return Chooser(catalog, program, aliases, std::move(can_be_on_host)).run();
}

}  // namespace opyard::core::graph
