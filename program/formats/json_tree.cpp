#include "program/formats/json_tree.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "core/support/fail.hpp"

namespace opyard::loader {

using core::fail;

namespace {

// Where the object that starts at `place` closes, if it holds only texts; else npos.
size_t end_of_texts(std::string_view json, size_t place) {
  while ((place = json.find_first_not_of(" :,", place + 1)) < json.size() && json[place] == '"') {
    for (bool is_escaped = true; is_escaped;) {
      place = json.find('"', place + 1);
      if (place == std::string_view::npos) return place;
      is_escaped = (place - json.find_last_not_of('\\', place - 1)) % 2 == 0;
    }
  }
  return place < json.size() && json[place] == '}' ? place : std::string_view::npos;
}

// Stack traces are most of a model's JSON, and this passes over them far faster than the parser.
std::string emptied(std::string_view json, std::string_view key) {
  const std::string opening = fmt::format(R"(, "{}": {{)", key);
  std::string kept;
  for (size_t found = 0; (found = json.find(opening)) != std::string_view::npos;) {
    const size_t inside = found + opening.size();
    const size_t end = end_of_texts(json, inside - 1);
    kept += json.substr(0, inside);
    json.remove_prefix(end != std::string_view::npos ? end : inside);
  }
  return kept.append(json);
}

}  // namespace

// nlohmann's SAX interface.
class JsonTree::Builder {
 public:
  explicit Builder(JsonTree& tree) : tree_(tree) { intern(""); }

  bool null() { return add(Kind::Null, 0); }
  bool boolean(bool truth) { return add(Kind::Bool, static_cast<int64_t>(truth)); }
  bool number_integer(int64_t number) { return add(Kind::Int, number); }
  bool number_unsigned(uint64_t number) {
    if (number > INT64_MAX) return add(Kind::WideInt, intern(std::to_string(number)));
    return add(Kind::Int, static_cast<int64_t>(number));
  }
  bool number_float(double number, const std::string& text) {
    const bool is_whole = text.find_first_not_of("-0123456789") == std::string::npos;
    if (is_whole) return add(Kind::WideInt, intern(text));
    return add(Kind::Float, std::bit_cast<int64_t>(number));
  }
  bool string(const std::string& text) { return add(Kind::Text, intern(text)); }
  static bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool key(const std::string& text) {
    key_ = intern(text);
    return true;
  }
  bool start_object(size_t /*count*/) { return open(Kind::Object); }
  bool start_array(size_t /*count*/) { return open(Kind::List); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) const {
    fail(OY_IO_ERROR, "{}: the JSON is broken or cut short at byte {}.", tree_.source_, position);
  }

 private:
  static constexpr size_t kMaxDepth = 256;

  uint32_t intern(const std::string& text) {
    if (const auto known = places_.find(text); known != places_.end()) return known->second;
    const auto place = static_cast<uint32_t>(tree_.texts_.size());
    places_.emplace(tree_.texts_.emplace_back(text), place);
    return place;
  }

  bool add(Kind kind, int64_t bits) {
    const auto end = static_cast<uint32_t>(tree_.entries_.size() + 1);
    tree_.entries_.push_back({kind, key_, open_.empty() ? 0 : open_.back(), end, bits});
    key_ = 0;
    return true;
  }

  bool open(Kind kind) {
    if (open_.size() == kMaxDepth) {
      fail(OY_IO_ERROR, "{}: the JSON is nested more than {} deep.", tree_.source_, kMaxDepth);
    }
    add(kind, 0);
    open_.push_back(static_cast<uint32_t>(tree_.entries_.size() - 1));
    return true;
  }

  bool close() {
    tree_.entries_[open_.back()].end = static_cast<uint32_t>(tree_.entries_.size());
    open_.pop_back();
    key_ = 0;
    return true;
  }

  JsonTree& tree_;
  std::unordered_map<std::string_view, uint32_t> places_;
  std::vector<uint32_t> open_;
  uint32_t key_ = 0;
};

JsonTree::JsonTree(std::string_view text, std::string source, std::string_view ignored)
    : source_(std::move(source)) {
  if (text.size() >= UINT32_MAX) {
    fail(OY_IO_ERROR, "{}: the JSON has {} bytes, and must stay under 4 GiB.", source_,
         text.size());
  }
  const auto parse = [this](std::string_view json) {
    entries_.clear();
    texts_.clear();
    Builder builder(*this);
    nlohmann::json::sax_parse(json.data(), json.data() + json.size(), &builder);
  };
  try {
    parse(ignored.empty() ? text : emptied(text, ignored));
  } catch (const Error&) {
    parse(text);  // so that the error gives a true position
  }
}

const JsonTree::Entry& JsonTree::require(uint32_t index, Kind kind) const {
  constexpr std::array kKinds = {"null",     "true or false", "a whole number of 64 bits",
                                 "a number", "text",          "a list",
                                 "an object"};
  if (entries_[index].kind != kind) {
    JsonValue(*this, index).refuse(fmt::format("should be {}", kKinds.at(static_cast<int>(kind))));
  }
  return entries_[index];
}

JsonValue JsonValue::operator[](std::string_view key) const {
  const std::optional<JsonValue> member = find(key);
  if (!member) refuse(fmt::format("has no \"{}\"", key));
  return *member;
}

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  const uint32_t end = tree_->require(index_, JsonTree::Kind::Object).end;
  for (uint32_t child = index_ + 1; child < end; child = tree_->entries_[child].end) {
    const JsonValue member(*tree_, child);
    if (member.key() == key && !member.is_null()) return member;
  }
  return std::nullopt;
}

