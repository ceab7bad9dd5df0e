// A TOML document in which every value remembers its file and line, also after merging.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace opyard::loader {

struct SourceFile {
  std::string name;              // for messages
  std::filesystem::path folder;  // absolute; empty if it has none
};

struct Node {
  struct Array {
    std::vector<Node> items;
  };
  struct Table {
    std::vector<Node> entries;  // sorted by key
  };
  struct DateOrTime {};

  std::string key;  // for messages, an array's items have the start of the array's
  std::shared_ptr<const SourceFile> file;
  uint32_t line = 0;
  std::variant<Table, Array, bool, int64_t, double, std::string, DateOrTime> value;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&value);
  }

  // "site.toml:12"
  std::string source() const;

  // For messages: `the string "x"`, "an array".
  std::string describe() const;

  // Null unless this is a table with that key.
  const Node* find(std::string_view name) const;
};

// Takes decoded text. Throws OY_BAD_MANIFEST at the first syntax error.
Node parse_document(std::string_view text, SourceFile file);

// Tables merge key by key. Any other value of `winner` replaces the one in `base`.
void merge_into(Node& base, Node winner);

}  // namespace opyard::loader
