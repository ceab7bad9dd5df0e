// The tensors that gradients are collected for.
#pragma once

#include <mutex>

#include "core/autograd/node.hpp"
#include "core/support/forks.hpp"

namespace opyard::core {

class Leaf : public Node {
 public:
  Tensor gradient() const;
  void set_gradient(Tensor gradient);
  // Fails, and changes nothing, if another thread has replaced `expected` meanwhile.
  bool replace_gradient(const Tensor& expected, Tensor gradient);

  std::atomic<bool> collects{false};

 private:
  mutable Mutex mutex_;  // never held while a kernel or a destructor runs
  Tensor gradient_;
};

// The entries of oy_autograd_api of the same names.
void set_requires_grad(oy_tensor* tensor, bool wanted);
const char* made_by(const oy_tensor* tensor) noexcept;
Tensor get_grad(const oy_tensor* tensor);
void set_grad(oy_tensor* tensor, oy_tensor* gradient);

}  // namespace opyard::core
