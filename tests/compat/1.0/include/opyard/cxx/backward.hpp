// Turns ordinary functions into an operator's save_for_backward and backward.
#pragma once

#include <opyard/autograd.h>

#include <array>
#include <optional>
#include <opyard/plugin.hpp>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace opyard {

// A view of what a backward knows, valid until it returns. It may take this as its first parameter.
class BackwardContext {
 public:
  explicit BackwardContext(const oy_autograd_call* call) noexcept : call_(call) {}

  // The gradient of an argument that needs none may be given as None.
  bool needs_gradient(std::string_view argument) const {
    return call_->needs_gradient[index_of(argument)] != 0;
  }

  RuntimeRef runtime() const noexcept { return {call_->host, call_->op->runtime}; }
  const oy_schema& schema() const noexcept { return *call_->schema; }
  const oy_autograd_call* get() const noexcept { return call_; }

 protected:
  size_t index_of(std::string_view argument) const {
    for (size_t i = 0; i < schema().argument_count; ++i) {
      if (argument == schema().arguments[i]->name) return i;
    }
    throw Error(OY_NOT_FOUND,
                "there is no argument \"" + std::string(argument) + "\" in " + schema().text);
  }

 private:
  const oy_autograd_call* call_;
};

// The call that has just run, for its save_for_backward.
class Forward : public BackwardContext {
 public:
  Forward(const oy_autograd_call* call, const oy_value* arguments, const oy_value* results) noexcept
      : BackwardContext(call), arguments_(arguments), results_(results) {}

  // Throws for an argument that the call wrote to, whose old values are gone.
  template <class T = Tensor>
  T input(std::string_view name) const {
    const size_t index = index_of(name);
    if ((schema().arguments[index]->flags & OY_PARAMETER_WRITTEN) != 0) {
      throw Error(OY_GRADIENT_FAILED, "the call has overwritten \"" + std::string(name) +
                                          "\". output() gives its new values");
    }
    return value_as<T>(arguments_[index]);
  }

  template <class T = Tensor>
  T output(size_t index = 0) const {
    if (index >= schema().result_count) {
      throw Error(OY_OUT_OF_RANGE,
                  "there is no result " + std::to_string(index) + " in " + schema().text);
    }
    return value_as<T>(results_[index]);
  }

 private:
  const oy_value* arguments_;
  const oy_value* results_;
};

// One argument's gradient. std::nullopt, or a tensor that is not defined(), stands for None.
struct Gradient {
  Gradient(std::string name, std::nullopt_t) : name(std::move(name)), tensors(1) {}
  Gradient(std::string name, Tensor tensor) : name(std::move(name)) {
    tensors.push_back(std::move(tensor));
  }
  Gradient(std::string name, std::vector<Tensor> list)
      : name(std::move(name)), tensors(std::move(list)), is_list(true) {}

  std::string name;
  std::vector<Tensor> tensors;
  bool is_list = false;
};

// What a backward returns: `return {{"x", grad_x}, {"mask", std::nullopt}};`.
using Gradients = std::vector<Gradient>;

