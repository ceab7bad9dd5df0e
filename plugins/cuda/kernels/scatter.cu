#include "common/clamp.hpp"
#include "common/reduction/reducers.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/lookup.cuh"
#include "cuda/kernels/narrow_walk.hpp"
#include "cuda/kernels/scatter.hpp"

namespace opyard::cuda::kernels {
namespace {

namespace element = common::element;

constexpr int kWarp = static_cast<int>(TeamSize::Warp);

// A warp takes one chunk of one key's slice.
struct ReplaceFew {
  Units units;
  Lookup lookup;
  NarrowWalk<4, kFewAxes> keys;
  NarrowWalk<2, kManyAxes> slice;
  uint32_t chunk_length;
  Divisor chunks;

  __device__ bool is_named_later(uint32_t key, int64_t offset, uint32_t lane) const {
    bool is_named = false;
    for (uint32_t other = key + 1 + lane; other < keys.count(); other += kWarp) {
      const auto at = keys.at(other);
      is_named |= offset_of(lookup, index_at(lookup, at.of[3]), at.of[1]) == offset;
    }
    return __any_sync(0xFFFF'FFFFU, is_named) != 0;
  }

  __device__ void operator()() const {
    const uint32_t lane = threadIdx.x % kWarp;
    uint32_t key = narrow_thread_index() / kWarp;
    const uint32_t begin = chunks.take_digit(key) * chunk_length;
    if (key >= keys.count()) return;
    const auto at = keys.at(key);
    const int64_t offset = follow(lookup, at.of[3], at.of[1]);
    if (offset == kNowhere || is_named_later(key, offset, lane)) return;
    const uint32_t end = common::smaller(begin + chunk_length, slice.count());
    for (uint32_t place = begin + lane; place < end; place += kWarp) {
      const auto within = slice.at(place);
      units.move(offset + within.of[0], int64_t{at.of[2]} + within.of[1]);
    }
  }
};

// One place in the slice of one sorted key.
struct Target {
  __device__ Target(const Scatter& scatter, int64_t sorted_key, int64_t slice_place)
      : job(scatter), key(sorted_key), place(slice_place), rank(job.sorted[key].rank) {}
  __device__ Target(const Scatter& scatter, int64_t position)
      : Target(scatter, position / scatter.slice.count, position % scatter.slice.count) {}

  __device__ bool is_named_by(int64_t other) const {
    return other >= 0 && other < job.keys.count && job.sorted[other].rank == rank;
  }
  __device__ int64_t in_out() const {
    const int64_t offset = job.offsets[job.sorted[key].index];
    return offset == kNowhere ? kNowhere : offset + job.slice.at(place).of[0];
  }
  __device__ int64_t in_slice_of_source() const { return job.slice.at(place).of[1]; }
  __device__ int64_t slice_of_source(int64_t other) const {
    return job.keys.at(job.sorted[other].index).of[1];
  }

  const Scatter& job;
  int64_t key;
  int64_t place;
  uint64_t rank;
};

struct ReplaceSorted {
  Scatter job;
  Units units;

  __device__ void operator()() const {
    for_each_index(job.keys.count * job.slice.count, [&](int64_t position) {
      const Target target(job, position);
      if (target.is_named_by(target.key + 1)) return;
      const int64_t offset = target.in_out();
      if (offset == kNowhere) return;
      units.move(offset, target.slice_of_source(target.key) + target.in_slice_of_source());
    });
  }
};

// Not a variable template: GCC 14 would evaluate it below before it has instantiated index_of.
constexpr size_t kProduct = element::Reducers::index_of<element::Product>();
constexpr size_t kLargest = element::Reducers::index_of<element::Largest>();
constexpr size_t kSmallest = element::Reducers::index_of<element::Smallest>();

// A tile of level 0 is one sorted key, and one of each further level is 32 tiles of the level
// below.
OPYARD_ELEMENT int bits_of(int level) { return Combination::kTileBits * level; }
OPYARD_ELEMENT int64_t keys_in(int level) { return int64_t{1} << bits_of(level); }

template <class T>
struct CombineSorted {
  Scatter job;
  size_t reducer;
  bool includes_self;
  bool averages;
  T alpha;
  T* totals;  // level after level, from 1 on
  int levels;
  int making;  // the level whose totals this launch makes, or 0 for the result

