#include "cli/conform/variation/combinations.hpp"

#include <iterator>

namespace opyard::cli::conform {
namespace {

// Such an edit is named after its argument alone.
bool is_setting(const std::string& what) { return what.starts_with('\''); }

// Kernels tend to have their own code for each dtype, whole tiles, strided tensors and numbers.
bool may_choose_a_path(const std::string& what) {
  return what.starts_with("its dtype") || what.starts_with("its sizes") ||
         what.starts_with("a number as") || what == "the layout of its tensors";
}

const Edit& one_of(const std::vector<Edit>& edits, std::mt19937_64& random) {
  return edits[random() % edits.size()];
}

}  // namespace

std::vector<Edit> random_combinations(const EditsByPart& parts, size_t count,
                                      std::mt19937_64& random) {
  std::vector<Edit> combinations;
  for (size_t i = 0; i < count && parts.size() > 2; ++i) {
    std::map<std::string, Edit> chosen;
    while (chosen.size() < 2 + (i % 2)) {
      const auto place = static_cast<std::ptrdiff_t>(random() % parts.size());
      const auto& [what, edits] = *std::next(parts.begin(), place);
      chosen[what] = one_of(edits, random);
    }
    Edit all = chosen.extract(chosen.begin()).mapped();
    for (const auto& [what, edit] : chosen) all = followed_by(all, edit);
    combinations.push_back(all);
  }
  return combinations;
}

std::vector<Edit> likely_pairs(const EditsByPart& parts, std::mt19937_64& random) {
  std::vector<Edit> pairs;
  for (const auto& [setting, values] : parts) {
    if (!is_setting(setting)) continue;
    // Two settings meet twice, as a value that is drawn may be one without an effect.
    for (const auto& [other, edits] : parts) {
      if (other == setting || !(is_setting(other) || may_choose_a_path(other))) continue;
      const Edit& first = one_of(edits, random);
      pairs.push_back(followed_by(first, one_of(values, random)));
    }
  }
  const auto narrow = parts.find(parts.contains("its dtype, float16") ? "its dtype, float16"
                                                                      : "its dtype, bfloat16");
  for (const auto& [other, edits] : parts) {
    if (narrow == parts.end() || is_setting(other) || other.find("dtype") != std::string::npos)
      continue;
    pairs.push_back(followed_by(narrow->second.front(), one_of(edits, random)));
  }
  return pairs;
}

Edit all_settings(const Draft& base, const EditsByPart& parts, const Probe& probe,
                  std::mt19937_64& random) {
  std::optional<Edit> all;
  for (const auto& [what, values] : parts) {
    if (!is_setting(what)) continue;
    const Edit& value = one_of(values, random);
    const Edit more = all ? followed_by(*all, value) : value;
    Draft changed = base;
    more.apply(changed);
    // A tensor that is added would not have the long size.
    if (changed.places().size() <= base.places().size() && probe(changed)) all = more;
  }
  return all.value_or(Edit{"nothing else", [](Draft&) {}});
}

}  // namespace opyard::cli::conform
