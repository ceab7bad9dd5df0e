// The edits of arguments that hold tensors.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "cli/conform/sample_book.hpp"
#include "cli/conform/variation/edits.hpp"

namespace opyard::cli::conform {
namespace {

using Change = std::function<void(TensorWord&)>;

struct LayoutTrait {
  const char* name;
  size_t least_rank;
};

constexpr std::array<LayoutTrait, 11> kLayoutTraits = {{{"offset", 0},
                                                        {"far", 0},
                                                        {"gaps", 1},
                                                        {"expanded", 1},
                                                        {"overlapping", 2},
                                                        {"transposed", 2},
                                                        {"padded", 2},
                                                        {"sliced", 2},
                                                        {"permuted", 3},
                                                        {"reversed", 3},
                                                        {"channels_last", 4}}};

// More than fit in the parameters of one launch.
constexpr size_t kLongList = 131;

Edit edit_at(const Draft& base, Place place, const char* aspect, const Change& change) {
  return {fmt::format("the {} of {}", aspect, base.name_of(place)), [place, change](Draft& draft) {
            if (TensorWord* tensor = draft.tensor(place)) change(*tensor);
          }};
}

Edit edit_of_all(std::string what, const Change& change) {
  return {std::move(what), [change](Draft& draft) {
            for (const Place place : draft.places()) {
              if (!draft.is_fixed(place.argument)) change(*draft.tensor(place));
            }
          }};
}

bool repeats_elements(const LayoutTrait& layout) {
  const std::string_view name = layout.name;
  return name == "expanded" || name == "overlapping";
}

Change laid_out(const LayoutTrait& layout) {
  return [layout](TensorWord& tensor) {
    const bool would_lose_values = !tensor.values.empty() && repeats_elements(layout);
    if (tensor.sizes.size() < layout.least_rank || would_lose_values) return;
    if (!tensor.is(layout.name)) tensor.traits.emplace_back(layout.name);
  };
}

Change with_floats(const std::string& modifier) {
  return [modifier](TensorWord& tensor) {
    if (is_floating(tensor.dtype) && tensor.has_free_values()) tensor.traits.push_back(modifier);
  };
}

Change with_mean(int sign) {
  return [sign](TensorWord& tensor) {
    const int mean = sign * (element_size(tensor.dtype) < 4 ? 100 : 1000);
    with_floats(fmt::format("{}..{}", mean - 1, mean + 1))(tensor);
  };
}

struct LargeIntegers {
  const char* of_int32;
  const char* of_int64;
};

// Past what a float32, an int32 or a float64 holds, and then so close that those would round alike.
constexpr std::array<LargeIntegers, 3> kLargeIntegers = {
    {{"-1e9..1e9", "-1e12..1e12"},
     {"-2e9..2e9", "-1e18..1e18"},
     {"16777216..16777219", "9007199254740992..9007199254740996"}}};

Change with_integers(const LargeIntegers& ranges) {
  return [ranges](TensorWord& tensor) {
    if (!tensor.has_free_values()) return;
    if (tensor.dtype == DType::Int32) tensor.traits.emplace_back(ranges.of_int32);
    if (tensor.dtype == DType::Int64) tensor.traits.emplace_back(ranges.of_int64);
  };
}

bool are_kin(DType a, DType b) {
  return a != b && a != DType::Bool && b != DType::Bool && is_floating(a) == is_floating(b);
}

// Its range may not fit a narrower integer.
bool can_become(const TensorWord& tensor, DType dtype) {
  return are_kin(tensor.dtype, dtype) && (is_floating(dtype) || element_size(dtype) >= 4);
}

void add_layouts(const Draft& base, const std::vector<Place>& places, std::vector<Edit>& edits) {
  for (const LayoutTrait& layout : kLayoutTraits) {
    const bool overlaps = repeats_elements(layout);
    for (const Place place : places) {
      // To write an element twice has no right answer.
      if (overlaps && base.parameter(place.argument).is_written()) continue;
      edits.push_back(edit_at(base, place, "layout", laid_out(layout)));
    }
    if (!overlaps) edits.push_back(edit_of_all("the layout of its tensors", laid_out(layout)));
  }
}

void add_dtypes(const Draft& base, const std::vector<Place>& places, const TakesDType& takes,
                std::vector<Edit>& edits) {
  std::set<DType> present;
  for (const Place place : places) present.insert(base.tensor(place)->dtype);
  for (const DType dtype : kNamedDTypes) {
    for (const DType from : present) {
      if (are_kin(from, dtype)) edits.push_back(edit_of_dtype(from, dtype, takes));
    }
    for (const Place place : places) {
      if (!can_become(*base.tensor(place), dtype) || !takes(place.argument, dtype)) continue;
      edits.push_back(edit_at(base, place, "dtype", [dtype](TensorWord& tensor) {
        if (can_become(tensor, dtype)) tensor.dtype = dtype;
      }));
    }
  }
}

void add_values(const Draft& base, const std::vector<Place>& places, const TakesDType& takes,
                std::vector<Edit>& edits) {
  const auto add = [&](const char* aspect, const Change& change) {
    edits.push_back(edit_of_all(fmt::format("the {} of its tensors", aspect), change));
    for (const Place place : places) edits.push_back(edit_at(base, place, aspect, change));
  };
  add("large mean", with_mean(1));
  add("large negative mean", with_mean(-1));
  add("large values", with_floats("-100..100"));
  add("denormal values", with_floats("tiny"));
  edits.push_back(edit_of_values("-12..12", "its wider range of values"));
  edits.push_back(edit_of_values("-30000..30000", "its very large values"));
  edits.push_back(edit_of_values("-0.002..0.002", "its small values"));
  edits.push_back(edit_of_values("0..0", "its values, which are all zero"));
  edits.push_back(edit_of_values("ties", "its equal values and exact halves"));
  if (may_meet_nan(base)) add("NaN and infinities", with_floats("special"));
  const auto is_float = [&](Place place) { return is_floating(base.tensor(place)->dtype); };
  if (std::ranges::any_of(places, is_float)) return;
  for (const LargeIntegers& ranges : kLargeIntegers) {
    add("large integers", with_integers(ranges));
    edits.push_back(followed_by(edit_of_dtype(DType::Int64, DType::Int32, takes),
                                edit_of_all("its large integers", with_integers(ranges))));
  }
}

// Of the shapes that the other tensors suggest, the first for each rank that makes a valid call.
void add_absent_tensor(const Draft& base, size_t argument, const Probe& probe,
                       std::vector<Edit>& edits) {
  std::vector<TensorWord> guesses;
  for (const Place place : base.places()) {
    const TensorWord& other = *base.tensor(place);
    guesses.push_back({other.dtype, other.sizes});
    for (const int64_t size : other.sizes) guesses.push_back({other.dtype, {size}});
  }
  std::set<size_t> ranks;
  for (const TensorWord& guess : guesses) {
    const Edit edit{
        fmt::format("'{}'", base.parameter(argument).name),
        [argument, word = guess.text()](Draft& draft) { draft.set_word(argument, word); }};
    Draft changed = base;
    edit.apply(changed);
    if (ranks.contains(guess.sizes.size()) || !probe(changed)) continue;
    ranks.insert(guess.sizes.size());
    edits.push_back(edit);
  }
}

Edit edit_of_length(const Draft& base, size_t argument, size_t length) {
  return {fmt::format("the length of '{}'", base.parameter(argument).name),
          [argument, length](Draft& draft) {
            const std::string list = draft.word(argument);
            if (list.size() <= 2 || !list.starts_with('[')) return;
            const auto items = split_outside_brackets(list.substr(1, list.size() - 2), ",");
            std::vector<std::string> changed(length);
            for (size_t i = 0; i < length; ++i) changed[i] = items[i % items.size()];
            draft.set_word(argument, fmt::format("[{}]", fmt::join(changed, ",")));
          }};
}

void add_ranks(const Draft& base, std::vector<Edit>& edits) {
  const auto with_leading = [](std::vector<int64_t> sizes) -> Change {
    return [sizes = std::move(sizes)](TensorWord& tensor) {
      if (!tensor.values.empty()) return;
      if (sizes.empty() && !tensor.sizes.empty()) tensor.sizes.erase(tensor.sizes.begin());
      tensor.sizes.insert(tensor.sizes.begin(), sizes.begin(), sizes.end());
    };
  };
  for (const Change& change : {with_leading({}), with_leading({3}), with_leading({2, 3, 2})}) {
    edits.push_back(edit_of_all("the rank of its tensors", change));
    for (const Place place : base.places()) {
      if (!base.is_fixed(place.argument)) edits.push_back(edit_at(base, place, "rank", change));
    }
  }
  // A kernel can merge the dimensions of a dense tensor, but not these.
  edits.push_back(followed_by(edit_of_all("the rank of its tensors", with_leading({2, 3, 2, 3})),
                              edit_of_layout("sliced", 2)));
}

}  // namespace

Edit edit_of_dtype(DType from, DType to, const TakesDType& takes) {
  return {fmt::format("its dtype, {}", to_string(to)), [=](Draft& draft) {
            for (const Place place : draft.places()) {
              TensorWord& tensor = *draft.tensor(place);
              if (tensor.dtype != from || !can_become(tensor, to)) continue;
              if (takes(place.argument, to) && !draft.is_fixed(place.argument)) tensor.dtype = to;
            }
          }};
}

Edit edit_of_values(const std::string& modifier, const std::string& what) {
  return edit_of_all(what, with_floats(modifier));
}

Edit edit_of_mean() {
  return {"the large mean of its first tensor", [](Draft& draft) {
            const std::vector<Place> places = draft.places();
            if (places.empty() || draft.is_fixed(places.front().argument)) return;
            with_mean(1)(*draft.tensor(places.front()));
          }};
}

bool may_meet_nan(const Draft& base) {
  return base.schema().results.size() == 1 && !base.has_option("@reduces");
}

Edit edit_of_layout(const char* modifier, size_t least_rank) {
  return edit_of_all("the layout of its tensors", laid_out({modifier, least_rank}));
}

Edit edit_of_gaps() {
  return followed_by(edit_of_layout("gaps", 1),
                     edit_of_all("their offsets", laid_out({"offset", 0})));
}

std::vector<Edit> edits_of_tensors(const Draft& base, const TakesDType& takes) {
  std::vector<Place> places = base.places();
  std::erase_if(places, [&](Place place) { return base.is_fixed(place.argument); });
  std::vector<Edit> edits;
  add_layouts(base, places, edits);
  add_dtypes(base, places, takes, edits);
  add_values(base, places, takes, edits);
  return edits;
}

std::vector<Edit> edits_of_structure(const Draft& base, const Probe& probe) {
  std::vector<Edit> edits;
  add_ranks(base, edits);
  for (size_t i = 0; i < base.schema().arguments.size(); ++i) {
    const core::Parameter& parameter = base.parameter(i);
    if (!holds_tensors(parameter.type) || base.is_fixed(i)) continue;
    const std::string word = base.word(i);
    if (word.starts_with('[')) {
      for (const size_t length : {size_t{1}, size_t{3}, kLongList}) {
        edits.push_back(edit_of_length(base, i, length));
      }
    } else if (word.empty() || word == "None") {
      add_absent_tensor(base, i, probe, edits);
    } else if (parameter.type.kind == core::TypeKind::Optional) {
      edits.push_back(
          {fmt::format("'{}'", parameter.name), [i](Draft& draft) { draft.set_word(i, "None"); }});
    }
  }
  return edits;
}

void adapt_dtypes(Draft& draft, const TakesDType& takes) {
  if (draft.has_option("@fixed")) return;
  for (const Place place : draft.places()) {
    TensorWord& tensor = *draft.tensor(place);
    const bool is_usual = tensor.dtype == DType::Float32 || tensor.dtype == DType::Int64;
    if (!is_usual || takes(place.argument, tensor.dtype)) continue;
    for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float64, DType::Int32}) {
      if (!can_become(tensor, dtype) || !takes(place.argument, dtype)) continue;
      tensor.dtype = dtype;
      break;
    }
  }
}

}  // namespace opyard::cli::conform
