// How C++ types map to schema types and to oy_value.
#pragma once

#include <opyard/plugin.h>

#include <concepts>
#include <cstdint>
#include <forward_list>
#include <optional>
#include <opyard/cxx/error.hpp>
#include <opyard/cxx/generator.hpp>
#include <opyard/cxx/sym_int.hpp>
#include <opyard/cxx/tensor.hpp>
#include <opyard/cxx/types.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace opyard {
namespace detail {

// Keeps the items of lent lists alive for the length of a call.
using Scratch = std::forward_list<std::vector<oy_value>>;

// Each specialisation has:
//   type()       its name in a schema
//   fits(value)  whether read() may be given this value
//   read(value)  the C++ value; only spans and string views go on borrowing
//   lend(x, s)   a borrowed oy_value
template <class T>
struct Convert {
  static_assert(!std::is_same_v<T, T>,
                "This type has no schema type. Use Tensor, int64_t, double, bool, Scalar, "
                "std::string_view, std::string, DType, Device, Layout, MemoryFormat, IntList, "
                "SymInt, SymIntList, Generator, or a std::optional or std::vector of those.");
};

template <oy_tag kTag>
struct Tagged {
  static bool fits(const oy_value& value) { return value.tag == kTag; }
};

template <class T, oy_tag kTag>
struct StoredAsInt : Tagged<kTag> {
  static T read(const oy_value& value) { return static_cast<T>(value.as_int); }
  static oy_value lend(T x, Scratch&) { return oy_value_tagged(kTag, static_cast<int64_t>(x)); }
};

template <>
struct Convert<bool> : StoredAsInt<bool, OY_TAG_BOOL> {
  static std::string type() { return "bool"; }
};

// A kernel may be aware of symbols, and yet have a parameter that cannot hold one.
[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_symbols(const oy_value& value) {
  throw Error(OY_DATA_DEPENDENT, value.tag == OY_TAG_SYM_INT
                                     ? "an int64_t cannot hold " +
                                           to_string(SymInt::from_c(value.as_int)) +
                                           ". Take a SymInt instead"
                                     : "a list of int64_t cannot hold " +
                                           to_string(as_sym_ints(value.as_ints, value.count)) +
                                           ". Take a SymIntList instead");
}

template <>
struct Convert<int64_t> : StoredAsInt<int64_t, OY_TAG_INT> {
  static std::string type() { return "int"; }
  static int64_t read(const oy_value& value) {
    if (value.tag == OY_TAG_SYM_INT) refuse_symbols(value);
    return value.as_int;
  }
};

template <>
struct Convert<SymInt> {
  static std::string type() { return "SymInt"; }
  static bool fits(const oy_value& value) {
    return value.tag == OY_TAG_INT || value.tag == OY_TAG_SYM_INT;
  }
  static SymInt read(const oy_value& value) {
    return value.tag == OY_TAG_INT ? SymInt(value.as_int) : SymInt::from_c(value.as_int);
  }
  static oy_value lend(SymInt x, Scratch&) { return oy_value_sym_int(x.get()); }
};

template <>
struct Convert<Layout> : StoredAsInt<Layout, OY_TAG_LAYOUT> {
  static std::string type() { return "Layout"; }
};

template <>
struct Convert<MemoryFormat> : StoredAsInt<MemoryFormat, OY_TAG_MEMORY_FORMAT> {
  static std::string type() { return "MemoryFormat"; }
};

template <>
struct Convert<double> : Tagged<OY_TAG_FLOAT> {
  static std::string type() { return "float"; }
  static double read(const oy_value& value) { return value.as_float; }
  static oy_value lend(double x, Scratch&) { return oy_value_float(x); }
};

template <>
struct Convert<Scalar> {
  static std::string type() { return "Scalar"; }
  static bool fits(const oy_value& value) {
    return value.tag == OY_TAG_BOOL || value.tag == OY_TAG_INT || value.tag == OY_TAG_FLOAT;
  }
  static Scalar read(const oy_value& value) { return Scalar(value); }
  static oy_value lend(const Scalar& x, Scratch&) { return x.get(); }
};

template <>
struct Convert<DType> : Tagged<OY_TAG_DTYPE> {
  static std::string type() { return "ScalarType"; }
  static DType read(const oy_value& value) { return from_c(value.as_dtype); }
  static oy_value lend(DType x, Scratch&) { return oy_value_dtype(to_c(x)); }
};

template <>
struct Convert<Device> : Tagged<OY_TAG_DEVICE> {
  static std::string type() { return "Device"; }
  static Device read(const oy_value& value) { return from_c(value.as_device); }
  static oy_value lend(Device x, Scratch&) { return oy_value_device(to_c(x)); }
};

template <>
struct Convert<Generator> : Tagged<OY_TAG_GENERATOR> {
  static std::string type() { return "Generator"; }
  static Generator read(const oy_value& value) { return Generator(value); }
  static oy_value lend(const Generator& x, Scratch&) { return x.value(); }
};

template <>
struct Convert<Tensor> : Tagged<OY_TAG_TENSOR> {
  static std::string type() { return "Tensor"; }
  static Tensor read(const oy_value& value) { return Tensor::share(value.as_tensor); }
  static oy_value lend(const Tensor& x, Scratch&) { return oy_value_tensor(unnoted_handle(x)); }
};

template <class T>
  requires std::same_as<T, std::string_view> || std::same_as<T, std::string>
struct Convert<T> : Tagged<OY_TAG_STRING> {
  static std::string type() { return "str"; }
  static T read(const oy_value& value) { return T(value.as_string, value.count); }
  static oy_value lend(std::string_view x, Scratch&) {
    return oy_value_string(x.data(), static_cast<uint32_t>(x.size()));
  }
};

template <class T>
  requires std::same_as<T, IntList> || std::same_as<T, std::vector<int64_t>>
struct Convert<T> : Tagged<OY_TAG_INT_LIST> {
  static std::string type() { return "int[]"; }
  static T read(const oy_value& value) {
    if (value.tag == OY_TAG_SYM_INT_LIST) refuse_symbols(value);
    return T(value.as_ints, value.as_ints + value.count);
  }
  static oy_value lend(IntList x, Scratch&) {
    return oy_value_ints(x.data(), static_cast<uint32_t>(x.size()));
  }
};

template <class T>
  requires std::same_as<T, SymIntList> || std::same_as<T, std::vector<SymInt>>
struct Convert<T> {
  static std::string type() { return "SymInt[]"; }
  static bool fits(const oy_value& value) {
    return value.tag == OY_TAG_INT_LIST || value.tag == OY_TAG_SYM_INT_LIST;
  }
  static T read(const oy_value& value) {
    // Making a SymInt refuses a plain number that would pass for a symbol.
    for (uint32_t i = 0; value.tag == OY_TAG_INT_LIST && i < value.count; ++i) {
      static_cast<void>(SymInt(value.as_ints[i]));
    }
    const SymIntList sizes = as_sym_ints(value.as_ints, value.count);
    return T(sizes.begin(), sizes.end());
  }
  static oy_value lend(SymIntList x, Scratch&) {
    return oy_value_sym_ints(bits_of(x).data(), static_cast<uint32_t>(x.size()));
  }
};

template <class T>
struct Convert<std::optional<T>> {
  static std::string type() { return Convert<T>::type() + '?'; }
  static bool fits(const oy_value& value) {
    return value.tag == OY_TAG_NONE || Convert<T>::fits(value);
  }
  static std::optional<T> read(const oy_value& value) {
    if (value.tag == OY_TAG_NONE) return std::nullopt;
    return Convert<T>::read(value);
  }
  static oy_value lend(const std::optional<T>& x, Scratch& scratch) {
    return x ? Convert<T>::lend(*x, scratch) : oy_value_none();
  }
};

template <class T>
  requires(!std::same_as<T, int64_t> && !std::same_as<T, SymInt>)
struct Convert<std::vector<T>> {
  static std::string type() { return Convert<T>::type() + "[]"; }
  static bool fits(const oy_value& value) {
    if (value.tag != OY_TAG_LIST) return false;
    for (uint32_t i = 0; i < value.count; ++i) {
      if (!Convert<T>::fits(value.as_list[i])) return false;
    }
    return true;
  }
  static std::vector<T> read(const oy_value& value) {
    std::vector<T> items;
    items.reserve(value.count);
    for (uint32_t i = 0; i < value.count; ++i) items.push_back(Convert<T>::read(value.as_list[i]));
    return items;
  }
  static oy_value lend(const std::vector<T>& x, Scratch& scratch) {
    std::vector<oy_value>& items = scratch.emplace_front();
    items.reserve(x.size());
    for (const auto& item : x) items.push_back(Convert<T>::lend(item, scratch));
    return oy_value_list(items.data(), static_cast<uint32_t>(items.size()));
  }
};

// A caller may also write what C++ gives by default: 2, 0.5F, "text", std::nullopt, an array.
template <class T>
oy_value lend(const T& x, Scratch& scratch) {
  if constexpr (std::is_same_v<T, oy_value>) {
    return x;
  } else if constexpr (std::is_same_v<T, std::nullopt_t>) {
    return oy_value_none();
  } else if constexpr (std::is_arithmetic_v<T>) {
    return Scalar(x).get();
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return Convert<std::string_view>::lend(x, scratch);
  } else if constexpr (std::is_convertible_v<const T&, SymIntList>) {
    return Convert<SymIntList>::lend(x, scratch);
  } else if constexpr (std::is_same_v<T, Sizes>) {
    const auto count = static_cast<uint32_t>(x.size());
    return x.is_symbolic ? oy_value_sym_ints(x.data(), count) : oy_value_ints(x.data(), count);
  } else if constexpr (std::is_convertible_v<const T&, IntList>) {
    return Convert<IntList>::lend(x, scratch);
  } else {
    return Convert<T>::lend(x, scratch);
  }
}

constexpr bool holds_memory(oy_tag tag) noexcept { return tag >= OY_TAG_TENSOR; }

// Turns a kernel's return value into an owned result.
template <class T>
void give(const oy_host* host, T&& x, oy_value& result) {
  if constexpr (std::is_same_v<std::remove_cvref_t<T>, Tensor>) {
    result = oy_value_tensor(Tensor(std::forward<T>(x)).release());
  } else {
    Scratch scratch;
    const oy_value lent = Convert<std::remove_cvref_t<T>>::lend(x, scratch);
    if (holds_memory(lent.tag)) {
      check(host->value_copy(&lent, &result));
    } else {
      result = lent;
    }
  }
}

}  // namespace detail

// Reads a boxed value as T, or throws if it holds something else.
template <class T>
T value_as(const oy_value& value) {
  if (!detail::Convert<T>::fits(value)) [[unlikely]] {
    throw Error(OY_TYPE_MISMATCH, "the value is not of type " + detail::Convert<T>::type());
  }
  return detail::Convert<T>::read(value);
}

}  // namespace opyard
