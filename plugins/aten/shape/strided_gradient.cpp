// The gradient of as_strided, which is defined by places in memory. It is added up in a buffer
// that stands for the input's memory, and is read from there with the input's strides.
#include <algorithm>
#include <functional>
#include <numeric>

#include "aten/formulas.hpp"

namespace opyard::aten {
namespace {

// Where a tensor's elements are, counted from the input's first.
struct Places {
  std::vector<SymInt> sizes;
  std::vector<SymInt> strides;
  SymInt first;

  SymInt end() const {
    SymInt last = first;
    for (size_t dim = 0; dim < sizes.size(); ++dim) last = last + (sizes[dim] - 1) * strides[dim];
    return last + 1;
  }

  Places without(size_t dim, SymInt index) const {
    Places rest{sizes, strides, first + index * strides[dim]};
    rest.sizes.erase(rest.sizes.begin() + static_cast<ptrdiff_t>(dim));
    rest.strides.erase(rest.strides.begin() + static_cast<ptrdiff_t>(dim));
    return rest;
  }

  Tensor in(const Ops& ops, const Tensor& buffer) const {
    return ops.as_strided(buffer, sizes, strides, first);
  }
};

// Elements are apart if each stride steps over all that the smaller ones reach. Otherwise, this
// is the dimension that is cheapest to take away among those that may collide.
optional<size_t> colliding_dim(const Places& places) {
  std::vector<size_t> order;
  for (size_t dim = 0; dim < places.sizes.size(); ++dim) {
    if (!known_equal(places.sizes[dim], 1)) order.push_back(dim);
  }
  std::ranges::stable_sort(
      order, [&](size_t a, size_t b) { return places.strides[a] < places.strides[b]; });
  SymInt reach = 0;
  for (auto dim = order.begin(); dim != order.end(); ++dim) {
    if (places.strides[*dim] <= reach) {
      return *std::min_element(order.begin(), dim + 1, [&](size_t a, size_t b) {
        return places.sizes[a] < places.sizes[b];
      });
    }
    reach = reach + (places.sizes[*dim] - 1) * places.strides[*dim];
  }
  return nullopt;
}

void add_at(const Ops& ops, const Tensor& buffer, const Places& places, const Tensor& terms) {
  const optional<size_t> dim = colliding_dim(places);
  if (!dim) {
    const Tensor sums = places.in(ops, buffer);
    ops.copy(sums, ops.add(sums, terms));
  } else if (known_equal(places.strides[*dim], 0)) {
    add_at(ops, buffer, places.without(*dim, 0), ops.sum(terms, Sizes{static_cast<int64_t>(*dim)}));
  } else {
    for (int64_t i = 0; i < places.sizes[*dim].value(); ++i) {
      add_at(ops, buffer, places.without(*dim, i), ops.select(terms, *dim, i));
    }
  }
}

// One flag for each place below `end`, which the tensor does not reach.
std::vector<bool> occupied(const Places& places, int64_t end) {
  std::vector<bool> flags(end);
  flags[places.first.value()] = true;
  for (size_t dim = 0; dim < places.sizes.size(); ++dim) {
    // Each round doubles the number of indices that the flags cover.
    const int64_t size = places.sizes[dim].value();
    for (int64_t covered = 1; covered < size;) {
      const int64_t more = std::min(covered, size - covered);
      const int64_t shift = more * places.strides[dim].value();
      for (int64_t at = end - 1; at >= shift; --at) flags[at] = flags[at] || flags[at - shift];
      covered += more;
    }
  }
  return flags;
}

bool is_within(const Places& result, const Places& input, bool input_overlaps) {
  if (result.first < 0 || result.end() > input.end()) return false;
  const SymInt count =
      std::accumulate(input.sizes.begin(), input.sizes.end(), SymInt(1), std::multiplies());
  if (!input_overlaps && known_equal(count, input.end())) return true;
  const std::vector<bool> read = occupied(result, input.end().value());
  const std::vector<bool> held = occupied(input, input.end().value());
  return std::ranges::equal(read, held, std::less_equal());
}

Tensor of_as_strided(const Step& step) {
  const Ops& ops = step.ops;
  const Shape& shape = step.shape();
  if (known_equal(step.grad.sym_numel(), 0)) return zeros_of(step, shape);
  const SymInt offset = step.input<optional<SymInt>>("storage_offset").value_or(shape.offset);
  const Places input{shape.sizes, shape.strides, 0};
  const Places result{step.input<std::vector<SymInt>>("size"),
                      step.input<std::vector<SymInt>>("stride"), offset - shape.offset};
  const bool is_empty =
      std::ranges::any_of(shape.sizes, [](SymInt size) { return known_equal(size, 0); });
  const bool input_overlaps = !is_empty && colliding_dim(input).has_value();
  if (is_empty || !is_within(result, input, input_overlaps)) {
    fail(OY_GRADIENT_FAILED,
         "the view (shape {}, strides {}, offset {}) reads memory that is not part of "
         "'self' (shape {}, strides {}, offset {}), so part of its gradient would be lost. "
         "Call as_strided on the tensor that holds all of those elements",
         result.sizes, result.strides, offset, shape.sizes, shape.strides, shape.offset);
  }

  const auto sums_at = [&](const Places& places, const Tensor& terms) {
    const Tensor buffer = ops.zeros(Sizes{input.end()}, shape.dtype, nullopt, shape.device);
    add_at(ops, buffer, places, terms);
    return input.in(ops, buffer);
  };
  Tensor sums = sums_at(result, step.grad);
  if (!input_overlaps) return sums;
  // Elements that are one in memory share its gradient evenly.
  return ops.div(sums, sums_at(input, ops.ones_like(sums)));
}

}  // namespace

void add_strided_gradient(const Formulas& formulas) {
  formulas.add("as_strided", {{"self", {kShape}, of_as_strided}}, kAliases);
}

}  // namespace opyard::aten
