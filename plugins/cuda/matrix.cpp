// Matrix products. A row-major matrix is to cuBLAS its own transpose, so it is asked for
// right^T @ left^T, which it stores as the row-major left @ right.
#include "common/rules/matrix.hpp"

#include "cuda/cuda.hpp"

namespace opyard::cuda {
namespace {

using Plan = common::rules::Product<Tensor>;

// The leading dimension of `count` runs of `length` elements, if cuBLAS can read them. The stride
// of a dimension of size 1 means nothing, but cuBLAS checks it all the same.
std::optional<int64_t> leading_dimension(int64_t count, int64_t between, int64_t length,
                                         int64_t within) {
  if (length > 1 && within != 1) return std::nullopt;
  if (count == 1) return length;
  return between >= length ? std::optional(between) : std::nullopt;
}

std::optional<Gemm::Operand> in_place(const Tensor& matrix) {
  const int64_t rows = matrix.size(-2);
  const int64_t columns = matrix.size(-1);
  const int64_t batch_stride = matrix.dim() == 3 && matrix.size(0) > 1 ? matrix.stride(0) : 0;
  if (const auto leading = leading_dimension(rows, matrix.stride(-2), columns, matrix.stride(-1))) {
    return Gemm::Operand{matrix.data(), false, *leading, batch_stride};
  }
  if (const auto leading = leading_dimension(columns, matrix.stride(-1), rows, matrix.stride(-2))) {
    return Gemm::Operand{matrix.data(), true, *leading, batch_stride};
  }
  return std::nullopt;
}

Tensor readable(const Queue& queue, const Tensor& matrix) {
  return in_place(matrix) ? matrix : contiguous_copy(queue, matrix, matrix.dtype());
}

}  // namespace

Device device_of(const Context& /*context*/, const Plan& plan) { return plan.left->device(); }

void compute(const Context& context, const Queue& queue, const Plan& plan, const Tensor& out) {
  const int64_t depth = plan.left->size(-1);
  if (depth == 0 || plan.alpha.to<double>() == 0) {
    if (plan.addend == nullptr) return fill_elements(queue, out, 0);
    return scale_elements(context, queue, out, *plan.addend, plan.beta);
  }
  if (plan.addend != nullptr) copy_elements(queue, out, *plan.addend);
  const Tensor left = readable(queue, *plan.left);
  const Tensor right = readable(queue, *plan.right);
  const Tensor workspace = out.new_empty({Blas::workspace_bytes(queue)}, DType::UInt8);
  const Gemm gemm{.dtype = out.dtype(),
                  .m = out.size(-1),
                  .n = out.size(-2),
                  .k = depth,
                  .batch = out.dim() == 3 ? out.size(0) : 1,
                  .a = *in_place(right),
                  .b = *in_place(left),
                  .c = out.data(),
                  .alpha = plan.alpha,
                  .beta = plan.beta};
  context.blas.multiply(
      queue, gemm,
      {static_cast<std::byte*>(workspace.data()), static_cast<size_t>(workspace.numel())});
}

void register_matrix(const Registrar& kernels) {
  kernels.planned("mm", common::rules::mm<Tensor>);
  kernels.planned("addmm", common::rules::addmm<Tensor>);
  kernels.planned("bmm", common::rules::bmm<Tensor>);
  kernels.planned("baddbmm", common::rules::baddbmm<Tensor>);
}

}  // namespace opyard::cuda
