#include "program/formats/json_tree.hpp"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <unordered_map>

#include "core/support/fail.hpp"
#include "core/support/json.hpp"

namespace opyard::loader {

using core::fail;

// RapidJSON's SAX interface.
class JsonTree::Builder : public rapidjson::BaseReaderHandler<> {
 public:
  explicit Builder(JsonTree& tree) : tree_(tree) { intern(""); }

  bool Null() { return add(Kind::Null, 0); }
  bool Bool(bool truth) { return add(Kind::Bool, static_cast<int64_t>(truth)); }
  bool RawNumber(const char* first, size_t size, bool /*copy*/) {
    const std::string_view text(first, size);
    if (text.find_first_of(".eE") != std::string_view::npos) {
      double real = 0;  // stays so if it is too small for a double
      const bool fits = std::from_chars(first, first + size, real).ec == std::errc();
      return (fits || text.find('-', 1) != std::string_view::npos) &&
             add(Kind::Float, std::bit_cast<int64_t>(real));
    }
    int64_t whole = 0;
    const bool fits = std::from_chars(first, first + size, whole).ec == std::errc();
    return fits ? add(Kind::Int, whole) : add(Kind::WideInt, intern(text));
  }
  bool String(const char* text, size_t size, bool /*copy*/) {
    return add(Kind::Text, intern({text, size}));
  }
  bool Key(const char* text, size_t size, bool /*copy*/) {
    key_ = intern({text, size});
    return true;
  }
  bool StartObject() { return open(Kind::Object); }
  bool StartArray() { return open(Kind::List); }
  bool EndObject(size_t /*count*/) { return close(); }
  bool EndArray(size_t /*count*/) { return close(); }

 private:
  static constexpr size_t kMaxDepth = 256;

  uint32_t intern(std::string_view text) {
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

JsonTree::JsonTree(std::string_view text, std::string source) : source_(std::move(source)) {
  if (text.size() >= UINT32_MAX) {
    fail(OY_IO_ERROR, "{}: the JSON has {} bytes, and must stay under 4 GiB.", source_,
         text.size());
  }
  // Stack traces are most of a model's JSON, and nlohmann's parser is too slow for them.
  rapidjson::MemoryStream bytes(text.data(), text.size());
  rapidjson::EncodedInputStream<rapidjson::UTF8<>, rapidjson::MemoryStream> stream(bytes);
  Builder builder(*this);
  constexpr unsigned kFlags =
      rapidjson::kParseValidateEncodingFlag | rapidjson::kParseNumbersAsStringsFlag;
  if (const auto result = rapidjson::Reader().Parse<kFlags>(stream, builder); result.IsError()) {
    fail(OY_IO_ERROR, "{}: the JSON is broken or cut short at byte {}.", source_,
         result.Offset() + 1);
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
  if (kind == Float) return core::Json(as_float()).on_one_line();
  if (kind == Text) return core::Json(as_text()).on_one_line();
  if (const std::string* digits = wide_digits()) return *digits;
  std::string inside;
  for (const JsonValue& child : children()) {
    if (!inside.empty()) inside += ", ";
    if (kind == Object) inside += core::Json(child.key()).on_one_line() + ": ";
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
