// The edits of arguments that hold no tensors.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/conform/sample_book.hpp"
#include "cli/conform/variation/edits.hpp"
#include "cli/report/values.hpp"

namespace opyard::cli::conform {
namespace {

using core::TypeKind;
using Words = std::vector<std::string>;
using Ints = std::vector<int64_t>;

// A schema does not say which modes a string may name. These are all that aten knows.
constexpr const char* kModes =
    "none tanh floor trunc sum mean prod amax amin add multiply constant reflect replicate "
    "circular same valid left right ij xy";

bool has_tensor_of(const Draft& base, const std::function<bool(DType)>& test) {
  return std::ranges::any_of(base.places(),
                             [&](Place place) { return test(base.tensor(place)->dtype); });
}

int64_t rank_of(const Draft& base) {
  const std::vector<Place> places = base.places();
  return places.empty() ? 0 : std::ssize(base.tensor(places.front())->sizes);
}

// Its neighbours, and its other spelling if it is a dimension.
Ints ints_beside(int64_t number, int64_t rank) {
  return {number + 1, number - 1, 0, 1, 2, -1, number + (number < 0 ? rank : -rank)};
}

Words words_for_int(const Draft& base, const oy_value& given) {
  const int64_t number = given.tag == OY_TAG_INT ? given.as_int : 0;
  if (number > INT32_MAX || number < INT32_MIN) return {"0", "1"};
  Ints numbers = ints_beside(number, rank_of(base));
  numbers.insert(numbers.end(), {3, -2, (2 * number) + 3});
  Words words;
  for (const int64_t each : numbers) words.push_back(std::to_string(each));
  return words;
}

Words words_for_ints(const Draft& base, size_t argument) {
  const core::Type& type = without_optional(base.parameter(argument).type);
  const Ints given = base.ints(argument);
  // One number, or none, may stand for several, which must then differ too.
  std::vector<Ints> starts = {given};
  if (given.size() < 2) {
    const int64_t number = given.empty() ? 1 : given.front();
    starts = {Ints(1, number), Ints(std::max(type.length.value_or(2), 2U), number),
              Ints(3, number)};
  }
  std::vector<Ints> lists = {{}, {given.rbegin(), given.rend()}};
  for (const Ints& start : starts) {
    lists.push_back(start);
    for (size_t i = 0; i < start.size(); ++i) {
      if (start[i] > INT32_MAX || start[i] < INT32_MIN) continue;
      for (const int64_t number : ints_beside(start[i], rank_of(base))) {
        lists.emplace_back(start)[i] = number;
      }
      if (start.size() == 3 && given.size() < 2) break;
    }
  }
  if (given.size() >= 2) lists.emplace_back(given.begin() + 1, given.end());
  Words words;
  for (const Ints& list : lists) words.push_back(fmt::format("[{}]", fmt::join(list, ",")));
  return words;
}

Words words_for_flags(const oy_value& given) {
  Words flags;
  for (const oy_value& item : core::items_of(given)) {
    flags.emplace_back(item.as_int != 0 ? "True" : "False");
  }
  Words words;
  for (size_t i = 0; i < flags.size(); ++i) {
    Words changed = flags;
    changed[i] = flags[i] == "True" ? "False" : "True";
    words.push_back(fmt::format("[{}]", fmt::join(changed, ",")));
  }
  return words;
}

// Every dtype holds these exactly, so that it does not matter where a kernel converts them.
Words words_for_scalar(const Draft& base) {
  Words words = {"0", "1", "-1", "2", "3", "0.5", "-2.5"};
  const bool is_int64 = !base.places().empty() &&
                        !has_tensor_of(base, [](DType dtype) { return dtype != DType::Int64; });
  if (is_int64) words.emplace_back("1099511627777");
  return words;
}

// A number that is positive, such as an epsilon, may have to be.
Words words_for_float(const oy_value& given) {
  Words words = {"0.0", "0.125", "0.3", "1.0", "2.5"};
  if (given.tag != OY_TAG_FLOAT || given.as_float <= 0) words.emplace_back("-0.75");
  return words;
}

// A float that no integer holds has no defined cast, so floats stay floats.
Words words_for_dtype(const Draft& base, const oy_value& given) {
  const bool is_float = given.tag == OY_TAG_DTYPE
                            ? is_floating(from_c(given.as_dtype))
                            : base.places().empty() || has_tensor_of(base, is_floating);
  if (is_float) return {"float32", "float16", "bfloat16", "float64"};
  return {"int64", "int32"};
}

Words words_for(const Draft& base, size_t argument, const oy_value& given) {
  const core::Type& type = without_optional(base.parameter(argument).type);
  switch (type.kind) {
    case TypeKind::Int:
    case TypeKind::SymInt:
      return words_for_int(base, given);
    case TypeKind::Bool:
    case TypeKind::SymBool:
      return {"True", "False"};
    case TypeKind::Float:
      return words_for_float(given);
    case TypeKind::Scalar:
      return words_for_scalar(base);
    case TypeKind::String:
      return words_of(kModes);
    case TypeKind::ScalarType:
      return words_for_dtype(base, given);
    case TypeKind::Layout:
      return {"strided"};
    case TypeKind::MemoryFormat:
      return {"contiguous_format", "preserve_format", "channels_last"};
    case TypeKind::List:
      break;
    default:
      return {};
  }
  const TypeKind item = type.elements.front().kind;
  if (item == TypeKind::Int || item == TypeKind::SymInt) return words_for_ints(base, argument);
  if (item == TypeKind::Float) return {"[1.5]", "[2.0,1.5]", "[1.5,2.0,2.5]"};
  return item == TypeKind::Bool && given.tag == OY_TAG_LIST ? words_for_flags(given) : Words();
}

}  // namespace

std::vector<Edit> edits_of_settings(const Draft& base) {
  std::vector<Edit> edits;
  for (size_t i = 0; i < base.schema().arguments.size(); ++i) {
    const core::Parameter& parameter = base.parameter(i);
    const bool is_device = without_optional(parameter.type).kind == TypeKind::Device;
    if (holds_tensors(parameter.type) || is_device || base.is_fixed(i)) continue;
    const core::Value given = base.value(i);
    Words words = words_for(base, i, given.get());
    if (parameter.type.kind == TypeKind::Optional) words.emplace_back("None");
    Words seen = {value_as_text(given.get())};
    for (const std::string& word : words) {
      Draft changed = base;
      changed.set_word(i, word);
      const core::Value value = changed.value(i);
      if (value.get().tag == OY_TAG_UNSET) continue;
      if (std::ranges::count(seen, value_as_text(value.get())) > 0) continue;
      seen.push_back(value_as_text(value.get()));
      edits.push_back({fmt::format("'{}'", parameter.name),
                       [i, word](Draft& draft) { draft.set_word(i, word); }});
    }
  }
  return edits;
}

}  // namespace opyard::cli::conform