namespace detail {

template <class... Items>
void save_items(const oy_host* host, oy_saved* saved, const Items&... items) {
  [[maybe_unused]] Scratch scratch;
  const std::array<oy_value, sizeof...(Items)> lent = {lend(items, scratch)...};
  const oy_value list = oy_value_list(lent.data(), sizeof...(Items));
  check(host->value_copy(&list, &saved->value));
}

template <class F>
oy_error* run_save(const oy_autograd_call* call, const oy_value* arguments, const oy_value* results,
                   oy_saved* saved) noexcept {
  using Returned = std::invoke_result_t<const F&, const Forward&>;
  const F& function = *static_cast<const F*>(call->state);
  const Forward forward(call, arguments, results);
  const auto save = [&](const auto&... items) { save_items(call->host, saved, items...); };
  try {
    if constexpr (std::is_void_v<Returned>) {
      function(forward);
    } else if constexpr (std::is_same_v<Returned, typename ResultsOf<Returned>::Tuple>) {
      std::apply(save, function(forward));
    } else {
      save(function(forward));
    }
    return nullptr;
  } catch (...) {
    return caught_error(call->host, OY_KERNEL_FAILED);
  }
}

inline void hand_over(const oy_autograd_call* call, const Gradients& gradients) {
  std::vector<oy_value> items;
  for (const Gradient& gradient : gradients) {
    items.clear();
    for (const Tensor& tensor : gradient.tensors) {
      items.push_back(tensor.defined() ? oy_value_tensor(tensor.get()) : oy_value_none());
    }
    const oy_value list = oy_value_list(items.data(), static_cast<uint32_t>(items.size()));
    check(call->host->autograd->return_gradient(call, gradient.name.c_str(),
                                                gradient.is_list ? &list : items.data()));
  }
}

// A backward's parameters: what was saved, and then a gradient for each result.
struct BackwardInputs {
  BackwardInputs(const oy_autograd_call* call, const oy_value& saved, const oy_value* gradients)
      : gradients(gradients, call->schema->result_count) {
    if (saved.tag != OY_TAG_NONE) kept = {&saved, 1};
    if (saved.tag == OY_TAG_LIST) kept = {saved.as_list, saved.count};
  }

  size_t size() const noexcept { return kept.size() + gradients.size(); }
  const oy_value& operator[](size_t index) const noexcept {
    return index < kept.size() ? kept[index] : gradients[index - kept.size()];
  }

  [[noreturn, gnu::cold]] void refuse(const std::vector<std::string>& types, size_t wrong) const {
    throw Error(
        OY_TYPE_MISMATCH,
        "the backward takes " + parenthesised(types) +
            (wrong < size() ? ", and parameter " + std::to_string(wrong) + " does not fit" : "") +
            ". It must take what save_for_backward returns (" + std::to_string(kept.size()) +
            " here), and then a gradient for each result (" + std::to_string(gradients.size()) +
            "): a std::optional<Tensor> where the result is not a tensor");
  }

  std::span<const oy_value> kept;
  std::span<const oy_value> gradients;
};

template <bool kTakesContext, class... Parameters>
struct BackwardAdapter {
  template <class F>
  static oy_error* run(const oy_autograd_call* call, const oy_saved* saved,
                       const oy_value* gradients) noexcept {
    try {
      hand_over(call, unbox(*static_cast<const F*>(call->state), call,
                            BackwardInputs(call, saved->value, gradients),
                            std::index_sequence_for<Parameters...>()));
      return nullptr;
    } catch (...) {
      return caught_error(call->host, OY_KERNEL_FAILED);
    }
  }

 private:
  template <class F, size_t... kIndex>
  static Gradients unbox(const F& function, [[maybe_unused]] const oy_autograd_call* call,
                         const BackwardInputs& inputs, std::index_sequence<kIndex...>) {
    if (inputs.size() != sizeof...(Parameters)) {
      inputs.refuse({Convert<Parameters>::type()...}, inputs.size());
    }
    const std::array<bool, sizeof...(Parameters)> fit = {
        Convert<Parameters>::fits(inputs[kIndex])...};
    for (size_t i = 0; i < fit.size(); ++i) {
      if (!fit[i]) inputs.refuse({Convert<Parameters>::type()...}, i);
    }
    if constexpr (kTakesContext) {
      return function(BackwardContext(call), Passed<const Parameters&>(inputs[kIndex]).get()...);
    } else {
      return function(Passed<const Parameters&>(inputs[kIndex]).get()...);
    }
  }
};

template <class... Parameters>
BackwardAdapter<false, std::remove_cvref_t<Parameters>...> backward_adapter(
    Gradients (*)(Parameters...));
template <class... Parameters>
BackwardAdapter<true, std::remove_cvref_t<Parameters>...> backward_adapter(
    Gradients (*)(const BackwardContext&, Parameters...));
template <class Class, class... Parameters>
auto backward_adapter(Gradients (Class::*)(Parameters...) const)
    -> decltype(backward_adapter(std::declval<Gradients (*)(Parameters...)>()));
template <class F>
auto backward_adapter(const F&) -> decltype(backward_adapter(&F::operator()));

}  // namespace detail
}  // namespace opyard
