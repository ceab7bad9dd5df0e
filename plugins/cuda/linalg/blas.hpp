// Matrix products by cuBLASLt.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <opyard/cxx/tensor.hpp>

#include "cuda/runtime.hpp"

namespace opyard::cuda {

// d = alpha * op(a) @ op(b) + beta * c + bias for each of a batch, in cuBLAS's terms: matrices are
// stored column by column, op(a) is m by k, op(b) is k by n, and the bias is one column. No size is
// 0.
struct Gemm {
  struct Storage {
    bool transposed;
    int64_t leading;  // from one stored column to the next
    int64_t batch_stride;

    auto operator<=>(const Storage&) const = default;
  };
  struct Shape {
    DType dtype;
    int64_t m, n, k, batch;
    Storage a, b;
    Storage result;  // of c and d, and not transposed

    auto operator<=>(const Shape&) const = default;
  };

  Shape shape;
  const void* a;
  const void* b;
  const void* c;  // may be d
  void* d;
  const void* bias;  // or null
  Scalar alpha, beta;
};

// It keeps a handle for each device, and the algorithm for each shape that it has met lately.
class Blas {
 public:
  explicit Blas(bool allow_tf32);
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  // Gives false, having done nothing, if cuBLASLt has no algorithm for it. Any workspace is
  // allocated like `neighbour`.
  [[nodiscard]] bool multiply(const Queue& queue, const Gemm& gemm, const Tensor& neighbour) const;

 private:
  class OnDevice;

  bool allow_tf32_;
  mutable std::mutex mutex_;
  mutable std::map<int, std::unique_ptr<OnDevice>> devices_;
};

}  // namespace opyard::cuda
