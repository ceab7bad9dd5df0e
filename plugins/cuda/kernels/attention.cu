// Attention on tensor cores. A block keeps some rows of queries, and goes through the keys and
// values a tile at a time. It rescales its sums whenever a row's highest score rises.
#include <cmath>

#include "common/clamp.hpp"
#include "cuda/kernels/access.cuh"
#include "cuda/kernels/attention.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/tensor_cores.cuh"

namespace opyard::cuda::kernels {
namespace {

constexpr int kWarps = 4;
constexpr int kThreads = 32 * kWarps;
constexpr int kTileKeys = 64;
constexpr int kOwnKeys = kTileKeys / 4;  // the scores that a thread has in each of its rows
constexpr unsigned kWholeWarp = 0xFFFF'FFFFU;

constexpr int tile_width_for(int64_t width) { return width <= 64 ? 64 : width <= 128 ? 128 : 256; }
// In each warp. Registers hold no more.
OPYARD_ELEMENT constexpr int bands_for(int tile_width) { return tile_width <= 128 ? 2 : 1; }
OPYARD_ELEMENT constexpr int rows_for(int tile_width) {
  return 16 * kWarps * bands_for(tile_width);
}

// Too few rows to fill a GPU, as in decoding, are made up for by splitting the keys into parts.
// Each part of a row then leaves its sums, its highest score and its total in the scratch memory.
struct Layout {
  explicit Layout(const TiledAttention& job)
      : tile_width(tile_width_for(std::max(job.width, job.value_width))),
        row_blocks(static_cast<int>(divide_up(job.scores.rows(), rows_for(tile_width)))),
        floats_per_part(job.value_width + 2) {
    constexpr int64_t kBlocksToFillAGpu = 256;
    constexpr int64_t kFewestTilesToSplit = 8;
    constexpr int64_t kMostParts = 32;
    const int64_t tiles = divide_up(job.scores.keys, kTileKeys);
    const int64_t fitting = kBlocksToFillAGpu / (job.scores.matrices() * row_blocks);
    const int64_t wanted =
        tiles < kFewestTilesToSplit ? 1 : std::clamp<int64_t>(fitting, 1, kMostParts);
    part_keys = static_cast<int>(divide_up(tiles, wanted) * kTileKeys);
    parts = static_cast<int>(divide_up(job.scores.keys, part_keys));
    constexpr int64_t kBytesInCache = 16 << 20U;
    const int64_t slab_bytes = int64_t{2} * part_keys * (job.width + job.value_width);
    slabs = static_cast<int>(job.scores.matrices() * parts);
    slabs_together = static_cast<int>(std::clamp<int64_t>(kBytesInCache / slab_bytes, 1, slabs));
  }

  int tile_width;
  int row_blocks;
  int floats_per_part;
  int part_keys;
  int parts;
  int slabs;           // each is a part of one matrix's keys
  int slabs_together;  // as many as have room in the L2 cache
};

struct Arguments {
  TiledAttention job;
  Layout layout;
  // Scores are scaled first only if a mask is added to them, or the scale is not positive.
  // Otherwise the scale is a factor of `unit`, by which a score's weight is 2^(score * unit).
  bool scales_first;
  float unit;
  bool trims_keys;  // the mask is bool, and its rows are whole, aligned packs
};

// Where one row is in each array.
struct Place {
  __device__ Place(const TiledAttention& job, int matrix, int row) {
    const auto sharing = static_cast<int>(job.scores.sharing);
    const int per_item = static_cast<int>(job.scores.heads) / sharing;
    const int item = matrix / per_item;
    const int head = matrix % per_item * sharing + row % sharing;
    position = row / sharing;
    query = job.query.offset(item, head, position);
    mask = job.scores.mask.offset(item, head, position);
    out = job.out.offset(item, head, position);
  }

