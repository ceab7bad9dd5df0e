// Turns a struct into one line for a child process or its parent, and back. The line is JSON, with
// a list for each struct, so bytes that are not UTF-8 arrive as U+FFFD.
#pragma once

#include <optional>
#include <ranges>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/support/json.hpp"

namespace opyard::loader {

template <class T>
auto fields_of(T& it);

template <class Key, class Value>
auto fields_of(std::pair<Key, Value>& it) {
  return std::tie(it.first, it.second);
}

// Lists the fields of a struct that are sent, each as `it.NAME`. Use it in this namespace.
// NOLINTBEGIN(bugprone-macro-parentheses): it names a type
#define OPYARD_SENT_FIELDS(Struct, ...) \
  template <>                           \
  inline auto fields_of(Struct& it) {   \
    return std::tie(__VA_ARGS__);       \
  }
// NOLINTEND(bugprone-macro-parentheses)

template <class T>
concept Whole = std::is_integral_v<T> || std::is_enum_v<T>;

template <class T>
concept Optional = std::is_same_v<T, std::optional<typename T::value_type>>;

template <class T>
core::Json pack(const T& value) {
  if constexpr (Whole<T>) {
    return static_cast<int64_t>(value);
  } else if constexpr (std::is_same_v<T, double> || std::is_same_v<T, std::string>) {
    return value;
  } else {
    core::Json list = core::Json::list();
    if constexpr (Optional<T>) {
      if (value) list.add(pack(*value));
    } else if constexpr (std::ranges::range<T>) {
      for (const auto& item : value) list.add(pack(item));
    } else {
      std::apply([&](const auto&... field) { (list.add(pack(field)), ...); },
                 fields_of(const_cast<T&>(value)));
    }
    return list;
  }
}

template <class T>
void unpack(core::Json& json, T& value) {
  if constexpr (Whole<T>) {
    value = static_cast<T>(json.as_int());
  } else if constexpr (std::is_same_v<T, double>) {
    value = json.as_float();
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = json.as_text();
  } else if constexpr (Optional<T>) {
    for (core::Json& item : json.take_items()) unpack(item, value.emplace());
  } else if constexpr (requires { typename T::mapped_type; }) {
    for (core::Json& item : json.take_items()) {
      std::vector<core::Json> pair = item.take_items();
      unpack(pair.at(1), value[pair.at(0).as_text()]);
    }
  } else if constexpr (std::ranges::range<T>) {
    for (core::Json& item : json.take_items()) unpack(item, value.emplace_back());
  } else {
    std::vector<core::Json> items = json.take_items();
    size_t next = 0;
    std::apply([&](auto&... field) { (unpack(items.at(next++), field), ...); }, fields_of(value));
  }
}

template <class Message>
std::string to_line(const Message& message) {
  return pack(message).on_one_line();
}

// Throws a std::exception if the line is no such message.
template <class Message>
Message from_line(std::string_view line) {
  core::Json json = core::Json::parse(line);
  Message message;
  unpack(json, message);
  return message;
}

}  // namespace opyard::loader
