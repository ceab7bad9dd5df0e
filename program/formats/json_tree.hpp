// JSON from a file that is not trusted. The tree takes 24 bytes a value, a fraction of what
// nlohmann's takes, and each value knows its place, so that a complaint can say where.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opyard::loader {

class JsonTree;

// Valid for as long as its tree. Whatever does not fit the value's kind calls refuse().
class JsonValue {
 public:
  JsonValue(const JsonTree& tree, uint32_t index) : tree_(&tree), index_(index) {}

  // For find(), a member that is null counts as absent.
  JsonValue operator[](std::string_view key) const;
  std::optional<JsonValue> find(std::string_view key) const;
  std::vector<JsonValue> members() const;
  JsonValue only_member() const;
  std::string_view key() const;  // of a member

  std::vector<JsonValue> items() const;
  // Refuses a list of more than `limit`, which it calls `plural`.
  std::vector<JsonValue> items(size_t limit, std::string_view plural) const;

  bool is_null() const;
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;
  // Those of a whole number that does not fit 64 bits, or null for any other value.
  const std::string* wide_digits() const;
  bool as_bool() const;
  int64_t as_int() const;
  double as_float() const;
  const std::string& as_text() const;

  std::string to_json() const;

  // Throws OY_IO_ERROR: "model.json: graph.nodes[3].target PROBLEM."
  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  std::vector<JsonValue> children() const;

  const JsonTree* tree_;
  uint32_t index_;
};

class JsonTree {
 public:
  // `source` starts each error.
  JsonTree(std::string_view text, std::string source);
  JsonTree(const JsonTree&) = delete;
  JsonTree& operator=(const JsonTree&) = delete;

  JsonValue root() const { return {*this, 0}; }

 private:
  friend class JsonValue;
  class Builder;

  enum class Kind : uint8_t { Null, Bool, Int, Float, Text, List, Object, WideInt };

  // A value's descendants follow it.
  struct Entry {
    Kind kind;
    uint32_t key;  // in texts_
    uint32_t parent;
    uint32_t end;  // the entry after its last descendant
    int64_t bits;  // the number, or a place in texts_
  };

  const Entry& require(uint32_t index, Kind kind) const;

  std::string source_;
  std::vector<Entry> entries_;
  std::deque<std::string> texts_;  // each once
};

}  // namespace opyard::loader
