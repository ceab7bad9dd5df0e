#include "core/autograd/engine.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "core/autograd/gradient_math.hpp"
#include "core/autograd/leaf.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

struct Task {
  bool is_target = false;  // the caller wants the gradients that reach it
  bool runs = false;       // a target lies behind it
  std::vector<Tensor> incoming;
  GradientMath* math = nullptr;  // of a node that gave it a gradient

  bool is_needed() const { return is_target || runs; }
};

std::string output_name(const oy_backward_pass& pass, size_t index) {
  return pass.output_count == 1 ? "the output" : fmt::format("output {}", index);
}

void check_options(const oy_backward_pass& pass) {
  require_known(pass.flags, OY_PASS_CREATE_GRAPH, "oy_backward_pass.flags");
  if ((pass.flags & OY_PASS_CREATE_GRAPH) != 0) {
    fail(OY_NOT_IMPLEMENTED,
         "second derivatives are not supported: a backward pass records no graph of its own. Leave "
         "create_graph off.");
  }
  if (pass.output_count == 0) {
    fail(OY_INVALID_ARGUMENT, "a backward pass needs an output to start from.");
  }
  required(pass.outputs, "oy_backward_pass.outputs");
}

class Pass {
 public:
  // `is_target` picks the nodes whose gradients are kept.
  template <class IsTarget>
  Pass(oy_runtime* runtime, const oy_backward_pass& pass, const IsTarget& is_target)
      : retains_((pass.flags & OY_PASS_RETAIN_GRAPH) != 0) {
    check_options(pass);
    for (size_t i = 0; i < pass.output_count; ++i) {
      roots_.push_back(history_of(required(pass.outputs[i], output_name(pass, i))));
      const Node* node = roots_.back().node();
      if (node == nullptr) {
        fail(OY_GRADIENT_FAILED,
             "{} does not require grad, so there is nothing to differentiate. Make its inputs "
             "require grad first, and compute it outside no-grad and inference mode. A gradient "
             "never does: there are no second derivatives.",
             output_name(pass, i));
      }
      if (runtime == nullptr) runtime = node->runtime.get();
    }
    for (const Edge& root : roots_) sort_from(root.node(), is_target);
    for (size_t i = 0; i < roots_.size(); ++i) seed(runtime, pass, i);
  }

  void run() {
    std::ranges::reverse(order_);
    for (Node* node : order_) {
      Task& task = tasks_.at(node);
      if (task.runs) run_node(*node, task);
    }
  }

  // Null if the outputs do not depend on the node.
  Task* find(Node* node) {
    const auto found = tasks_.find(node);
    return found != tasks_.end() ? &found->second : nullptr;
  }

  const std::vector<Node*>& nodes() const { return order_; }

 private:
  // Depth first, on a stack of its own. A node enters `order_` after all that it leads to.
  template <class IsTarget>
  void sort_from(Node* root, const IsTarget& is_target) {
    struct Visit {
      Node* node;
      size_t next_edge;
    };
    std::vector<Visit> path;
    const auto visit = [&](Node* node) {
      if (node != nullptr && tasks_.try_emplace(node).second) path.push_back({node, 0});
    };
    for (visit(root); !path.empty();) {
      Node* node = path.back().node;
      if (path.back().next_edge < node->edges.size()) {
        visit(node->edges[path.back().next_edge++].node());
        continue;
      }
      if (!node->is_leaf() && node->runtime->is_closed()) {
        fail(OY_GRADIENT_FAILED, "cannot differentiate {}: the runtime that ran it was closed.",
             node->op->name);
      }
      Task& task = tasks_.at(node);
      task.is_target = is_target(*node);
      task.runs = std::ranges::any_of(node->edges, [&](const Edge& edge) { return needs(edge); });
      order_.push_back(node);
      path.pop_back();
    }
  }

  bool needs(const Edge& edge) const {
    return edge.node() != nullptr && tasks_.at(edge.node()).is_needed();
  }

  GradientMath& math_in(oy_runtime* runtime) {
    if (runtime == nullptr) {
      fail(OY_INVALID_ARGUMENT,
           "the outputs are leaves, which belong to no runtime. Give the backward pass one.");
    }
    return maths_.try_emplace(runtime, runtime).first->second;
  }

  void seed(oy_runtime* runtime, const oy_backward_pass& pass, size_t index) {
    const Edge& root = roots_[index];
    const Shape& shape = shape_at(root);
    GradientMath& math = math_in(root.node()->is_leaf() ? runtime : root.node()->runtime.get());
    const Tensor given = Tensor::share(pass.gradients != nullptr ? pass.gradients[index] : nullptr);
    if (given.defined()) {
      if (const auto problem = GradientMath::misfit(given, shape, false)) {
        fail(OY_GRADIENT_FAILED, "the gradient for {} {}.", output_name(pass, index), *problem);
      }
      return deliver(root, math.fitted(given, shape), math);
    }
    if (!std::ranges::all_of(shape.sizes, [](SymInt size) { return known_equal(size, 1); })) {
      fail(OY_GRADIENT_FAILED,
           "{} has shape {}, and only one with a single element can start a backward pass by "
           "itself. Sum it, or give its gradient.",
           output_name(pass, index), to_string(shape.sizes));
    }
    deliver(root, math.filled(shape, 1), math);
  }

