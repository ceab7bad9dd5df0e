// Turns an ordinary function into an oy_kernel_fn, and reads its schema off its type.
#pragma once

#include <opyard/plugin.h>

#include <array>
#include <cstddef>
#include <optional>
#include <opyard/cxx/error.hpp>
#include <opyard/cxx/operator.hpp>
#include <opyard/cxx/tensor.hpp>
#include <opyard/cxx/value.hpp>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace opyard {

// A kernel that returns `OrDecline<R>` may `return decline;` before any side effect, which passes
// the call to the next candidate. `OrDecline<>` is for one without results: `return {};` succeeds.
inline constexpr struct Decline {
} decline;

template <class R = std::tuple<>>
struct OrDecline {
  OrDecline(Decline) noexcept {}
  OrDecline(R value) : result(std::move(value)) {}
  OrDecline()
    requires std::is_same_v<R, std::tuple<>>
      : result(R{}) {}

  std::optional<R> result;
};

// A view of the running call, valid on its thread until the kernel returns. A typed kernel gets it
// by taking `const Call&` as its first parameter.
class Call {
 public:
  Call(const oy_call* call, const oy_value* arguments, bool notes_access = false) noexcept
      : call_(call), arguments_(arguments), notes_access_(notes_access) {}

  const oy_host* host() const noexcept { return call_->host; }
  RuntimeRef runtime() const noexcept { return {host(), call_->op->runtime}; }
  Operator op() const noexcept { return Operator(call_->op); }
  std::span<const oy_value> arguments() const noexcept {
    if (notes_access_) detail::note_access(host(), nullptr);
    return {arguments_, call_->argument_count};
  }
  void* stream() const noexcept { return call_->stream; }
  const oy_call* get() const noexcept { return call_; }

  const oy_schema& schema() const {
    const oy_schema* schema = nullptr;
    check(host()->operator_schema(call_->op, call_, &schema));
    return *schema;
  }

  // Goes on to the next key: with the same arguments if none are given, else with all of these.
  template <class R = Tensor, class... Args>
  R redispatch(const Args&... args) const {
    require_counts(sizeof...(Args) == 0 ? call_->argument_count : sizeof...(Args),
                   detail::kResultCount<R>);
    const auto run = [this](const oy_value* arguments, oy_value* results) {
      return host()->redispatch(call_, sizeof...(Args) == 0 ? arguments_ : arguments, results);
    };
    return detail::box_and_run<R>(host(), run, args...);
  }

  // Uninitialised results from the operator's own checks and shape rule. Empty if it has no such
  // rule, in which case the kernel should decline.
  template <class R = Tensor>
  std::optional<R> prepare_results() const {
    require_counts(call_->argument_count, detail::kResultCount<R>);
    detail::Results<R> results(host());
    oy_error* outcome = host()->prepare_results(call_, arguments_, results.data());
    if (outcome == host()->declined) return std::nullopt;
    check(outcome);
    return results.take();
  }

  // These two may give the tensor in which the caller wants the result: see take_destination() in
  // <opyard/plugin.h> for what the OY_DESTINATION_* `flags` promise.
  std::optional<Tensor> prepare_results_into(uint32_t flags) const {
    if (host()->abi_minor < 1) return prepare_results();
    require_counts(call_->argument_count, 1);
    detail::Results<Tensor> results(host());
    oy_error* outcome = host()->prepare_results_into(call_, arguments_, flags, results.data());
    if (outcome == host()->declined) return std::nullopt;
    check(outcome);
    return results.take();
  }
  Tensor take_destination(const oy_tensor_spec* wanted, uint32_t flags = 0) const noexcept {
    if (host()->abi_minor < 1) return {};
    return Tensor::adopt(host()->take_destination(call_, arguments_, wanted, flags));
  }

 private:
  void require_counts(size_t arguments, size_t results) const {
    if (arguments != call_->argument_count || results != call_->result_count) [[unlikely]] {
      throw Error(OY_TYPE_MISMATCH, std::to_string(arguments) + " arguments and " +
                                        std::to_string(results) + " results do not fit " +
                                        schema().text);
    }
  }

  const oy_call* call_;
  const oy_value* arguments_;
  bool notes_access_;
};

