// The functions of common/pointwise/functions.hpp over tensors. For operands that can be read in
// packs, a basic function has a kernel per dtype, and a frequent one per floating-point dtype but
// float64. For all else, a basic function has a kernel per accumulator type, which converts as it
// loads, and the others share one.
#include "common/pointwise/functions.hpp"
#include "cuda/kernels/activations.cuh"
#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/packs.cuh"

namespace opyard::cuda::kernels {
namespace {

namespace element = common::element;

static_assert(kMaxInputs == element::kMaxInputs && kMaxParameters == element::kMaxParameters);

inline constexpr size_t kOperands = 1 + kMaxInputs;
using AnyWalk = NarrowWalk<kOperands, kManyAxes>;

// A job's inputs and parameters, for arithmetic in T.
template <class T>
struct Operands {
  explicit Operands(const Map& job) : zero_divisor(job.zero_divisor) {
    for (size_t i = 0; i < kMaxInputs; ++i) {
      arrays[i] = job.inputs[i].array;
      numbers[i] = common::convert_scalar<T>(job.inputs[i].number);
      roundings[i] = job.inputs[i].rounding;
    }
    for (size_t i = 0; i < kMaxParameters; ++i) {
      parameters[i] = common::convert_scalar<T>(job.parameters[i]);
    }
  }

  // `value(i)` gives input i.
  template <class Function, class Value>
  __device__ __forceinline__ auto apply(Value value) const {
    T values[Function::kInputs];
    OPYARD_UNROLL
    for (size_t i = 0; i < Function::kInputs; ++i) values[i] = value(i);
    if constexpr (Function::kDivides && std::is_integral_v<T>) {
      if (values[1] == 0 && zero_divisor != nullptr) *zero_divisor = 1;
    }
    return call<Function>(values, std::make_index_sequence<Function::kInputs>(),
                          std::make_index_sequence<Function::kParameters>());
  }

  template <class Function, size_t... kInput, size_t... kParameter>
  __device__ __forceinline__ auto call(const T* values, std::index_sequence<kInput...> /*inputs*/,
                                       std::index_sequence<kParameter...> /*parameters*/) const {
    return Function::apply(values[kInput]..., parameters[kParameter]...);
  }

  // For an accumulator type. No float is ever promoted to an integer.
  __device__ __forceinline__ T read(size_t i, int32_t offset) const {
    if (arrays[i].data == nullptr) return numbers[i];
    constexpr unsigned kInputKinds = std::is_integral_v<T> ? kKindsLike<T> : common::kAllKinds;
    T value = load<T, kInputKinds>(arrays[i], offset);
    if (roundings[i] == DType{}) return value;
    with_stored_type<kKindsLike<T>>(
        roundings[i], [&](auto narrow) { value = as<T>(as<decltype(narrow)>(value)); });
    return value;
  }

  Array arrays[kMaxInputs];
  T numbers[kMaxInputs];
  DType roundings[kMaxInputs];
  T parameters[kMaxParameters];
  int32_t* zero_divisor;
};

// The input that holds bools whatever the dtype, or none.
template <class Function>
inline constexpr size_t kMaskOf = kMaxInputs;
template <>
inline constexpr size_t kMaskOf<element::Where> = 0;
template <>
inline constexpr size_t kMaskOf<element::MaskedFill> = 1;

template <class Function, class T>
struct MapPacked {
  using Value = Arithmetic<T>;
  using Out = std::conditional_t<Function::kGivesBool, bool, T>;
  template <size_t kInput>
  using In = Stored<std::conditional_t<kInput == kMaskOf<Function>, bool, T>>;
  // Division is slower than memory, and its code long.
  static constexpr int kLanes = Function::kDivides ? 2 : kLanesOf<T>;
  using Packs = PackedWalk<kOperands, kLanes>;

  Stored<Out>* out;
  uint32_t plain_packs;  // all of them if every operand is one dense run, and else none
  Access accesses[kMaxInputs];
  Operands<Value> operands;
  Packs walk;

  template <size_t... kInput>
  __device__ __forceinline__ void map_pack(std::index_sequence<kInput...> /*inputs*/) const {
    const uint32_t thread = narrow_thread_index();
    Pack<Value, kLanes> packs[Function::kInputs];
    auto offset = static_cast<int32_t>(thread * kLanes);
    bool is_whole = true;
    if (thread < plain_packs) {
      ((packs[kInput] = load_as<Value, kLanes>(
            static_cast<const In<kInput>*>(operands.arrays[kInput].data) + offset)),
       ...);
    } else {
      if (thread >= walk.threads()) return;
      const auto place = walk.at(thread);
      offset = place.offsets.of[0];
      is_whole = place.is_whole;
      const auto finish = [&](const auto&... loading) {
        ((packs[kInput] = loading.values_or(operands.numbers[kInput])), ...);
      };
      finish(Loading<In<kInput>, kLanes>(operands.arrays[kInput].data, place.offsets.of[1 + kInput],
                                         accesses[kInput], is_whole)...);
    }
    const auto results = pack_of<kLanes>([&](int lane) {
      return operands.template apply<ForResultsOf<T, Function>>(
          [&](size_t i) { return packs[i].lanes[lane]; });
    });
    store_as(out + offset, results, is_whole);
  }

  __device__ void operator()() const { map_pack(std::make_index_sequence<Function::kInputs>()); }
};

template <class Function, class T>
struct MapStrided {
  Array out;
  Operands<T> operands;
  AnyWalk walk;

  __device__ void operator()() const {
    const uint32_t thread = narrow_thread_index();
    if (thread >= walk.count()) return;
    const auto offsets = walk.at(thread);
    store(out, offsets.of[0], operands.template apply<Function>([&](size_t i) {
      return operands.read(i, offsets.of[1 + i]);
    }));
  }
};

// Any function but the basic ones. All threads take the same branch, so choosing costs little.
template <class T>
struct MapAny {
  size_t function;
  Array out;
  Operands<T> operands;
  AnyWalk walk;

