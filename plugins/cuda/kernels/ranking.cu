#include <utility>

#include "common/clamp.hpp"
#include "common/reduction/ranks.hpp"
#include "common/reduction/reducers.hpp"
#include "cuda/kernels/access.cuh"
#include "cuda/kernels/ranking.hpp"
#include "cuda/kernels/team.cuh"

namespace opyard::cuda::kernels {
namespace {

namespace element = common::element;

// A type that holds each value of a stored type, and that the GPU compares quickly.
template <class T>
using Compared =
    std::conditional_t<std::is_same_v<T, Truth> || std::is_integral_v<T>,
                       std::conditional_t<sizeof(T) == 8, int64_t, int32_t>, Arithmetic<T>>;

template <class T>
__device__ __forceinline__ uint64_t rank_of(T value) {
  return common::rank_of(
      static_cast<std::conditional_t<std::is_integral_v<T>, int64_t, double>>(value));
}

// The ranks of an array's elements, in either direction.
struct Ranks {
  Ranks(const Array& elements, bool reverses) : array(elements), flip(reverses ? UINT64_MAX : 0) {}

  template <class T>
  __device__ uint64_t of(T element) const {
    return flip ^ rank_of(as<Compared<T>>(element));
  }

  // Calls `visit(elements)` with the typed array, so that a loop in there asks for the dtype once.
  template <class Visit>
  __device__ __forceinline__ void with_elements(Visit visit) const {
    with_stored_type<common::kAllKinds>(
        array.dtype, [&](auto stored) { visit(static_cast<const decltype(stored)*>(array.data)); });
  }

  __device__ uint64_t at(int64_t offset) const {
    uint64_t rank = 0;
    with_elements([&](const auto* elements) { rank = of(elements[offset]); });
    return rank;
  }

  Array array;
  uint64_t flip;
};

__device__ __forceinline__ bool comes_before(const Entry& a, const Entry& b) {
  return a.rank < b.rank || (a.rank == b.rank && a.index < b.index);
}

// Finds the first largest of the elements that it is shown in order. To find the smallest, it turns
// their order round. It starts with the least value at place 0, which is right if it sees no other.
template <class Stored>
class Champion {
 public:
  __device__ explicit Champion(bool largest) : largest_(largest) {}

  __device__ __forceinline__ void meet(Stored element, int place) {
    T value = as<T>(element);
    if constexpr (std::is_integral_v<T>) {
      value = largest_ ? value : ~value;
    } else {
      value = largest_ ? value : -value;
    }
    if (value <= best_ || is_nan()) return;
    best_ = value;
    place_ = place;
  }

  // Meets one thread's share of a run of elements, 16 bytes at a time if they are neighbours.
  __device__ void meet_share(const Stored* run, int64_t stride, int length, int rank, int threads) {
    constexpr int kLanes = kLanesOf<Stored>;
    int done = 0;
    if (stride == 1 && length >= 2 * kLanes) {
      const auto head =
          static_cast<int>(-reinterpret_cast<uintptr_t>(run) % kPackBytes / sizeof(Stored));
      meet_each(run, 1, rank, head, threads);
      done = head + (length - head) / kLanes * kLanes;
#pragma unroll 1
      for (int place = head + rank * kLanes; place < done; place += threads * kLanes) {
        const auto pack = load_pack<kLanes>(run + place);
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) meet(pack.lanes[lane], place + lane);
      }
    }
    meet_each(run, stride, done + rank, length, threads);
  }

  __device__ Entry entry(int64_t first_index) const {
    return {is_nan() ? 0 : ~rank_of(best_), first_index + place_};
  }

 private:
  using T = Compared<Stored>;

  __device__ bool is_nan() const { return best_ != best_; }

  __device__ __forceinline__ void meet_each(const Stored* run, int64_t stride, int begin, int end,
                                            int step) {
#pragma unroll 1
    for (int place = begin; place < end; place += step) meet(run[place * stride], place);
  }

  bool largest_;
  T best_ = element::kBottom<T>;
  int place_ = 0;
};

__device__ __forceinline__ Entry first_of_team(const Team& team, const Entry& own) {
  const Combine<element::Smallest> least;
  const uint64_t rank = team.combined(least, own.rank);
  return {rank, team.combined(least, own.rank == rank ? own.index : INT64_MAX)};
}

__device__ __forceinline__ void write_extreme(const Extreme& job, int64_t line, int64_t index) {
  job.indices[line] = index;
  copy_element(job.values, line, job.in, job.lines.start_of(line) + index * job.lines.inner);
}

struct FindWinners {
  Extreme job;

