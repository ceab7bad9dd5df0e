// Matrix products.
#pragma once

#include "common/dtypes.hpp"
#include "common/output.hpp"

namespace opyard::common::rules {

// beta * addend + alpha * (left @ right), for two matrices or two batches of them.
template <class T>
struct Product {
  const T* left;
  const T* right;
  const T* addend = nullptr;  // null if beta is 0, so that its NaNs are not read
  Scalar beta = 0;
  Scalar alpha = 1;

  Output<SizeOf<T>> output() const {
    Output<SizeOf<T>> output{left->dtype(), Dims<SizeOf<T>>(left->sizes()), {}};
    output.sizes.back() = right->sizes().back();
    return output;
  }
};

template <class T>
void check_same_dtype(const T& left, const T& right) {
  if (left.dtype() != right.dtype()) {
    fail(OY_TYPE_MISMATCH,
         "cannot multiply {} by {}: the dtypes must be the same, so convert one with "
         "aten::to.dtype",
         left.dtype(), right.dtype());
  }
}

// The last dimension of `left` meets the next to last of `right`, or its only one.
template <class T>
void check_inner_sizes(const T& left, const T& right) {
  const SizeOf<T> columns = left.sizes().back();
  const SizeOf<T> rows = right.sizes()[right.dim() == 1 ? 0 : right.sizes().size() - 2];
  if (columns != rows) {
    fail(OY_INVALID_ARGUMENT,
         "cannot multiply shapes {} and {}: the first has {} columns, but the second has {} rows",
         left.sizes(), right.sizes(), columns, rows);
  }
}

template <class T>
Product<T> product(const T& left, const T& right, int64_t rank) {
  if (left.dim() != rank || right.dim() != rank) {
    fail(OY_INVALID_ARGUMENT,
         "cannot multiply shapes {} and {}: both need {} dimensions (aten::matmul takes others)",
         left.sizes(), right.sizes(), rank);
  }
  check_inner_sizes(left, right);
  check_same_dtype(left, right);
  check_kind(left.dtype(), kNumbers);
  return {&left, &right};
}

template <class T>
Product<T> mm(const T& self, const T& mat2) {
  return product(self, mat2, 2);
}

template <class T>
Product<T> bmm(const T& self, const T& mat2) {
  Product<T> plan = product(self, mat2, 3);
  if (self.sizes()[0] != mat2.sizes()[0]) {
    fail(OY_INVALID_ARGUMENT,
         "cannot multiply shapes {} and {}: the batch sizes must be the same (aten::matmul "
         "broadcasts them)",
         self.sizes(), mat2.sizes());
  }
  return plan;
}

template <class T>
void check_addend(const char* name, const T& addend, Span<SizeOf<T>> sizes, DType dtype) {
  if (addend.dtype() != dtype) {
    fail(OY_TYPE_MISMATCH, "'{}' is {}, but must be {} like the product that it is added to", name,
         addend.dtype(), dtype);
  }
  if (!broadcasts_to(addend.sizes(), sizes)) {
    fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, which does not broadcast to the product's {}",
         name, addend.sizes(), sizes);
  }
}

template <class T>
Product<T> with_addend(Product<T> plan, const T& self, const Scalar& beta, const Scalar& alpha) {
  check_addend("self", self, plan.output().sizes, plan.left->dtype());
  check_fits("beta", beta, arithmetic_dtype(self.dtype()));
  check_fits("alpha", alpha, arithmetic_dtype(self.dtype()));
  if (beta.to<double>() != 0) plan.addend = &self;
  plan.beta = beta;
  plan.alpha = alpha;
  return plan;
}

template <class T>
Product<T> addmm(const T& self, const T& mat1, const T& mat2, const Scalar& beta,
                 const Scalar& alpha) {
  return with_addend(mm(mat1, mat2), self, beta, alpha);
}

template <class T>
Product<T> baddbmm(const T& self, const T& batch1, const T& batch2, const Scalar& beta,
                   const Scalar& alpha) {
  return with_addend(bmm(batch1, batch2), self, beta, alpha);
}

template <class T, class Registrar>
void plan_products(const Registrar& kernels) {
  kernels.planned("mm", mm<T>);
  kernels.planned("addmm", addmm<T>);
  kernels.planned("bmm", bmm<T>);
  kernels.planned("baddbmm", baddbmm<T>);
}

}  // namespace opyard::common::rules
