// Gradients in C++: the header-only API over <opyard/autograd.h>.
//
//   const Tensor w = require_grad(runtime.op("aten::ones")(Sizes{3}));
//   backward(sum(mul(w, w)));
//   const Tensor slope = grad_of(w);
#pragma once

#include <opyard/autograd.h>

#include <opyard/plugin.hpp>
#include <string_view>
#include <vector>

namespace opyard {

// Makes a floating-point tensor a leaf that collects gradients, and returns it.
inline Tensor require_grad(Tensor tensor, bool requires_grad = true) {
  check(tensor.host()->autograd->set_requires_grad(unnoted_handle(tensor), requires_grad ? 1 : 0));
  return tensor;
}

// What a leaf has collected. It is not defined() before the first backward pass.
inline Tensor grad_of(const Tensor& leaf) {
  return Tensor::adopt(leaf.host()->autograd->get_grad(unnoted_handle(leaf)));
}

// With no `gradient`, it clears what the leaf has collected.
inline void set_grad(const Tensor& leaf, const Tensor& gradient = {}) {
  check(leaf.host()->autograd->set_grad(unnoted_handle(leaf), gradient.get()));
}

// The operator whose result this is; empty for a leaf, and for a tensor that does not require grad.
inline std::string_view made_by(const Tensor& tensor) {
  const char* name = tensor.host()->autograd->made_by(unnoted_handle(tensor));
  return name != nullptr ? name : "";
}

struct PassOptions {
  std::vector<Tensor> gradients{};  // one for each output; none if each has a single element
  bool retain_graph = false;
  bool allow_unused = false;      // grad() then gives a tensor that is not defined()
  bool create_graph = false;      // an error: there are no second derivatives
  oy_runtime* runtime = nullptr;  // needed only if every output is a leaf
};

namespace detail {

inline std::vector<oy_tensor*> handles_of(const std::vector<Tensor>& tensors) {
  std::vector<oy_tensor*> handles(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) handles[i] = unnoted_handle(tensors[i]);
  return handles;
}

template <class Run>
void run_pass(const std::vector<Tensor>& outputs, const PassOptions& options, const Run& run) {
  if (outputs.empty() || !outputs[0].defined()) {
    throw Error(OY_INVALID_ARGUMENT, "a backward pass needs an output to start from");
  }
  if (!options.gradients.empty() && options.gradients.size() != outputs.size()) {
    throw Error(OY_INVALID_ARGUMENT, "give one gradient for each output, or none");
  }
  const std::vector<oy_tensor*> roots = handles_of(outputs);
  const std::vector<oy_tensor*> seeds = handles_of(options.gradients);
  oy_backward_pass pass{sizeof pass, roots.data(), seeds.empty() ? nullptr : seeds.data(),
                        roots.size(), 0};
  if (options.retain_graph) pass.flags |= OY_PASS_RETAIN_GRAPH;
  if (options.allow_unused) pass.flags |= OY_PASS_ALLOW_UNUSED;
  if (options.create_graph) pass.flags |= OY_PASS_CREATE_GRAPH;
  check(run(*outputs[0].host()->autograd, pass));
}

}  // namespace detail

// Adds to the gradient of every leaf that the outputs depend on.
inline void backward(const std::vector<Tensor>& outputs, const PassOptions& options = {}) {
  detail::run_pass(outputs, options,
                   [&](const oy_autograd_api& autograd, const oy_backward_pass& pass) {
                     return autograd.backward(options.runtime, &pass);
                   });
}

inline void backward(const Tensor& output, const PassOptions& options = {}) {
  backward(std::vector{output}, options);
}

// The gradient for each input, leaf or not. The leaves collect nothing.
inline std::vector<Tensor> grad(const std::vector<Tensor>& outputs,
                                const std::vector<Tensor>& inputs,
                                const PassOptions& options = {}) {
  const std::vector<oy_tensor*> wanted = detail::handles_of(inputs);
  std::vector<oy_tensor*> made(inputs.size());
  std::vector<Tensor> gradients(inputs.size());
  detail::run_pass(
      outputs, options, [&](const oy_autograd_api& autograd, const oy_backward_pass& pass) {
        return autograd.grad(options.runtime, &pass, wanted.data(), wanted.size(), made.data());
      });
  for (size_t i = 0; i < made.size(); ++i) gradients[i] = Tensor::adopt(made[i]);
  return gradients;
}

// Sets this thread's mode until it goes out of scope. Inside inference mode it changes nothing.
template <oy_grad_mode kMode>
class [[nodiscard]] GradGuard {
 public:
  explicit GradGuard(const RuntimeRef& runtime) : runtime_(runtime) {
    const oy_grad_mode mode = kMode;
    check(swap(nullptr, &before_));
    if (before_ != OY_GRAD_INFERENCE) check(swap(&mode, nullptr));
  }
  GradGuard(const GradGuard&) = delete;
  GradGuard& operator=(const GradGuard&) = delete;
  ~GradGuard() { runtime_.host()->error_free(swap(&before_, nullptr)); }

 private:
  oy_error* swap(const oy_grad_mode* after, oy_grad_mode* before) const noexcept {
    return runtime_.host()->autograd->grad_mode(runtime_.get(), after, before);
  }

  RuntimeRef runtime_;
  oy_grad_mode before_ = OY_GRAD_ENABLED;
};

using EnableGrad = GradGuard<OY_GRAD_ENABLED>;
using NoGrad = GradGuard<OY_GRAD_DISABLED>;
using InferenceMode = GradGuard<OY_GRAD_INFERENCE>;

enum class AutogradFallback : oy_autograd_fallback {
  Warn = OY_AUTOGRAD_WARN,
  Nothing = OY_AUTOGRAD_NOTHING,
  Error = OY_AUTOGRAD_ERROR,
};

inline AutogradFallback autograd_fallback(const RuntimeRef& runtime) {
  oy_autograd_fallback mode = OY_AUTOGRAD_WARN;
  check(runtime.host()->autograd->fallback_mode(runtime.get(), nullptr, &mode));
  return AutogradFallback{mode};
}

inline void set_autograd_fallback(const RuntimeRef& runtime, AutogradFallback mode) {
  const auto after = static_cast<oy_autograd_fallback>(mode);
  check(runtime.host()->autograd->fallback_mode(runtime.get(), &after, nullptr));
}

}  // namespace opyard