  template <class Function>
  __device__ __forceinline__ bool try_function(const T* values, T& result) const {
    if constexpr (element::kIsBasic<Function> || (Function::kKinds & kKindsLike<T>) == 0) {
      return false;
    } else {
      if (function != element::kPlaceOf<Function>) return false;
      result =
          static_cast<T>(operands.template apply<Function>([&](size_t i) { return values[i]; }));
      return true;
    }
  }

  template <class... Functions>
  __device__ __forceinline__ T apply(common::TypeList<Functions...> /*list*/,
                                     const T* values) const {
    T result{};
    static_cast<void>((try_function<Functions>(values, result) || ...));
    return result;
  }

  __device__ void operator()() const {
    const uint32_t thread = narrow_thread_index();
    if (thread >= walk.count()) return;
    const auto offsets = walk.at(thread);
    T values[kMaxInputs];
    OPYARD_UNROLL
    for (size_t i = 0; i < kMaxInputs; ++i) values[i] = operands.read(i, offsets.of[1 + i]);
    const T result = apply(element::Functions(), values);
    if (out.dtype == DType::Bool) {
      static_cast<Truth*>(out.data)[offsets.of[0]] = as<Truth>(result);
    } else {
      store(out, offsets.of[0], result);
    }
  }
};

// Whether all operands can be taken in packs, and then how the inputs are. It is no template, since
// there are many kernels.
bool find_accesses(const Map& job, size_t mask, int lanes, Access* accesses) {
  for (size_t i = 0; i < kMaxInputs; ++i) {
    const Array& input = job.inputs[i].array;
    if (input.data != nullptr && input.dtype != (i == mask ? DType::Bool : job.dtype)) return false;
    accesses[i] = access_to(input, job.walk, 1 + i, lanes);
    if (accesses[i] == Access::Scattered) return false;
  }
  return access_to(job.out, job.walk, 0, lanes) == Access::Packed;
}

template <class Function, class T>
bool try_packed(const Queue& queue, const Map& job) {
  using Kernel = MapPacked<Function, T>;
  Access accesses[kMaxInputs];
  if (!Kernel::Packs::suits(job.walk) ||
      !find_accesses(job, kMaskOf<Function>, Kernel::kLanes, accesses)) {
    return false;
  }
  const bool is_plain = job.walk.rank == 1 && std::count(accesses, accesses + kMaxInputs,
                                                         Access::Packed) == Function::kInputs;
  const Kernel kernel{static_cast<decltype(Kernel::out)>(job.out.data),
                      static_cast<uint32_t>(is_plain ? job.walk.count / Kernel::kLanes : 0),
                      {accesses[0], accesses[1], accesses[2]},
                      Operands<Arithmetic<T>>(job),
                      typename Kernel::Packs(job.walk)};
  launch_all(queue, kernel.walk.threads(), kernel);
  return true;
}

template <class Function, class T>
void launch_basic(const Queue& queue, const Map& job) {
  if constexpr ((Function::kKinds & kKindOf<T>) == 0) {
    common::refuse_kind(dtype_of<T>, Function::kKinds);
  } else if (!try_packed<Function, T>(queue, job)) {
    using Wide = Accumulator<T>;
    launch_all(queue, job.walk.count,
               MapStrided<Function, Wide>{job.out, Operands<Wide>(job), AnyWalk(job.walk)});
  }
}

template <class T>
void launch_other(const Queue& queue, const Map& job) {
  if constexpr (std::is_same_v<Arithmetic<T>, float>) {
    bool is_launched = false;
    const size_t place = job.function - element::BasicFunctions::kSize;
    with_type_at(element::FrequentFunctions(), place, [&](auto function) {
      if constexpr ((decltype(function)::kKinds & common::kFloats) != 0) {
        is_launched = try_packed<decltype(function), T>(queue, job);
      }
    });
    if (is_launched) return;
  }
  using Wide = Accumulator<T>;
  launch_all(queue, job.walk.count,
             MapAny<Wide>{job.function, job.out, Operands<Wide>(job), AnyWalk(job.walk)});
}

void map_narrow(const Queue& queue, const Map& job) {
  common::with_element_type(job.dtype, [&](auto value) {
    using T = decltype(value);
    if (job.function >= element::BasicFunctions::kSize) return launch_other<T>(queue, job);
    with_type_at(element::BasicFunctions(), job.function,
                 [&](auto function) { launch_basic<decltype(function), T>(queue, job); });
  });
}

void gate_narrow(const Queue& queue, const Map& job) {
  with_float_type(job.dtype,
                  [&](auto value) { launch_basic<GatedSilu, decltype(value)>(queue, job); });
}

void in_narrow_pieces(const Queue& queue, const Map& job, void (*run)(const Queue&, const Map&)) {
  if (is_narrow(job.walk, kManyAxes)) return run(queue, job);
  for_each_narrow_piece(job.walk, kManyAxes, [&](const auto& walk, const auto& starts) {
    Map piece = job;
    piece.walk = walk;
    piece.out = job.out.from(starts.of[0]);
    for (size_t i = 0; i < kMaxInputs; ++i) {
      piece.inputs[i].array = job.inputs[i].array.from(starts.of[1 + i]);
    }
    run(queue, piece);
  });
}

}  // namespace

void map(const Queue& queue, const Map& job) { in_narrow_pieces(queue, job, map_narrow); }

void map_gated_silu(const Queue& queue, const Map& job) {
  in_narrow_pieces(queue, job, gate_narrow);
}

}  // namespace opyard::cuda::kernels
