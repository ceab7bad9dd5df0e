#include "cuda/linalg/blas.hpp"

#include <cublasLt.h>

#include <optional>

#include "common/convert.hpp"
#include "cuda/libraries.hpp"
#include "cuda/process.hpp"

namespace opyard::cuda {
namespace {

SharedLibrary open_cublas() {
  SharedLibrary library("libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR));
  if (!library.is_loaded()) {
    common::fail(OY_NOT_FOUND,
                 "cannot load cuBLAS, which matrix products on cuda need: {}. Install it, or add "
                 "its folder to $LD_LIBRARY_PATH",
                 library.reason_for_absence());
  }
  return library;
}

struct Functions {
  SharedLibrary library = open_cublas();
  OPYARD_LIBRARY_FUNCTION(create, cublasLtCreate);
  OPYARD_LIBRARY_FUNCTION(destroy, cublasLtDestroy);
  OPYARD_LIBRARY_FUNCTION(create_layout, cublasLtMatrixLayoutCreate);
  OPYARD_LIBRARY_FUNCTION(set_in_layout, cublasLtMatrixLayoutSetAttribute);
  OPYARD_LIBRARY_FUNCTION(destroy_layout, cublasLtMatrixLayoutDestroy);
  OPYARD_LIBRARY_FUNCTION(create_operation, cublasLtMatmulDescCreate);
  OPYARD_LIBRARY_FUNCTION(set_in_operation, cublasLtMatmulDescSetAttribute);
  OPYARD_LIBRARY_FUNCTION(destroy_operation, cublasLtMatmulDescDestroy);
  OPYARD_LIBRARY_FUNCTION(create_preference, cublasLtMatmulPreferenceCreate);
  OPYARD_LIBRARY_FUNCTION(set_in_preference, cublasLtMatmulPreferenceSetAttribute);
  OPYARD_LIBRARY_FUNCTION(destroy_preference, cublasLtMatmulPreferenceDestroy);
  OPYARD_LIBRARY_FUNCTION(choose, cublasLtMatmulAlgoGetHeuristic);
  OPYARD_LIBRARY_FUNCTION(multiply, cublasLtMatmul);
  OPYARD_LIBRARY_FUNCTION(status_name, cublasLtGetStatusName);
};

// Never destroyed: a runtime may close while the process exits.
const Functions& cublas() {
  static const auto* const functions = new Functions;
  return *functions;
}

void check_blas(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  common::fail(status == CUBLAS_STATUS_ALLOC_FAILED ? OY_OUT_OF_MEMORY : OY_KERNEL_FAILED,
               "cuBLAS cannot {}: {}", action, cublas().status_name(status));
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

template <class Handle, class... Parameters, class... Args>
Owned<Handle> made_by(cublasStatus_t (*create)(Handle*, Parameters...),
                      cublasStatus_t (*destroy)(Handle), Args... args) {
  Handle handle = nullptr;
  check_blas(create(&handle, args...), "start");
  return {handle, destroy};
}

// T must be the type that the header gives for the attribute.
template <class T, class Set, class Handle, class Attribute>
void set(Set setter, const Handle& handle, Attribute attribute, std::type_identity_t<T> value) {
  check_blas(setter(handle.get(), attribute, static_cast<const void*>(&value), sizeof value),
             "describe these matrices");
}

cudaDataType data_type(DType dtype) {
  if (dtype == DType::Float16) return CUDA_R_16F;
  if (dtype == DType::BFloat16) return CUDA_R_16BF;
  return dtype == DType::Float32 ? CUDA_R_32F : CUDA_R_64F;
}

// `rows` and `columns` are those after the operation.
Owned<cublasLtMatrixLayout_t> layout_of(const Gemm::Shape& shape, const Gemm::Storage& storage,
                                        int64_t rows, int64_t columns) {
  if (storage.transposed) std::swap(rows, columns);
  auto layout = made_by(cublas().create_layout, cublas().destroy_layout, data_type(shape.dtype),
                        rows, columns, storage.leading);
  if (shape.batch > 1) {
    set<int32_t>(cublas().set_in_layout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                 static_cast<int32_t>(shape.batch));
    set<int64_t>(cublas().set_in_layout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                 storage.batch_stride);
  }
  return layout;
}

// All that the choice of an algorithm depends on.
struct Problem {
  explicit Problem(const Gemm& gemm)
      : shape(gemm.shape),
        a_alignment(alignment_of(gemm.a, kMost)),
        b_alignment(alignment_of(gemm.b, kMost)),
        c_alignment(alignment_of(gemm.c, kMost)),
        d_alignment(std::min(alignment_of(gemm.d, kMost), alignment_of(gemm.bias, kMost))),
        has_bias(gemm.bias != nullptr) {}

  auto operator<=>(const Problem&) const = default;

  static constexpr uint32_t kMost = 256;

  Gemm::Shape shape;
  uint32_t a_alignment, b_alignment, c_alignment, d_alignment;
  bool has_bias;
};

struct Solution {
  Solution(const Gemm::Shape& shape, cublasComputeType_t compute)
      : operation(made_by(cublas().create_operation, cublas().destroy_operation, compute,
                          shape.dtype == DType::Float64 ? CUDA_R_64F : CUDA_R_32F)),
        a(layout_of(shape, shape.a, shape.m, shape.k)),
        b(layout_of(shape, shape.b, shape.k, shape.n)),
        result(layout_of(shape, shape.result, shape.m, shape.n)) {
    set<int32_t>(cublas().set_in_operation, operation, CUBLASLT_MATMUL_DESC_TRANSA,
                 shape.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set<int32_t>(cublas().set_in_operation, operation, CUBLASLT_MATMUL_DESC_TRANSB,
                 shape.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  }

  void point_to_bias(const void* bias) const {
    set<const void*>(cublas().set_in_operation, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  }

  Owned<cublasLtMatmulDesc_t> operation;
  Owned<cublasLtMatrixLayout_t> a, b, result;
  std::optional<cublasLtMatmulHeuristicResult_t> algorithm;
};

}  // namespace

class Blas::OnDevice {
 public:
  OnDevice(int device, bool allow_tf32)
      : handle_(made_by(cublas().create, cublas().destroy)),
        allow_tf32_(allow_tf32),
        // What NVIDIA recommends for Hopper, and for the GPUs before it.
        most_workspace_(attribute_of(device, cudaDevAttrComputeCapabilityMajor) >= 9 ? 32 << 20U
                                                                                     : 4 << 20U) {}

  const Solution& solution_for(const Gemm& gemm) {
    constexpr size_t kMostKept = 4096;
    const Problem problem(gemm);
    if (const auto found = solutions_.find(problem); found != solutions_.end()) {
      return found->second;
    }
    if (solutions_.size() == kMostKept) solutions_.clear();
    return solutions_.emplace(problem, solve(problem, gemm.bias)).first->second;
  }

  // alpha and beta have the type that is computed in, and are read before the call returns.
  template <class Scale>
  void enqueue(const Queue& queue, const Gemm& gemm, const Solution& solution,
               void* workspace) const {
    const auto alpha = common::convert_scalar<Scale>(gemm.alpha);
    const auto beta = common::convert_scalar<Scale>(gemm.beta);
    if (gemm.bias != nullptr) solution.point_to_bias(gemm.bias);
    check_blas(
        cublas().multiply(handle_.get(), solution.operation.get(), &alpha, gemm.a, solution.a.get(),
                          gemm.b, solution.b.get(), &beta, gemm.c, solution.result.get(), gemm.d,
                          solution.result.get(), &solution.algorithm->algo, workspace,
                          solution.algorithm->workspaceSize, queue.stream()),
        "multiply these matrices");
  }

 private:
  cublasComputeType_t compute_type(DType dtype) const {
    if (dtype == DType::Float64) return CUBLAS_COMPUTE_64F;
    return allow_tf32_ && dtype == DType::Float32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                  : CUBLAS_COMPUTE_32F;
  }

  Solution solve(const Problem& problem, const void* bias) const {
    Solution solution(problem.shape, compute_type(problem.shape.dtype));
    if (problem.has_bias) {
      set<uint32_t>(cublas().set_in_operation, solution.operation, CUBLASLT_MATMUL_DESC_EPILOGUE,
                    CUBLASLT_EPILOGUE_BIAS);
      solution.point_to_bias(bias);
    }
    const auto wishes = made_by(cublas().create_preference, cublas().destroy_preference);
    const auto wish = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      set<decltype(value)>(cublas().set_in_preference, wishes, attribute, value);
    };
    wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, most_workspace_);
    // The other schemes round partial sums of 16-bit products to 16 bits.
    wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, problem.a_alignment);
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, problem.b_alignment);
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, problem.c_alignment);
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, problem.d_alignment);

