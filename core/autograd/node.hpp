// The graph that calls record: each tensor that requires grad points to the node that made it.
#pragma once

#include <opyard/plugin.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <opyard/abstract.hpp>
#include <span>
#include <utility>
#include <vector>

#include "core/tensor/tensor.hpp"

namespace opyard::core {

class GradientMath;
class Node;
class Runtime;

// Takes null too. It frees a graph of any depth without recursion.
void release_node(Node* node) noexcept;

// One output of a node, which it keeps alive. With no node, it leads nowhere.
class Edge {
 public:
  Edge() noexcept = default;
  Edge(Node* node, uint32_t output) noexcept;
  Edge(const Edge& other) noexcept : Edge(other.node_, other.output_) {}
  Edge(Edge&& other) noexcept : node_(other.release()), output_(other.output_) {}
  Edge& operator=(Edge other) noexcept {
    std::swap(node_, other.node_);
    output_ = other.output_;
    return *this;
  }
  ~Edge() { release_node(node_); }

  Node* node() const noexcept { return node_; }
  uint32_t output() const noexcept { return output_; }
  Node* release() noexcept { return std::exchange(node_, nullptr); }

 private:
  Node* node_ = nullptr;
  uint32_t output_ = 0;
};

// What a tensor's gradient must look like.
struct Shape {
  explicit Shape(const oy_tensor* tensor);

  std::vector<SymInt> sizes;
  DType dtype;
  Device device;
  std::optional<FakeMode> fake_mode;
};

// One node's turn in a backward pass.
struct Step {
  GradientMath& math;
  std::span<Tensor> incoming;       // for each output; not defined where none came
  std::span<const uint8_t> needed;  // for each edge
  std::span<Tensor> outgoing;       // for each edge, in the shape of what it leads to
};

// Only its references and what it has saved change once a tensor points to it.
class Node : public History {
 public:
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  void release() noexcept final { release_node(this); }
  virtual void run(const Step& /*step*/) {}
  virtual void free_saved_tensors() {}

  bool is_leaf() const noexcept { return op == nullptr; }

  std::shared_ptr<Runtime> runtime;  // null for a leaf, which may serve several
  const oy_operator* op = nullptr;
  std::vector<Edge> edges;
  std::vector<Shape> outputs;

 private:
  friend Edge;
  friend void release_node(Node* node) noexcept;

  std::atomic<uint32_t> references_{0};
  Node* next_dead_ = nullptr;
};

// Null if the tensor has no history.
inline Node* node_of(const oy_tensor* tensor) {
  return static_cast<Node*>(TensorObject::from(tensor).history);
}

inline const Shape& shape_at(const Edge& edge) { return edge.node()->outputs[edge.output()]; }

// Where the tensor's gradient goes; nowhere unless it requires grad.
Edge history_of(const oy_tensor* tensor);

// A leaf that no longer requires grad keeps its node, and with it what it has collected.
void set_history(oy_tensor* tensor, Edge history, bool requires_grad = true) noexcept;

// The same elements in a tensor of its own, without a history.
Tensor detach(const oy_tensor* tensor);

}  // namespace opyard::core
