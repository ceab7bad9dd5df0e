#include <utility>

#include "common/clamp.hpp"
#include "common/ranks.hpp"
#include "common/reducers.hpp"
#include "cuda/kernels/access.cuh"
#include "cuda/kernels/ranking.hpp"
#include "cuda/kernels/team.cuh"

namespace opyard::cuda::kernels {
namespace {

namespace element = common::element;

// The ranks of an array's elements, in either direction.
struct Ranks {
  Ranks(const Array& elements, bool reverses)
      : array(elements), is_real(is_floating(array.dtype)), flip(reverses ? UINT64_MAX : 0) {}

  __device__ uint64_t at(int64_t offset) const {
    return flip ^ (is_real ? common::rank_of(load_like<double>(array, offset))
                           : common::rank_of(load_like<int64_t>(array, offset)));
  }

  Array array;
  bool is_real;
  uint64_t flip;
};

// Finds the highest rank, and then the first place that has it.
struct FindExtremes {
  Extreme job;
  Ranks ranks;

  __device__ uint64_t merit(int64_t offset) const {
    const uint64_t rank = ranks.at(offset);
    return ranks.is_real && (rank ^ ranks.flip) == common::kRankOfNan ? UINT64_MAX : rank;
  }

  __device__ void operator()() const {
    const Team team(job.team);
    const Lines& lines = job.lines;
    team.for_each_item(lines.count, [&](int64_t line) {
      const int64_t start = lines.start_of(line);
      const auto best = team.reduce<uint64_t>(Combine<element::Largest>(), [&](int rank) {
        uint64_t highest = 0;
        for (int64_t i = rank; i < lines.length; i += team.size()) {
          highest = common::larger(highest, merit(start + i * lines.inner));
        }
        return highest;
      });
      const auto index = team.reduce<int64_t>(Combine<element::Smallest>(), [&](int rank) {
        int64_t i = rank;
        while (i < lines.length && merit(start + i * lines.inner) != best) i += team.size();
        return common::smaller(i, lines.length - 1);
      });
      team.each([&](int rank) {
        if (rank != 0) return;
        job.indices[line] = index;
        copy_element(job.values, line, job.in, start + index * lines.inner);
      });
    });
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
// entry's new place is the number of those that come before it.
struct MergeRuns {
  static constexpr int64_t kWays = 8;

  Entry* out;
  const Entry* in;
  Lines lines;
  int64_t run;

  __device__ static int64_t count_before(const Entry& entry, const Entry* sorted, int64_t count) {
    int64_t low = 0;
    while (low < count) {
      const int64_t middle = (low + count) / 2;
      const Entry other = sorted[middle];
      if (other.rank < entry.rank || (other.rank == entry.rank && other.index < entry.index)) {
        low = middle + 1;
      } else {
        count = middle;
      }
    }
    return low;
  }

  __device__ void operator()() const {
    for_each_index(lines.elements(), [&](int64_t position) {
      const Entry entry = in[position];
      const int64_t in_line = position % lines.length;
      const int64_t begin = position - in_line % (run * kWays);
      const int64_t end = common::smaller(begin + run * kWays, position - in_line + lines.length);
      int64_t place = begin;
      for (int64_t first = begin; first < end; first += run) {
        place += count_before(entry, in + first, common::smaller(run, end - first));
      }
      out[place] = entry;
    });
  }
};

struct TakeSorted {
  Take job;

  __device__ void operator()() const {
    for_each_index(job.kept.elements(), [&](int64_t offset) {
      const int64_t line = job.kept.line_of(offset);
      const int64_t index = job.sorted[line * job.lines.length + job.kept.place_of(offset)].index;
      job.indices[offset] = index;
      copy_element(job.values, offset, job.in, job.lines.start_of(line) + index * job.lines.inner);
    });
  }
};

}  // namespace

void find_extremes(const Queue& queue, const Extreme& job) {
  launch(queue, job.lines.count * static_cast<int>(job.team),
         FindExtremes{job, Ranks(job.in, !job.largest)});
}

const Entry* sort(const Queue& queue, const Array& in, const Lines& lines, bool descending,
                  Entry* room) {
  Entry* current = room;
  Entry* spare = room + lines.elements();
  launch(queue, lines.elements(), ListEntries{current, Ranks(in, descending), lines});
  for (int64_t run = 1; run < lines.length; run *= MergeRuns::kWays) {
    launch(queue, lines.elements(), MergeRuns{spare, current, lines, run});
    std::swap(current, spare);
  }
  return current;
}

void take(const Queue& queue, const Take& job) {
  launch(queue, job.kept.elements(), TakeSorted{job});
}

}  // namespace opyard::cuda::kernels