    cublasLtMatmulHeuristicResult_t best{};
    int count = 0;
    const cublasStatus_t status = cublas().choose(
        handle_.get(), solution.operation.get(), solution.a.get(), solution.b.get(),
        solution.result.get(), solution.result.get(), wishes.get(), 1, &best, &count);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) check_blas(status, "choose an algorithm");
    if (status == CUBLAS_STATUS_SUCCESS && count > 0) solution.algorithm = best;
    return solution;
  }

  Owned<cublasLtHandle_t> handle_;
  bool allow_tf32_;
  uint64_t most_workspace_;
  std::map<Problem, Solution> solutions_;
};

Blas::Blas(bool allow_tf32) : allow_tf32_(allow_tf32) {}

Blas::~Blas() {
  for (auto& [device, state] : devices_) free_on(device, std::move(state));
}

bool Blas::multiply(const Queue& queue, const Gemm& gemm, const Tensor& neighbour) const {
  const Gemm::Shape& shape = gemm.shape;
  if (std::max({shape.m, shape.n, shape.k, shape.batch}) > INT32_MAX) return false;
  return queue.retry_with_room([&] {
    const std::scoped_lock lock(mutex_);  // a solution has one bias at a time
    std::unique_ptr<OnDevice>& device = devices_[queue.device()];
    if (device == nullptr) {
      device = std::make_unique<OnDevice>(queue.device(), allow_tf32_);
      watch_process();
    }
    const Solution& solution = device->solution_for(gemm);
    if (!solution.algorithm) return false;
    const Workspace workspace(neighbour, solution.algorithm->workspaceSize);
    if (shape.dtype == DType::Float64) {
      device->enqueue<double>(queue, gemm, solution, workspace.data());
    } else {
      device->enqueue<float>(queue, gemm, solution, workspace.data());
    }
    return true;
  });
}

}  // namespace opyard::cuda
