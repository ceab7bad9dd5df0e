#include "cli/conform/variation/dimensions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "cli/conform/variation/edits.hpp"

namespace opyard::cli::conform {
namespace {

using Mention = Dimension::Mention;

constexpr size_t kMostMentions = 9;  // of one size, whose every subset may be tried
constexpr std::array<int64_t, 9> kSmallSizes = {0, 1, 2, 32, 64, 67, 128, 256, 521};
// Kernels are often specialised for these.
constexpr std::array<int64_t, 3> kModelWidths = {768, 1024, 4096};
constexpr int64_t kPastAModel = 4111;  // a prime
constexpr int64_t kTilesPastAModel = 4160;
constexpr int64_t kPast16Bits = 65'539;

// Indices such as `:0..6` or `:-7..6` go on covering a dimension that had the size 7.
bool follow_with_indices(Draft& draft, int64_t from, int64_t to) {
  bool has_any = false;
  for (const Place place : draft.places()) {
    TensorWord& tensor = *draft.tensor(place);
    std::string* range = tensor.range();
    if (range == nullptr || is_floating(tensor.dtype) || element_size(tensor.dtype) < 4) continue;
    const bool wraps = *range == fmt::format("{}..{}", -from, from - 1);
    if (!wraps && *range != fmt::format("0..{}", from - 1)) continue;
    *range = fmt::format("{}..{}", wraps ? -to : 0, std::max<int64_t>(to - 1, 0));
    has_any = true;
  }
  return has_any;
}

// It leaves alone what an earlier edit has changed.
void resize(Draft& draft, const Dimension& dimension, int64_t size) {
  for (const Mention& mention : dimension.mentions) {
    const size_t argument = mention.place.argument;
    TensorWord* tensor = draft.tensor(mention.place);
    if (!mention.is_number && tensor == nullptr) continue;
    std::vector<int64_t> numbers = mention.is_number ? draft.ints(argument) : tensor->sizes;
    if (mention.index >= numbers.size() || numbers[mention.index] != dimension.size) continue;
    numbers[mention.index] = size;
    if (mention.is_number) {
      draft.set_ints(argument, numbers);
    } else {
      tensor->sizes = numbers;
    }
  }
  if (dimension.is_indexed) follow_with_indices(draft, dimension.size, size);
}

// By size, with those of tensors first.
std::map<int64_t, std::vector<Mention>> mentions_in(const Draft& draft) {
  std::map<int64_t, std::vector<Mention>> all;
  for (const Place place : draft.places()) {
    const TensorWord& tensor = *draft.tensor(place);
    if (!tensor.values.empty() || draft.is_fixed(place.argument)) continue;
    for (size_t i = 0; i < tensor.sizes.size(); ++i) all[tensor.sizes[i]].push_back({place, i});
  }
  for (size_t argument = 0; argument < draft.schema().arguments.size(); ++argument) {
    if (draft.is_fixed(argument)) continue;
    const std::vector<int64_t> numbers = draft.ints(argument);
    for (size_t i = 0; i < numbers.size(); ++i) {
      // Only a factory's numbers are sizes of their own.
      const bool may_be_size = draft.places().empty() || all.contains(numbers[i]);
      if (numbers[i] > 1 && may_be_size) all[numbers[i]].push_back({{argument}, i, true});
    }
  }
  all.erase(0);
  return all;
}

}  // namespace

Dimensions::Dimensions(const Draft& base, const Probe& probe, bool trusts_probe)
    : base_(base),
      probe_(probe),
      trusts_probe_(trusts_probe),
      result_elements_(probe(base).value_or(0)) {
  for (const auto& [size, equal] : mentions_in(base)) find_among(equal, size);
}

// The smallest sets of mentions that can change together.
void Dimensions::find_among(const std::vector<Mention>& equal, int64_t size) {
  if (!trusts_probe_ || equal.size() > kMostMentions) {
    if (size > 1) try_as_dimension(equal, size);
    return;
  }
  unsigned taken = 0;
  const int most = size == 1 ? 1 : static_cast<int>(equal.size());
  for (int count = 1; count <= most; ++count) {
    for (unsigned subset = 1; subset < (1U << equal.size()); ++subset) {
      if (std::popcount(subset) != count || (subset & taken) != 0) continue;
      std::vector<Mention> mentions;
      for (size_t i = 0; i < equal.size(); ++i) {
        if (((subset >> i) & 1U) != 0) mentions.push_back(equal[i]);
      }
      if (try_as_dimension(mentions, size)) taken |= subset;
    }
  }
}

bool Dimensions::try_as_dimension(const std::vector<Mention>& mentions, int64_t size) {
  const Mention& first = mentions.front();
  if (first.is_number && !base_.places().empty()) return false;
  Dimension dimension{mentions, size,
                      fmt::format("{} {} of {}", first.is_number ? "item" : "dimension",
                                  first.index, base_.name_of(first.place))};
  // Twice the size keeps whatever must divide it.
  Draft doubled = base_;
  resize(doubled, dimension, 2 * size);
  const std::optional<int64_t> result = probe_(doubled);
  if (!result) return false;
  dimension.is_indexed = follow_with_indices(doubled, size, 2 * size) && probe_(doubled);
  if (*result > result_elements_) {
    const auto twice = 3 * std::max<int64_t>(result_elements_, 1);
    dimension.result_power = *result > twice ? 2 : 1;
  }
  all_.push_back(std::move(dimension));
  return true;
}

Dimensions::Sizes Dimensions::base_sizes() const {
  Sizes sizes;
  for (const Dimension& dimension : all_) sizes.push_back(dimension.size);
  return sizes;
}

Edit Dimensions::edit_to(const Sizes& sizes, std::string what) const {
  return {std::move(what), [all = all_, sizes](Draft& draft) {
            for (size_t i = 0; i < all.size(); ++i) {
              if (sizes[i] != all[i].size) resize(draft, all[i], sizes[i]);
            }
          }};
}

bool Dimensions::fits(const Sizes& sizes, Budget budget) const {
  double work = 1;
  auto result = static_cast<double>(result_elements_);
  for (size_t i = 0; i < all_.size(); ++i) {
    const auto size = static_cast<double>(sizes[i]);
    work *= size;
    result *= std::pow(size / static_cast<double>(all_[i].size), all_[i].result_power);
  }
  Draft draft = base_;
  edit_to(sizes, "").apply(draft);
  return work <= budget.work &&
         std::max(result, static_cast<double>(draft.most_elements())) <= budget.elements;
}

bool Dimensions::is_valid(const Sizes& sizes) const {
  Draft draft = base_;
  edit_to(sizes, "").apply(draft);
  return probe_(draft).has_value();
}

// The others get that size where the call stays valid, and then 1 while it is too large. The
// reference only sees small calls here, in which the long dimension has twice its first size.
Dimensions::Sizes Dimensions::with_others(size_t kept, int64_t length, int64_t others,
                                          Budget budget) const {
  Sizes sizes = base_sizes();
  sizes[kept] *= 2;
  const auto fits_when_long = [&] {
    Sizes with_length = sizes;
    with_length[kept] = length;
    return fits(with_length, budget);
  };
  for (const int64_t size : {others, int64_t{2}, int64_t{1}}) {
    for (size_t i = 0; i < sizes.size() && (size == others || !fits_when_long()); ++i) {
      if (i == kept || all_[i].size == 1 || (size != others && size >= sizes[i])) continue;
      const int64_t before = std::exchange(sizes[i], size);
      if ((size > before && !fits_when_long()) || !is_valid(sizes)) sizes[i] = before;
    }
  }
  if (!fits_when_long()) return {};
  sizes[kept] = length;
  return sizes;
}

// Each size is a multiple of `multiple` with `more` added, and as large as the budget lets it be.
Dimensions::Sizes Dimensions::all_grown(int64_t multiple, int64_t more, Budget budget) const {
  Sizes sizes = base_sizes();
  for (int64_t size = multiple; size <= 64 * multiple; size *= 2) {
    // The largest come first, as the smallest may be those of a window, which must fit in them.
    for (size_t i = sizes.size(); i-- > 0;) {
      if (all_[i].size == 1 || size + more <= sizes[i]) continue;
      const int64_t before = std::exchange(sizes[i], size + more);
      const bool is_first = before == all_[i].size;
      if (!fits(sizes, budget) || (is_first && !is_valid(sizes))) sizes[i] = before;
    }
  }
  return sizes;
}

// As in a product of one row with a matrix. Empty if that dimension cannot be 1.
Dimensions::Sizes Dimensions::tiles_around_one(size_t single, Budget budget) const {
  constexpr int64_t kTile = 64;
  Sizes sizes = base_sizes();
  sizes[single] = 1;
  if (!is_valid(sizes)) return {};
  for (size_t i = sizes.size(); i-- > 0;) {
    if (i == single || all_[i].size == 1) continue;
    const int64_t before = std::exchange(sizes[i], kTile);
    if (!fits(sizes, budget) || !is_valid(sizes)) sizes[i] = before;
  }
  return sizes;
}

std::vector<Edit> Dimensions::small_edits() const {
  constexpr Budget kSmall{20'000, 1e6};
  std::vector<Edit> edits;
  for (size_t i = 0; i < all_.size(); ++i) {
    for (const int64_t size : kSmallSizes) {
      Sizes sizes = base_sizes();
      sizes[i] = size;
      if (fits(sizes, kSmall)) edits.push_back(edit_to(sizes, "the size of " + all_[i].name));
    }
    if (const Sizes sizes = tiles_around_one(i, kSmall); !sizes.empty()) {
      const Edit thin = edit_to(sizes, "the whole tiles around " + all_[i].name);
      const Edit padded = followed_by(thin, edit_of_layout("padded", 2));
      edits.insert(edits.end(),
                   {thin, padded, followed_by(padded, edit_of_layout("transposed", 2))});
    }
    for (const Mention& mention : all_[i].mentions) {
      if (all_[i].mentions.size() == 1 || mention.is_number || !trusts_probe_) continue;
      edits.push_back({fmt::format("a broadcast of {}", base_.name_of(mention.place)),
                       [alone = Dimension{{mention}, all_[i].size}](Draft& draft) {
                         resize(draft, alone, 1);
                       }});
    }
  }
  for (const int64_t tile : {16, 64}) {
    edits.push_back(edit_to(all_grown(tile, 0, kSmall), "its sizes, which are whole tiles"));
  }
  edits.push_back(edit_to(all_grown(16, 3, kSmall), "its sizes, which are past whole tiles"));
  return edits;
}

std::vector<Edit> Dimensions::long_edits(const Edit& narrowing, const Edit& settings,
                                         bool is_thorough) const {
  constexpr Budget kThin{280'000, 3e6};
  const Edit positive = followed_by(narrowing, edit_of_values("0..1", "its positive values"));
  const Edit outliers = edit_of_values("outliers", "its outliers at the end");
  std::vector<Edit> edits;
  for (size_t i = 0; i < all_.size(); ++i) {
    const auto add = [&](int64_t length, int64_t others, const std::vector<Edit>& besides) {
      const Sizes sizes = with_others(i, length, others, kThin);
      if (sizes.empty()) return;
      const Edit edit = edit_to(sizes, "the length of " + all_[i].name);
      edits.push_back(edit);
      for (const Edit& more : besides) edits.push_back(followed_by(edit, more));
    };
    if (!is_thorough) {
      add(kPastAModel, 2, {positive, outliers});
      continue;
    }
    add(kPastAModel, 3,
        {settings, positive, outliers, edit_of_mean(), followed_by(narrowing, edit_of_mean())});
    add(kTilesPastAModel, 16, {narrowing});
    add(kPast16Bits, 2, {outliers});
    if (may_meet_nan(base_)) add(kPastAModel, 3, {edit_of_values("nan", "its NaN at the end")});
    for (const int64_t width : kModelWidths) add(width, 2, {});
  }
  if (!is_thorough) return edits;
  edits.push_back(edit_to(all_grown(32, 0, kThin), "its larger sizes"));
  edits.push_back(followed_by(edit_to(all_grown(32, 7, kThin), "its larger sizes"), narrowing));
  return edits;
}

}  // namespace opyard::cli::conform