  __device__ void operator()() const {
    const Team team(job.team);
    const Lines& lines = job.lines;
    team.for_each_item(lines.count * job.parts, [&](int64_t item) {
      const int64_t part = item / lines.count;
      const int64_t line = item - part * lines.count;
      const int64_t begin = part * job.part_length;
      const auto length = static_cast<int>(common::smaller(job.part_length, lines.length - begin));
      const int64_t first = lines.start_of(line) + begin * lines.inner;
      Entry own{};
      with_stored_type<common::kAllKinds>(job.in.dtype, [&](auto stored) {
        Champion<decltype(stored)> champion(job.largest);
        champion.meet_share(static_cast<const decltype(stored)*>(job.in.data) + first, lines.inner,
                            length, team.rank(), team.size());
        own = champion.entry(begin);
      });
      const Entry winner = first_of_team(team, own);
      if (team.rank() != 0) return;
      if (job.parts == 1) return write_extreme(job, line, winner.index);
      job.winners[line * job.parts + part] = winner;
    });
  }
};

struct ChooseAmongWinners {
  Extreme job;

  __device__ void operator()() const {
    const Team team(job.final_team);
    team.for_each_item(job.lines.count, [&](int64_t line) {
      Entry own{UINT64_MAX, INT64_MAX};
      for (int64_t part = team.rank(); part < job.parts; part += team.size()) {
        const Entry winner = job.winners[line * job.parts + part];
        if (comes_before(winner, own)) own = winner;
      }
      const Entry winner = first_of_team(team, own);
      if (team.rank() == 0) write_extreme(job, line, winner.index);
    });
  }
};

// Each thread finds the first of its own elements. The first `kept` of the tile can then only be
// with the `kept` threads that did best, and cannot come after the first of the last of those. That
// leaves few candidates, which find their places by counting. In here an entry's index is its place
// in the tile, which orders equal ranks as the index in the line does.
struct ShortlistTiles {
  static constexpr int kShare = Shortlist::kTile / kBlockSize;
  static constexpr int kMostCandidates = Shortlist::kMostKept * kShare;

  Shortlist job;
  Ranks ranks;
  int64_t tiles;
  int64_t length_left;

  struct Board {
    Entry entries[kMostCandidates];  // first each thread's best, and then the candidates
    Entry bar;
    int candidates;

    __device__ int count_before(const Entry& entry, int count) const {
      int before = 0;
      for (int i = 0; i < count; ++i) before += comes_before(entries[i], entry) ? 1 : 0;
      return before;
    }
  };

  __device__ static int place_of(int step) {
    return step * kBlockSize + static_cast<int>(threadIdx.x);
  }

  // Places past the end get the last rank. They come after all others that have it.
  template <class RankAt>
  __device__ __forceinline__ static void load(uint64_t (&own)[kShare], int length, RankAt rank_at) {
#pragma unroll
    for (int step = 0; step < kShare; ++step) {
      own[step] = place_of(step) < length ? rank_at(place_of(step)) : UINT64_MAX;
    }
  }

  __device__ __forceinline__ static void nominate(Board& board, const uint64_t (&own)[kShare],
                                                  int kept) {
    Entry best{own[0], place_of(0)};
#pragma unroll
    for (int step = 1; step < kShare; ++step) {
      if (own[step] < best.rank) best = {own[step], place_of(step)};
    }
    board.entries[threadIdx.x] = best;
    __syncthreads();
    if (board.count_before(best, kBlockSize) == kept - 1) {
      board.bar = best;
      board.candidates = 0;
    }
    __syncthreads();
    const Entry bar = board.bar;
#pragma unroll
    for (int step = 0; step < kShare; ++step) {
      const Entry entry{own[step], place_of(step)};
      if (!comes_before(bar, entry)) board.entries[atomicAdd(&board.candidates, 1)] = entry;
    }
    __syncthreads();
  }

