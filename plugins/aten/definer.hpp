// An operator is declared in one statement, with its kernel, its variants and its tags:
//
//   define.composite("sinc(Tensor self)", sinc, kInPlace | kCastingOut);
//
// The schema is as PyTorch 2.14.1 prints it, with three abbreviations. It has no namespace, a
// result of `-> Tensor` is left out, and `TensorOptions` stands for the dtype, layout, device and
// pin_memory of a factory.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "aten/ops.hpp"
#include "common/forms.hpp"

namespace opyard::aten {

using common::forms::Forms;
using enum common::forms::FormFlags;

enum Places : unsigned { kFirst = 1, kSecond = 2, kThird = 4 };

// The kernel of an operator that is another one under a second name.
struct Alias {
  const char* target;
  unsigned numbers = 0;  // the places of the numbers that the target takes as tensors
};

// What serves an operator on every device: an Alias, or a function that takes `const Ops&` and
// then the operator's arguments. The function's type is erased, so that a statement compiles to one
// call, and only run_as() is compiled for each signature.
struct Kernel {
  struct State {
    std::shared_ptr<const Ops> ops;
    void (*function)();
  };

  Kernel(Alias alias) : alias(alias) {}

  template <class R, class... Args>
  Kernel(R (*typed)(const Ops&, Args...))
      : function(reinterpret_cast<void (*)()>(typed)),
        run(run_as<R, Args...>),
        signature(detail::AdapterFor<R (*)(Args...)>::signature_text) {}

  template <class R, class... Args>
  static oy_error* run_as(const oy_call* call, const oy_value* arguments, oy_value* results) {
    const auto& state = *static_cast<const State*>(call->state);
    const auto typed = reinterpret_cast<R (*)(const Ops&, Args...)>(state.function);
    const auto bound = [&](Args... args) { return typed(*state.ops, args...); };
    return detail::AdapterFor<R (*)(Args...)>::run(bound, call, arguments, results);
  }

  Alias alias{};
  void (*function)() = nullptr;
  oy_kernel_fn run = nullptr;
  const char* (*signature)() = nullptr;
};

class Definer {
 public:
  Definer(const Library& library, std::shared_ptr<const Ops> ops);

  // For an operator whose kernels come from the backends.
  void primitive(std::string_view schema, const Forms& forms = {}, Source source = Source()) const;

  // CompositeExplicitAutograd: the kernel serves every backend, and a gradient needs a formula.
  void composite(std::string_view schema, const Kernel& kernel, const Forms& forms = {},
                 Source source = Source()) const;

  // CompositeImplicitAutograd: the gradient is that of the calls that the kernel makes.
  void implicit(std::string_view schema, const Kernel& kernel, const Forms& forms = {},
                Source source = Source()) const;

  // As composite(), for a kernel that calls only differentiable operators and so needs no formula.
  // It also serves the calls that need a gradient, whichever kernel a backend has for the others.
  void differentiable(std::string_view schema, const Kernel& kernel, const Forms& forms = {},
                      Source source = Source()) const;

  // For an operator that is declared already: a kernel for added devices, which is chosen where the
  // device has `options.needs`. Of several that need as few levels of others, the last one wins.
  void decomposition(const std::string& name, const Kernel& kernel, const KernelOptions& options,
                     Source source = Source()) const;

  // For the decompositions that need more than their arguments.
  const Library& library() const { return library_; }
  const std::shared_ptr<const Ops>& ops() const { return ops_; }

 private:
  // Registers all but the operator's own kernel, and returns its name.
  std::string declare(std::string_view abbreviated, const Forms& forms, bool is_implicit,
                      Source source) const;
  void implement(const std::string& name, const char* key, const Kernel& kernel,
                 const KernelOptions& options, Source source) const;

  Library library_;
  std::shared_ptr<const Ops> ops_;
  KernelOptions symbolic_{.flags = OY_KERNEL_SYMBOLIC};
};

}  // namespace opyard::aten
