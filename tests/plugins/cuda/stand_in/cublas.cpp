// cuBLASLt's column-major product. It refuses what the manual says that cuBLASLt refuses, and also
// what it only calls undefined: memory that is not the device's, results that overlap, and less
// alignment or workspace than the algorithm was chosen for.
#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>

#include "common/convert.hpp"
#include "tests/plugins/cuda/stand_in/machine.hpp"

struct cublasLtContext {
  int device;
  void* memory;  // starting takes some
};

namespace {

// The real library's statics are destroyed at exit before those of the runtime, which started
// first.
bool has_unloaded = false;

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
  Matrix a, b, c, d, bias;  // the bias may have no data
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
  for (Matrix* matrix : {&product.a, &product.b, &product.c, &product.d, &product.bias}) {
    if (matrix->data == nullptr) continue;
    matrix->data = opyard::stand_in::host_view(matrix->data,
                                               matrix->elements_spanned(product.batch) * sizeof(T));
  }
  for (int64_t batch = 0; batch < product.batch; ++batch) {
    for (int64_t column = 0; column < product.d.columns; ++column) {
      for (int64_t row = 0; row < product.d.rows; ++row) {
        const auto element = [&](const Matrix& matrix) {
          return static_cast<T*>(const_cast<void*>(matrix.data)) +
                 matrix.offset(batch, row, column);
        };
        Real sum = alpha * dot<Real, T>(product, batch, row, column);
        if (beta != 0) sum += beta * convert<Real>(*element(product.c));
        if (product.bias.data != nullptr) sum += convert<Real>(*element(product.bias));
        *element(product.d) = convert<T>(sum);
      }
    }
  }
}

template <class Real, class T>
cublasStatus_t enqueue(cudaStream_t stream, const Product& product, const void* alpha,
                       const void* beta) {
  for (const Matrix& matrix : {product.a, product.b, product.c, product.d, product.bias}) {
    if (matrix.data != nullptr &&
        !is_device_memory(matrix.data, matrix.elements_spanned(product.batch) * sizeof(T))) {
      return CUBLAS_STATUS_EXECUTION_FAILED;
    }
  }
  const auto work = [product, alpha = *static_cast<const Real*>(alpha),
                     beta = *static_cast<const Real*>(beta)] {
    multiply<Real, T>(product, alpha, beta);
  };
  return opyard::stand_in::enqueue(stream, work) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                                : CUBLAS_STATUS_EXECUTION_FAILED;
}

using Run = cublasStatus_t (*)(cudaStream_t, const Product&, const void*, const void*);

Run run_for(cudaDataType type, cublasComputeType_t compute, cudaDataType scale) {
  if (type == CUDA_R_64F) {
    return compute == CUBLAS_COMPUTE_64F && scale == type ? &enqueue<double, double> : nullptr;
  }
  if (scale != CUDA_R_32F) return nullptr;
  if (type == CUDA_R_32F && compute == CUBLAS_COMPUTE_32F_FAST_TF32) return &enqueue<float, float>;
  if (compute != CUBLAS_COMPUTE_32F) return nullptr;
  if (type == CUDA_R_32F) return &enqueue<float, float>;
  return type == CUDA_R_16F ? &enqueue<float, Half> : &enqueue<float, BFloat16>;
}

// Each of cuBLASLt's descriptors is a set of attributes. Reading one at another size than it was
// set with is the caller's mistake, and ends the test.
class Attributes {
 public:
  static Attributes& of(void* descriptor) { return *static_cast<Attributes*>(descriptor); }

  template <class Descriptor>
  static Attributes& create(Descriptor** descriptor) {
    *descriptor = reinterpret_cast<Descriptor*>(new Attributes);
    return of(*descriptor);
  }
  static cublasStatus_t destroy(void* descriptor) {
    delete &of(descriptor);
    return CUBLAS_STATUS_SUCCESS;
  }

