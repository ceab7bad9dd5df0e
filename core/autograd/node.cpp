#include "core/autograd/node.hpp"

#include "core/device/memory.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

Edge::Edge(Node* node, uint32_t output) noexcept : node_(node), output_(output) {
  if (node != nullptr) node->references_.fetch_add(1, std::memory_order_relaxed);
}

// Saved tensors have no history, so edges are the only way from one node to another.
void release_node(Node* node) noexcept {
  Node* dead = nullptr;
  const auto drop = [&](Node* each) {
    if (each == nullptr || each->references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    each->next_dead_ = std::exchange(dead, each);
  };
  drop(node);
  while (dead != nullptr) {
    const std::unique_ptr<Node> next(std::exchange(dead, dead->next_dead_));
    for (Edge& edge : next->edges) drop(edge.release());
  }
}

Shape::Shape(const oy_tensor* tensor)
    : dtype(from_c(tensor->dtype)), device(from_c(tensor->device)) {
  const SymIntList given = detail::as_sym_ints(oy_sym_sizes(tensor), tensor->ndim);
  sizes.assign(given.begin(), given.end());
  if (tensor->fake_mode != nullptr) fake_mode.emplace(tensor->fake_mode);
}

Edge history_of(const oy_tensor* tensor) {
  const TensorObject& object = TensorObject::from(tensor);
  return requires_grad(tensor) ? Edge(node_of(tensor), object.history_output) : Edge();
}

void set_history(oy_tensor* tensor, Edge history, bool requires_grad) noexcept {
  auto& object = *static_cast<TensorObject*>(tensor);
  object.history_output = history.output();
  object.hides_history = false;
  if (History* old = std::exchange(object.history, history.release())) old->release();
  object.flags &= ~uint32_t{OY_TENSOR_REQUIRES_GRAD};
  object.traits &= ~bit(kAutogradSlot);
  if (!requires_grad) return;
  object.flags |= OY_TENSOR_REQUIRES_GRAD;
  object.traits |= bit(kAutogradSlot);
}

Tensor detach(const oy_tensor* tensor) {
  if (tensor->layout != nullptr) return to_strided(tensor);
  oy_tensor* view = view_tensor(tensor, spec_of(tensor));
  static_cast<TensorObject*>(view)->hides_history = false;
  return Tensor::adopt(view);
}

}  // namespace opyard::core
