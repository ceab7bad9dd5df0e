#include "watches.hpp"

#include <algorithm>
#include <ranges>

#include "cache_writes.hpp"
#include "constants.hpp"
#include "rules.hpp"
#include "values.hpp"

namespace opyard::openvino {
namespace {

// Activations stay far below this, and several layers can follow before one could overflow.
constexpr double kModerate = 0x1p40;

bool is_float_tensor(const oy_value& value) {
  return value.tag == OY_TAG_TENSOR && !number_in(&value) && is_floating(tensor_in(value).dtype());
}

// A decomposed attention ends its softmax with where(~any(~(x == -inf), dim), 0, softmax(x, dim)).
std::set<const oy_node*> find_safe_softmaxes(const Graph& part) {
  std::set<const oy_node*> found;
  for (const oy_node* where : part.nodes()) {
    if (base_of(where) != "where") continue;
    const oy_node* softmax = maker_of(part, where, 2, "_softmax");
    const oy_node* any = maker_of(part, maker_of(part, where, 0, "logical_not"), 0, "any");
    const oy_node* equals = maker_of(part, maker_of(part, any, 0, "logical_not"), 0, "eq");
    const oy_node* zeros = maker_of(part, where, 1, "full_like");
    const uint32_t uses = maker_of(part, zeros, 0, "_softmax") == softmax ? 2 : 1;
    if (softmax != nullptr && equals != nullptr && infinite_literal_in(equals) < 0 &&
        part.variable_of(softmax->results[0])->use_count == uses && is_true(any, "keepdim") &&
        any->arguments[1].as_int == softmax->arguments[1].as_int &&
        part.variable_of(equals->arguments[0]) == part.variable_of(softmax->arguments[0])) {
      found.insert(softmax);
    }
  }
  return found;
}

class Finder {
 public:
  Finder(const Graph& part, const std::vector<Demand>& demands)
      : part_(part),
        demands_(demands),
        safe_softmaxes_(find_safe_softmaxes(part)),
        ranges_(demands.size()),
        has_subnormal_(demands.size()),
        watches_{std::vector<std::optional<Range>>(demands.size()), {}} {}

  Watches run() && {
    const std::vector<bool> is_read_exactly = find_read_exactly(part_);
    for (const oy_variable* each : part_.variables()) {
      if (each->value.tag != OY_TAG_TENSOR || number_in(&each->value)) {
        ranges_[each->index] = range_of(DType::Int64);
      } else if (is_constant(*each)) {
        read_constant(*each, is_read_exactly[each->index]);
      } else if (each->producer == nullptr || !is_float_tensor(each->value)) {
        ranges_[each->index] = checked_range_of(*each);
      }
    }
    for (const oy_variable* output : part_.outputs()) {
      if (is_cache_write(part_, *output) && is_float_tensor(output->value)) {
        ranges_[output->updates->index] = {};  // the run does not read it beforehand
      }
    }
    for (const Node node : part_.nodes()) follow(node);
    return std::move(watches_);
  }

 private:
  // What its demand leaves of its dtype.
  Range checked_range_of(const oy_variable& variable) const {
    const DType dtype = tensor_of(variable).dtype();
    const bool is_kept_wider = dtype == DType::Float16 && variable.producer != nullptr;
    const Range finite = range_of(is_kept_wider ? DType::Float32 : dtype);
    if (!is_float_tensor(variable.value)) return finite;
    const Demand demand = demands_[variable.index];
    if (demand == Demand::Nothing) return {};
    return {demand == Demand::Mask ? -HUGE_VAL : finite.low, finite.high};
  }

  void read_constant(const oy_variable& constant, bool is_read_exactly) {
    const Tensor stored = stored_form_of(part_, tensor_of(constant)).block;
    if (!is_floating(stored.dtype())) {
      require(demands_[constant.index], stored, constant.name);
      ranges_[constant.index] = range_of(stored.dtype());
      return;
    }
    const Content content = content_of(stored);
    require(demands_[constant.index], content.range, constant.name);
    if (content.has_subnormal && is_read_exactly) {
      throw Error(OY_NOT_IMPLEMENTED, '"' + std::string(constant.name) +
                                          "\" has subnormal numbers, of which OpenVINO makes 0");
    }
    ranges_[constant.index] = content.range;
    has_subnormal_[constant.index] = content.has_subnormal;
  }

  Range& range_in(const oy_value& value) { return ranges_[part_.variable_of(value)->index]; }

  Range range_after(const Node& node) {
    return range_of(part_, node, [&](const oy_value& value) { return range_in(value); });
  }

  Range moderated(const oy_variable& variable, bool only_above = false) const {
    const Range range = ranges_[variable.index];
    const bool keeps_low = only_above || demands_[variable.index] == Demand::Mask;
    return {keeps_low ? range.low : std::max(range.low, -kModerate),
            std::min(range.high, kModerate)};
  }

