// Kernels that choose or order the elements of lines by their rank. NaN is the largest.
#pragma once

#include "cuda/kernels/kernels.hpp"

namespace opyard::cuda::kernels {

// The first largest or smallest element of each line, and its index. NaN counts as either.
struct Extreme {
  Array values;
  int64_t* indices;
  Array in;
  Lines lines;
  TeamSize team;
  bool largest;
};
void find_extremes(const Queue& queue, const Extreme& job);

struct alignas(16) Entry {
  uint64_t rank;
  int64_t index;  // in its line
};

// A stable sort. `room` holds two entries for each element. The result lies in it, line after line.
const Entry* sort(const Queue& queue, const Array& in, const Lines& lines, bool descending,
                  Entry* room);

// Writes the first of each line's sorted elements, and their indices.
struct Take {
  Array values;
  int64_t* indices;
  Lines kept;  // of those two
  Array in;
  Lines lines;
  const Entry* sorted;
};
void take(const Queue& queue, const Take& job);

}  // namespace opyard::cuda::kernels