  int64_t query;
  int64_t mask;
  int64_t out;
  int position;
};

__device__ __forceinline__ float power_of_two(float exponent) {
  float power = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

// What is taken from a row's scores. -inf less -inf would be NaN, where a weight of 0 is due.
__device__ __forceinline__ float baseline(float highest) {
  return highest == -INFINITY ? 0 : highest;
}

// The four threads that share a row each have two of every eight columns. With the keys stored in
// this order, each has 16 neighbouring keys, and reads its part of a mask's row at once.
OPYARD_ELEMENT constexpr int key_stored_in(int row) {
  return row % 8 / 2 * kOwnKeys + row / 8 * 2 + row % 2;
}

__device__ __forceinline__ bool is_all_true(const uint4& bools) {
  constexpr uint32_t kFourTrue = 0x0101'0101U;
  return (bools.x & bools.y & bools.z & bools.w & kFourTrue) == kFourTrue;
}

// Up to 16 bytes from anywhere, followed by zeros.
__device__ __noinline__ uint4 gather_bytes(const uint8_t* first, int count) {
  uint64_t low = 0;
  uint64_t high = 0;
  for (int i = common::smaller(count, 16); i-- > 0;) {
    high = high << 8U | low >> 56U;
    low = low << 8U | first[i];
  }
  return {static_cast<uint32_t>(low), static_cast<uint32_t>(low >> 32U),
          static_cast<uint32_t>(high), static_cast<uint32_t>(high >> 32U)};
}

template <class T>
__device__ __forceinline__ Pack<T, kLanesOf<T>> load_up_to(const T* first, int count) {
  if (count >= kLanesOf<T> && reinterpret_cast<uintptr_t>(first) % kPackBytes == 0) {
    return load_pack<kLanesOf<T>>(first);
  }
  const int bytes = common::smaller(count, kLanesOf<T>) * static_cast<int>(sizeof(T));
  return common::same_bits<Pack<T, kLanesOf<T>>>(
      gather_bytes(reinterpret_cast<const uint8_t*>(first), common::larger(bytes, 0)));
}

// A warp has one or two *bands* of 16 rows, and a thread two rows of each band.
template <class T, int kWidth>
class Block {
 public:
  static constexpr int kBands = bands_for(kWidth);
  static constexpr int kRows = rows_for(kWidth);
  static constexpr int kRowBytes = kWidth * sizeof(T);
  static constexpr int kKeysAt = kRows * kRowBytes;
  static constexpr int kValuesAt = kKeysAt + kTileKeys * kRowBytes;
  static constexpr int kPlacesAt = kValuesAt + kTileKeys * kRowBytes;
  static constexpr int kEndsAt = kPlacesAt + kRows * sizeof(Place);
  static constexpr int kSharedBytes = kEndsAt + sizeof(int) * 3 * kWarps;

  __device__ __forceinline__ Block(const Arguments& arguments, uint8_t* shared)
      : arguments_(arguments),
        job_(arguments.job),
        shared_(shared),
        shared_address_(static_cast<uint32_t>(__cvta_generic_to_shared(shared))) {
    const Layout& layout = arguments.layout;
    const auto block = static_cast<int>(blockIdx.x);
    const int first_slab =
        block / (layout.slabs_together * layout.row_blocks) * layout.slabs_together;
    const int together = common::smaller(layout.slabs_together, layout.slabs - first_slab);
    const int turn = block - first_slab * layout.row_blocks;
    const int slab = first_slab + turn % together;
    matrix_ = slab / layout.parts;
    part_ = slab % layout.parts;
    // Under a causal mask the last rows take longest, so those of all these slabs go first.
    first_row_ = (layout.row_blocks - 1 - turn / together) * kRows;
    row_count_ = common::smaller(static_cast<int>(job_.scores.rows()) - first_row_, kRows);
  }

  __device__ __forceinline__ void run() {
    // Rows past the end repeat the last one, and are not written.
    if (thread() < kRows) {
      places()[thread()] =
          Place(job_, matrix_, first_row_ + common::smaller(thread(), row_count_ - 1));
    }
    __syncthreads();
    each_row([&](int band, int half) { highest_[band][half] = -INFINITY; });
    go_through_keys();
    if (!is_warp_needed()) return;
    each_row([&](int band, int half) {
      float& total = totals_[band][half];
      total += __shfl_xor_sync(kWholeWarp, total, 1);
      total += __shfl_xor_sync(kWholeWarp, total, 2);
    });
    arguments_.layout.parts == 1 ? write_results() : write_part();
  }

 private:
  static constexpr int kChunks = kRowBytes / 16;  // a chunk is 16 bytes of a row
  static constexpr int kRowsAtOnce = kThreads / kChunks;

  __device__ static int thread() { return static_cast<int>(threadIdx.x % kThreads); }
  __device__ static int lane() { return thread() % 32; }
  __device__ static int warps_first_row() { return thread() / 32 * 16 * kBands; }
  __device__ static int row_of(int band, int half) {
    return warps_first_row() + 16 * band + 8 * half + lane() / 4;
  }
  __device__ bool is_warp_needed() const { return warps_first_row() < row_count_; }
  __device__ Place* places() const { return reinterpret_cast<Place*>(shared_ + kPlacesAt); }

  // Chunks change places from row to row, so that a column of them lies in different banks.
  __device__ static int chunk_at(int row, int chunk) {
    return row * kRowBytes + (chunk ^ (row & 7)) * 16;
  }

  // So many rows below and chunks beside a place, in a form that costs few registers: most of it is
  // a constant. No bit of the rows or chunks may be set in the place's own.
  __device__ __forceinline__ uint32_t address_from(int place, int rows, int chunks) const {
    return shared_address_ + (place ^ (rows ^ chunks) % 8 * 16) + rows * kRowBytes +
           chunks / 8 * 128;
  }

  template <class Visit>
  __device__ __forceinline__ static void each_row(Visit visit) {
    OPYARD_UNROLL
    for (int i = 0; i < 2 * kBands; ++i) visit(i / 2, i % 2);
  }

  __device__ __forceinline__ float& score(int band, int half, int key) {
    return scores_[band][key / 2].of[half][key % 2];
  }

  __device__ __forceinline__ void go_through_keys() {
    const int begin = part_ * arguments_.layout.part_keys;
    int end = begin + common::smaller(arguments_.layout.part_keys,
                                      static_cast<int>(job_.scores.keys) - begin);
    if (job_.scores.is_causal) end = common::smaller(end, places()[kRows - 1].position + 1);
    int masked_from = begin;
    if (arguments_.trims_keys) {
      // The last row tends to see the most, so that little is left to look at in the others.
      const int seen_by_last = end_of_seen(0, row_count_ - 1, begin, end);
      end = end_of_seen(1, 0, seen_by_last, end);
      masked_from = start_of_hidden(begin, end);
    }
    if (begin >= end) return;
    const int seen_by_all = job_.scores.is_causal ? places()[0].position + 1 : end;
    const auto per_item = static_cast<int>(job_.scores.matrices_per_item());
    const auto first_of = [&](const Heads& heads) {
      return static_cast<const T*>(heads.array.data) +
             heads.offset(matrix_ / per_item, matrix_ % per_item * job_.scores.sharing, 0);
    };
    const T* keys = first_of(job_.key);
    const T* values = first_of(job_.value);

    fetch_queries();
    fetch_tile(kKeysAt, keys, job_.key.row_stride, job_.width, begin, end);
    for (int first = begin; first < end; first += kTileKeys) {
      finish_copies();
      fetch_tile(kValuesAt, values, job_.value.row_stride, job_.value_width, first, end);
      if (is_warp_needed()) multiply_by_keys();
      finish_copies();
      if (first + kTileKeys < end) {
        fetch_tile(kKeysAt, keys, job_.key.row_stride, job_.width, first + kTileKeys, end);
      }
      if (!is_warp_needed()) continue;
      if (first >= masked_from || arguments_.scales_first) apply_mask(first);
      if (first + kTileKeys > common::smaller(seen_by_all, end)) hide_later_keys(first, end);
      weigh_scores();
      add_values();
    }
  }

  // The end of the last tile in which the rows from `first_row` on see a key, but at least `begin`.
  // So a mask that is causal, or hides padding or the empty part of a cache, saves that work.
  __device__ __forceinline__ int end_of_seen(int turn, int first_row, int begin, int end) const {
    if (begin >= end) return end;
    int found = begin;
    each_mask_pack(first_row, begin, end, [&](int tile, const uint4& seen) {
      if ((seen.x | seen.y | seen.z | seen.w) != 0) found = common::larger(found, tile + kTileKeys);
    });
    return common::smaller(largest_in_block(turn, found), end);
  }

  // The start of the first tile in which a key is hidden from a row. Reading the mask in one sweep
  // is quicker than waiting for it in each tile.
  __device__ __forceinline__ int start_of_hidden(int begin, int end) const {
    int found = end;
    each_mask_pack(0, begin, end, [&](int tile, const uint4& seen) {
      if (!is_all_true(seen)) found = common::smaller(found, tile);
    });
    return -largest_in_block(2, -found);
  }

  // Each pack of the bool mask goes to some thread, with the first key of its tile. Of the heads
  // that share a row of the mask, only one reads it.
  template <class Visit>
  __device__ __forceinline__ void each_mask_pack(int first_row, int begin, int end,
                                                 Visit visit) const {
    const auto* mask = static_cast<const uint8_t*>(job_.scores.mask.array.data);
    const int rows_apart =
        job_.scores.mask.head_stride == 0 ? static_cast<int>(job_.scores.sharing) : 1;
    const int last_row = row_count_ - 1;
    const int start = job_.scores.mask.row_stride == 0 && job_.scores.mask.head_stride == 0
                          ? last_row
                          : first_row;
    constexpr int kAtOnce = 8;  // loads that wait together
    for (int key = begin + lane() * 16; key < end; key += 32 * 16) {
      // From the last row up, so that each position is met, and the first perhaps twice.
      for (int row = last_row - thread() / 32 * rows_apart; row + rows_apart > start;
           row -= kAtOnce * kWarps * rows_apart) {
        uint4 packs[kAtOnce];
        OPYARD_UNROLL
        for (int i = 0; i < kAtOnce; ++i) {
          const Place& place = places()[common::larger(row - i * kWarps * rows_apart, start)];
          packs[i] = *reinterpret_cast<const uint4*>(mask + place.mask + key);
        }
        OPYARD_UNROLL
        for (const uint4& pack : packs) visit(key & -kTileKeys, pack);
      }
    }
  }

  // Each turn has its own place in shared memory, so one barrier is enough.
  __device__ __forceinline__ int largest_in_block(int turn, int found) const {
    int* of_warps = reinterpret_cast<int*>(shared_ + kEndsAt) + ptrdiff_t{turn} * kWarps;
    found = __reduce_max_sync(kWholeWarp, found);
    if (lane() == 0) of_warps[thread() / 32] = found;
    __syncthreads();
    OPYARD_UNROLL
    for (int warp = 0; warp < kWarps; ++warp) found = common::larger(found, of_warps[warp]);
    return found;
  }

  __device__ __forceinline__ void fetch_queries() const {
    const int chunk = thread() % kChunks;
    const bool is_inside = chunk * TiledAttention::kLanes < job_.width;
    const T* first = static_cast<const T*>(job_.query.array.data) +
                     (is_inside ? chunk * TiledAttention::kLanes : 0);
    OPYARD_UNROLL
    for (int above = 0; above < kRows; above += kRowsAtOnce) {
      const int row = above + thread() / kChunks;
      start_copy(shared_address_ + chunk_at(row, chunk), first + places()[row].query, is_inside);
    }
  }

  // What lies past `width` or `end` becomes zeros.
  __device__ __forceinline__ void fetch_tile(int tile, const T* rows, int64_t row_stride, int width,
                                             int first, int end) const {
    const int column = thread() % kChunks * static_cast<int>(TiledAttention::kLanes);
    const int own_row = thread() / kChunks;
    const int own_key = first + key_stored_in(own_row);
    const int count = column < width ? end - own_key : 0;
    const int place = chunk_at(own_row, thread() % kChunks);
    const T* start = rows + own_key * row_stride + column;
    OPYARD_UNROLL
    for (int above = 0; above < kTileKeys; above += kRowsAtOnce) {
      const int key = key_stored_in(above);
      start_copy(address_from(place, above, 0) + tile, start + key * row_stride, key < count);
    }
  }

  __device__ __forceinline__ void multiply_by_keys() {
    each_row([&](int band, int half) {
      OPYARD_UNROLL
      for (int key = 0; key < kOwnKeys; ++key) score(band, half, key) = 0;
    });
    const int queries_at = chunk_at(warps_first_row() + lane() % 16, lane() / 16);
    const int keys_at = chunk_at(lane() / 16 * 8 + lane() % 8, lane() / 8 % 2);
    OPYARD_UNROLL
    for (int chunk = 0; chunk < kChunks; chunk += 2) {
      Fragments queries[kBands];
      OPYARD_UNROLL
      for (int band = 0; band < kBands; ++band) {
        queries[band] = load_matrices(address_from(queries_at, 16 * band, chunk));
      }
      OPYARD_UNROLL
      for (int column = 0; column < kTileKeys / 8; column += 2) {
        const Fragments keys = load_matrices(address_from(keys_at, 8 * column, chunk) + kKeysAt);
        OPYARD_UNROLL
        for (int band = 0; band < kBands; ++band) {
          multiply_add<T>(scores_[band][column], queries[band], keys.of[0], keys.of[1]);
          multiply_add<T>(scores_[band][column + 1], queries[band], keys.of[2], keys.of[3]);
        }
      }
    }
  }

  __device__ __forceinline__ void apply_mask(int first) {
    if (arguments_.scales_first) {
      each_row([&](int band, int half) {
        OPYARD_UNROLL
        for (int key = 0; key < kOwnKeys; ++key) score(band, half, key) *= job_.scale;
      });
    }
    const Array& mask = job_.scores.mask.array;
    if (mask.data == nullptr) return;
    const int own_first = first + lane() % 4 * kOwnKeys;
    if (mask.dtype == DType::Bool) return add_mask<Truth>(own_first);
    mask.dtype == DType::Float32 ? add_mask<float>(own_first) : add_mask<T>(own_first);
  }

  // As in PyTorch, false adds -inf, which keeps a NaN.
  template <class Element>
  __device__ __forceinline__ void add_mask(int own_first) {
    constexpr int kLanes = kLanesOf<Element>;
    const int count = static_cast<int>(job_.scores.keys) - own_first;
    const auto* mask = static_cast<const Element*>(job_.scores.mask.array.data) + own_first;
    each_row([&](int band, int half) {
      const Element* row = mask + places()[row_of(band, half)].mask;
      OPYARD_UNROLL
      for (int start = 0; start < kOwnKeys; start += kLanes) {
        const auto pack = load_up_to(row + start, count - start);
        if constexpr (std::is_same_v<Element, Truth>) {
          if (is_all_true(common::same_bits<uint4>(pack))) continue;
        }
        OPYARD_UNROLL
        for (int i = 0; i < kLanes; ++i) {
          if constexpr (std::is_same_v<Element, Truth>) {
            if (!as<bool>(pack.lanes[i])) score(band, half, start + i) -= INFINITY;
          } else {
            score(band, half, start + i) += as<float>(pack.lanes[i]);
          }
        }
      }
    });
  }

  __device__ __forceinline__ void hide_later_keys(int first, int end) {
    each_row([&](int band, int half) {
      const int seen = job_.scores.is_causal
                           ? common::smaller(end, places()[row_of(band, half)].position + 1)
                           : end;
      const int own_seen = seen - first - lane() % 4 * kOwnKeys;
      OPYARD_UNROLL
      for (int key = 0; key < kOwnKeys; ++key) {
        if (key >= own_seen) score(band, half, key) = -INFINITY;
      }
    });
  }

  // The maximum passes over a NaN, whose weight then carries it into the row's total and sums.
  __device__ __forceinline__ void weigh_scores() {
    each_row([&](int band, int half) {
      float highest = highest_[band][half];
      OPYARD_UNROLL
      for (int key = 0; key < kOwnKeys; ++key) highest = fmaxf(highest, score(band, half, key));
      highest = fmaxf(highest, __shfl_xor_sync(kWholeWarp, highest, 1));
      highest = fmaxf(highest, __shfl_xor_sync(kWholeWarp, highest, 2));
      const float base = baseline(highest);
      const float kept = power_of_two((highest_[band][half] - base) * arguments_.unit);
      highest_[band][half] = highest;
      float total = totals_[band][half] * kept;
      OPYARD_UNROLL
      for (int key = 0; key < kOwnKeys; ++key) {
        float& weight = score(band, half, key);
        weight = power_of_two((weight - base) * arguments_.unit);
        total += weight;
      }
      totals_[band][half] = total;
      OPYARD_UNROLL
      for (Sums& sums : sums_[band]) {
        sums.of[half][0] *= kept;
        sums.of[half][1] *= kept;
      }
    });
  }

  __device__ __forceinline__ void add_values() {
    const int values_at = chunk_at(lane() % 16, lane() / 16);
    OPYARD_UNROLL
    for (int column = 0; column < kTileKeys / 8; column += 2) {
      Fragments weights[kBands];
      OPYARD_UNROLL
      for (int i = 0; i < 4 * kBands; ++i) {
        const float* pair = scores_[i / 4][column + i % 4 / 2].of[i % 2];
        weights[i / 4].of[i % 4] = rounded_pair<T>(pair[0], pair[1]);
      }
      OPYARD_UNROLL
      for (int chunk = 0; chunk < kChunks; chunk += 2) {
        const Fragments values =
            load_transposed_matrices(address_from(values_at, 8 * column, chunk) + kValuesAt);
        OPYARD_UNROLL
        for (int band = 0; band < kBands; ++band) {
          multiply_add<T>(sums_[band][chunk], weights[band], values.of[0], values.of[1]);
          multiply_add<T>(sums_[band][chunk + 1], weights[band], values.of[2], values.of[3]);
        }
      }
    }
  }

  // Through the place of the warp's queries, so that whole chunks go to memory.
  __device__ __forceinline__ void write_results() const {
    each_row([&](int band, int half) {
      const float total = totals_[band][half];
      const float scale = total == 0 ? 0 : 1 / total;
      OPYARD_UNROLL
      for (int chunk = 0; chunk < kChunks; ++chunk) {
        const float* pair = sums_[band][chunk].of[half];
        auto* to = reinterpret_cast<uint32_t*>(shared_ + chunk_at(row_of(band, half), chunk));
        to[lane() % 4] = rounded_pair<T>(pair[0] * scale, pair[1] * scale);
      }
    });
    __syncwarp();
    const int chunk = lane() % kChunks;
    if (chunk * TiledAttention::kLanes >= job_.value_width) return;
    T* out = static_cast<T*>(job_.out.array.data) + chunk * TiledAttention::kLanes;
    const int end = common::smaller(warps_first_row() + 16 * kBands, row_count_);
    for (int row = warps_first_row() + lane() / kChunks; row < end; row += 32 / kChunks) {
      *reinterpret_cast<uint4*>(out + places()[row].out) =
          *reinterpret_cast<const uint4*>(shared_ + chunk_at(row, chunk));
    }
  }

  __device__ __forceinline__ void write_part() const {
    const Layout& layout = arguments_.layout;
    each_row([&](int band, int half) {
      if (row_of(band, half) >= row_count_) return;
      const int64_t row = matrix_ * job_.scores.rows() + first_row_ + row_of(band, half);
      auto* pairs = reinterpret_cast<float2*>(job_.scratch + (row * layout.parts + part_) *
                                                                 layout.floats_per_part);
      if (lane() % 4 == 0) pairs[0] = {highest_[band][half], totals_[band][half]};
      OPYARD_UNROLL
      for (int chunk = 0; chunk < kChunks; ++chunk) {
        if (chunk * TiledAttention::kLanes >= job_.value_width) continue;
        const float* pair = sums_[band][chunk].of[half];
        pairs[1 + 4 * chunk + lane() % 4] = {pair[0], pair[1]};
      }
    });
  }

  const Arguments& arguments_;
  const TiledAttention& job_;
  uint8_t* shared_;
  uint32_t shared_address_;
  int matrix_;
  int part_;
  int first_row_;
  int row_count_;
  Sums scores_[kBands][kTileKeys / 8] = {};
  Sums sums_[kBands][kChunks] = {};
  float highest_[kBands][2] = {};
  float totals_[kBands][2] = {};  // of the thread's own weights, until the end
};

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads)
    attend_in_tiles(const __grid_constant__ Arguments arguments) {
  extern __shared__ uint4 shared[];
  Block<T, kWidth>(arguments, reinterpret_cast<uint8_t*>(shared)).run();
}

// A thread makes two neighbouring elements from all parts of their row.
template <class T>
struct JoinParts {
  Arguments arguments;