  void watch(const oy_variable& variable, Range range) {
    watches_.ranges[variable.index] = ranges_[variable.index] = range;
  }

  // Of the node's arguments, the largest first.
  std::vector<const oy_variable*> immoderate_arguments(const Node& node) const {
    std::vector<const oy_variable*> found;
    for_each_read(node, [&](const oy_value& each) {
      const oy_variable& variable = *part_.variable_of(each);
      if (!is_float_tensor(each) || is_constant(variable)) return;
      if (moderated(variable) != ranges_[variable.index]) found.push_back(&variable);
    });
    std::ranges::stable_sort(found, std::greater(),
                             [&](const oy_variable* each) { return ranges_[each->index].size(); });
    return found;
  }

  // A check of an argument is better than one of the result, which would keep OpenVINO from fusing
  // a product with its activation. Nothing if that is not enough.
  std::optional<Range> meet_by_arguments(const Node& node, Demand demand, bool only_above) {
    std::vector<std::pair<const oy_variable*, Range>> tried;
    Range range = range_after(node);
    for (const oy_variable* each : immoderate_arguments(node)) {
      if (meets(range, demand) || !std::isfinite(ranges_[each->index].high)) break;
      tried.emplace_back(each, std::exchange(ranges_[each->index], moderated(*each, only_above)));
      range = range_after(node);
    }
    for (const auto& [each, before] : std::views::reverse(tried)) {
      const Range needed = std::exchange(ranges_[each->index], before);
      if (meets(range, demand) && needed != before) watch(*each, needed);
    }
    return meets(range, demand) ? std::optional(range) : std::nullopt;
  }

  // The mask is watched where it can be told from the scores, which OpenVINO may never write out.
  void watch_rows(const Node& softmax) {
    const oy_value* rows = softmax.arguments().data();
    if (std::isfinite(range_in(*rows).low)) return;
    const int64_t rank = tensor_in(*rows).dim();
    const int64_t dim = (softmax.find("dim")->as_int - rank) % rank;  // 0 or from the back
    const oy_node* producer = part_.variable_of(*rows)->producer;
    if (producer != nullptr && dim == -1) {
      const Node node = producer;
      const std::span<const oy_value> given = node.arguments();
      const bool adds =
          base_of(node) == "add" && is_float_tensor(given[1]) && is_literal(node.find("alpha"), 1);
      if ((adds || base_of(node) == "masked_fill") && range_in(given[0]).size() < kLargestScore &&
          tensor_in(given[1]).dim() > 0) {
        rows = &given[1];
      }
    }
    watches_.rows.insert({part_.variable_of(*rows), dim});
  }

  void follow(const Node& node) {
    const std::string_view base = base_of(node);
    if (base.ends_with("softmax") && base != "_safe_softmax" &&
        !safe_softmaxes_.contains(node.get()))
      watch_rows(node);
    // A subnormal weight that is read as 0 then changes each term by less than 2 ** -86.
    bool drops_terms = false;
    for_each_read(node, [&](const oy_value& each) {
      drops_terms |= has_subnormal_[part_.variable_of(each)->index];
    });
    if (drops_terms && (traits_of(node) & kMoves) == 0) {
      for (const oy_variable* each : immoderate_arguments(node)) watch(*each, moderated(*each));
    }

    std::vector<const oy_variable*> results;
    // Attention itself loses the NaN of scores that overflow.
    Demand demand = base.ends_with("attention") ? Demand::Finite : Demand::Nothing;
    for_each_tensor(node.results().first(1), [&](const oy_value& each) {
      if (!is_float_tensor(each)) return;
      results.push_back(part_.variable_of(each));
      demand = std::max(demand, demands_[results.back()->index]);
    });
    if (demand == Demand::Nothing) return;
    // A lower limit comes last, because masks often hold the least float.
    std::optional<Range> range = meet_by_arguments(node, demand, true);
    if (!range) range = meet_by_arguments(node, demand, false);
    for (const oy_variable* result : results) {
      if (range)
        ranges_[result->index] = *range;
      else if (demands_[result->index] != Demand::Nothing)
        watch(*result, checked_range_of(*result));
      // Attention would ask for this later, when the heads have been repeated.
      if (!range && is_cache_write(part_, *result)) watch(*result, moderated(*result));
    }
  }

  const Graph& part_;
  const std::vector<Demand>& demands_;
  const std::set<const oy_node*> safe_softmaxes_;
  std::vector<Range> ranges_;  // by variable, as are these
  std::vector<bool> has_subnormal_;
  Watches watches_;
};

}  // namespace

Watches find_watches(const Graph& part, const std::vector<Demand>& demands) {
  return Finder(part, demands).run();
}

}  // namespace opyard::openvino