  __device__ void operator()() const {
    __shared__ Board board;
    const Lines& lines = job.lines;
    for (int64_t item = blockIdx.x; item < lines.count * tiles; item += gridDim.x) {
      const int64_t line = item / tiles;
      const int64_t tile = item - line * tiles;
      const int64_t begin = tile * Shortlist::kTile;
      const auto length =
          static_cast<int>(common::smaller(+Shortlist::kTile, lines.length - begin));
      const int kept = common::smaller(static_cast<int>(job.kept), length);
      const int64_t first = lines.start_of(line) + begin * lines.inner;

      uint64_t own[kShare] = {};
      if (job.earlier != nullptr) {
        load(own, length, [&](int place) { return job.earlier[first + place].rank; });
      } else {
        ranks.with_elements([&](const auto* elements) {
          load(own, length,
               [&](int place) { return ranks.of(elements[first + place * lines.inner]); });
        });
      }
      nominate(board, own, kept);

      for (int i = place_of(0); i < board.candidates; i += kBlockSize) {
        const Entry entry = board.entries[i];
        const int before = board.count_before(entry, board.candidates);
        if (before >= kept) continue;
        job.out[line * length_left + tile * job.kept + before] =
            job.earlier != nullptr ? job.earlier[first + entry.index]
                                   : Entry{entry.rank, begin + entry.index};
      }
      __syncthreads();
    }
  }
};

struct ListEntries {
  Entry* out;
  Ranks ranks;
  Lines lines;

  __device__ void operator()() const {
    for_each_index(lines.elements(), [&](int64_t position) {
      const int64_t line = position / lines.length;
      const int64_t index = position - line * lines.length;
      out[position] = {ranks.at(lines.start_of(line) + index * lines.inner), index};
    });
  }
};

// Joins each kWays sorted runs of a line into one. No two entries of a line are equal, so an
// entry's new place is the number of those that come before it. Only the first `kept` of a run
// can be among the first of the line, so the others are dropped.
struct MergeRuns {
  static constexpr int64_t kWays = 8;

  Entry* out;
  const Entry* in;
  Lines lines;
  int64_t run;  // a power of two
  int64_t kept;

  __device__ static int64_t count_before(const Entry& entry, const Entry* sorted, int64_t count) {
    int64_t low = 0;
    while (low < count) {
      const int64_t middle = (low + count) / 2;
      if (comes_before(sorted[middle], entry)) {
        low = middle + 1;
      } else {
        count = middle;
      }
    }
    return low;
  }

  __device__ void operator()() const {
    for_each_index(lines.elements(), [&](int64_t position) {
      const int64_t in_line = position % lines.length;
      if ((in_line & (run - 1)) >= kept) return;
      const Entry entry = in[position];
      const int64_t begin = position - (in_line & (run * kWays - 1));
      const int64_t end = common::smaller(begin + run * kWays, position - in_line + lines.length);
      int64_t place = begin;
      for (int64_t first = begin; first < end; first += run) {
        place += count_before(entry, in + first,
                              common::smaller(common::smaller(run, kept), end - first));
      }
      if (place - begin < kept) out[place] = entry;
    });
  }
};

struct TakeSorted {
  Take job;

  __device__ void operator()() const {
    for_each_index(job.kept.elements(), [&](int64_t offset) {
      const int64_t line = job.kept.line_of(offset);
      const int64_t index = job.sorted[line * job.sorted_length + job.kept.place_of(offset)].index;
      job.indices[offset] = index;
      copy_element(job.values, offset, job.in, job.lines.start_of(line) + index * job.lines.inner);
    });
  }
};

}  // namespace

void find_extremes(const Queue& queue, const Extreme& job) {
  launch(queue, job.lines.count * job.parts * static_cast<int>(job.team), FindWinners{job});
  if (job.parts == 1) return;
  launch(queue, job.lines.count * static_cast<int>(job.final_team), ChooseAmongWinners{job});
}

void shortlist(const Queue& queue, const Shortlist& job) {
  const int64_t tiles = divide_up(job.lines.length, Shortlist::kTile);
  launch(queue, job.lines.count * tiles * kBlockSize,
         ShortlistTiles{job, Ranks(job.in, job.descending), tiles, job.length_left()});
}

const Entry* sort(const Queue& queue, const Array& in, const Lines& lines, bool descending,
                  int64_t kept, Entry* room) {
  Entry* current = room;
  Entry* spare = room + lines.elements();
  launch(queue, lines.elements(), ListEntries{current, Ranks(in, descending), lines});
  for (int64_t run = 1; run < lines.length; run *= MergeRuns::kWays) {
    launch(queue, lines.elements(), MergeRuns{spare, current, lines, run, kept});
    std::swap(current, spare);
  }
  return current;
}

void take(const Queue& queue, const Take& job) {
  launch(queue, job.kept.elements(), TakeSorted{job});
}

}  // namespace opyard::cuda::kernels
