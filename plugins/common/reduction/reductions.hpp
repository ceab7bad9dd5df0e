// Sums, products and extremes over any set of dimensions.
#pragma once

#include <optional>

#include "common/output.hpp"
#include "common/reduction/reducers.hpp"

namespace opyard::common::rules {

// No dimensions, or an empty list, mean all of them.
inline DimSet dims_or_all(std::optional<IntList> dims, const Tensor& self) {
  return dims && !dims->empty() ? wrap_dims(*dims, self) : DimSet().set();
}

template <class Size>
Dims<Size> reduced_sizes(std::span<const Size> sizes, DimSet reduced, bool keepdim) {
  Dims<Size> left;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (!reduced[dim] || keepdim) left.push_back(reduced[dim] ? Size(1) : sizes[dim]);
  }
  return left;
}

// How many elements go into each result.
template <class Size>
Size term_count(std::span<const Size> sizes, DimSet reduced) {
  return element_count(reduced_sizes(sizes, ~reduced, false).span());
}

// Of a sum or a product that is given no dtype.
inline DType total_dtype(DType dtype) {
  return (kind_of(dtype) & (kBool | kIntegers)) != 0 ? DType::Int64 : dtype;
}

inline void check_has_extreme(const Tensor& self, DimSet reduced) {
  for (size_t dim = 0; dim < self.sym_sizes().size(); ++dim) {
    if (reduced[dim] && known_equal(self.sym_sizes()[dim], 0)) {
      fail(OY_OUT_OF_RANGE,
           "dimension {} of the shape {} is empty, so it has no largest or smallest element", dim,
           self.sym_sizes());
    }
  }
}

template <class T>
struct Reduction {
  size_t reducer;  // its place in element::Reducers
  DType dtype;     // the input is converted to it first
  const T* input;
  DimSet reduced;
  bool keepdim;
  DType result_dtype = dtype;
  bool averages = false;  // each total is divided by the number of its terms

  Output<SizeOf<T>> output() const {
    return {result_dtype, reduced_sizes(input->sizes(), reduced, keepdim), {}};
  }
};

template <class Reducer, class T>
Reduction<T> reduction(const T& self, std::optional<IntList> dims, bool keepdim, DType dtype) {
  check_kind(dtype, kAllKinds);
  return {element::Reducers::index_of<Reducer>(), dtype, &self, dims_or_all(dims, self), keepdim};
}

template <class T>
Reduction<T> sum_dims(const T& self, std::optional<IntList> dims, bool keepdim,
                      std::optional<DType> dtype) {
  return reduction<element::Sum>(self, dims, keepdim, dtype.value_or(total_dtype(self.dtype())));
}

template <class T>
Reduction<T> mean_dims(const T& self, std::optional<IntList> dims, bool keepdim,
                       std::optional<DType> dtype) {
  const DType result = dtype.value_or(self.dtype());
  if (kind_of(result) != kFloats) {
    fail(OY_TYPE_MISMATCH, "a mean cannot be {}: give a floating-point 'dtype'", result);
  }
  Reduction<T> plan = reduction<element::Sum>(self, dims, keepdim, arithmetic_dtype(result));
  plan.result_dtype = result;
  plan.averages = true;
  return plan;
}

template <class T>
Reduction<T> prod(const T& self, std::optional<DType> dtype) {
  return reduction<element::Product>(self, std::nullopt, false,
                                     dtype.value_or(total_dtype(self.dtype())));
}

template <class T>
Reduction<T> prod_dim(const T& self, int64_t dim, bool keepdim, std::optional<DType> dtype) {
  return reduction<element::Product>(self, IntList(&dim, 1), keepdim,
                                     dtype.value_or(total_dtype(self.dtype())));
}

// amax and amin.
template <class Reducer, class T>
Reduction<T> extreme(const T& self, IntList dims, bool keepdim) {
  const Reduction<T> plan = reduction<Reducer>(self, dims, keepdim, self.dtype());
  check_has_extreme(self, plan.reduced);
  return plan;
}

// any is the Sum of bools, and all their Product. Here an empty list means no dimensions.
template <class Reducer, class T>
Reduction<T> truth(const T& self, std::optional<IntList> dims, bool keepdim) {
  Reduction<T> plan = reduction<Reducer>(self, dims, keepdim, DType::Bool);
  if (dims && dims->empty()) plan.reduced.reset();
  if (self.dtype() == DType::UInt8) plan.result_dtype = DType::UInt8;
  return plan;
}

// The reductions, by the reducer that they run. A selected cpu build keeps its loops by this.
template <class Reducer, class T, class Registrar>
constexpr void plan_reductions_by(const Registrar& kernels) {
  if constexpr (std::is_same_v<Reducer, element::Sum>) {
    kernels.planned("sum.dim_IntList", sum_dims<T>);
    kernels.planned("mean.dim", mean_dims<T>);
    kernels.planned("any.dims", truth<Reducer, T>);
  } else if constexpr (std::is_same_v<Reducer, element::Product>) {
    kernels.planned("prod", prod<T>);
    kernels.planned("prod.dim_int", prod_dim<T>);
    kernels.planned("all.dims", truth<Reducer, T>);
  } else if constexpr (std::is_same_v<Reducer, element::Largest>) {
    kernels.planned("amax", extreme<Reducer, T>);
  } else if constexpr (std::is_same_v<Reducer, element::Smallest>) {
    kernels.planned("amin", extreme<Reducer, T>);
  }
}

template <class T, class Registrar>
void plan_reductions(const Registrar& kernels) {
  [&]<class... Reducers>(TypeList<Reducers...>) {
    (plan_reductions_by<Reducers, T>(kernels), ...);
  }(element::Reducers());
}

}  // namespace opyard::common::rules
