// Registers only the kernels that are kept. That is decided while compiling, so nothing refers to
// the other kernels and their code is dropped.
#pragma once

#include <utility>

#include "common/registrar.hpp"
#include "cpu/kept.hpp"

namespace opyard::cpu {

template <class State>
class SelectiveRegistrar {
 public:
  struct Name {
    consteval Name(const char* text) : text(text), is_kept(keeps(text)) {}

    const char* text;
    bool is_kept;
  };

  SelectiveRegistrar(Library library, std::shared_ptr<const State> state, const char* key,
                     KernelOptions options)
      : all_(library, std::move(state), key, std::move(options)) {}

  template <class R, class... Args>
  [[gnu::always_inline]] void kernel(Name name, R (*function)(const State&, Args...),
                                     Source source = Source()) const {
    if (name.is_kept) all_.kernel(name.text, function, source);
  }

  template <class Plan, class... Args>
  [[gnu::always_inline]] void planned(Name name, Plan (*rule)(Args...),
                                      Source source = Source()) const {
    if (name.is_kept) all_.planned(name.text, rule, source);
  }

 private:
  common::Registrar<State> all_;
};

}  // namespace opyard::cpu