  __device__ T combine(T a, T b) const {
    if (reducer == kProduct) return element::Product::combine(a, b);
    if (reducer == kLargest) return element::Largest::combine(a, b);
    if (reducer == kSmallest) return element::Smallest::combine(a, b);
    return element::Sum::combine(a, b);
  }

  // Integers are rounded down.
  __device__ static T mean(T sum, T count) {
    const T quotient = sum / count;
    return std::is_integral_v<T> && quotient * count > sum ? quotient - 1 : quotient;
  }

  __device__ T& total_of(int level, int64_t key, int64_t place) const {
    int64_t tile = key >> bits_of(level);
    for (int below = 1; below < level; ++below) tile += job.keys.count >> bits_of(below);
    return totals[tile * job.slice.count + place];
  }

  // Combines the terms from the target's key on, while they are its own and before `end`, in the
  // largest tiles that fit, up to the level `highest`. Gives how many there were.
  __device__ int64_t fold(const Target& target, int64_t end, int highest, bool has_total,
                          T& total) const {
    const int64_t within = target.in_slice_of_source();
    int64_t key = target.key;
    while (key < end && target.is_named_by(key)) {
      int level = 0;
      while (level < highest && (key & (keys_in(level + 1) - 1)) == 0 &&
             target.is_named_by(key + keys_in(level + 1) - 1)) {
        ++level;
      }
      const T term =
          level > 0 ? total_of(level, key, target.place)
                    : element::Product::combine(
                          alpha, load_like<T>(job.source, target.slice_of_source(key) + within));
      total = has_total ? combine(total, term) : term;
      has_total = true;
      key += keys_in(level);
    }
    return key - target.key;
  }

  __device__ void make_total(const Target& target) const {
    const int64_t end = target.key + keys_in(making);
    if (!target.is_named_by(end - 1)) return;
    T total = 0;
    fold(target, end, making - 1, false, total);
    total_of(making, target.key, target.place) = total;
  }

  __device__ void make_result(const Target& target) const {
    if (target.is_named_by(target.key - 1)) return;
    const int64_t offset = target.in_out();
    if (offset == kNowhere) return;
    T total = includes_self ? load_like<T>(job.out, offset) : 0;
    const int64_t terms =
        fold(target, job.keys.count, levels, includes_self, total) + (includes_self ? 1 : 0);
    store(job.out, offset, averages ? mean(total, static_cast<T>(terms)) : total);
  }

  OPYARD_ELEMENT int64_t threads() const {
    return (job.keys.count >> bits_of(making)) * job.slice.count;
  }

  __device__ void operator()() const {
    for_each_index(threads(), [&](int64_t position) {
      const int64_t tile = position / job.slice.count;
      const Target target(job, tile << bits_of(making), position - tile * job.slice.count);
      return making > 0 ? make_total(target) : make_result(target);
    });
  }
};

// If `out` is small, as a histogram is, each block first adds up its own share in shared memory.
struct TallyTerms {
  static constexpr int kMostBins = 4096;

  // In halves, because shared memory has no native atomics of 64 bits.
  struct Bin {
    unsigned low;
    unsigned high;
  };

  Tally job;
  int bins;  // 0 if `out` is too large

  __device__ static void add(Bin& bin, uint64_t term) {
    const auto low = static_cast<unsigned>(term);
    const unsigned carry = atomicAdd(&bin.low, low) > ~low ? 1 : 0;
    const unsigned high = static_cast<unsigned>(term >> 32U) + carry;
    if (high != 0) atomicAdd(&bin.high, high);
  }

  __device__ void add_to_out(int64_t offset, uint64_t term) const {
    if (job.out.dtype == DType::Int32) {
      atomicAdd(static_cast<unsigned*>(job.out.data) + offset, static_cast<unsigned>(term));
    } else {
      atomicAdd(static_cast<unsigned long long*>(job.out.data) + offset, term);
    }
  }

