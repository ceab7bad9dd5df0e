// Typed access to a document, which notes each mistake and goes on, so that all are told at once.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "loader/manifest/document.hpp"

namespace opyard::loader {

// Rejects the value being read. The message lacks the place, which the Checker adds.
class Mistake : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw Mistake(fmt::vformat(format, fmt::make_format_args(args...)));
}

// `"priority" must be <expected>, not the string "high".`
[[noreturn]] void reject_value(const Node& node, std::string_view expected);

// Each rejects a value of another type.
bool boolean_of(const Node& node);
int64_t integer_of(const Node& node, int64_t lowest, int64_t highest);
const std::string& text_of(const Node& node);  // rejects a blank string too

// ` Did you mean "x"?`, or else ` The <plural> are a, b and c.`
std::string nearest_or_all(std::string_view misspelt, std::span<const std::string> names,
                           std::string_view plural);

using ReadValue = std::function<void(const Node&)>;

struct Key {
  std::string_view name;
  ReadValue read;
};

class Checker {
 public:
  // Each of these notes a Mistake that a reader throws, at the value that it was given.
  void read(const Node& node, const ReadValue& reader);
  void read_items(const Node& array, const ReadValue& reader);
  void read_entries(const Node& table, const ReadValue& reader);

  // Reads a table that has only these keys, in this order. `title` is empty for the top level, and
  // `advice` follows an unknown key that resembles none of them.
  void read_keys(const Node& table, std::string_view title, std::initializer_list<Key> keys,
                 std::string_view advice = "");

  // Rejects a top-level key that has slipped into the table above it.
  void reject_if_top_level(const Node& node, std::string_view title) const;

  // Finishes once there are too many to be worth counting.
  void note(const Node& node, std::string message);

  // Throws OY_BAD_MANIFEST if there were mistakes.
  void finish();

 private:
  std::vector<std::tuple<std::string, uint32_t, std::string>> mistakes_;  // file, line, message
  std::vector<std::string> top_level_keys_;
};

}  // namespace opyard::loader
