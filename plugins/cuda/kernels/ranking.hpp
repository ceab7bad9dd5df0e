// Kernels that choose or order the elements of lines by their rank. NaN is the largest.
#pragma once

#include <algorithm>

#include "cuda/kernels/kernels.hpp"

namespace opyard::cuda::kernels {

// Of two entries, the one with the lower rank comes first, or else that with the lower index.
struct alignas(16) Entry {
  uint64_t rank;
  int64_t index;  // in its line
};

// The first largest or smallest element of each line, and its index. NaN counts as either. A team
// takes each part of a line, and if there are several, another team then takes their winners.
struct Extreme {
  Array values;
  int64_t* indices;
  Array in;
  Lines lines;
  bool largest;
  TeamSize team;
  int64_t part_length;  // below 2^31
  int64_t parts;
  Entry* winners;  // room for one for each part, if there are several
  TeamSize final_team;
};
void find_extremes(const Queue& queue, const Extreme& job);

// A stable sort, of which only the first `kept` entries of each line are made. `room` holds two
// entries for each element. The result lies in it, line after line.
const Entry* sort(const Queue& queue, const Array& in, const Lines& lines, bool descending,
                  int64_t kept, Entry* room);

// A block cuts each tile of a line down to its first `kept` elements in order, without sorting the
// others. What is left is a shorter line, which can be cut down in turn.
struct Shortlist {
  static constexpr int64_t kTile = 4096;
  static constexpr int64_t kMostKept = 128;

  int64_t length_left() const {
    return lines.length / kTile * kept + std::min(kept, lines.length % kTile);
  }

  Entry* out;  // line after line
  Array in;
  const Entry* earlier;  // if not null, an earlier `out` to be read in place of `in`
  Lines lines;
  bool descending;
  int64_t kept;
};
void shortlist(const Queue& queue, const Shortlist& job);

// Writes the first of each line's sorted elements, and their indices.
struct Take {
  Array values;
  int64_t* indices;
  Lines kept;  // of those two
  Array in;
  Lines lines;
  const Entry* sorted;
  int64_t sorted_length;  // from one line's entries to the next
};
void take(const Queue& queue, const Take& job);

}  // namespace opyard::cuda::kernels
