#include "cli/conform/variation/draft.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/call/literals.hpp"
#include "cli/conform/sample_book.hpp"
#include "core/registry/definition.hpp"
#include "core/support/text.hpp"

namespace opyard::cli::conform {
namespace {

bool is_range(const std::string& trait) { return trait.find("..") != std::string::npos; }

}  // namespace

bool TensorWord::is(std::string_view trait) const { return std::ranges::count(traits, trait) > 0; }

int64_t TensorWord::elements() const {
  int64_t count = 1;
  for (const int64_t size : sizes) {
    if (__builtin_mul_overflow(count, size, &count)) return INT64_MAX;
  }
  return count;
}

std::string* TensorWord::range() {
  const auto found = std::ranges::find_if(traits, is_range);
  return found != traits.end() ? &*found : nullptr;
}

bool TensorWord::has_free_values() const {
  return values.empty() && std::ranges::none_of(traits, is_range) && !is("special") &&
         !is("tiny") && !is("masked") && !is("shared");
}

std::string TensorWord::text() const {
  std::string word = fmt::format("{}[{}]", to_string(dtype), fmt::join(sizes, ","));
  for (const std::string& trait : traits) word += ':' + trait;
  return word + values;
}

std::optional<TensorWord> read_tensor_word(std::string_view word) {
  using core::TypeKind;
  const size_t bracket = word.find('[');
  if (bracket == std::string_view::npos) return std::nullopt;
  const core::Value dtype = LiteralReader().read(word.substr(0, bracket), {TypeKind::ScalarType});
  if (dtype.get().tag != OY_TAG_DTYPE) return std::nullopt;
  const size_t equals = std::min(word.find('=', bracket), word.size());
  const auto parts = split_outside_brackets(word.substr(bracket, equals - bracket), ":");
  const core::Value shape =
      LiteralReader().read(parts.front(), {TypeKind::List, std::nullopt, {{TypeKind::Int}}});
  if (shape.get().tag != OY_TAG_INT_LIST) return std::nullopt;
  return TensorWord{from_c(dtype.get().as_dtype),
                    {shape.get().as_ints, shape.get().as_ints + shape.get().count},
                    {parts.begin() + 1, parts.end()},
                    std::string(word.substr(equals))};
}

Draft::Draft(const core::Schema& schema, std::string_view text)
    : schema_(&schema), arguments_(schema.arguments.size()) {
  size_t positional = 0;
  for (const std::string& word : words_of(text)) {
    has_expected_ |= word == "->";
    if (has_expected_ || word.starts_with('@')) {
      rest_.push_back(word);
      continue;
    }
    const std::string name = word.substr(0, word.find('='));
    const bool is_named = name.size() < word.size() && core::is_identifier(name);
    const auto named = std::ranges::find(schema.arguments, name, &core::Parameter::name);
    const size_t index = is_named ? named - schema.arguments.begin() : positional++;
    if (index < arguments_.size()) set_word(index, word.substr(is_named ? name.size() + 1 : 0));
  }
}

std::string Draft::text() const {
  std::vector<std::string> words;
  bool is_positional = true;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const std::string given = word(i);
    is_positional = is_positional && !given.empty() && !parameter(i).default_value &&
                    !parameter(i).keyword_only;
    if (!given.empty()) words.push_back(is_positional ? given : parameter(i).name + '=' + given);
  }
  words.insert(words.end(), rest_.begin(), rest_.end());
  return fmt::format("{}", fmt::join(words, " "));
}

std::string Draft::name_of(Place place) const {
  const std::string name = fmt::format("'{}'", parameter(place.argument).name);
  return arguments_[place.argument].is_list ? fmt::format("item {} of {}", place.item, name) : name;
}

std::string Draft::word(size_t argument) const {
  std::vector<std::string> words;
  for (const Item& item : arguments_[argument].items) {
    words.push_back(item.tensor ? item.tensor->text() : item.word);
  }
  const std::string joined = fmt::format("{}", fmt::join(words, ","));
  return arguments_[argument].is_list ? '[' + joined + ']' : joined;
}

void Draft::set_word(size_t argument, std::string_view word) {
  const bool has_tensors = holds_tensors(parameter(argument).type);
  Argument& given = arguments_[argument];
  given = {has_tensors && word.starts_with('[')};
  const std::vector<std::string> words =
      given.is_list ? split_outside_brackets(word.substr(1, word.size() - 2), ",")
                    : std::vector{std::string(word)};
  for (const std::string& each : words) {
    if (each.empty()) continue;
    given.items.push_back({has_tensors ? read_tensor_word(each) : std::nullopt, each});
  }
}

core::Value Draft::value(size_t argument) const {
  const std::string given = word(argument);
  return given.empty() ? core::default_value(parameter(argument))
                       : LiteralReader().read(given, parameter(argument).type);
}

std::vector<int64_t> Draft::ints(size_t argument) const {
  const core::Type& type = without_optional(parameter(argument).type);
  if (holds_tensors(type) || type.kind == core::TypeKind::Scalar) return {};
  const core::Value owned = value(argument);
  const oy_value& given = owned.get();
  if (given.tag == OY_TAG_INT) return {given.as_int};
  if (given.tag != OY_TAG_INT_LIST) return {};
  return {given.as_ints, given.as_ints + given.count};
}

void Draft::set_ints(size_t argument, const std::vector<int64_t>& ints) {
  const bool is_list = without_optional(parameter(argument).type).kind == core::TypeKind::List;
  const std::string joined = fmt::format("{}", fmt::join(ints, ","));
  set_word(argument, is_list ? '[' + joined + ']' : joined);
}

std::vector<Place> Draft::places() const {
  std::vector<Place> all;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    for (size_t j = 0; j < arguments_[i].items.size(); ++j) {
      if (arguments_[i].items[j].tensor) all.push_back({i, j});
    }
  }
  return all;
}

TensorWord* Draft::tensor(Place place) {
  std::vector<Item>& items = arguments_[place.argument].items;
  if (place.item >= items.size() || !items[place.item].tensor) return nullptr;
  return &*items[place.item].tensor;
}

int64_t Draft::most_elements() const {
  int64_t most = 0;
  for (const Place place : places()) most = std::max(most, tensor(place)->elements());
  return most;
}

bool Draft::has_option(std::string_view option) const {
  return std::ranges::count(rest_, option) > 0;
}

bool Draft::is_fixed(size_t argument) const {
  return has_option("@fixed=" + parameter(argument).name);
}

Edit followed_by(const Edit& first, const Edit& second) {
  return {first.what + ", and " + second.what,
          [first, second](Draft& draft) {
            first.apply(draft);
            second.apply(draft);
          },
          true};
}

}  // namespace opyard::cli::conform
