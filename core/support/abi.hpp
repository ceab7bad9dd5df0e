// The host's side of the C boundary: its table, its errors, and structs of another version.
#pragma once

#include <opyard/plugin.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <opyard/cxx/error.hpp>
#include <string>
#include <string_view>

#include "core/support/fail.hpp"

namespace opyard::core {

extern const oy_host kHost;
extern const oy_abstract_api kAbstractApi;
extern const oy_device_api kDeviceApi;
extern const oy_autograd_api kAutogradApi;
extern const oy_custom_op_api kCustomOpApi;
extern const oy_pattern_api kPatternApi;

// The one oy_error that means "try the next candidate".
extern oy_error declined;

oy_error* new_error(oy_code code, const char* message) noexcept;
void add_context(oy_error* error, const char* line) noexcept;
void free_error(oy_error* error) noexcept;

// Runs the body of a C entry point, and turns what it throws into its return value.
template <class Body>
oy_error* guarded(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return detail::caught_error(&kHost, OY_INTERNAL);
  }
}

template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) [[unlikely]] {
    fail(OY_INVALID_ARGUMENT, "{} is required, but it is NULL.", name);
  }
  return pointer;
}

// For flags whose bits end with `highest`.
inline void require_known(uint64_t flags, uint64_t highest, std::string_view field) {
  if (flags >= 2 * highest) {
    fail(OY_INVALID_ARGUMENT, "{} is {:#x}, which has bits that this opyard does not know.", field,
         flags);
  }
}

// Writes what `make` returns to `out`, which is checked first so that nothing made is lost.
template <class T, class Make>
oy_error* produce(T* out, const Make& make) noexcept {
  return guarded([&] {
    required(out, "the out-parameter");
    *out = make();
  });
}

// A copy in this version's layout: fields that the other side lacks are zero, and fields that only
// it has are dropped.
template <class Struct>
Struct read_struct(const Struct* theirs, std::string_view name) {
  const size_t size = required(theirs, name)->struct_size;
  if (size >= sizeof(Struct)) [[likely]] {
    return *theirs;
  }
  if (size < sizeof(size_t)) {
    fail(OY_INVALID_ARGUMENT, "{0}.struct_size is {1}. Set it to sizeof({0}).", name, size);
  }
  Struct ours{};
  std::memcpy(&ours, theirs, size);
  return ours;
}

inline std::string_view text_or_empty(const char* text) { return text != nullptr ? text : ""; }

inline std::optional<std::string> if_given(const char* text) {
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

}  // namespace opyard::core
