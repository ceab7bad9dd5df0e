#include "cli/gen/yaml.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "core/support/text.hpp"

namespace opyard::cli::gen {
namespace {

constexpr int kMaxMerges = 64;
constexpr size_t kMaxDepth = 64;
constexpr size_t kMaxValues = 5'000'000;
constexpr size_t kMaxScalarBytes = size_t{256} << 20U;

Place place_at(const YAML::Mark& mark, const Place& otherwise) {
  if (mark.is_null()) return otherwise;
  return {otherwise.file, static_cast<uint32_t>(mark.line + 1),
          static_cast<uint32_t>(mark.column + 1)};
}

}  // namespace

// An alias shares the node that it names.
struct Yaml::Node {
  YAML::NodeType::value kind = YAML::NodeType::Null;
  YAML::Mark mark;
  std::string text;
  bool is_quoted = false;
  std::vector<std::shared_ptr<const Node>> children;  // of a map: a key, its value, and so on
  size_t values = 1;                                  // these two with all aliases written out
  size_t bytes = 0;
};

// yaml-cpp's own tree has no limits, and takes a stray comma for an endless row of documents.
class Yaml::Builder final : public YAML::EventHandler {
 public:
  using Anchor = YAML::anchor_t;
  using Mark = YAML::Mark;

  explicit Builder(Place start) : start_(std::move(start)) {}

  Yaml document() const { return {root_ ? root_ : std::make_shared<Node>(), start_}; }

  void OnDocumentStart(const Mark& mark) override {
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      refuse(place_at(mark, start_),
             "this is not YAML: no value can start here. Remove this character.");
    }
    anchored_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const Mark& mark, Anchor anchor) override {
    open({.mark = mark}, anchor);
    close();
  }
  void OnScalar(const Mark& mark, const std::string& tag, Anchor anchor,
                const std::string& text) override {
    open({YAML::NodeType::Scalar, mark, text, tag == "!", {}, 1, text.size()}, anchor);
    close();
  }
  void OnAlias(const Mark& mark, Anchor anchor) override {
    const auto named = anchored_.find(anchor);
    if (named == anchored_.end()) {
      refuse(place_at(mark, start_),
             "this alias stands inside the value that it names. Write it out.");
    }
    count(mark, *named->second);
    attach(named->second);
  }
  void OnSequenceStart(const Mark& mark, const std::string& /*tag*/, Anchor anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open({YAML::NodeType::Sequence, mark}, anchor);
  }
  void OnMapStart(const Mark& mark, const std::string& /*tag*/, Anchor anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open({YAML::NodeType::Map, mark}, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  void count(const Mark& mark, const Node& node) {
    values_ += node.values;
    bytes_ += node.bytes;
    if (values_ <= kMaxValues && bytes_ <= kMaxScalarBytes) return;
    refuse(place_at(mark, start_),
           "with its aliases written out, the file has {} values and {} bytes of text up to here. "
           "The limits are {} and {} MiB.",
           values_, bytes_, kMaxValues, kMaxScalarBytes >> 20U);
  }

  void open(Node node, Anchor anchor) {
    const bool nests = node.kind == YAML::NodeType::Sequence || node.kind == YAML::NodeType::Map;
    if (nests && open_.size() == kMaxDepth) {
      refuse(place_at(node.mark, start_), "this is nested more than {} deep. Flatten it.",
             kMaxDepth);
    }
    count(node.mark, node);
    open_.emplace_back(std::make_shared<Node>(std::move(node)), anchor);
  }

  void close() {
    const auto [node, anchor] = open_.back();
    open_.pop_back();
    if (anchor != YAML::NullAnchor) anchored_[anchor] = node;
    attach(node);
  }

  void attach(const std::shared_ptr<const Node>& node) {
    if (!open_.empty()) {
      Node& parent = *open_.back().first;
      parent.children.push_back(node);
      parent.values += node->values;
      parent.bytes += node->bytes;
    } else if (node->kind != YAML::NodeType::Null && std::exchange(root_, node)) {
      refuse(place_at(node->mark, start_),
             "a second YAML document starts here. Remove the \"---\" before it.");
    }
  }

  Place start_;
  int document_start_ = -1;
  size_t values_ = 0;
  size_t bytes_ = 0;
  std::shared_ptr<const Node> root_;
  std::vector<std::pair<std::shared_ptr<Node>, Anchor>> open_;
  std::map<Anchor, std::shared_ptr<const Node>> anchored_;  // the values that have ended
};

bool has_yaml_name(std::string_view file) {
  const std::string name = core::to_lower(file);
  return name.ends_with(".yaml") || name.ends_with(".yml");
}

// A value that is left out has the mark of whatever follows it.
Yaml::Yaml(std::shared_ptr<const Node> node, const Place& around)
    : node_(std::move(node)), place_(is_null() ? around : place_at(node_->mark, around)) {}

Yaml Yaml::parse(const std::string& text, const std::string& file) {
  // yaml-cpp holds all that is in brackets before it reports any of it.
  const size_t separators =
      std::ranges::count_if(text, [](char c) { return c == '[' || c == '{' || c == ','; });
  if (separators > kMaxValues) {
    refuse({file}, "it has {} commas and brackets, and the limit is {}. Split it.", separators,
           kMaxValues);
  }
  const Place start{file, 1, 1};
  Builder builder(start);
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) continue;
  } catch (const YAML::Exception& error) {
    refuse(place_at(error.mark, start),
           "this is not YAML: {}. Indent with spaces, and quote text that holds \": \" or \" #\".",
           error.msg);
  }
  return builder.document();
}