  __device__ void operator()() const {
    __shared__ Bin own[kMostBins];
    const auto first = static_cast<int>(threadIdx.x);
    for (int bin = first; bin < bins; bin += kBlockSize) own[bin] = {};
    __syncthreads();

    // A thread holds its terms back while their index stays the same.
    int64_t offset = kNowhere;
    uint64_t held = 0;
    const auto hand_in = [&] {
      if (offset == kNowhere || held == 0) return;
      return bins > 0 ? add(own[offset], held) : add_to_out(offset, held);
    };
    for_each_index(job.walk.count, [&](int64_t position) {
      const auto at = job.walk.at(position);
      const auto term = static_cast<uint64_t>(load_like<int64_t>(job.source, at.of[0]));
      const int64_t next = follow(job.lookup, at.of[2], at.of[1]);
      if (next != offset) {
        hand_in();
        offset = next;
        held = 0;
      }
      held += term * static_cast<uint64_t>(job.alpha);
    });
    hand_in();

    __syncthreads();
    for (int bin = first; bin < bins; bin += kBlockSize) {
      const uint64_t total = uint64_t{own[bin].high} << 32U | own[bin].low;
      if (total != 0) add_to_out(bin, total);
    }
  }
};

}  // namespace

// A chunk is long enough that comparing the keys costs little beside moving it.
bool try_scatter(const Queue& queue, const ScatterFew& job) {
  constexpr int64_t kMostKeys = 2048;
  constexpr int64_t kMostChunks = kNarrowLimit / kMostKeys / kWarp;
  if (job.keys.count > kMostKeys || !is_narrow(job.keys, kFewAxes)) return false;
  for_each_narrow_piece(job.slice, kManyAxes, [&](const Walk<2>& piece, Walk<2>::Offsets starts) {
    const int64_t least = std::max(job.keys.count / 4, divide_up(piece.count, kMostChunks));
    const int64_t chunk_length = divide_up(least, kWarp) * kWarp;
    const int64_t chunks = divide_up(piece.count, chunk_length);
    const Units units(job.out.from(starts.of[0]), job.source.from(starts.of[1]), job.unit_bytes);
    launch_all(queue, job.keys.count * chunks * kWarp,
               ReplaceFew{units, job.lookup, NarrowWalk<4, kFewAxes>(job.keys),
                          NarrowWalk<2, kManyAxes>(piece), static_cast<uint32_t>(chunk_length),
                          Divisor(chunks)});
  });
  return true;
}

void scatter(const Queue& queue, const Scatter& job, int unit_bytes) {
  launch(queue, job.keys.count * job.slice.count,
         ReplaceSorted{job, Units(job.out, job.source, unit_bytes)});
}

void scatter(const Queue& queue, const Scatter& job, const Combination& how) {
  // A level of fewer than four tiles is not worth its launch.
  int levels = 0;
  while (job.keys.count >> bits_of(levels + 1) >= 4) ++levels;
  with_accumulator_type(job.out.dtype, [&]<class T>(T) {
    for (int level = 1; level <= levels + 1; ++level) {
      const CombineSorted<T> kernel{job,
                                    how.reducer,
                                    how.includes_self,
                                    how.averages,
                                    common::convert_scalar<T>(how.alpha),
                                    static_cast<T*>(how.totals),
                                    levels,
                                    level <= levels ? level : 0};
      launch(queue, kernel.threads(), kernel);
    }
  });
}

// A block must have terms enough to pay for clearing its bins and handing them in.
void tally(const Queue& queue, const Tally& job) {
  constexpr int64_t kTermsPerThread = 16;
  constexpr int64_t kMostThreads = 1 << 18U;
  const bool uses_bins = job.span <= TallyTerms::kMostBins && job.span < job.walk.count;
  const int64_t threads = divide_up(job.walk.count, uses_bins ? kTermsPerThread : 1);
  launch(queue, std::min(threads, kMostThreads),
         TallyTerms{job, uses_bins ? static_cast<int>(job.span) : 0});
}

}  // namespace opyard::cuda::kernels