  cublasStatus_t set(int name, const void* value, size_t bytes) {
    values_[name].assign(static_cast<const char*>(value), bytes);
    return CUBLAS_STATUS_SUCCESS;
  }
  template <class T>
  cublasStatus_t set(int name, T value) {
    return set(name, &value, sizeof value);
  }

  template <class T>
  T get(int name, T value = {}) const {
    const auto found = values_.find(name);
    if (found == values_.end()) return value;
    if (found->second.size() != sizeof value) std::abort();
    std::memcpy(static_cast<void*>(&value), found->second.data(), sizeof value);
    return value;
  }

 private:
  std::map<int, std::string> values_;
};

Matrix matrix_of(const void* data, cublasLtMatrixLayout_t layout,
                 cublasOperation_t operation = CUBLAS_OP_N) {
  const Attributes& given = Attributes::of(layout);
  Matrix matrix{data,
                operation,
                given.get<int64_t>(CUBLASLT_MATRIX_LAYOUT_ROWS),
                given.get<int64_t>(CUBLASLT_MATRIX_LAYOUT_COLS),
                given.get<int64_t>(CUBLASLT_MATRIX_LAYOUT_LD),
                given.get<int64_t>(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)};
  if (operation != CUBLAS_OP_N) std::swap(matrix.rows, matrix.columns);
  return matrix;
}

// What the heuristic hands to the product.
struct Algorithm {
  uint32_t alignments[4];
  uint32_t reduction_schemes;
};
constexpr size_t kWorkspaceBytes = 1024;

bool is_aligned(const void* data, size_t bytes) {
  return reinterpret_cast<uintptr_t>(data) % bytes == 0;
}

int current_device() {
  int device = 0;
  cudaGetDevice(&device);
  return device;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char* cublasLtGetStatusName(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) return "CUBLAS_STATUS_ALLOC_FAILED";
  if (status == CUBLAS_STATUS_INVALID_VALUE) return "CUBLAS_STATUS_INVALID_VALUE";
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return "CUBLAS_STATUS_NOT_SUPPORTED";
  return "CUBLAS_STATUS_EXECUTION_FAILED, or the like";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  [[maybe_unused]] static const int once = std::atexit([] { has_unloaded = true; });
  void* memory = nullptr;
  if (cudaMalloc(&memory, size_t{1} << 20U) != cudaSuccess) return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = new cublasLtContext{current_device(), memory};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  if (has_unloaded) std::abort();
  cudaFree(handle->memory);
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  Attributes& made = Attributes::create(layout);
  made.set(CUBLASLT_MATRIX_LAYOUT_TYPE, type);
  made.set(CUBLASLT_MATRIX_LAYOUT_ROWS, rows);
  made.set(CUBLASLT_MATRIX_LAYOUT_COLS, columns);
  return made.set(CUBLASLT_MATRIX_LAYOUT_LD, leading);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t compute, cudaDataType scale) {
  Attributes& made = Attributes::create(operation);
  made.set(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute);
  return made.set(CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  Attributes::create(preference);
  return CUBLAS_STATUS_SUCCESS;
}

#define OPYARD_DESCRIPTOR(kind, Name)                                                   \
  cublasStatus_t cublasLt##kind##SetAttribute(cublasLt##kind##_t descriptor, Name name, \
                                              const void* value, size_t bytes) {        \
    return Attributes::of(descriptor).set(name, value, bytes);                          \
  }                                                                                     \
  cublasStatus_t cublasLt##kind##Destroy(cublasLt##kind##_t descriptor) {               \
    return Attributes::destroy(descriptor);                                             \
  }
OPYARD_DESCRIPTOR(MatrixLayout, cublasLtMatrixLayoutAttribute_t)
OPYARD_DESCRIPTOR(MatmulDesc, cublasLtMatmulDescAttributes_t)
OPYARD_DESCRIPTOR(MatmulPreference, cublasLtMatmulPreferenceAttributes_t)

