// Copies with a conversion, fills, and arange.
#include "common/pointwise/elements/arithmetic.hpp"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/packs.cuh"

namespace opyard::cuda::kernels {
namespace {

template <class To>
struct CastStrided {
  To* to;
  Array from;
  To number;
  NarrowWalk<2, kManyAxes> walk;

  __device__ void operator()() const {
    const uint32_t thread = narrow_thread_index();
    if (thread >= walk.count()) return;
    const auto offsets = walk.at(thread);
    to[offsets.of[0]] = from.data != nullptr ? load<To>(from, offsets.of[1]) : number;
  }
};

template <class To>
struct CastPacked {
  static constexpr int kLanes = sizeof(To) <= 2 ? 8 : 4;
  using Element = Stored<To>;

  Element* to;
  Array from;
  Access access;
  To number;
  PackedWalk<2, kLanes> walk;

  template <class From>
  __device__ __forceinline__ static Raw<Element, kLanes> converted(const From* first) {
    if constexpr (std::is_same_v<From, To>) {
      return load_raw<kLanes>(first);
    } else {
      return pack_as<Element>(load_as<Arithmetic<To>, kLanes>(first));
    }
  }

  __device__ void operator()() const {
    const uint32_t thread = narrow_thread_index();
    if (thread >= walk.threads()) return;
    const auto place = walk.at(thread);
    Element* first = to + place.offsets.of[0];
    if (access == Access::Packed && place.is_whole) {
      return with_stored_type<common::kAllKinds>(from.dtype, [&](auto stored) {
        const auto* source = static_cast<const decltype(stored)*>(from.data);
        store_raw(first, converted(source + place.offsets.of[1]));
      });
    }
    const To value = access == Access::Absent ? number : load<To>(from, place.offsets.of[1]);
    if (place.is_whole) return store_pack(first, repeated<kLanes>(as<Element>(value)));
    *first = as<Element>(value);
  }
};

// A block moves a square tile through shared memory, so that it reads rows and writes columns.
template <class Word>
struct Transpose {
  static constexpr uint32_t kSide = 64;
  static constexpr uint32_t kLinesAtOnce = kBlockSize / kSide;
  static constexpr int kTurns = kSide / kLinesAtOnce;
  // It puts the words of a column into different banks.
  static constexpr uint32_t kPadding = sizeof(Word) < 4 ? 4 / sizeof(Word) : 1;

  Word* to;
  const Word* from;
  uint32_t rows;           // neighbours in `to`
  uint32_t columns;        // neighbours in `from`
  uint32_t row_stride;     // in `from`
  uint32_t column_stride;  // in `to`
  Divisor tiles_down;
  Divisor tiles_across;
  NarrowWalk<2, kFewAxes> matrices;

  __device__ void operator()() const {
    __shared__ Word tile[kSide][kSide + kPadding];
    uint32_t index = blockIdx.x;
    const uint32_t top = tiles_down.take_digit(index) * kSide;
    const uint32_t left = tiles_across.take_digit(index) * kSide;
    const auto matrix = matrices.at(index);
    const uint32_t place = threadIdx.x % kSide;
    const uint32_t first_line = threadIdx.x / kSide;

    Word words[kTurns] = {};
    OPYARD_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      const uint32_t row = top + first_line + turn * kLinesAtOnce;
      if (row < rows && left + place < columns) {
        words[turn] = (from + matrix.of[1])[row * row_stride + left + place];
      }
    }
    OPYARD_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      tile[first_line + turn * kLinesAtOnce][place] = words[turn];
    }
    __syncthreads();
    OPYARD_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      const uint32_t line = first_line + turn * kLinesAtOnce;
      if (left + line < columns && top + place < rows) {
        (to + matrix.of[0])[(left + line) * column_stride + top + place] = tile[place][line];
      }
    }
  }
};