std::vector<JsonValue> JsonValue::children() const {
  std::vector<JsonValue> found;
  const uint32_t end = tree_->entries_[index_].end;
  for (uint32_t child = index_ + 1; child < end; child = tree_->entries_[child].end) {
    found.emplace_back(*tree_, child);
  }
  return found;
}

std::vector<JsonValue> JsonValue::members() const {
  tree_->require(index_, JsonTree::Kind::Object);
  return children();
}

JsonValue JsonValue::only_member() const {
  const uint32_t end = tree_->require(index_, JsonTree::Kind::Object).end;
  if (end == index_ + 1 || tree_->entries_[index_ + 1].end != end) refuse("should have one key");
  return {*tree_, index_ + 1};
}

std::string_view JsonValue::key() const { return tree_->texts_[tree_->entries_[index_].key]; }

std::vector<JsonValue> JsonValue::items() const {
  tree_->require(index_, JsonTree::Kind::List);
  return children();
}

std::vector<JsonValue> JsonValue::items(size_t limit, std::string_view plural) const {
  std::vector<JsonValue> all = items();
  if (all.size() > limit) {
    refuse(fmt::format("has {} {}, and the limit is {}", all.size(), plural, limit));
  }
  return all;
}

bool JsonValue::is_null() const { return tree_->entries_[index_].kind == JsonTree::Kind::Null; }
bool JsonValue::is_text() const { return tree_->entries_[index_].kind == JsonTree::Kind::Text; }
bool JsonValue::is_list() const { return tree_->entries_[index_].kind == JsonTree::Kind::List; }
bool JsonValue::is_object() const { return tree_->entries_[index_].kind == JsonTree::Kind::Object; }
bool JsonValue::as_bool() const { return tree_->require(index_, JsonTree::Kind::Bool).bits != 0; }
int64_t JsonValue::as_int() const { return tree_->require(index_, JsonTree::Kind::Int).bits; }

const std::string* JsonValue::wide_digits() const {
  const JsonTree::Entry& entry = tree_->entries_[index_];
  return entry.kind == JsonTree::Kind::WideInt ? &tree_->texts_[entry.bits] : nullptr;
}

double JsonValue::as_float() const {
  if (const std::string* digits = wide_digits()) {
    double nearest = 0;
    std::from_chars(digits->data(), digits->data() + digits->size(), nearest);
    return nearest;
  }
  if (tree_->entries_[index_].kind == JsonTree::Kind::Int) return static_cast<double>(as_int());
  return std::bit_cast<double>(tree_->require(index_, JsonTree::Kind::Float).bits);
}

const std::string& JsonValue::as_text() const {
  return tree_->texts_[tree_->require(index_, JsonTree::Kind::Text).bits];
}

std::string JsonValue::to_json() const {
  using enum JsonTree::Kind;
  const JsonTree::Kind kind = tree_->entries_[index_].kind;
  if (kind == Null) return "null";
  if (kind == Bool) return as_bool() ? "true" : "false";
  if (kind == Int) return std::to_string(as_int());
  if (kind == Float) return nlohmann::json(as_float()).dump();
  if (kind == Text) return nlohmann::json(as_text()).dump();
  if (const std::string* digits = wide_digits()) return *digits;
  std::string inside;
  for (const JsonValue& child : children()) {
    if (!inside.empty()) inside += ", ";
    if (kind == Object) inside += nlohmann::json(child.key()).dump() + ": ";
    inside += child.to_json();
  }
  return kind == List ? '[' + inside + ']' : '{' + inside + '}';
}

void JsonValue::refuse(std::string_view problem) const {
  std::string place;
  for (JsonValue at = *this; at.index_ != 0;) {
    const JsonValue parent(*tree_, tree_->entries_[at.index_].parent);
    const std::vector<JsonValue> siblings = parent.children();
    const auto position = std::ranges::find(siblings, at.index_, &JsonValue::index_);
    const bool in_list = tree_->entries_[parent.index_].kind == JsonTree::Kind::List;
    place.insert(0, in_list ? fmt::format("[{}]", position - siblings.begin())
                            : fmt::format("{}{}", parent.index_ == 0 ? "" : ".", at.key()));
    at = parent;
  }
  fail(OY_IO_ERROR, "{}: {} {}.", tree_->source_, place.empty() ? "the JSON" : place, problem);
}

}  // namespace opyard::loader