// Not every product has an algorithm with a bias. Here, those of one row have none.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t /*a*/,
    cublasLtMatrixLayout_t /*b*/, cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t d,
    cublasLtMatmulPreference_t preference, int /*wanted*/, cublasLtMatmulHeuristicResult_t* results,
    int* count) {
  const auto epilogue = Attributes::of(operation).get<uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE);
  if (epilogue == CUBLASLT_EPILOGUE_BIAS && matrix_of(nullptr, d).rows == 1) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const Attributes& wishes = Attributes::of(preference);
  Algorithm algorithm{.reduction_schemes =
                          wishes.get<uint32_t>(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                               CUBLASLT_REDUCTION_SCHEME_MASK)};
  for (int i = 0; i < 4; ++i) {
    algorithm.alignments[i] =
        wishes.get<uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i, 256);
  }
  *results = {.workspaceSize = std::min(
                  kWorkspaceBytes, wishes.get<uint64_t>(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES))};
  std::memcpy(&results->algo, &algorithm, sizeof algorithm);
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* chosen,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  const Attributes& how = Attributes::of(operation);
  const auto type = Attributes::of(d_layout).get<cudaDataType>(CUBLASLT_MATRIX_LAYOUT_TYPE);
  const auto compute = how.get<cublasComputeType_t>(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
  const auto batch_of = [](cublasLtMatrixLayout_t layout) {
    return Attributes::of(layout).get<int32_t>(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1);
  };
  Algorithm algorithm{};
  std::memcpy(&algorithm, chosen, sizeof algorithm);
  Product product{
      .a = matrix_of(a, a_layout, how.get<cublasOperation_t>(CUBLASLT_MATMUL_DESC_TRANSA)),
      .b = matrix_of(b, b_layout, how.get<cublasOperation_t>(CUBLASLT_MATMUL_DESC_TRANSB)),
      .c = matrix_of(c, c_layout),
      .d = matrix_of(d, d_layout),
      .batch = batch_of(d_layout),
      .tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32,
      .rounds_partial_sums =
          (algorithm.reduction_schemes & ~uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}) != 0};
  if (how.get<uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE) == CUBLASLT_EPILOGUE_BIAS) {
    product.bias = {how.get<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER),
                    CUBLAS_OP_N,
                    product.d.rows,
                    product.d.columns,
                    0,
                    0};
  }

  bool is_valid = product.a.columns == product.b.rows && product.a.rows == product.d.rows &&
                  product.b.columns == product.d.columns && product.batch <= UINT16_MAX;
  const std::array matrices = {product.a, product.b, product.c, product.d};
  const std::array layouts = {a_layout, b_layout, c_layout, d_layout};
  for (size_t i = 0; i < matrices.size(); ++i) {
    is_valid &= matrices[i].has_valid_shape() && matrices[i].data != nullptr &&
                is_aligned(matrices[i].data, algorithm.alignments[i]) &&
                batch_of(layouts[i]) == product.batch &&
                Attributes::of(layouts[i]).get<cudaDataType>(CUBLASLT_MATRIX_LAYOUT_TYPE) == type;
  }
  if (!is_valid || !is_aligned(workspace, 256)) return CUBLAS_STATUS_INVALID_VALUE;
  if (handle->device != current_device() || workspace_bytes < kWorkspaceBytes ||
      !is_device_memory(workspace, workspace_bytes) ||
      (product.batch > 1 && product.d.stride < product.d.leading * product.d.columns)) {
    return CUBLAS_STATUS_EXECUTION_FAILED;
  }
  const Run run = run_for(type, compute, how.get<cudaDataType>(CUBLASLT_MATMUL_DESC_SCALE_TYPE));
  return run != nullptr ? run(stream, product, alpha, beta) : CUBLAS_STATUS_NOT_SUPPORTED;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
