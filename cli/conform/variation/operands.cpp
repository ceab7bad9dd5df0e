// The edits that change what an operand is: a number, or the very memory of another operand.
#include <fmt/format.h>

#include <algorithm>

#include "cli/conform/variation/edits.hpp"

namespace opyard::cli::conform {
namespace {

// So that each tensor has a shape that fits any other, also when it is transposed.
constexpr int64_t kCommonSize = 5;

// Some of them then equal a number that stands beside them, or its whole part.
Edit edit_of_small_integers() {
  return {"its small integers", [](Draft& draft) {
            for (const Place place : draft.places()) {
              TensorWord& tensor = *draft.tensor(place);
              const bool is_wide = !is_floating(tensor.dtype) && element_size(tensor.dtype) >= 4;
              if (is_wide && tensor.has_free_values()) tensor.traits.emplace_back("1..4");
            }
          }};
}

// With `is_whole`, a tensor that would be broadcast gets the first one's shape.
void share_memory(Draft& draft, const char* layout, bool is_whole) {
  for (const Place place : draft.places()) {
    TensorWord& tensor = *draft.tensor(place);
    if (tensor.values.empty()) std::ranges::fill(tensor.sizes, kCommonSize);
  }
  const TensorWord* first = nullptr;
  for (const Place place : draft.places()) {
    TensorWord& tensor = *draft.tensor(place);
    if (!is_floating(tensor.dtype) || !tensor.has_free_values() || tensor.is("cpu") ||
        draft.is_fixed(place.argument)) {
      continue;
    }
    if (first == nullptr) {
      first = &tensor;
    } else if (tensor.dtype == first->dtype) {
      if (is_whole) tensor.sizes = first->sizes;
      tensor.traits = {"shared"};
      if (layout != nullptr) tensor.traits.emplace_back(layout);
    }
  }
}

}  // namespace

std::vector<Edit> edits_to_numbers(const Draft& base, const Probe& probe) {
  const std::vector<Place> places = base.places();
  std::vector<Edit> edits;
  if (places.size() < 2) return edits;
  const std::optional<int64_t> elements = probe(base);
  for (const Place place : places) {
    const core::Parameter& parameter = base.parameter(place.argument);
    if (parameter.type.kind != core::TypeKind::Tensor || !parameter.alias.empty() ||
        base.is_fixed(place.argument)) {
      continue;
    }
    for (const char* number : {"0", "1", "2.5", "-3"}) {
      const Edit edit{fmt::format("a number as {}", base.name_of(place)),
                      [place, number](Draft& draft) { draft.set_word(place.argument, number); }};
      Draft changed = base;
      edit.apply(changed);
      if (probe(changed) == elements) edits.push_back(edit);  // so the number is broadcast
    }
  }
  return edits;
}

std::vector<Edit> edits_beside_numbers(const Draft& base, const std::vector<Edit>& numbers) {
  std::vector<Edit> edits;
  for (const Edit& number : numbers) {
    edits.push_back(followed_by(number, edit_of_small_integers()));
    if (!may_meet_nan(base)) continue;
    edits.push_back(followed_by(number, edit_of_values("special", "its NaN and infinities")));
  }
  return edits;
}

std::vector<Edit> edits_of_sharing(const Draft& base) {
  const auto has_alias = [](const core::Parameter& each) { return !each.alias.empty(); };
  std::vector<Edit> edits;
  if (base.places().size() < 2 || std::ranges::any_of(base.schema().arguments, has_alias)) {
    return edits;
  }
  for (const char* layout : {static_cast<const char*>(nullptr), "transposed", "offset"}) {
    for (const bool is_whole : {false, true}) {
      edits.push_back({"its tensors, which share memory",
                       [=](Draft& draft) { share_memory(draft, layout, is_whole); }, true});
    }
  }
  return edits;
}

}  // namespace opyard::cli::conform
