// The operators that gather and scatter, and how a scatter combines elements.
#include <cmath>
#include <limits>

#include "common/dtypes.hpp"
#include "common/overlap.hpp"
#include "common/strides.hpp"
#include "common/wrapping.hpp"
#include "cpu/indexing/indexed.hpp"
#include "cpu/indexing/masks.hpp"

namespace opyard::cpu {
namespace {

namespace rules = common::rules;
using common::element::wrapping;
using rules::Combine;

// Short floats are combined in float, and rounded once. Bools and means of integers need int64_t.
template <class Visit>
void with_combining_type(DType dtype, Combine combine, const Visit& visit) {
  const bool widens = dtype == DType::Bool || (combine == Combine::Mean && !is_floating(dtype));
  common::with_element_type(widens ? DType::Int64 : dtype, [&]<class T>(T) {
    if constexpr (common::ShortFloat<T>) {
      visit(float{});
    } else if constexpr (!std::is_same_v<T, bool>) {
      visit(T{});
    }
  });
}

template <class T, class Function>
RowLoop combining_loop(Function function) {
  return [function](const IndexedRow& given) {
    const IndexedRow row = given;
    if (row.offset_stride == 0 && row.plain_stride == sizeof(T) &&
        row.indexed_stride == sizeof(T)) {
      auto* to = reinterpret_cast<T*>(row.indexed_at(0));
      const auto* from = reinterpret_cast<const T*>(row.plain);
#pragma omp simd
      for (int64_t i = 0; i < row.count; ++i) to[i] = function(to[i], from[i]);
      return;
    }
    for (int64_t i = 0; i < row.count; ++i) {
      T& to = *reinterpret_cast<T*>(row.indexed_at(i));
      to = function(to, *reinterpret_cast<const T*>(row.plain_at(i)));
    }
  };
}

template <class T>
RowLoop combining_loop(Combine combine, T alpha) {
  switch (combine) {
    case Combine::Multiply:
      return combining_loop<T>([](T a, T b) { return static_cast<T>(wrapping(a) * wrapping(b)); });
    case Combine::Min:
      return combining_loop<T>([](T a, T b) { return b < a || std::isnan(b) ? b : a; });
    case Combine::Max:
      return combining_loop<T>([](T a, T b) { return b > a || std::isnan(b) ? b : a; });
    default:
      return combining_loop<T>([alpha](T a, T b) {
        return static_cast<T>(wrapping(a) + wrapping(alpha) * wrapping(b));
      });
  }
}

template <class T>
T neutral(Combine combine) {
  using Limits = std::numeric_limits<T>;
  if (combine == Combine::Min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  if (combine == Combine::Max) return Limits::has_infinity ? -Limits::infinity() : Limits::min();
  return combine == Combine::Multiply ? 1 : 0;
}

template <class T>
Tensor element_like(const Tensor& like, T value) {
  Tensor element = like.new_empty({}, like.dtype());
  element.mutable_values<T>()[0] = value;
  return element;
}

// Integers are rounded down. An element that nothing was combined into stays.
template <class T>
void divide(std::span<T> sums, std::span<const T> counts) {
  for (size_t i = 0; i < sums.size(); ++i) {
    if (counts[i] == 0) continue;
    auto quotient = static_cast<T>(sums[i] / counts[i]);
    if (std::is_integral_v<T> && quotient * counts[i] > sums[i]) --quotient;
    sums[i] = quotient;
  }
}

// The part of the source that is read, with size 1 where it is broadcast.
Tensor source_as(const Context& context, const rules::Scatter& plan, DType dtype) {
  common::Dims<SymInt> sizes = plan.places.sizes;
  const SymIntList strides = plan.source_strides.span().first(sizes.size());
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (strides[dim] == 0) sizes[dim] = 1;
  }
  Tensor source = plan.source.as_strided(sizes, strides, plan.source.storage_offset());
  return source.dtype() == dtype ? source : contiguous_as(context, source, dtype);
}

void start_from(const Context& context, const Tensor& self, const Tensor& out) {
  if (!common::are_same_elements(out, self)) copy_elements(context, out, self);
}

template <class T>
void combine_into(const Context& context, const rules::Scatter& plan, const Tensor& wide) {
  start_from(context, *plan.self, wide);
  const IndexedWalk walk(context, plan.places, wide);
  if (!plan.includes_self) {
    walk.write(wide, element_like(wide, neutral<T>(plan.combine)), placing_loop(wide.dtype()));
  }
  const RowLoop loop = combining_loop(plan.combine, common::convert_scalar<T>(plan.alpha));
  walk.write(wide, source_as(context, plan, wide.dtype()), loop);
  if (plan.combine != Combine::Mean) return;
  const Tensor counts = empty_like(wide);
  fill_elements(context, counts, plan.includes_self ? 1 : 0);
  walk.write(counts, element_like(wide, T{1}), loop);
  divide(wide.mutable_values<T>(), counts.values<T>());
}

}  // namespace

void compute(const Context& context, const rules::Scatter& plan, const Tensor& out) {
  const bool is_idle = common::has_no_elements(plan.places.sizes.span());
  if (is_idle || plan.combine == Combine::Replace) {
    start_from(context, *plan.self, out);
    if (is_idle) return;
    const Tensor source = source_as(context, plan, out.dtype());
    return IndexedWalk(context, plan.places, out).write(out, source, placing_loop(out.dtype()));
  }
  with_combining_type(out.dtype(), plan.combine, [&]<class T>(T) {
    write_as(context, out, dtype_of<T>,
             [&](const Tensor& wide) { combine_into<T>(context, plan, wide); });
  });
}

// An in-place variant writes only the named elements, so updating a large cache costs little.
Tensor evaluate(const Context& context, const Call& call, const rules::Scatter& plan) {
  const Tensor& self = *plan.self;
  Tensor out = pointwise_destination(call, self.dtype(), self.sizes());
  const auto meets_out = [&](const Tensor& input) {
    return input.numel() > 0 && common::spans_meet(out, input);
  };
  const auto is_overwritten = [&](const rules::Lookup& lookup) { return meets_out(lookup.index); };
  if (!out.defined() || !common::is_dense(out) || meets_out(plan.source) ||
      std::ranges::any_of(plan.places.lookups, is_overwritten)) {
    out = common::allocate(call.host(), plan.output(), Device::cpu());
  }
  if (out.numel() != 0) compute(context, plan, out);
  return out;
}

namespace {

rules::Nonzero nonzero_in(const Context& context) {
  return [&](const Tensor& mask) { return nonzero(context, mask); };
}

Tensor index(const Context& context, const Call& call, const Tensor& self,
             const rules::Indices& indices) {
  if (is_whole_mask(self, indices)) return select_by_mask(context, self, indices[0].value());
  return evaluate(context, call, rules::index(self, indices, nonzero_in(context)));
}

Tensor put_by_mask(const Context& context, const Call& call, const Tensor& self, const Tensor& mask,
                   const Tensor& value) {
  const Tensor element = self.new_empty(value.sizes(), self.dtype());
  copy_elements(context, element, value);
  Tensor out = pointwise_destination(call, self.dtype(), self.sizes());
  if (!out.defined() || !out.is_contiguous() || common::spans_meet(out, mask)) {
    out = self.new_empty(self.sizes(), self.dtype(), common::preserved_strides(self).span());
  }
  start_from(context, self, out);
  fill_by_mask(context, out, mask, element);
  return out;
}

Tensor index_put(const Context& context, const Call& call, const Tensor& self,
                 const rules::Indices& indices, const Tensor& values, bool accumulate) {
  if (!accumulate && values.numel() == 1 && is_whole_mask(self, indices)) {
    return put_by_mask(context, call, self, indices[0].value(), values);
  }
  return evaluate(context, call,
                  rules::index_put(self, indices, values, accumulate, nonzero_in(context)));
}

}  // namespace

void register_indexing(const Registrar& kernels) {
  rules::plan_indexing(kernels);
  kernels.kernel("index.Tensor", index);
  kernels.kernel("index_put", index_put);
}

}  // namespace opyard::cpu
