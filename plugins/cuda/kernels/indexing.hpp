// Kernels that read or write the elements that indices name. Indices are first checked and added up
// into offsets, so the kernels that move elements see one array of those, and no index.
#pragma once

#include "cuda/kernels/ranking.hpp"

namespace opyard::cuda::kernels {

// In device memory, and all zero until a kernel meets an index that is out of range.
struct BadIndex {
  int is_met;
  int64_t index;
  int64_t dim;
  int64_t size;
};

// Adds the offsets for one index tensor. A bad index makes its offset negative for good.
struct Resolve {
  int64_t* offsets;
  Array indices;
  int64_t dim;  // this and the next two are of the indexed tensor
  int64_t size;
  int64_t stride;
  bool wraps;
  bool is_first;
  BadIndex* report;
  Walk<3> walk;  // over `offsets`, `indices`, and the offsets that the first starts from
};
void resolve(const Queue& queue, const Resolve& job);

// A negative offset gives a zero.
struct Gather {
  Array out;
  Array in;
  const int64_t* offsets;  // added to those of `in`
  Walk<3> walk;            // over `out`, `in` and `offsets`
};
void gather(const Queue& queue, const Gather& job);

// Each offset names a slice of `out`. Sorting brings equal ones together in their first order, so
// one thread makes each element, and no atomics are needed. Negative ones are left out.
struct Scatter {
  Array out;
  Array source;
  const int64_t* offsets;
  const Entry* sorted;  // of `offsets`
  Walk<2> keys;         // over `offsets` and `source`
  Walk<2> slice;        // over `out` and `source`
};
// The last of equal offsets wins.
void scatter(const Queue& queue, const Scatter& job);

struct Combination {
  size_t reducer;  // its place in element::Reducers
  bool includes_self;
  bool averages;
  Scalar alpha;  // scales the source
};
void scatter(const Queue& queue, const Scatter& job, const Combination& how);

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
