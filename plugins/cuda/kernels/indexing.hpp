// Kernels that read the elements that indices name, and others that move elements by their place.
#pragma once

#include "cuda/kernels/kernels.hpp"

namespace opyard::cuda::kernels {

// In device memory, and all zero until a kernel meets an index that is out of range.
struct BadIndex {
  unsigned long long call;  // the type that CUDA's atomics take
  int64_t index;
  int64_t dim;
  int64_t size;
  uint64_t forwarded;  // how many reports it has had from graphs
};

// Moves a report, if there is one, under a number that no call has.
void forward_report(const Queue& queue, BadIndex* from, BadIndex* to);

// Where a call describes a bad index, and under which number. That is never 0.
struct Report {
  BadIndex* record;
  uint64_t call;
};

// int32 or int64 places along one dimension of the indexed tensor.
struct Lookup {
  Array indices;
  int64_t dim;
  int64_t size;
  int64_t stride;
  bool wraps;
  Report report;  // has no record if the indices are offsets that resolve() has checked
};

// Adds the offsets for one index tensor. A bad index makes its offset negative for good.
struct Resolve {
  int64_t* offsets;
  Lookup lookup;
  bool is_first;
  Walk<3> walk;  // over `offsets`, the indices, and the offsets that the first starts from
};
void resolve(const Queue& queue, const Resolve& job);

// A bad index gives zeros.
struct Gather {
  Array out;
  Array in;
  int unit_bytes;  // moved for each place of the walk: a power of two up to 16, and aligned
  Lookup lookup;
  Walk<3> walk;  // over `out`, `in` and the indices
};
void gather(const Queue& queue, const Gather& job);

// Writes the indices of an array's true elements, as the columns of a column-major matrix.
struct Nonzero {
  int64_t* out;
  const int64_t* counts;  // for each element, of the true ones up to and with it
  int64_t rows;
  int64_t elements;
  int rank;
  int64_t sizes[OY_MAX_DIMS];
};
void nonzero(const Queue& queue, const Nonzero& job);

// Clears what lies on the other side of a diagonal. Both arrays are contiguous.
struct Triangle {
  Array out;
  Array in;
  int64_t elements;
  int64_t rows;
  int64_t columns;
  int64_t diagonal;
  bool is_upper;
};
void keep_triangle(const Queue& queue, const Triangle& job);

}  // namespace opyard::cuda::kernels