  __device__ void operator()() const {
    const TiledAttention& job = arguments.job;
    const Layout& layout = arguments.layout;
    const auto rows = static_cast<int>(job.scores.rows());
    const int pairs = job.value_width / 2;
    for_each_index(job.scores.matrices() * rows * pairs, [&](int64_t index) {
      const int row = static_cast<int>(index) / pairs;
      const int pair = static_cast<int>(index) % pairs;
      const auto part = [&](int number) {
        return reinterpret_cast<const float2*>(job.scratch) +
               ptrdiff_t{row * layout.parts + number} * (pairs + 1);
      };
      float highest = -INFINITY;
      for (int i = 0; i < layout.parts; ++i) highest = fmaxf(highest, part(i)->x);
      float total = 0;
      float2 sums = {0, 0};
      for (int i = 0; i < layout.parts; ++i) {
        const float kept = power_of_two((part(i)->x - baseline(highest)) * arguments.unit);
        total += part(i)->y * kept;
        sums.x += part(i)[1 + pair].x * kept;
        sums.y += part(i)[1 + pair].y * kept;
      }
      const float scale = total == 0 ? 0 : 1 / total;
      T* out = static_cast<T*>(job.out.array.data) + Place(job, row / rows, row % rows).out;
      reinterpret_cast<uint32_t*>(out)[pair] = rounded_pair<T>(sums.x * scale, sums.y * scale);
    });
  }
};

bool can_trim(const Scores& scores) {
  const Heads& mask = scores.mask;
  return mask.array.data != nullptr && mask.array.dtype == DType::Bool && is_aligned(mask.array) &&
         (mask.item_stride | mask.head_stride | mask.row_stride | scores.keys) % 16 == 0 &&
         scores.keys > 2 * int64_t{kTileKeys};
}

template <class T, int kWidth>
void launch_tiles(const Queue& queue, const Arguments& arguments) {
  constexpr int kSharedBytes = Block<T, kWidth>::kSharedBytes;
  constexpr int kFreelyGranted = 48 << 10U;
  const Layout& layout = arguments.layout;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(layout.slabs * layout.row_blocks));
  config.blockDim = dim3(kThreads);
  config.dynamicSmemBytes = kSharedBytes;
  config.stream = queue.stream();
  queue.retry_with_room([&] {
    if constexpr (kSharedBytes > kFreelyGranted) {
      check(cudaFuncSetAttribute(attend_in_tiles<T, kWidth>,
                                 cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes),
            "reserve shared memory for attention");
    }
    check(cudaLaunchKernelEx(&config, attend_in_tiles<T, kWidth>, arguments), "launch a kernel");
  });
}

template <class T>
void attend_in(const Queue& queue, const Arguments& arguments) {
  const int tile_width = arguments.layout.tile_width;
  if (tile_width == 64) launch_tiles<T, 64>(queue, arguments);
  if (tile_width == 128) launch_tiles<T, 128>(queue, arguments);
  if (tile_width == 256) launch_tiles<T, 256>(queue, arguments);
  if (arguments.layout.parts == 1) return;
  const Scores& scores = arguments.job.scores;
  launch(queue, scores.matrices() * scores.rows() * arguments.job.value_width / 2,
         JoinParts<T>{arguments});
}

}  // namespace

int64_t scratch_for(const TiledAttention& job) {
  const Layout layout(job);
  if (layout.parts == 1) return 0;
  return job.scores.matrices() * job.scores.rows() * layout.parts * layout.floats_per_part;
}

void attend(const Queue& queue, const TiledAttention& job) {
  constexpr float kLog2OfE = 1.4426950408889634F;
  const Array& mask = job.scores.mask.array;
  const bool is_plain_scale = job.scale > 0 && std::isnormal(job.scale * kLog2OfE);
  const bool scales_first = !is_plain_scale || (mask.data != nullptr && mask.dtype != DType::Bool);
  const Arguments arguments{job, Layout(job), scales_first,
                            scales_first ? kLog2OfE : job.scale * kLog2OfE, can_trim(job.scores)};
  if (job.out.array.dtype == DType::Float16) return attend_in<Half>(queue, arguments);
  attend_in<BFloat16>(queue, arguments);
}

}  // namespace opyard::cuda::kernels
