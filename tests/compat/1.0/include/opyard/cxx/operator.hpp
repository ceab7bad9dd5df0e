// Calling operators, and steering a thread's calls through keys.
#pragma once

#include <opyard/device.h>
#include <opyard/plugin.h>

#include <array>
#include <cstddef>
#include <opyard/cxx/error.hpp>
#include <opyard/cxx/tensor.hpp>
#include <opyard/cxx/value.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace opyard {
namespace detail {

// A return type as the list of results that it stands for.
template <class R>
struct ResultsOf {
  using Tuple = std::tuple<R>;
};
template <>
struct ResultsOf<void> {
  using Tuple = std::tuple<>;
};
template <class... Rs>
struct ResultsOf<std::tuple<Rs...>> {
  using Tuple = std::tuple<Rs...>;
};

template <class R>
inline constexpr size_t kResultCount = std::tuple_size_v<typename ResultsOf<R>::Tuple>;

// Receives the results of a call, and frees those that are not taken.
template <class R>
class Results {
 public:
  explicit Results(const oy_host* host) noexcept : host_(host) {}
  Results(const Results&) = delete;
  Results& operator=(const Results&) = delete;
  ~Results() {
    for (oy_value& value : values_) {
      if (holds_memory(value.tag)) host_->value_release(&value);
    }
  }

  oy_value* data() noexcept { return values_.data(); }

  R take() {
    if constexpr (std::is_same_v<R, typename ResultsOf<R>::Tuple>) {
      return [this]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        return R{take_one<std::tuple_element_t<kIndex, R>>(values_[kIndex])...};
      }(std::make_index_sequence<kResultCount<R>>());
    } else if constexpr (!std::is_void_v<R>) {
      return take_one<R>(values_[0]);
    }
  }

 private:
  template <class T>
  static T take_one(oy_value& value) {
    static_assert(!std::is_same_v<T, IntList> && !std::is_same_v<T, SymIntList> &&
                      !std::is_same_v<T, std::string_view>,
                  "This result would dangle. Ask for a std::vector or a std::string.");
    if constexpr (std::is_same_v<T, Tensor>) {
      if (value.tag == OY_TAG_TENSOR) {
        value.tag = OY_TAG_UNSET;
        return Tensor::adopt(value.as_tensor);
      }
    }
    return value_as<T>(value);
  }

  const oy_host* host_;
  std::array<oy_value, kResultCount<R>> values_{};
};

// `run` is given the boxed arguments and room for the results.
template <class R, class Run, class... Args>
R box_and_run(const oy_host* host, Run run, const Args&... args) {
  [[maybe_unused]] Scratch scratch;
  const std::array<oy_value, sizeof...(Args)> arguments = {lend(args, scratch)...};
  Results<R> results(host);
  check(run(arguments.data(), results.data()));
  return results.take();
}

}  // namespace detail

// A cheap, copyable view that is valid for as long as its runtime.
class Operator {
 public:
  explicit Operator(const oy_operator* handle) noexcept : handle_(handle) {}

  // R is the result: one type, a std::tuple, or void. Trailing defaults may be left out.
  template <class R = Tensor, class... Args>
  R call(const Args&... args) const {
    const auto run = [this](const oy_value* arguments, oy_value* results) {
      return handle_->host->call(handle_, arguments, sizeof...(Args), results,
                                 detail::kResultCount<R>);
    };
    return detail::box_and_run<R>(handle_->host, run, args...);
  }

  template <class... Args>
  Tensor operator()(const Args&... args) const {
    return call<Tensor>(args...);
  }

  std::string_view name() const noexcept { return handle_->name; }

  const oy_schema& schema() const {
    const oy_schema* schema = nullptr;
    check(handle_->host->operator_schema(handle_, nullptr, &schema));
    return *schema;
  }

  const oy_operator* get() const noexcept { return handle_; }

 private:
  const oy_operator* handle_;
};

// Includes or excludes a key for this thread's calls until it goes out of scope.
class [[nodiscard]] KeyGuard {
 public:
  KeyGuard(const oy_host* host, oy_runtime* runtime, oy_thread_keys more)
      : host_(host), runtime_(runtime) {
    check(host->thread_keys(runtime, nullptr, &before_));
    more.included |= before_.included;
    more.excluded |= before_.excluded;
    check(host->thread_keys(runtime, &more, nullptr));
  }
  KeyGuard(const KeyGuard&) = delete;
  KeyGuard& operator=(const KeyGuard&) = delete;
  ~KeyGuard() { host_->error_free(host_->thread_keys(runtime_, &before_, nullptr)); }

 private:
  const oy_host* host_;
  oy_runtime* runtime_;
  oy_thread_keys before_{};
};

// A view of a runtime, as a plugin or a kernel has it.
class RuntimeRef {
 public:
  RuntimeRef(const oy_host* host, oy_runtime* runtime) noexcept : host_(host), runtime_(runtime) {}

  // Throws unless the operator is defined. Look it up once and keep the handle.
  Operator op(const std::string& name) const { return look_up(host_->operator_find, name); }
  // For an operator that may be defined later, as any may while a plugin opens.
  Operator handle(const std::string& name) const { return look_up(host_->operator_handle, name); }

  oy_key_set key(const std::string& name) const {
    oy_key_set keys = 0;
    check(host_->key_find(runtime_, name.c_str(), &keys));
    return keys;
  }
  KeyGuard include(oy_key_set keys) const { return {host_, runtime_, {keys, 0}}; }
  KeyGuard exclude(oy_key_set keys) const { return {host_, runtime_, {0, keys}}; }

  // Reads "cpu" or "cuda:1"; "auto" is the first of the manifest's `devices` that starts.
  Device device(const std::string& text) const {
    if (text != "auto") return Device::parse(host_, text);
    oy_device chosen{};
    check(host_->devices->choose(runtime_, &chosen));
    return from_c(chosen);
  }
  Tensor empty(Sizes sizes, DType dtype, Device device = Device::cpu()) const {
    return opyard::empty(host_, sizes, dtype, device, runtime_);
  }

  // For the random operators that are given no generator.
  void seed(uint64_t seed) const { check(host_->generator_seed(runtime_, nullptr, seed)); }

  const oy_host* host() const noexcept { return host_; }
  oy_runtime* get() const noexcept { return runtime_; }

 private:
  Operator look_up(decltype(oy_host::operator_find) how, const std::string& name) const {
    const oy_operator* handle = nullptr;
    check(how(runtime_, name.c_str(), &handle));
    return Operator(handle);
  }

  const oy_host* host_;
  oy_runtime* runtime_;
};

}  // namespace opyard
