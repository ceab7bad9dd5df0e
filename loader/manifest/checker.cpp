#include "loader/manifest/checker.hpp"

#include <algorithm>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"

namespace opyard::loader {
namespace {

constexpr size_t kMostMistakesShown = 20;
constexpr size_t kMostMistakesCounted = 1000;

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

}  // namespace

void reject_value(const Node& node, std::string_view expected) {
  reject("\"{}\" takes {}, not {}.", node.key, expected, node.describe());
}

bool boolean_of(const Node& node) {
  if (node.as<bool>() == nullptr) reject_value(node, "true or false");
  return *node.as<bool>();
}

int64_t integer_of(const Node& node, int64_t lowest, int64_t highest) {
  const auto* number = node.as<int64_t>();
  if (number == nullptr) reject_value(node, "an integer");
  if (*number < lowest || *number > highest) {
    reject_value(node, fmt::format("an integer from {} to {}", lowest, highest));
  }
  return *number;
}

const std::string& text_of(const Node& node) {
  const auto* text = node.as<std::string>();
  if (text == nullptr) reject_value(node, "a string");
  if (text->find_first_not_of(" \t\n") == std::string::npos) {
    reject("\"{}\" cannot take an empty string.", node.key);
  }
  if (text->find('\0') != std::string::npos) reject("\"{}\" cannot hold \\u0000.", node.key);
  return *text;
}

std::string nearest_or_all(std::string_view misspelt, std::span<const std::string> names,
                           std::string_view plural) {
  const std::string nearest = core::nearest_name(misspelt, names);
  if (!nearest.empty() || names.empty()) return core::did_you_mean(nearest);
  return fmt::format(" The {} are: {}.", plural, core::list_in_words(names));
}

void Checker::read(const Node& node, const ReadValue& reader) {
  try {
    reader(node);
  } catch (const Mistake& mistake) {
    note(node, mistake.what());
  }
}

void Checker::read_items(const Node& array, const ReadValue& reader) {
  if (const auto* items = array.as<Node::Array>()) {
    for (const Node& item : items->items) read(item, reader);
  } else {
    read(array, [](const Node& node) { reject_value(node, "an array in [brackets]"); });
  }
}

void Checker::read_entries(const Node& table, const ReadValue& reader) {
  if (const auto* entries = table.as<Node::Table>()) {
    for (const Node& entry : entries->entries) read(entry, reader);
  } else {
    read(table, [](const Node& node) { reject_value(node, "a table"); });
  }
}

void Checker::read_keys(const Node& table, std::string_view title, std::initializer_list<Key> keys,
                        std::string_view advice) {
  std::vector<std::string> names;
  for (const Key& key : keys) names.emplace_back(key.name);
  if (title.empty()) top_level_keys_ = names;

  read_entries(table, [&](const Node& entry) {
    if (contains(names, entry.key)) return;
    reject_if_top_level(entry, title);
    reject("unknown key \"{}\"{}{}.{}{}", entry.key, title.empty() ? "" : " in ", title,
           nearest_or_all(entry.key, names, "valid keys"),
           core::nearest_name(entry.key, names).empty() ? advice : "");
  });
  for (const Key& key : keys) {
    if (const Node* entry = table.find(key.name)) read(*entry, key.read);
  }
}

void Checker::reject_if_top_level(const Node& node, std::string_view title) const {
  if (!contains(top_level_keys_, node.key)) return;
  reject(
      "unknown key \"{}\" in {}. It is a top-level key: move it above the file's first [table] "
      "header.",
      node.key, title);
}

void Checker::note(const Node& node, std::string message) {
  mistakes_.emplace_back(node.file->name, node.line, std::move(message));
  if (mistakes_.size() == kMostMistakesCounted) finish();
}

void Checker::finish() {
  if (mistakes_.empty()) return;
  std::sort(mistakes_.begin(), mistakes_.end());
  const size_t shown = std::min(mistakes_.size(), kMostMistakesShown);
  std::string report;
  for (const auto& [file, line, message] : std::span(mistakes_).first(shown)) {
    report += fmt::format("{}{}:{}: {}", report.empty() ? "" : "\n", file, line, message);
  }
  if (shown < mistakes_.size()) {
    report +=
        fmt::format("\nand {}{}.", mistakes_.size() == kMostMistakesCounted ? "at least " : "",
                    core::count_of(mistakes_.size() - shown, "more mistake"));
  }
  throw Error(OY_BAD_MANIFEST, report);
}

}  // namespace opyard::loader