Place Yaml::text_place() const {
  return {place_.file, place_.line, place_.column + (node_->is_quoted ? 1 : 0)};
}

bool Yaml::is_null() const { return node_->kind == YAML::NodeType::Null; }
bool Yaml::is_list() const { return node_->kind == YAML::NodeType::Sequence; }
bool Yaml::is_map() const { return node_->kind == YAML::NodeType::Map; }

void Yaml::refuse_kind(std::string_view wanted) const {
  const std::string found = is_null()   ? "empty"
                            : is_list() ? "a list"
                            : is_map()  ? "a map"
                                        : '"' + node_->text.substr(0, 60) + '"';
  refuse(place_, "this is {}, but must be {}.", found, wanted);
}

std::string Yaml::text(std::string_view wanted) const {
  if (node_->kind != YAML::NodeType::Scalar) refuse_kind(wanted);
  const std::string& whole = node_->text;
  return whole.substr(0, whole.find_last_not_of(" \t\n") + 1);  // a block ends with a newline
}

bool Yaml::truth() const {
  bool value = false;
  if (!YAML::convert<bool>::decode(YAML::Node(node_->text), value)) refuse_kind("true or false");
  return value;
}

std::vector<Yaml> Yaml::items(std::string_view wanted) const {
  if (!is_list() && !is_null()) refuse_kind(wanted);
  std::vector<Yaml> items;
  for (const auto& item : node_->children) items.push_back({item, place_});
  return items;
}

std::vector<Yaml> Yaml::one_or_more() const { return is_list() ? items("") : std::vector{*this}; }

std::vector<Yaml::Field> Yaml::fields(std::string_view wanted) const {
  std::vector<Field> fields;
  std::set<std::string> names;
  if (!is_map() && !is_null()) refuse_kind(wanted);
  for (size_t i = 0; i < node_->children.size(); i += 2) {
    const Yaml key(node_->children[i], place_);
    const std::string name = key.text("a key");
    if (!names.insert(name).second) {
      refuse(key.place(), "\"{}\" is already given on line {}. Remove one, or start an entry here.",
             name, std::ranges::find(fields, name, &Field::key)->place.line);
    }
    fields.push_back({name, key.place(), {node_->children[i + 1], key.place()}});
  }
  // yaml-cpp leaves merge keys to its caller. The first field of a name wins.
  int merges = 0;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].key != "<<") continue;
    if (++merges > kMaxMerges) {
      refuse(fields[i].place, "this map has more than {} merges. Write them out.", kMaxMerges);
    }
    for (const Yaml& source : fields[i].value.one_or_more()) source.merge_into(fields, names);
  }
  std::erase_if(fields, [](const Field& field) { return field.key == "<<"; });
  return fields;
}

void Yaml::merge_into(std::vector<Field>& fields, std::set<std::string>& names) const {
  if (!is_map()) refuse_kind("a map to merge");
  for (size_t i = 0; i < node_->children.size(); i += 2) {
    const Yaml key(node_->children[i], place_);
    const std::string name = key.text("a key");
    if (name != "<<" && !names.insert(name).second) continue;
    fields.push_back({name, key.place(), {node_->children[i + 1], key.place()}});
  }
}

Record::Record(const Yaml& map, std::string_view wanted, std::span<const std::string_view> keys)
    : fields_(map.fields(wanted)) {
  for (const Yaml::Field& field : fields_) {
    if (std::ranges::count(keys, field.key) > 0) continue;
    const std::string nearest = core::nearest_name(field.key, keys);
    refuse(field.place, "\"{}\" is not a key of {}.{}", field.key, wanted,
           nearest.empty() ? " Remove it, or mend its indent." : core::did_you_mean(nearest));
  }
}

std::optional<Yaml> Record::operator[](std::string_view key) const {
  const auto field = std::ranges::find(fields_, key, &Yaml::Field::key);
  if (field == fields_.end() || field->value.is_null()) return std::nullopt;
  return field->value;
}

}  // namespace opyard::cli::gen
