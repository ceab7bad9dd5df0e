#include "watches.hpp"

#include <algorithm>

#include "cache_writes.hpp"
#include "constants.hpp"
#include "hazards.hpp"
#include "rules.hpp"
#include "values.hpp"

namespace opyard::openvino {
namespace {

bool is_float_tensor(const oy_value& value) {
  return value.tag == OY_TAG_TENSOR && !number_in(&value) && is_floating(tensor_in(value).dtype());
}

// Beside ordinary weights, the subnormal ones are lost in the rounding of a sum anyway.
void require_more_than_subnormals(const oy_variable& weight, Range range) {
  if (range.size() >= FLT_MIN / FLT_EPSILON) return;
  throw Error(OY_NOT_IMPLEMENTED, '"' + std::string(weight.name) +
                                      "\" has only tiny numbers, of which OpenVINO makes 0");
}

// Those whose result goes straight into a matrix product.
std::set<const oy_node*> find_attention_softmaxes(const Graph& part) {
  std::set<const oy_node*> found;
  for (const Node product : part.nodes()) {
    if (!multiplies_matrices(product)) continue;
    const oy_node* node = part.variable_of(product.arguments()[0])->producer;
    while (node != nullptr && (traits_of(node) & kMoves) != 0 && base_of(node) != "masked_fill" &&
           is_float_tensor(node->arguments[0])) {
      node = part.variable_of(node->arguments[0])->producer;
    }
    if (node != nullptr && base_of(node).ends_with("softmax")) found.insert(node);
  }
  return found;
}

class Finder {
 public:
  explicit Finder(const Graph& part)
      : part_(part),
        demands_(find_demands(part)),
        attention_softmaxes_(find_attention_softmaxes(part)),
        ranges_(demands_.size()) {
    watches_.ranges.resize(demands_.size());
  }

  Watches run() && {
    for (const oy_variable* each : part_.variables()) ranges_[each->index] = first_range_of(*each);
    for (const oy_variable* output : part_.outputs()) {
      if (is_cache_write(part_, *output) && is_float_tensor(output->value)) {
        ranges_[output->updates->index] = {};  // the run does not look at it beforehand
      }
    }
    for (const Node node : part_.nodes()) follow(node);
    return std::move(watches_);
  }

 private:
  Range first_range_of(const oy_variable& variable) {
    if (variable.value.tag != OY_TAG_TENSOR || number_in(&variable.value)) {
      return range_of(DType::Int64);
    }
    const Demand demand = demands_[variable.index];
    const Range finite = range_of(tensor_of(variable).dtype());
    if (is_constant(variable)) {
      const Tensor stored = stored_form_of(part_, tensor_of(variable)).block;
      if (!is_floating(stored.dtype())) {
        require(demand, stored, variable.name);
        return finite;
      }
      const Content content = content_of(stored);
      require(demand, content.range, variable.name);
      if (content.has_subnormal) watches_.constants_with_subnormals.insert(&variable);
      return content.range;
    }
    if (!is_float_tensor(variable.value)) return finite;
    if (variable.producer != nullptr || demand == Demand::Nothing) return {};
    return {demand == Demand::Mask ? -HUGE_VAL : finite.low, finite.high};
  }

  Range& range_in(const oy_value& value) { return ranges_[part_.variable_of(value)->index]; }

  Range range_after(const Node& node) {
    bool may_make_nan = false;
    for_each_read(node, [&](const oy_value& each) {
      const bool takes_mask = keeps_mask(node, each) || own_demand(node, each) == Demand::Mask;
      may_make_nan |= !meets(range_in(each), takes_mask ? Demand::Mask : Demand::Finite);
    });
    if (may_make_nan) return {};
    return range_of(part_, node, [&](const oy_value& value) { return range_in(value); });
  }

  void watch(const oy_value& value, Range limits) {
    Range& range = range_in(value);
    if (range.kept_in(limits) == range) return;
    range = range.kept_in(limits);
    std::optional<Range>& watched = watches_.ranges[part_.variable_of(value)->index];
    watched = watched.value_or(limits).kept_in(limits);
  }

  // Up to here a NaN spreads as it does in PyTorch, and may still be discarded.
  void watch_what_it_would_lose(const Node& node) {
    for_each_read(node, [&](const oy_value& each) {
      const Demand demand = own_demand(node, each);
      if (meets(range_in(each), demand)) return;
      watch(each, {demand == Demand::Mask ? -HUGE_VAL : -FLT_MAX, FLT_MAX});
    });
  }

  // A check of the result would keep OpenVINO from fusing a product with what follows. So its
  // factors are checked, the largest first, until there is room for a bias, a norm or a mask.
  void watch_factors(const Node& node, bool is_demanded) {
    std::vector<const oy_value*> factors;
    bool has_subnormal = false;
    for_each_read(node, [&](const oy_value& each) {
      const oy_variable* variable = part_.variable_of(each);
      const bool is_added = &each == node.find("attn_mask") ||
                            (node.find("beta") != nullptr && &each == node.arguments().data());
      if (watches_.constants_with_subnormals.contains(variable)) {
        has_subnormal = true;
        if (tensor_in(each).dim() > 1) require_more_than_subnormals(*variable, range_in(each));
      }
      if (is_float_tensor(each) && !is_constant(*variable) && !is_added) factors.push_back(&each);
    });
    std::ranges::stable_sort(factors, std::greater(),
                             [&](const oy_value* each) { return range_in(*each).size(); });
    for (const oy_value* factor : factors) {
      // A subnormal weight that is read as 0 then changes its term by less than 2 ** -86.
      if (!has_subnormal && (!is_demanded || range_after(node).size() < kLargestScore)) break;
      watch(*factor, Range::within(kModerate));
    }
  }

  // The mask is watched where it can be told from the scores, since it is smaller.
  void watch_rows(const Node& softmax) {
    const oy_value* rows = softmax.arguments().data();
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
    bool is_demanded = base.ends_with("attention");  // which loses the NaN of its own scores
    for_each_tensor(node.results().first(1), [&](const oy_value& each) {
      is_demanded |=
          is_float_tensor(each) && demands_[part_.variable_of(each)->index] != Demand::Nothing;
    });
    if (sums_products(node)) watch_factors(node, is_demanded);
    watch_what_it_would_lose(node);
    if (base.ends_with("softmax") && base != "_safe_softmax" &&
        !range_in(node.arguments()[0]).is_finite()) {
      if (!attention_softmaxes_.contains(node.get())) {
        watches_.closable_softmaxes.insert(node.get());
        return;
      }
      watch_rows(node);
    }
    if (!is_demanded) return;
    const Range range = range_after(node);
    for_each_tensor(node.results().first(1), [&](const oy_value& each) {
      range_in(each) = range;
      // Attention would ask for this later, when the heads have been repeated.
      if (is_cache_write(part_, *part_.variable_of(each))) watch(each, Range::within(kModerate));
    });
  }

  const Graph& part_;
  const std::vector<Demand> demands_;
  const std::set<const oy_node*> attention_softmaxes_;
  std::vector<Range> ranges_;  // by variable
  Watches watches_;
};

}  // namespace

Watches find_watches(const Graph& part) { return Finder(part).run(); }

}  // namespace opyard::openvino
