#include "cli/conform/variation/bases.hpp"

#include <algorithm>
#include <set>

#include "cli/report/values.hpp"

namespace opyard::cli::conform {
namespace {

// Sizes that differ show which dimension is which, and a modifier would be in the way of others.
int merit_of(const Draft& draft) {
  int merit = 0;
  std::set<int64_t> sizes;
  for (const Place place : draft.places()) {
    const TensorWord& tensor = *draft.tensor(place);
    sizes.insert(tensor.sizes.begin(), tensor.sizes.end());
    const bool is_usual = tensor.dtype == DType::Float32 || tensor.dtype == DType::Int64;
    merit += 8 - (is_usual ? 0 : 3) - (10 * static_cast<int>(tensor.traits.size()));
    if (!is_floating(tensor.dtype)) merit -= 1;
    if (tensor.is("special") || tensor.is("masked") || tensor.is("tiny")) merit -= 30;
    if (tensor.elements() > 500) merit -= tensor.elements() > 5000 ? 12 : 6;
  }
  for (size_t i = 0; draft.places().empty() && i < draft.schema().arguments.size(); ++i) {
    for (const int64_t number : draft.ints(i)) sizes.insert(number);
  }
  if (sizes.contains(0)) merit -= 100;
  if (sizes.contains(1)) merit -= 4;
  const auto count = [&](int64_t least) {
    return std::min(static_cast<int>(std::distance(sizes.lower_bound(least), sizes.end())), 4);
  };
  return merit + count(2) + std::min(count(5), 2);
}

// What may choose a path through a kernel: for each argument its rank and kind, or its value.
std::vector<std::string> form_of(const Draft& draft) {
  std::vector<std::string> form;
  for (size_t i = 0; i < draft.schema().arguments.size(); ++i) {
    const TensorWord* tensor = draft.tensor({i});
    if (tensor != nullptr) {
      form.push_back(std::to_string(tensor->sizes.size()));
      form.emplace_back(is_floating(tensor->dtype)     ? "float"
                        : tensor->dtype == DType::Bool ? "bool"
                                                       : "int");
    } else if (holds_tensors(draft.parameter(i).type)) {
      form.insert(form.end(), 2, draft.word(i).empty() || draft.word(i) == "None" ? "" : "given");
    } else {
      form.insert(form.end(), 2, value_as_text(draft.value(i).get()));
    }
  }
  return form;
}

}  // namespace

std::vector<size_t> choose_bases(const std::vector<Draft>& drafts, size_t count) {
  struct Candidate {
    size_t index;
    int merit;
    std::vector<std::string> form;
    int distance = 4;  // from the nearest of those that are chosen, up to this
  };
  std::vector<Candidate> candidates;
  for (size_t i = 0; i < drafts.size(); ++i) {
    const Draft& draft = drafts[i];
    if (draft.has_expected_results() || draft.has_option("@fixed")) continue;
    candidates.push_back({i, merit_of(draft), form_of(draft)});
  }
  std::vector<size_t> chosen;
  while (!candidates.empty() && chosen.size() < count) {
    const Candidate best = *std::ranges::max_element(
        candidates, {}, [](const Candidate& each) { return each.merit + (3 * each.distance); });
    chosen.push_back(best.index);
    for (Candidate& each : candidates) {
      int distance = 0;
      for (size_t i = 0; i < each.form.size(); ++i)
        distance += each.form[i] != best.form[i] ? 1 : 0;
      each.distance = std::min(each.distance, distance);
    }
    std::erase_if(candidates, [](const Candidate& each) { return each.distance == 0; });
  }
  return chosen;
}

}  // namespace opyard::cli::conform
