// Registers kernels that share one piece of state, such as a thread pool or operator handles.
#pragma once

#include <memory>
#include <opyard/plugin.hpp>
#include <type_traits>
#include <utility>

#include "common/sizes.hpp"

namespace opyard::common {

// What a kernel takes for a parameter of its rule.
template <class Parameter>
using Unwrapped =
    std::conditional_t<std::is_same_v<Parameter, const SymTensor&>, const Tensor&, Parameter>;

// Functions are held by pointer, so the code that unboxes arguments is compiled once for each
// signature, not once for each kernel.
template <class State>
class Registrar {
 public:
  Registrar(Library library, std::shared_ptr<const State> state, const char* key,
            KernelOptions options = {})
      : library_(library), state_(std::move(state)), key_(key), options_(std::move(options)) {}

  // A kernel that takes the state, and then the operator's arguments.
  template <class R, class... Args>
  void kernel(const char* name, R (*function)(const State&, Args...),
              Source source = Source()) const {
    const auto bound = [state = state_, function](Args... args) -> R {
      return function(*state, args...);
    };
    library_.impl(name, key_, bound, options_, source);
  }

  // A kernel made from the operator's rule (see output.hpp). The backend supplies
  // `evaluate(const State&, const Call&, const Plan&)` in the namespace of either, which gives a
  // Tensor, or a std::tuple of them. If there is none for this plan, nothing is registered.
  template <class Plan, class... Args>
  [[gnu::noinline]] void planned(const char* name, Plan (*rule)(Args...),
                                 Source source = Source()) const {
    if constexpr (requires(const Call& call, const Plan& plan) { evaluate(*state_, call, plan); }) {
      const auto bound = [state = state_, rule](const Call& call, Unwrapped<Args>... args) {
        return evaluate(*state, call, rule(args...));
      };
      library_.impl(name, key_, bound, options_, source);
    }
  }

 private:
  Library library_;
  std::shared_ptr<const State> state_;
  const char* key_;
  KernelOptions options_;
};

}  // namespace opyard::common
