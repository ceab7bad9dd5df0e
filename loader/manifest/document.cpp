#include "loader/manifest/document.hpp"

#include <toml++/toml.h>

#include <algorithm>

#include "core/support/fail.hpp"
#include "loader/manifest/text_file.hpp"
#include "loader/manifest/toml_limits.hpp"

namespace opyard::loader {
namespace {

constexpr size_t kNotFound = std::string_view::npos;
constexpr size_t kMaxKeyBytes = 1024;
constexpr size_t kItemKeyBytes = 64;  // each item has a copy

Node convert(const toml::node& from, Node node) {
  if (node.key.size() > kMaxKeyBytes) {
    core::fail(OY_BAD_MANIFEST, "{}: this key has {} bytes, and the limit is {}.", node.source(),
               node.key.size(), kMaxKeyBytes);
  }
  if (const toml::table* table = from.as_table()) {
    Node::Table converted;
    for (const auto& [key, value] : *table) {
      converted.entries.push_back(
          convert(value, {std::string(key.str()), node.file, key.source().begin.line}));
    }
    node.value = std::move(converted);
  } else if (const toml::array* array = from.as_array()) {
    Node::Array converted;
    for (const toml::node& item : *array) {
      converted.items.push_back(
          convert(item, {node.key.substr(0, kItemKeyBytes), node.file, item.source().begin.line}));
    }
    node.value = std::move(converted);
  } else if (from.is_boolean()) {
    node.value = from.as_boolean()->get();
  } else if (from.is_integer()) {
    node.value = from.as_integer()->get();
  } else if (from.is_floating_point()) {
    node.value = from.as_floating_point()->get();
  } else if (from.is_string()) {
    node.value = from.as_string()->get();
  } else {
    node.value = Node::DateOrTime{};
  }
  return node;
}

std::string_view line_of(std::string_view text, size_t number) {
  for (; number > 1; --number) {
    const size_t end = text.find('\n');
    if (end == kNotFound) return "";
    text.remove_prefix(end + 1);
  }
  return text.substr(0, text.find('\n'));
}

// Advice for the usual ways to get a line wrong, which the parser's own words do not give.
std::string_view syntax_hint(std::string_view line, std::string_view reason) {
  const auto has = [&](std::string_view part) { return line.find(part) != kNotFound; };
  if (has("“") || has("”") || has("‘") || has("’")) return " Use straight quotes, not curly ones.";
  if (has("\u00A0")) return " The line holds a no-break space: type a plain one.";
  if (line.find("::") < line.find_first_of("\"'#")) {
    return " Put an operator's whole name in quotes: \"aten::add.Tensor\".";
  }
  if (line.starts_with("```")) return " Remove the Markdown fence around the text.";
  if (reason.find("escape") != kNotFound || reason.find("unicode scalar") != kNotFound) {
    return " A backslash starts an escape: write paths with \"/\".";
  }
  return "";
}

[[noreturn]] void fail_syntax(const toml::parse_error& error, std::string_view text,
                              const std::string& name) {
  constexpr size_t kLongestShown = 200;
  const size_t number = error.source().begin.line;
  const std::string_view line = line_of(text, number);
  std::string_view reason = error.description();
  if (reason.starts_with("Error ")) reason.remove_prefix(6);
  const bool show = !line.empty() && line.size() <= kLongestShown;
  core::fail(OY_BAD_MANIFEST, "{}:{}: invalid TOML at column {}, {}.{}{}", name, number,
             error.source().begin.column, reason, syntax_hint(line, reason),
             show ? fmt::format("\n    {}", line) : "");
}

}  // namespace

std::string Node::source() const { return fmt::format("{}:{}", file->name, line); }

std::string Node::describe() const {
  if (const auto* text = as<std::string>()) return fmt::format("the string \"{}\"", *text);
  if (const auto* truth = as<bool>()) return *truth ? "true" : "false";
  if (const auto* integer = as<int64_t>()) return fmt::format("the integer {}", *integer);
  if (const auto* number = as<double>()) return fmt::format("the float {}", *number);
  if (as<Array>() != nullptr) return "an array";
  return as<Table>() != nullptr ? "a table" : "a date or time";
}

const Node* Node::find(std::string_view name) const {
  if (const auto* table = as<Table>()) {
    const auto place = std::ranges::lower_bound(table->entries, name, std::less<>(), &Node::key);
    if (place != table->entries.end() && place->key == name) return &*place;
  }
  return nullptr;
}

Node parse_document(std::string_view text, SourceFile file) {
  if (const size_t offset = find_invalid_utf8(text); offset != kNotFound) {
    core::fail(OY_BAD_MANIFEST, "{}:{}: this line is not UTF-8. Save the file as UTF-8.", file.name,
               1 + std::count(text.begin(), text.begin() + offset, '\n'));
  }
  check_toml_limits(text, file.name);
  const auto shared = std::make_shared<const SourceFile>(std::move(file));
  try {
    return convert(toml::parse(text), {"", shared, 1});
  } catch (const toml::parse_error& error) {
    fail_syntax(error, text, shared->name);
  }
}

void merge_into(Node& base, Node winner) {
  auto* kept = std::get_if<Node::Table>(&base.value);
  auto* added = std::get_if<Node::Table>(&winner.value);
  if (kept == nullptr || added == nullptr) {
    base = std::move(winner);
    return;
  }
  base.file = winner.file;
  base.line = winner.line;
  std::vector<Node>& entries = kept->entries;
  const auto old_count = std::ssize(entries);
  for (Node& entry : added->entries) {
    const auto old_end = entries.begin() + old_count;
    const auto place =
        std::ranges::lower_bound(entries.begin(), old_end, entry.key, {}, &Node::key);
    if (place != old_end && place->key == entry.key) {
      merge_into(*place, std::move(entry));
    } else {
      entries.push_back(std::move(entry));
    }
  }
  std::ranges::inplace_merge(entries, entries.begin() + old_count, {}, &Node::key);
}

}  // namespace opyard::loader
