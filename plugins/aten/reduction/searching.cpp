// Finding values among others by bisection, and counting those in each bin.
#include <cmath>
#include <functional>
#include <utility>

#include "aten/definer.hpp"
#include "aten/stretches.hpp"
#include "common/indexing/indexing.hpp"

namespace opyard::aten {
namespace {

using Side = optional<std::string_view>;
using Test = std::function<Tensor(const Tensor& probed)>;

// For each of `values`, how many elements at the start of its row of `sorted` pass the test. All
// are bisected at once, so this takes a few calls for each halving.
Tensor count_leading(const Ops& ops, const Tensor& sorted, const Tensor& values, const Test& test) {
  Tensor counts = ops.zeros(values.sym_sizes(), DType::Int64, nullopt, values.device());
  if (!has_data(counts)) return counts;
  for (int64_t left = sorted.size(-1); left > 0; left /= 2) {
    const int64_t step = left - left / 2;
    const Tensor probed = ops.gather(sorted, -1, ops.add(counts, ops.number(step - 1)));
    counts = ops.add(counts, test(probed), step);
  }
  return counts;
}

void check_rows(const Tensor& sorted, const Tensor& values) {
  const auto rows = [](const Tensor& tensor) { return tensor.sym_sizes().first(tensor.dim() - 1); };
  if (sorted.dim() == 1) return;
  if (sorted.dim() == 0 || values.dim() == 0 || !common::same(rows(sorted), rows(values))) {
    fail(OY_INVALID_ARGUMENT,
         "the sorted sequence has shape {}, but must be a vector, or differ from the {} of the "
         "values only in its last size",
         sorted.sym_sizes(), values.sym_sizes());
  }
}

// Both in the dtype that they are compared in. A plain number moves to the other's device.
Pair comparable(const Ops& ops, const Tensor& a, const Tensor& b) {
  const DType dtype = common::result_type(a, b);
  const auto ready = [&](const Tensor& tensor, const Tensor& other) {
    return tensor.is_wrapped_number() ? ops.to_copy(tensor, dtype, nullopt, other.device())
                                      : ops.as(tensor, dtype);
  };
  return {ready(a, b), ready(b, a)};
}

Tensor searchsorted(const Ops& ops, const Tensor& sequence, const Tensor& self, bool out_int32,
                    bool right, Side side, const OptionalTensor& sorter) {
  if (side && *side != "right" && (*side != "left" || right)) {
    fail(OY_INVALID_ARGUMENT, R"('side' is "{}", but must be "right", or "left" without 'right')",
         *side);
  }
  check_rows(sequence, self);
  if (sorter) {
    rules::check_dtype("sorter", *sorter, DType::Int64);
    if (!common::same(sorter->sym_sizes(), sequence.sym_sizes())) {
      fail(OY_INVALID_ARGUMENT, "'sorter' has shape {}, but must have the sequence's {}",
           sorter->sym_sizes(), sequence.sym_sizes());
    }
  }
  const Pair operands =
      comparable(ops, sorter ? ops.gather(sequence, -1, *sorter) : sequence, self);
  const Tensor& sorted = std::get<0>(operands);
  const Tensor& whole = std::get<1>(operands);
  const Operator& ends = right || side == "right" ? ops.gt : ops.ge;
  const DType dtype = out_int32 ? DType::Int32 : DType::Int64;
  const auto search = [&](const Tensor& values) {
    const auto test = [&](const Tensor& probed) {
      return ops.logical_not(ends(probed, values));  // so NaN goes last
    };
    return ops.as(count_leading(ops, sorted, values, test), dtype);
  };
  const Tensor values = ops.contiguous(sorted.dim() == 1 ? ops.flattened(whole) : whole);
  return ops.unsafe_view(map_in_stretches(ops, values, dtype, search), self.sym_sizes());
}

Tensor search_number(const Ops& ops, const Tensor& sequence, const Scalar& self, bool out_int32,
                     bool right, Side side, const OptionalTensor& sorter) {
  return searchsorted(ops, sequence, ops.number(self), out_int32, right, side, sorter);
}

Tensor bucketize(const Ops& ops, const Tensor& self, const Tensor& boundaries, bool out_int32,
                 bool right) {
  if (boundaries.dim() != 1) {
    fail(OY_INVALID_ARGUMENT, "'boundaries' has shape {}, but must be a vector",
         boundaries.sym_sizes());
  }
  return searchsorted(ops, boundaries, self, out_int32, right, nullopt, nullopt);
}

Tensor bucketize_number(const Ops& ops, const Scalar& self, const Tensor& boundaries,
                        bool out_int32, bool right) {
  return bucketize(ops, ops.number(self), boundaries, out_int32, right);
}

Tensor isin(const Ops& ops, const Tensor& elements, const Tensor& test_elements,
            bool /*assume_unique*/, bool invert) {
  common::check_kind(elements.dtype(), common::kNumbers);
  common::check_kind(test_elements.dtype(), common::kNumbers);
  const auto [whole, set] = comparable(ops, elements, test_elements);
  const Tensor sorted = std::get<0>(ops.sort.call<Pair>(ops.flattened(set), false));
  const auto look_for = [&](const Tensor& values) {
    const auto count = [&](const Operator& compare) {
      return count_leading(ops, sorted, values,
                           [&](const Tensor& probed) { return compare(probed, values); });
    };
    return (invert ? ops.eq : ops.ne)(count(ops.lt), count(ops.le));
  };
  const Tensor found = map_in_stretches(ops, ops.flattened(whole), DType::Bool, look_for);
  return ops.unsafe_view(found, elements.sym_sizes());
}

Tensor is_number(const Ops& ops, const Tensor& elements, const Scalar& number, bool assume_unique,
                 bool invert) {
  return isin(ops, elements, ops.number(number), assume_unique, invert);
}

Tensor number_isin(const Ops& ops, const Scalar& number, const Tensor& test_elements,
                   bool assume_unique, bool invert) {
  return isin(ops, ops.number(number), test_elements, assume_unique, invert);
}

// Equal bounds stand for those of the values.
std::pair<double, double> histogram_range(const Ops& ops, const Tensor& values, double low,
                                          double high) {
  if (low == high && has_data(values) && values.numel() > 0) {
    low = ops.number_in("self", ops.amin(values)).to<double>();
    high = ops.number_in("self", ops.amax(values)).to<double>();
  }
  if (low == high) --low, ++high;
  if (!std::isfinite(low) || !std::isfinite(high) || low >= high) {
    fail(OY_INVALID_ARGUMENT, "the range from {} to {} must be finite, and must rise", Scalar(low),
         Scalar(high));
  }
  return {low, high};
}

Tensor histc(const Ops& ops, const Tensor& self, int64_t bins, const Scalar& min,
             const Scalar& max) {
  common::check_kind(self.dtype(), common::kNumbers);
  if (bins <= 0) fail(OY_INVALID_ARGUMENT, "'bins' is {}, but must be positive", bins);
  const Tensor flat = ops.flattened(self);
  const std::pair range = histogram_range(ops, flat, min.to<double>(), max.to<double>());
  const Tensor low = ops.number(range.first);
  const Tensor high = ops.number(range.second);
  Tensor counts = ops.zeros(Sizes{bins}, DType::Int64, nullopt, self.device());
  for_each_stretch(ops, flat, [&](const auto& part) {
    const Tensor x =
        is_floating(self.dtype()) ? ops.widened(part(flat)) : ops.as(part(flat), DType::Float64);
    const Tensor is_inside = ops.logical_and(ops.ge(x, low), ops.le(x, high));
    const Tensor scaled =
        ops.div(ops.mul(ops.sub(x, low), ops.number(bins)), ops.number(range.second - range.first));
    const Tensor places = ops.clamp(ops.as(scaled, DType::Int64), 0, bins - 1);
    counts = ops.index_add(counts, 0, places, ops.as(is_inside, DType::Int64));
  });
  return ops.as(counts, self.dtype());
}

Tensor bincount(const Ops& ops, const Tensor& self, const OptionalTensor& weights,
                int64_t minlength) {
  if (self.dim() != 1 || (weights && !common::same(weights->sym_sizes(), self.sym_sizes()))) {
    fail(OY_INVALID_ARGUMENT, "'self' has shape {}, but must be a vector, and 'weights' as long",
         self.sym_sizes());
  }
  if (minlength < 0) fail(OY_INVALID_ARGUMENT, "'minlength' is {}, which is negative", minlength);
  if (known_equal(self.sym_numel(), 0)) {
    return ops.zeros(Sizes{minlength}, DType::Int64, nullopt, self.device());
  }
  const int64_t length = std::max(common::plus(ops.integers_in("self", ops.amax(self))[0], 1),
                                  std::max<int64_t>(minlength, 1));
  const DType dtype = !weights                             ? DType::Int64
                      : weights->dtype() == DType::Float32 ? DType::Float32
                                                           : DType::Float64;
  Tensor counts = ops.zeros(Sizes{length}, dtype, nullopt, self.device());
  const auto count = [&](const auto& part) {
    const Tensor places = ops.as(part(self), DType::Int64);
    const Tensor terms =
        weights ? ops.as(part(*weights), dtype) : ops.fill(ops.empty_like(places), 1);
    counts = ops.index_add(counts, 0, places, terms);
  };
  if (length <= kStretch) {  // each stretch copies the counts
    for_each_stretch(ops, self, count);
  } else {
    count([](const Tensor& whole) { return whole; });
  }
  return counts;
}

}  // namespace

void define_searching(const Definer& define) {
  define.composite(
      "searchsorted.Tensor(Tensor sorted_sequence, Tensor self, *, bool out_int32=False, "
      "bool right=False, str? side=None, Tensor? sorter=None)",
      searchsorted, kOut);
  define.composite(
      "searchsorted.Scalar(Tensor sorted_sequence, Scalar self, *, bool out_int32=False, "
      "bool right=False, str? side=None, Tensor? sorter=None)",
      search_number, kOut);
  define.composite(
      "bucketize.Tensor(Tensor self, Tensor boundaries, *, bool out_int32=False, bool right=False)",
      bucketize, kOut);
  define.composite(
      "bucketize.Scalar(Scalar self, Tensor boundaries, *, bool out_int32=False, bool right=False)",
      bucketize_number);
  define.composite(
      "isin.Tensor_Tensor(Tensor elements, Tensor test_elements, *, bool assume_unique=False, "
      "bool invert=False)",
      isin, kOut);
  define.composite(
      "isin.Tensor_Scalar(Tensor elements, Scalar test_element, *, bool assume_unique=False, "
      "bool invert=False)",
      is_number);
  define.composite(
      "isin.Scalar_Tensor(Scalar element, Tensor test_elements, *, bool assume_unique=False, "
      "bool invert=False)",
      number_isin);

  define.composite("histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0)", histc, kOut);
  define.composite("bincount(Tensor self, Tensor? weights=None, SymInt minlength=0)", bincount,
                   kDynamicShape);
}

}  // namespace opyard::aten
