// Matrix products, through CLBlast.
#include <clblast_c.h>

#include "opencl.hpp"

namespace opyard::opencl {
namespace {

// CLBlast indexes with int, after padding matrices to whole tiles.
constexpr int64_t kMostElements = int64_t{1} << 30;

// CLBlast's cache of programs belongs to the process, and two threads must not fill it at once.
std::mutex clblast_mutex;

bool is_small_enough(const Tensor& tensor) {
  const size_t stored = tensor.get()->storage->bytes / element_size(tensor.dtype());
  return tensor.numel() <= kMostElements && stored <= kMostElements;
}

// A matrix, or a batch of them, as a row-major BLAS reads it.
struct Matrices {
  Tensor tensor;
  CLBlastTranspose transpose;
  size_t leading;

  size_t offset(int64_t batch) const {
    return tensor.storage_offset() + (tensor.dim() == 3 ? batch * tensor.stride(0) : 0);
  }
};

// The distance between lines along `inner`, if each is without gaps and they do not overlap. The
// stride of a dimension of size 1 means nothing.
std::optional<size_t> leading_stride(const Tensor& tensor, int64_t outer, int64_t inner) {
  if (tensor.size(inner) != 1 && tensor.stride(inner) != 1) return std::nullopt;
  if (tensor.size(outer) == 1) return tensor.size(inner);
  if (tensor.stride(outer) < tensor.size(inner)) return std::nullopt;
  return tensor.stride(outer);
}

// Copies only what is neither row-major nor column-major.
Matrices matrices_of(const Queue& queue, const Tensor& tensor) {
  if (const auto rows = leading_stride(tensor, -2, -1)) return {tensor, CLBlastTransposeNo, *rows};
  if (const auto columns = leading_stride(tensor, -1, -2)) {
    return {tensor, CLBlastTransposeYes, *columns};
  }
  const Tensor packed = empty_like(tensor);
  map(queue, "map_copy", packed, Input(tensor));
  return {packed, CLBlastTransposeNo, static_cast<size_t>(tensor.size(-1))};
}

// out = alpha * (left @ right) + beta * out, where no size is 0. A beta of 0 does not read `out`.
//
// A batch takes one call for each matrix. CLBlast's strided batch routine ignores the offsets of
// large operands that need no padding, and PoCL takes twice as long to compile it.
//
// For large matrices CLBlast pads its operands in scratch memory. That comes from the host, which
// caches it and can make room for it.
template <class T, auto kGemm, auto kScratchBytes>
void gemm(const Queue& queue, const Tensor& out, const Matrices& left, const Matrices& right,
          T alpha, T beta) {
  const std::lock_guard lock(clblast_mutex);
  const Matrices result = matrices_of(queue, out);
  const size_t m = out.size(-2);
  const size_t n = out.size(-1);
  const size_t k = left.tensor.size(-1);
  cl_command_queue handle = queue.get();
  for (int64_t batch = 0; batch < (out.dim() == 3 ? out.size(0) : 1); ++batch) {
    size_t bytes = 0;
    check_status(kScratchBytes(CLBlastLayoutRowMajor, left.transpose, right.transpose, m, n, k,
                               left.offset(batch), left.leading, right.offset(batch), right.leading,
                               result.offset(batch), result.leading, &handle, &bytes),
                 "CLBlast's GemmTempBufferSize");
    const Tensor scratch =
        bytes == 0 ? Tensor() : out.new_empty({static_cast<int64_t>(bytes)}, DType::UInt8);
    queue.enqueue("CLBlast's GEMM", [&](cl_event* event) {
      return kGemm(CLBlastLayoutRowMajor, left.transpose, right.transpose, m, n, k, alpha,
                   buffer_of(left.tensor), left.offset(batch), left.leading,
                   buffer_of(right.tensor), right.offset(batch), right.leading, beta,
                   buffer_of(out), result.offset(batch), result.leading, &handle, event,
                   bytes == 0 ? nullptr : buffer_of(scratch));
    });
  }
  queue.flush();
}

OrDecline<Tensor> addmm(const Call& call, const Tensor& self, const Tensor& mat1,
                        const Tensor& mat2, const Scalar& beta, const Scalar& alpha) {
  const Queue& queue = queue_of(call);
  const DType dtype = mat1.dtype();
  if (!queue.device().computes_in(dtype)) return decline;
  const std::optional<Tensor> out = call.prepare_results();
  if (!out || !out->is_contiguous()) return decline;
  if (out->numel() == 0) return *out;
  if (!is_small_enough(mat1) || !is_small_enough(mat2) || !is_small_enough(*out)) return decline;

  // As in BLAS, what is scaled by 0 is not read, so its NaNs do not spread.
  const bool adds = beta.to<double>() != 0;
  const bool multiplies = alpha.to<double>() != 0 && mat1.size(-1) != 0;
  if (adds) map(queue, "map_mul", *out, Input(self), Input(*to_number(beta, dtype)));
  if (!adds && !multiplies) map(queue, "map_copy", *out, Input(Number{}));
  if (!multiplies) return *out;

  const Matrices left = matrices_of(queue, mat1);
  const Matrices right = matrices_of(queue, mat2);
  if (dtype == DType::Float32) {
    gemm<float, CLBlastSgemmWithTempBuffer, CLBlastSGemmTempBufferSize>(
        queue, *out, left, right, alpha.to<float>(), adds ? 1 : 0);
  } else {
    gemm<double, CLBlastDgemmWithTempBuffer, CLBlastDGemmTempBufferSize>(
        queue, *out, left, right, alpha.to<double>(), adds ? 1 : 0);
  }
  return *out;
}

// Serves mm and bmm, each of which prepare_results() checks by its own rule.
OrDecline<Tensor> multiply(const Call& call, const Tensor& self, const Tensor& mat2) {
  return addmm(call, Tensor(), self, mat2, 0, 1);
}

}  // namespace

void register_matrix(const Library& library) {
  const KernelOptions floats{.dtypes = {DType::Float32, DType::Float64}};
  library.impl<multiply>("mm", {}, floats);
  library.impl<multiply>("bmm", {}, floats);
  library.impl<addmm>("addmm", {}, floats);
}

}  // namespace opyard::opencl
