#include "cli/gen/yaml.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "cli/gen/yaml_limits.hpp"
#include "core/support/text.hpp"

namespace opyard::cli::gen {
namespace {

constexpr int kMaxMerges = 64;

Place place_at(const YAML::Mark& mark, const Place& otherwise) {
  if (mark.is_null()) return otherwise;
  return {otherwise.file, static_cast<uint32_t>(mark.line + 1),
          static_cast<uint32_t>(mark.column + 1)};
}

}  // namespace

bool has_yaml_name(std::string_view file) {
  const std::string name = core::to_lower(file);
  return name.ends_with(".yaml") || name.ends_with(".yml");
}

// A value that is left out has the mark of whatever follows it.
Yaml::Yaml(const YAML::Node& node, const Place& around)
    : node_(std::make_shared<const YAML::Node>(node)),
      place_(node.IsNull() ? around : place_at(node.Mark(), around)) {}

Yaml Yaml::parse(const std::string& text, const std::string& file) {
  const Place start{file, 1, 1};
  std::vector<YAML::Node> documents;
  try {
    check_yaml_limits(text, file);
    for (const YAML::Node& each : YAML::LoadAll(text)) {
      if (!each.IsNull()) documents.push_back(each);
    }
  } catch (const YAML::Exception& error) {
    refuse(place_at(error.mark, start),
           "this is not YAML: {}. Indent with spaces, and quote text that holds \": \" or \" #\".",
           error.msg);
  }
  if (documents.size() > 1) {
    refuse(place_at(documents[1].Mark(), start),
           "a second YAML document starts here. Remove the \"---\" before it.");
  }
  return {documents.empty() ? YAML::Node() : documents[0], start};
}

Place Yaml::text_place() const {
  return {place_.file, place_.line, place_.column + (node_->Tag() == "!" ? 1 : 0)};
}

bool Yaml::is_null() const { return node_->IsNull(); }
bool Yaml::is_list() const { return node_->IsSequence(); }
bool Yaml::is_map() const { return node_->IsMap(); }

void Yaml::refuse_kind(std::string_view wanted) const {
  const std::string found = is_null()   ? "empty"
                            : is_list() ? "a list"
                            : is_map()  ? "a map"
                                        : '"' + node_->Scalar().substr(0, 60) + '"';
  refuse(place_, "this is {}, but must be {}.", found, wanted);
}

std::string Yaml::text(std::string_view wanted) const {
  if (!node_->IsScalar()) refuse_kind(wanted);
  const std::string& whole = node_->Scalar();
  return whole.substr(0, whole.find_last_not_of(" \t\n") + 1);  // a block ends with a newline
}

bool Yaml::truth() const {
  bool value = false;
  if (!YAML::convert<bool>::decode(*node_, value)) refuse_kind("true or false");
  return value;
}

std::vector<Yaml> Yaml::items(std::string_view wanted) const {
  if (!is_list() && !is_null()) refuse_kind(wanted);
  std::vector<Yaml> items;
  for (const YAML::Node& item : *node_) items.push_back({item, place_});
  return items;
}

std::vector<Yaml> Yaml::one_or_more() const { return is_list() ? items("") : std::vector{*this}; }

std::vector<Yaml::Field> Yaml::fields(std::string_view wanted) const {
  std::vector<Field> fields;
  std::set<std::string> names;
  if (!is_map() && !is_null()) refuse_kind(wanted);
  for (const auto& pair : *node_) {
    const Yaml key(pair.first, place_);
    const std::string name = key.text("a key");
    if (!names.insert(name).second) {
      refuse(key.place(), "\"{}\" is already given on line {}. Remove one, or start an entry here.",
             name, std::ranges::find(fields, name, &Field::key)->place.line);
    }
    fields.push_back({name, key.place(), {pair.second, key.place()}});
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
  for (const auto& pair : *node_) {
    const Yaml key(pair.first, place_);
    const std::string name = key.text("a key");
    if (name != "<<" && !names.insert(name).second) continue;
    fields.push_back({name, key.place(), {pair.second, key.place()}});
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
