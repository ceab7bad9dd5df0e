// The kernels of this folder work in terms of addresses and strides: nvcc is slow, and so compiles
// no code for tensors or rules. Each function only enqueues its work, of which there is at least
// one element. These are the basic ones, and what the others share.
#pragma once

#include <cstdint>
#include <opyard/cxx/types.hpp>

#include "cuda/kernels/walk.hpp"
#include "cuda/runtime.hpp"

namespace opyard::cuda::kernels {

// Of those that the kernels were compiled for: 80 for sm_80.
int oldest_architecture();

struct Array {
  void* data;
  DType dtype;

  // The elements from that offset on.
  Array from(int64_t offset) const {
    if (data == nullptr || offset == 0) return *this;
    return {static_cast<std::byte*>(data) + offset * element_size(dtype), dtype};
  }
};

// Elements on the device, or else one number that travels in the kernel's arguments.
struct Input {
  Array array{};
  Scalar number = 0;
  DType rounding{};  // map() passes elements through this dtype, if there is one
};

// The walk is over `to` and `from`.
void cast(const Queue& queue, const Array& to, const Input& from, const Walk<2>& walk);

void arange(const Queue& queue, const Array& out, int64_t count, const Scalar& start,
            const Scalar& step);

inline constexpr size_t kMaxInputs = 3;
inline constexpr size_t kMaxParameters = 3;

struct Map {
  size_t function;  // its place in element::Functions
  DType dtype;      // that the inputs are promoted to
  Array out;
  Input inputs[kMaxInputs] = {};
  Scalar parameters[kMaxParameters] = {0, 0, 0};
  int32_t* zero_divisor = nullptr;  // optional: set to 1 by an integer division by zero
  Walk<1 + kMaxInputs> walk;        // over `out` and the inputs
};
void map(const Queue& queue, const Map& job);

// silu(a) * b, whatever the job's function, for a floating-point dtype.
void map_gated_silu(const Queue& queue, const Map& job);

// How many threads work on one line of a reduction, a norm or a softmax.
enum class TeamSize : int { Thread = 1, Warp = 32, Block = 256 };

constexpr DType accumulator_dtype(DType dtype) {
  if (dtype == DType::Float64) return dtype;
  return is_floating(dtype) ? DType::Float32 : DType::Int64;
}

// Folds each line in parts of `part_length`. `out` has all results of the first part, then of the
// second, and so on.
struct Fold {
  size_t reducer;  // its place in element::Reducers
  Array out;
  Array in;
  TeamSize team;
  int64_t part_length;  // a multiple of kPartUnit
  Walk<2> lines;        // over `in` and `out`
  Walk<1> along;        // for which can_fold_along() holds
  int64_t divisor;      // of each floating-point result

  static constexpr int64_t kPartUnit = 16;
};
bool can_fold_along(const Walk<1>& along);
void fold(const Queue& queue, const Fold& job);

// A contiguous array, seen as [count / inner, length, inner].
struct Lines {
  int64_t count;
  int64_t length;
  int64_t inner;

  OPYARD_ELEMENT int64_t start_of(int64_t line) const {
    return line / inner * length * inner + line % inner;
  }
  OPYARD_ELEMENT int64_t line_of(int64_t offset) const {
    return offset / inner / length * inner + offset % inner;
  }
  OPYARD_ELEMENT int64_t place_of(int64_t offset) const { return offset / inner % length; }
  OPYARD_ELEMENT int64_t elements() const { return count * length; }
};

struct Softmax {
  Array out;  // of the input's dtype
  Array in;
  Lines lines;
  bool takes_log;
};
// Reads the input once, or gives false if the lines are not rows that fit into registers.
bool try_softmax_in_registers(const Queue& queue, const Softmax& job);

// Lines of more than one part need `partials`: two numbers of the arithmetic dtype for each part.
void softmax(const Queue& queue, const Softmax& job, TeamSize team, int64_t part_length,
             void* partials);

constexpr int64_t divide_up(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

}  // namespace opyard::cuda::kernels
