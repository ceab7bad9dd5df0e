// YAML values that know their place, and refuse by it to be what they are not.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/gen/place.hpp"

namespace opyard::cli::gen {

bool has_yaml_name(std::string_view file);

class Yaml {
 public:
  struct Field;

  // `text` is decoded, and holds one document. With none, the value is null. Refuses a text that is
  // too deep, or too large once its aliases are written out.
  static Yaml parse(const std::string& text, const std::string& file);

  const Place& place() const { return place_; }
  Place text_place() const;  // past an opening quote
  bool is_null() const;
  bool is_list() const;
  bool is_map() const;

  // `wanted` ends the sentence "this must be ...". Null passes for an empty list or map.
  std::string text(std::string_view wanted) const;
  std::vector<Yaml> items(std::string_view wanted) const;
  // In the order written, with those that `<<` merges in. No key comes twice.
  std::vector<Field> fields(std::string_view wanted) const;
  bool truth() const;

  // The items of a list, or else this value alone.
  std::vector<Yaml> one_or_more() const;

 private:
  struct Node;
  class Builder;

  Yaml(std::shared_ptr<const Node> node, const Place& around);

  void merge_into(std::vector<Field>& fields, std::set<std::string>& names) const;
  [[noreturn]] void refuse_kind(std::string_view wanted) const;

  std::shared_ptr<const Node> node_;
  Place place_;
};

struct Yaml::Field {
  std::string key;
  Place place;  // of the key
  Yaml value;
};

// A map whose keys are known beforehand. Any other is refused, with the nearest of them.
class Record {
 public:
  Record(const Yaml& map, std::string_view wanted, std::span<const std::string_view> keys);

  // Nothing if it is absent or null.
  std::optional<Yaml> operator[](std::string_view key) const;

 private:
  std::vector<Yaml::Field> fields_;
};

}  // namespace opyard::cli::gen
