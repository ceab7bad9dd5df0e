// A column-major gemm that refuses what cuBLAS's manual says that cuBLAS refuses, and also what it
// only calls undefined: memory that is not the device's, and results that overlap.
#include <cublas_v2.h>

#include <algorithm>

#include "common/convert.hpp"
#include "tests/plugins/cuda/stand_in/machine.hpp"

struct cublasContext {
  int device = 0;
  cudaStream_t stream = nullptr;
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
  bool has_workspace = false;
};

namespace {

using opyard::common::BFloat16;
using opyard::common::convert;
using opyard::common::Half;
using opyard::common::same_bits;
using opyard::stand_in::is_device_memory;

// `rows` and `columns` are those after the operation.
struct Matrix {
  const void* data;
  cublasOperation_t operation;
  int64_t rows, columns, leading, stride;

  int64_t offset(int64_t batch, int64_t row, int64_t column) const {
    return batch * stride +
           (operation == CUBLAS_OP_N ? column * leading + row : row * leading + column);
  }
  bool has_valid_shape() const {
    return rows >= 0 && columns >= 0 &&
           leading >= std::max<int64_t>(1, operation == CUBLAS_OP_N ? rows : columns);
  }
  size_t elements_spanned(int64_t batch) const {
    return rows == 0 || columns == 0 ? 0 : offset(batch - 1, rows - 1, columns - 1) + 1;
  }
};

struct Product {
  Matrix a, b, c;
  int64_t batch;
  bool tf32;
  bool rounds_partial_sums;
};

// TF32 keeps 10 bits of the fraction.
template <class Real, class T>
Real read(const Product& product, const Matrix& matrix, int64_t offset) {
  const auto value = convert<Real>(static_cast<const T*>(matrix.data)[offset]);
  if (!product.tf32) return value;
  return same_bits<float>((same_bits<uint32_t>(static_cast<float>(value)) + 0x1000U) & ~0x1FFFU);
}

template <class Real, class T>
Real dot(const Product& product, int64_t batch, int64_t row, int64_t column) {
  Real sum = 0;
  for (int64_t i = 0; i < product.a.columns; ++i) {
    sum += read<Real, T>(product, product.a, product.a.offset(batch, row, i)) *
           read<Real, T>(product, product.b, product.b.offset(batch, i, column));
    if (product.rounds_partial_sums) sum = convert<Real>(convert<T>(sum));
  }
  return sum;
}

template <class Real, class T>
void multiply(Product product, Real alpha, Real beta) {
  for (Matrix* matrix : {&product.a, &product.b, &product.c}) {
    const size_t bytes = matrix->elements_spanned(product.batch) * sizeof(T);
    if (bytes != 0) matrix->data = opyard::stand_in::host_view(matrix->data, bytes);
  }
  auto* c = static_cast<T*>(const_cast<void*>(product.c.data));
  for (int64_t batch = 0; batch < product.batch; ++batch) {
    for (int64_t column = 0; column < product.c.columns; ++column) {
      for (int64_t row = 0; row < product.c.rows; ++row) {
        T& result = c[product.c.offset(batch, row, column)];
        const Real kept = beta == 0 ? 0 : beta * convert<Real>(result);
        result = convert<T>(alpha * dot<Real, T>(product, batch, row, column) + kept);
      }
    }
  }
}

template <class Real, class T>
cublasStatus_t enqueue(cublasHandle_t handle, const Product& product, const void* alpha,
                       const void* beta) {
  for (const Matrix& matrix : {product.a, product.b, product.c}) {
    const size_t bytes = matrix.elements_spanned(product.batch) * sizeof(T);
    if (bytes != 0 && !is_device_memory(matrix.data, bytes)) return CUBLAS_STATUS_EXECUTION_FAILED;
  }
  const auto work = [product, alpha = *static_cast<const Real*>(alpha),
                     beta = *static_cast<const Real*>(beta)] {
    multiply<Real, T>(product, alpha, beta);
  };
  return opyard::stand_in::enqueue(handle->stream, work) == cudaSuccess
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_EXECUTION_FAILED;
}

using Run = cublasStatus_t (*)(cublasHandle_t, const Product&, const void*, const void*);

int current_device() {
  int device = 0;
  cudaGetDevice(&device);
  return device;
}

}  // namespace

const char* cublasGetStatusName(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_INVALID_VALUE) return "CUBLAS_STATUS_INVALID_VALUE";
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return "CUBLAS_STATUS_NOT_SUPPORTED";
  return "CUBLAS_STATUS_EXECUTION_FAILED, or the like";
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext{current_device()};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  handle->has_workspace = false;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(workspace) % 256 != 0 || !is_device_memory(workspace, bytes)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  handle->has_workspace = true;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int64_t m, int64_t n,
    int64_t k, const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
    long long a_stride, const void* b, cudaDataType b_type, int64_t ldb, long long b_stride,
    const void* beta, void* c, cudaDataType c_type, int64_t ldc, long long c_stride, int64_t batch,
    cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  const Product product{.a = {a, transa, m, k, lda, a_stride},
                        .b = {b, transb, k, n, ldb, b_stride},
                        .c = {c, CUBLAS_OP_N, m, n, ldc, c_stride},
                        .batch = batch,
                        .tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32,
                        .rounds_partial_sums = handle->mode == CUBLAS_DEFAULT_MATH};
  if (!product.a.has_valid_shape() || !product.b.has_valid_shape() ||
      !product.c.has_valid_shape() || batch < 0 || alpha == nullptr || beta == nullptr) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (m == 0 || n == 0 || batch == 0) return CUBLAS_STATUS_SUCCESS;
  // The plugin shares a handle among streams, and so must bring a workspace for each call.
  if (handle->device != current_device() || !handle->has_workspace ||
      (batch > 1 && c_stride < ldc * n)) {
    return CUBLAS_STATUS_EXECUTION_FAILED;
  }
  const auto is = [&](cudaDataType type, cublasComputeType_t computed_in) {
    return a_type == type && b_type == type && c_type == type && compute == computed_in;
  };
  const Run run = is(CUDA_R_64F, CUBLAS_COMPUTE_64F)             ? &enqueue<double, double>
                  : is(CUDA_R_32F, CUBLAS_COMPUTE_32F)           ? &enqueue<float, float>
                  : is(CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32) ? &enqueue<float, float>
                  : is(CUDA_R_16F, CUBLAS_COMPUTE_32F)           ? &enqueue<float, Half>
                  : is(CUDA_R_16BF, CUBLAS_COMPUTE_32F)          ? &enqueue<float, BFloat16>
                                                                 : nullptr;
  return run != nullptr ? run(handle, product, alpha, beta) : CUBLAS_STATUS_NOT_SUPPORTED;
}