namespace detail {

// Holds one argument for the length of a call.
template <class T>
struct Unboxed {
  explicit Unboxed(const oy_value& value) : value(Convert<T>::read(value)) {}
  T value;
};

// Borrows, so that passing a tensor never touches its reference count.
template <>
struct Unboxed<Tensor> {
  explicit Unboxed(const oy_value& boxed) noexcept : value(Tensor::adopt(boxed.as_tensor)) {}
  Unboxed(const Unboxed&) = delete;
  Unboxed& operator=(const Unboxed&) = delete;
  ~Unboxed() { value.release(); }
  Tensor value;
};

// `Tensor&` gets a reference of its own, because the kernel could assign to it.
template <class Parameter>
struct Passed : Unboxed<std::remove_cvref_t<Parameter>> {
  using Unboxed<std::remove_cvref_t<Parameter>>::Unboxed;
  const auto& get() const noexcept { return this->value; }
};
template <>
struct Passed<Tensor&> {
  explicit Passed(const oy_value& boxed) noexcept : value(Tensor::share(boxed.as_tensor)) {}
  Tensor& get() noexcept { return value; }
  Tensor value;
};

template <class R>
struct Undeclined {
  using Type = R;
};
template <class R>
struct Undeclined<OrDecline<R>> {
  using Type = R;
};

template <class R>
oy_error* deliver(const oy_host* host, R returned, oy_value* results) {  // NOLINT(performance-*)
  if constexpr (!std::is_same_v<R, typename Undeclined<R>::Type>) {
    if (!returned.result) return host->declined;
    return deliver(host, std::move(*returned.result), results);
  } else if constexpr (std::is_same_v<R, typename ResultsOf<R>::Tuple>) {
    std::apply([&](auto&... each) { (give(host, std::move(each), *results++), ...); }, returned);
    return nullptr;
  } else {
    give(host, std::move(returned), *results);
    return nullptr;
  }
}

template <class... Ts>
std::vector<std::string> type_names(std::type_identity<std::tuple<Ts...>>) {
  return {Convert<std::remove_cvref_t<Ts>>::type()...};
}

// What a function's type says about its operator.
struct Signature {
  std::vector<std::string> arguments;
  std::vector<bool> written;
  std::vector<std::string> results;
  bool returns_written = false;
};

inline std::string parenthesised(const std::vector<std::string>& items) {
  std::string text = "(";
  for (const std::string& item : items) {
    if (text.size() > 1) text += ", ";
    text += item;
  }
  return text + ')';
}

inline std::string to_text(Signature signature) {
  for (size_t i = 0; i < signature.arguments.size(); ++i) {
    if (signature.written[i]) signature.arguments[i] += '!';
  }
  return parenthesised(signature.arguments) + " -> " + parenthesised(signature.results);
}

// `Tensor&` stands for `Tensor(a!)`. Arguments without names are _0, _1, ..., as in PyTorch.
inline std::string infer_schema(const std::string& name, Signature signature,
                                const std::vector<std::string>& names) {
  if (!names.empty() && names.size() != signature.arguments.size()) {
    throw Error(OY_INVALID_ARGUMENT, name + " takes " + parenthesised(signature.arguments) +
                                         ", which does not fit the names " + parenthesised(names));
  }
  char alias = 'a';
  for (size_t i = 0; i < signature.arguments.size(); ++i) {
    std::string& argument = signature.arguments[i];
    if (signature.written[i]) argument += {'(', alias++, '!', ')'};
    argument += ' ' + (names.empty() ? '_' + std::to_string(i) : names[i]);
  }
  if (signature.returns_written) signature.results[0] += "(a!)";
  return name + parenthesised(signature.arguments) + " -> " + parenthesised(signature.results);
}

template <bool kTakesCall, class R, class... Parameters>
struct Adapter {
  static Signature signature() {
    using Returned = typename Undeclined<std::remove_cvref_t<R>>::Type;
    return {type_names(std::type_identity<std::tuple<Parameters...>>()),
            {std::is_same_v<Parameters, Tensor&>...},
            type_names(std::type_identity<typename ResultsOf<Returned>::Tuple>()),
            std::is_same_v<R, Tensor&>};
  }

  // For oy_kernel.signature.
  static const char* signature_text() {
    static const std::string text = to_text(signature());
    return text.c_str();
  }

  template <class F>
  static oy_error* run(const F& function, const oy_call* call, const oy_value* arguments,
                       oy_value* results) noexcept {
    try {
      return unbox(function, call, arguments, results, std::index_sequence_for<Parameters...>());
    } catch (...) {
      return caught_error(call->host, OY_KERNEL_FAILED);
    }
  }

 private:
  template <class F, size_t... kIndex>
  static oy_error* unbox(const F& function, const oy_call* call, const oy_value* arguments,
                         oy_value* results, std::index_sequence<kIndex...>) {
    if constexpr (kTakesCall) {
      return invoke(function, call, results, Call(call, arguments, kNotesAccess),
                    Passed<Parameters>(arguments[kIndex]).get()...);
    } else {
      return invoke(function, call, results, Passed<Parameters>(arguments[kIndex]).get()...);
    }
  }

  template <class F, class... Args>
  static oy_error* invoke(const F& function, const oy_call* call, oy_value* results,
                          Args&&... args) {
    if constexpr (std::is_void_v<R>) {
      function(std::forward<Args>(args)...);
      return nullptr;
    } else {
      return deliver<std::remove_cvref_t<R>>(call->host, function(std::forward<Args>(args)...),
                                             results);
    }
  }
};

template <class R, class... Parameters>
Adapter<false, R, Parameters...> adapter_for(R (*)(Parameters...));
template <class R, class... Parameters>
Adapter<true, R, Parameters...> adapter_for(R (*)(const Call&, Parameters...));
template <class R, class Class, class... Parameters>
auto adapter_for(R (Class::*)(Parameters...) const)
    -> decltype(adapter_for(std::declval<R (*)(Parameters...)>()));
// A callable's operator() must be const: several threads may be in it at once.
template <class F>
auto adapter_for(const F&) -> decltype(adapter_for(&F::operator()));

template <class F>
using AdapterFor = decltype(adapter_for(std::declval<F>()));

}  // namespace detail
}  // namespace opyard
