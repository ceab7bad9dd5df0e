#include "core/autograd/leaf.hpp"

#include <algorithm>

#include "core/autograd/gradient_math.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

Leaf* find_leaf(const oy_tensor* tensor) {
  Node* node = node_of(tensor);
  return node != nullptr && node->is_leaf() ? static_cast<Leaf*>(node) : nullptr;
}

Leaf& make_leaf(oy_tensor* tensor) {
  Shape shape(tensor);
  if (!is_floating(shape.dtype)) {
    fail(OY_TYPE_MISMATCH,
         "only a floating-point tensor can have a gradient, and this one is {}. Convert it with "
         "aten::to.",
         to_string(shape.dtype));
  }
  Leaf* leaf = find_leaf(tensor);
  // While it did not require grad, it may have been resized.
  if (leaf != nullptr &&
      std::ranges::equal(leaf->outputs[0].sizes, shape.sizes, {}, &SymInt::get, &SymInt::get)) {
    return *leaf;
  }
  leaf = new Leaf;
  Edge edge(leaf, 0);
  leaf->outputs.push_back(std::move(shape));
  set_history(tensor, std::move(edge), false);
  return *leaf;
}

}  // namespace

Tensor Leaf::gradient() const {
  const std::lock_guard lock(mutex_);
  return gradient_;
}

void Leaf::set_gradient(Tensor gradient) {
  const std::lock_guard lock(mutex_);
  std::swap(gradient_, gradient);
}

bool Leaf::replace_gradient(const Tensor& expected, Tensor gradient) {
  const std::lock_guard lock(mutex_);
  if (gradient_.get() != expected.get()) return false;
  std::swap(gradient_, gradient);
  return true;
}

const char* made_by(const oy_tensor* tensor) noexcept {
  const Node* node = tensor != nullptr ? node_of(tensor) : nullptr;
  return node != nullptr && !node->is_leaf() ? node->op->name : nullptr;
}

void set_requires_grad(oy_tensor* tensor, bool wanted) {
  auto& object = *static_cast<TensorObject*>(tensor);
  if (!wanted) object.hides_history = false;
  if (wanted == requires_grad(tensor)) return;
  if (object.is_saved) {
    fail(OY_GRADIENT_FAILED,
         "a saved tensor cannot require grad, since each pass gets the same one. Detach it first.");
  }
  if (const char* op = made_by(tensor)) {
    fail(OY_GRADIENT_FAILED,
         "only a leaf can stop requiring grad, and this tensor is a result of {}. aten::detach "
         "gives one without its history.",
         op);
  }
  Leaf& leaf = make_leaf(tensor);
  leaf.collects = wanted;
  set_history(tensor, Edge(&leaf, 0), wanted);
}

Tensor get_grad(const oy_tensor* tensor) {
  const Leaf* leaf = tensor != nullptr ? find_leaf(tensor) : nullptr;
  return leaf != nullptr ? leaf->gradient() : Tensor();
}

void set_grad(oy_tensor* tensor, oy_tensor* gradient) {
  if (gradient == nullptr) {
    if (Leaf* leaf = find_leaf(tensor)) leaf->set_gradient({});
    return;
  }
  if (const char* op = made_by(tensor)) {
    fail(OY_GRADIENT_FAILED, "only a leaf keeps a gradient, and this tensor is a result of {}.",
         op);
  }
  const Shape shape(tensor);
  const Tensor given = detach(gradient);
  if (const auto problem = GradientMath::misfit(given, shape, false)) {
    fail(OY_INVALID_ARGUMENT, "the gradient {}.", *problem);
  }
  if (given.dtype() != shape.dtype || given.device() != shape.device) {
    fail(OY_TYPE_MISMATCH, "the gradient is {} on {}, but its tensor is {} on {}.",
         to_string(given.dtype()), to_string(&kHost, given.device()), to_string(shape.dtype),
         to_string(&kHost, shape.device));
  }
  if (gradient->fake_mode != tensor->fake_mode) {
    fail(OY_INVALID_ARGUMENT, "a tensor and its gradient are both real, or fake in one mode.");
  }
  make_leaf(tensor).set_gradient(given);
}

}  // namespace opyard::core
