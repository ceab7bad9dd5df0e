// Matrix products. A row-major matrix is to cuBLAS its own transpose, so it is asked for
// right^T @ left^T, which it stores as the row-major left @ right.
#include "cuda/linalg/matrix.hpp"

#include "common/linalg/matrix.hpp"

namespace opyard::cuda {
namespace {

using ProductPlan = common::rules::Product<Tensor>;

// The leading dimension of `count` runs of `length` elements, if cuBLAS can read them. The stride
// of a dimension of size 1 means nothing, but cuBLAS checks it all the same.
std::optional<int64_t> leading_dimension(int64_t count, int64_t between, int64_t length,
                                         int64_t within) {
  if (length > 1 && within != 1) return std::nullopt;
  if (count == 1) return length;
  return between >= length ? std::optional(between) : std::nullopt;
}

std::optional<Gemm::Storage> in_place(const Tensor& matrix) {
  const int64_t rows = matrix.size(-2);
  const int64_t columns = matrix.size(-1);
  const int64_t batch_stride = matrix.dim() == 3 && matrix.size(0) > 1 ? matrix.stride(0) : 0;
  if (const auto leading = leading_dimension(rows, matrix.stride(-2), columns, matrix.stride(-1))) {
    return Gemm::Storage{false, *leading, batch_stride};
  }
  if (const auto leading = leading_dimension(columns, matrix.stride(-1), rows, matrix.stride(-2))) {
    return Gemm::Storage{true, *leading, batch_stride};
  }
  return std::nullopt;
}

Tensor readable(const Queue& queue, const Tensor& matrix) {
  return in_place(matrix) ? matrix : contiguous_copy(queue, matrix, matrix.dtype());
}

bool is_one_row(const Tensor& addend, const Tensor& out) {
  return addend.dim() > 0 && addend.size(-1) == out.size(-1) && addend.numel() == out.size(-1) &&
         addend.is_contiguous();
}

// Where cuBLAS is to read the addend. It takes one that lies as the result does.
const void* place_addend(const Queue& queue, const Tensor& out, const Tensor& addend) {
  if (common::same(addend.sizes(), out.sizes()) && in_place(addend) == in_place(out)) {
    return addend.data();
  }
  copy_elements(queue, out, addend);
  return out.data();
}

// Some of cuBLASLt's kernels count a batch along a grid's third dimension.
constexpr int64_t kLargestBatch = 65535;

void multiply_in_parts(const Context& context, const Queue& queue, const Tensor& out,
                       const Product& product) {
  for (int64_t first = 0; first < out.size(0); first += kLargestBatch) {
    const int64_t count = std::min(kLargestBatch, out.size(0) - first);
    Product part = product;
    for (Tensor* each : {&part.left, &part.right, &part.addend}) {
      const bool is_batch = each->defined() && each->dim() == 3 && each->size(0) > 1;
      if (is_batch) *each = part_of(*each, first, count);
    }
    multiply(context, queue, part_of(out, first, count), part);
  }
}

}  // namespace

Tensor transposed(const Tensor& matrices) {
  common::Dims<int64_t> sizes(matrices.sizes());
  common::Dims<int64_t> strides(matrices.strides());
  std::swap(sizes.back(), sizes[sizes.size() - 2]);
  std::swap(strides.back(), strides[strides.size() - 2]);
  return view_of(matrices, sizes.span(), strides.span());
}

void multiply(const Context& context, const Queue& queue, const Tensor& out,
              const Product& product) {
  if (out.dim() == 3 && out.size(0) > kLargestBatch) {
    return multiply_in_parts(context, queue, out, product);
  }
  const Tensor left = readable(queue, product.left);
  const Tensor right = readable(queue, product.right);
  const bool adds = product.addend.defined();
  Gemm gemm{.shape = {.dtype = out.dtype(),
                      .m = out.size(-1),
                      .n = out.size(-2),
                      .k = left.size(-1),
                      .batch = out.dim() == 3 ? out.size(0) : 1,
                      .a = *in_place(right),
                      .b = *in_place(left),
                      .result = *in_place(out)},
            .a = right.data(),
            .b = left.data(),
            .c = adds ? place_addend(queue, out, product.addend) : out.data(),
            .d = out.data(),
            .bias = product.bias.defined() ? product.bias.data() : nullptr,
            .alpha = product.alpha,
            .beta = adds ? product.beta : 0};
  if (context.blas.multiply(queue, gemm, out)) return;

  // Not every shape and dtype has an algorithm that adds a bias.
  if (std::exchange(gemm.bias, nullptr) != nullptr) {
    if (!adds) {
      copy_elements(queue, out, product.bias);
      gemm.beta = 1;
    }
    if (context.blas.multiply(queue, gemm, out)) {
      if (adds) add_to_elements(context, queue, out, product.bias);
      return;
    }
  }
  common::fail(OY_LIMIT_EXCEEDED,
               "cuBLAS has no algorithm for a {} product of shapes {} and {}: multiply it in parts",
               out.dtype(), left.sizes(), right.sizes());
}

Device device_of(const Context& /*context*/, const ProductPlan& plan) {
  return plan.left->device();
}

void compute(const Context& context, const Queue& queue, const ProductPlan& plan,
             const Tensor& out) {
  if (plan.left->size(-1) == 0 || plan.alpha.to<double>() == 0) {
    if (plan.addend == nullptr) return fill_elements(queue, out, 0);
    return scale_elements(context, queue, out, *plan.addend, plan.beta);
  }
  Product product{.left = *plan.left, .right = *plan.right, .alpha = plan.alpha, .beta = plan.beta};
  if (plan.addend != nullptr) {
    const bool is_bias = plan.beta.to<double>() == 1 && is_one_row(*plan.addend, out);
    (is_bias ? product.bias : product.addend) = *plan.addend;
  }
  multiply(context, queue, out, product);
}

void register_matrix(const Registrar& kernels) { common::rules::plan_products<Tensor>(kernels); }

}  // namespace opyard::cuda
