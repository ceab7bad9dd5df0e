// Kernels that write the elements that indices name, and touch no others. Each index is a *key*
// that names a *slice* of `out`. Equal keys always give the same result, that of taking them in
// turn.
#pragma once

#include "cuda/kernels/indexing.hpp"
#include "cuda/kernels/ranking.hpp"

namespace opyard::cuda::kernels {

// One launch, in which each key is compared with all later ones. The last of equal keys wins.
struct ScatterFew {
  Array out;
  Array source;
  int unit_bytes;  // as for Gather
  Lookup lookup;
  Walk<4> keys;   // over the keys' own order, `out`, `source` and the indices
  Walk<2> slice;  // over `out` and `source`
};
// Does nothing, and gives false, if the keys are too many for that.
bool try_scatter(const Queue& queue, const ScatterFew& job);

// Sorting brings equal keys together in their first order. Negative offsets are left out.
struct Scatter {
  Array out;
  Array source;
  const int64_t* offsets;  // one for each key
  const Entry* sorted;     // of `offsets`
  Walk<2> keys;            // over `offsets` and `source`
  Walk<2> slice;           // over `out` and `source`
};
// The last of equal keys wins.
void scatter(const Queue& queue, const Scatter& job, int unit_bytes);

struct Combination {
  // Where this many sorted keys are equal, their terms are combined beforehand, and so are as many
  // of those totals, and so on. So no thread is left with a long run of equal keys.
  static constexpr int kTileBits = 5;
  static constexpr int64_t tiles_for(int64_t keys) { return keys / ((1 << kTileBits) - 1); }

  size_t reducer;  // its place in element::Reducers
  bool includes_self;
  bool averages;
  Scalar alpha;  // scales the source
  void* totals;  // room for a slice in the accumulator's dtype, for each of tiles_for()
};
void scatter(const Queue& queue, const Scatter& job, const Combination& how);

// Sums of int32 or int64 are the same in any order, so these need no sorting: they use atomics.
struct Tally {
  Array out;
  int64_t span;  // from the first element of `out` to past the last
  Array source;
  int64_t alpha;
  Lookup lookup;
  Walk<3> walk;  // over `source`, `out` and the indices
};
void tally(const Queue& queue, const Tally& job);

}  // namespace opyard::cuda::kernels