  void deliver(const Edge& edge, Tensor gradient, GradientMath& math) {
    Task& task = tasks_.at(edge.node());
    task.math = &math;
    task.incoming.resize(edge.node()->outputs.size());
    Tensor& sum = task.incoming[edge.output()];
    sum = sum.defined() ? math.add(sum, gradient) : std::move(gradient);
  }

  void run_node(Node& node, Task& task) {
    // Fake gradients through a real graph must leave it as it is.
    const auto is_fake = [](const Tensor& gradient) {
      return gradient.defined() && gradient.is_fake();
    };
    const bool is_rehearsal =
        std::ranges::any_of(task.incoming, is_fake) && !node.outputs[0].fake_mode;
    if (!task.incoming.empty()) {
      std::vector<Tensor> incoming = task.is_target ? task.incoming : std::move(task.incoming);
      needed_.clear();
      for (const Edge& edge : node.edges) needed_.push_back(needs(edge) ? 1 : 0);
      outgoing_.assign(node.edges.size(), Tensor());
      GradientMath& math = math_in(node.runtime.get());
      node.run({math, incoming, needed_, outgoing_});
      for (size_t i = 0; i < outgoing_.size(); ++i) {
        if (needed_[i] == 0 || !outgoing_[i].defined()) continue;
        deliver(node.edges[i], std::move(outgoing_[i]), math);
      }
    }
    if (!retains_ && !is_rehearsal) node.free_saved_tensors();
  }

  bool retains_;
  std::vector<Edge> roots_;  // they keep every node alive, and with those their runtimes
  std::map<oy_runtime*, GradientMath> maths_;
  std::unordered_map<Node*, Task> tasks_;
  std::vector<Node*> order_;
  std::vector<uint8_t> needed_;
  std::vector<Tensor> outgoing_;
};

// A leaf's next gradient, which is worked out before any leaf changes.
class Accumulation {
 public:
  Accumulation(Leaf& leaf, Task& task) : leaf_(leaf), math_(*task.math) {
    share_ = std::move(task.incoming[0]);
    if (share_.is_fake() && !leaf.outputs[0].fake_mode) {
      fail(OY_GRADIENT_FAILED,
           "a real tensor cannot collect a fake gradient. Use grad(), or make the leaf fake.");
    }
    prepare();
  }

  void commit() {
    while (!leaf_.replace_gradient(before_, after_)) prepare();
  }

 private:
  void prepare() {
    before_ = leaf_.gradient();
    if (!before_.defined()) share_ = math_.owned(std::move(share_));
    after_ = before_.defined() ? math_.add(before_, share_) : share_;
  }

  Leaf& leaf_;
  GradientMath& math_;
  Tensor share_;
  Tensor before_;
  Tensor after_;
};

}  // namespace

void backward(oy_runtime* runtime, const oy_backward_pass& pass) {
  Pass all(runtime, pass,
           [](Node& node) { return node.is_leaf() && static_cast<Leaf&>(node).collects; });
  all.run();
  std::vector<Accumulation> accumulations;
  for (Node* node : all.nodes()) {
    Task& task = *all.find(node);
    if (!task.is_target || task.incoming.empty()) continue;
    accumulations.emplace_back(*static_cast<Leaf*>(node), task);
  }
  for (Accumulation& accumulation : accumulations) accumulation.commit();
}

std::vector<Tensor> grad(oy_runtime* runtime, const oy_backward_pass& pass,
                         std::span<oy_tensor* const> inputs) {
  std::vector<Edge> wanted;
  std::unordered_set<const Node*> targets;
  for (const oy_tensor* input : inputs) {
    wanted.push_back(history_of(required(input, "each input")));
    if (wanted.back().node() == nullptr) {
      fail(OY_GRADIENT_FAILED,
           "input {} does not require grad. Make it do so before computing the outputs.",
           wanted.size() - 1);
    }
    targets.insert(wanted.back().node());
  }
  Pass some(runtime, pass, [&](const Node& node) { return targets.contains(&node); });
  some.run();

  std::vector<Tensor> gradients;
  for (const Edge& edge : wanted) {
    const Task* task = some.find(edge.node());
    Tensor gradient;
    if (task != nullptr && !task->incoming.empty()) gradient = task->incoming[edge.output()];
    if (!gradient.defined() && (pass.flags & OY_PASS_ALLOW_UNUSED) == 0) {
      fail(OY_GRADIENT_FAILED,
           "no gradient reaches input {}. If the outputs need not depend on it, set allow_unused.",
           gradients.size());
    }
    const bool has_history = gradient.defined() && gradient.requires_grad();
    gradients.push_back(has_history ? detach(gradient.get()) : gradient);
  }
  return gradients;
}

}  // namespace opyard::core