// The axis along which `from` is dense while `to` is along the first, or 0 if tiles are no use.
int axis_to_transpose(const Walk<2>& walk) {
  constexpr int64_t kShortestSide = 16;
  const auto& first = walk.axes[0];
  if (first.strides.of[0] != 1 || first.strides.of[1] <= 1 || first.size < kShortestSide) return 0;
  if (walk.rank > kFewAxes + 2) return 0;
  for (int dim = 1; dim < walk.rank; ++dim) {
    if (walk.axes[dim].strides.of[1] == 1 && walk.axes[dim].size >= kShortestSide) return dim;
  }
  return 0;
}

template <class Word>
void transpose(const Queue& queue, const Array& to, const Array& from, const Walk<2>& walk,
               int dim) {
  const auto& down = walk.axes[0];
  const auto& across = walk.axes[dim];
  const Walk<2> matrices = walk.shortened(dim, 1).shortened(0, 1);
  const int64_t tiles_down = divide_up(down.size, Transpose<Word>::kSide);
  const int64_t tiles_across = divide_up(across.size, Transpose<Word>::kSide);
  launch_all(queue, matrices.count * tiles_down * tiles_across * kBlockSize,
             Transpose<Word>{static_cast<Word*>(to.data), static_cast<const Word*>(from.data),
                             static_cast<uint32_t>(down.size), static_cast<uint32_t>(across.size),
                             static_cast<uint32_t>(down.strides.of[1]),
                             static_cast<uint32_t>(across.strides.of[0]), Divisor(tiles_down),
                             Divisor(tiles_across), NarrowWalk<2, kFewAxes>(matrices)});
}

template <size_t kBytes>
using WordOf = std::conditional_t<kBytes <= 2, std::conditional_t<kBytes == 1, uint8_t, uint16_t>,
                                  std::conditional_t<kBytes == 4, uint32_t, uint64_t>>;

template <class To>
void cast_piece(const Queue& queue, const Array& to, const Array& from, To number,
                const Walk<2>& walk) {
  using Packed = CastPacked<To>;
  using Packs = decltype(Packed::walk);
  const Access access = access_to(from, walk, 1, Packed::kLanes);
  if (Packs::suits(walk) && access != Access::Scattered &&
      access_to(to, walk, 0, Packed::kLanes) == Access::Packed) {
    const Packed kernel{static_cast<Stored<To>*>(to.data), from, access, number, Packs(walk)};
    return launch_all(queue, kernel.walk.threads(), kernel);
  }
  if (const int dim = axis_to_transpose(walk); dim != 0 && from.dtype == to.dtype) {
    return transpose<WordOf<sizeof(To)>>(queue, to, from, walk, dim);
  }
  launch_all(
      queue, walk.count,
      CastStrided<To>{static_cast<To*>(to.data), from, number, NarrowWalk<2, kManyAxes>(walk)});
}

// Each element is worked out from its index in 64 bits, so no error builds up along the range.
template <class Wide>
struct Count {
  Array out;
  int64_t count;
  Wide start;
  Wide step;

  __device__ void operator()() const {
    for_each_index(count, [&](int64_t index) {
      store(out, index, common::element::Add::apply(start, step, static_cast<Wide>(index)));
    });
  }
};

template <class Wide>
void count_in(const Queue& queue, const Array& out, int64_t count, const Scalar& start,
              const Scalar& step) {
  using common::convert_scalar;
  launch(queue, count,
         Count<Wide>{out, count, convert_scalar<Wide>(start), convert_scalar<Wide>(step)});
}

}  // namespace

int oldest_architecture() { return std::min({__CUDA_ARCH_LIST__}) / 10; }

void cast(const Queue& queue, const Array& to, const Input& from, const Walk<2>& walk) {
  common::with_element_type(to.dtype, [&](auto element) {
    const auto number = common::convert_scalar<decltype(element)>(from.number);
    for_each_narrow_piece(walk, kManyAxes, [&](const Walk<2>& piece, Walk<2>::Offsets starts) {
      cast_piece(queue, to.from(starts.of[0]), from.array.from(starts.of[1]), number, piece);
    });
  });
}

void arange(const Queue& queue, const Array& out, int64_t count, const Scalar& start,
            const Scalar& step) {
  if (is_floating(out.dtype)) return count_in<double>(queue, out, count, start, step);
  count_in<int64_t>(queue, out, count, start, step);
}

}  // namespace opyard::cuda::kernels
