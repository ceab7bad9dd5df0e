// Rows that a team holds in its registers, so that a kernel reads each only once.
#pragma once

#include <bit>

#include "cuda/kernels/packs.cuh"
#include "cuda/kernels/team.cuh"

namespace opyard::cuda::kernels {

// Contiguous, and made of whole packs.
struct Rows {
  int64_t count;
  int length;
  TeamSize team;

  int64_t threads() const { return count * static_cast<int>(team); }
};

template <int kLanes>
inline constexpr int kPacksHeld = kLanes == 1 ? 16 : 4;

// One thread's share of a row. The threads past the last row get an empty one, since they must
// still take part in the reductions.
template <class T, int kLanes>
class HeldRow {
 public:
  using Real = Arithmetic<T>;

  // It reads its row of `in`.
  __device__ __forceinline__ HeldRow(const Rows& rows, const void* in)
      : team_(rows.team),
        index_(team_.index()),
        start_(index_ * rows.length),
        length_(index_ < rows.count ? rows.length : 0) {
    join(in, start_, [](Real /*nothing*/, Real value) { return value; });
  }

  __device__ int64_t index() const { return index_; }
  __device__ int64_t start() const { return start_; }
  __device__ bool leads() const { return length_ != 0 && team_.rank() == 0; }

  // Makes each value `combine(value, other)`, with the others from that offset of an array on.
  template <class Combine>
  __device__ __forceinline__ void join(const void* array, int64_t offset, Combine combine) {
    // All loads start before the first is used.
    const T* others = static_cast<const T*>(array) + offset;
    Raw<T, kLanes> raws[kPacks] = {};
    for_each_pack([&](int pack, int column) { raws[pack] = load_raw<kLanes>(others + column); });
    OPYARD_UNROLL
    for (int pack = 0; pack < kPacks; ++pack) {
      const auto other = unpack<Real>(raws[pack]);
      values_[pack] = pack_of<kLanes>(
          [&](int lane) { return combine(values_[pack].lanes[lane], other.lanes[lane]); });
    }
  }

  template <class Change>
  __device__ __forceinline__ void transform(Change change) {
    for_each_value([&](Real& value) { value = change(value); });
  }

  __device__ __forceinline__ void round() {
    OPYARD_UNROLL
    for (auto& pack : values_) pack = unpack<Real>(pack_as<T>(pack));
  }

  // Combines `term(value)` over the whole row.
  template <class Combine, class Term>
  __device__ __forceinline__ Real reduce(Real identity, Combine combine, Term term) {
    Real total = identity;
    for_each_value([&](Real value) { total = combine(total, term(value)); });
    return team_.combined(combine, total);
  }

  template <class Term>
  __device__ __forceinline__ Real sum(Term term) {
    return reduce(0, [](Real a, Real b) { return a + b; }, term);
  }

  // To its row of `out`.
  __device__ __forceinline__ void write(void* out) const {
    T* row = static_cast<T*>(out) + start_;
    for_each_pack([&](int pack, int column) { store_as(row + column, values_[pack]); });
  }

 private:
  static constexpr int kPacks = kPacksHeld<kLanes>;

  template <class Visit>
  __device__ __forceinline__ void for_each_pack(Visit visit) const {
    OPYARD_UNROLL
    for (int pack = 0; pack < kPacks; ++pack) {
      const int column = (team_.rank() + pack * team_.size()) * kLanes;
      if (column < length_) visit(pack, column);
    }
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_value(Visit visit) {
    for_each_pack([&](int pack, int /*column*/) {
      OPYARD_UNROLL
      for (Real& value : values_[pack].lanes) visit(value);
    });
  }

  Team team_;
  int64_t index_;
  int64_t start_;
  int length_;
  Pack<Real, kLanes> values_[kPacks] = {};
};

template <template <class, int> class Kernel, class T, int kLanes, class Job>
bool try_launch_with_lanes(const Queue& queue, int64_t count, int64_t length, const Job& job) {
  const auto packs = static_cast<uint64_t>(length / kLanes);
  if (packs > kPacksHeld<kLanes> * kBlockSize) return false;
  // Fewer neighbours than this would read less than a line of the cache at a time.
  constexpr uint64_t kFewestThreads = kLanes == 1 ? 32 : 8;
  const uint64_t threads = std::max(std::bit_ceil((packs - 1) / kPacksHeld<kLanes> + 1),
                                    std::min(std::bit_floor(packs), kFewestThreads));
  const Rows rows{count, static_cast<int>(length), static_cast<TeamSize>(threads)};
  launch_all(queue, rows.threads(), Kernel<T, kLanes>{rows, job});
  return true;
}

// Launches `Kernel<T, lanes>{rows, job}`, unless the rows are too long. The arrays are all that it
// takes in packs, and the first has the dtype. The team depends on the length alone, so the result
// of a row is the same in any batch.
template <template <class, int> class Kernel, class Job>
bool try_launch_for_rows(const Queue& queue, int64_t count, int64_t length,
                         std::initializer_list<Array> arrays, const Job& job) {
  const bool are_aligned =
      std::ranges::all_of(arrays, [](const Array& array) { return is_aligned(array); });
  bool is_launched = false;
  with_float_type(arrays.begin()->dtype, [&](auto element) {
    using T = decltype(element);
    is_launched = are_aligned && length % kLanesOf<T> == 0
                      ? try_launch_with_lanes<Kernel, T, kLanesOf<T>>(queue, count, length, job)
                      : try_launch_with_lanes<Kernel, T, 1>(queue, count, length, job);
  });
  return is_launched;
}

}  // namespace opyard::cuda::kernels
