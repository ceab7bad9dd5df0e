// Random factories, which allocate and then let the backend draw in place.
#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

using Draw = Operator Ops::*;
using Format = optional<MemoryFormat>;

// What all factories take after their own arguments.
#define OPYARD_OPTIONS \
  optional<DType> dtype, optional<Layout> layout, optional<Device> device, optional<bool> pinned

template <Draw kDraw>
Tensor standard_with(const Ops& ops, SymIntList size, MaybeGenerator generator, OPYARD_OPTIONS) {
  return (ops.*kDraw)(ops.empty(size, dtype, layout, device, pinned), 0.0, 1.0, generator);
}

template <Draw kDraw>
Tensor standard(const Ops& ops, SymIntList size, OPYARD_OPTIONS) {
  return standard_with<kDraw>(ops, size, nullopt, dtype, layout, device, pinned);
}

template <Draw kDraw>
Tensor standard_like_with(const Ops& ops, const Tensor& self, MaybeGenerator generator,
                          OPYARD_OPTIONS, Format format) {
  const Tensor out = ops.empty_like(self, dtype, layout, device, pinned, format);
  return (ops.*kDraw)(out, 0.0, 1.0, generator);
}

template <Draw kDraw>
Tensor standard_like(const Ops& ops, const Tensor& self, OPYARD_OPTIONS, Format format) {
  return standard_like_with<kDraw>(ops, self, nullopt, dtype, layout, device, pinned, format);
}

Tensor between_with(const Ops& ops, int64_t low, int64_t high, SymIntList size,
                    MaybeGenerator generator, OPYARD_OPTIONS) {
  const Tensor out = ops.empty(size, dtype.value_or(DType::Int64), layout, device, pinned);
  return ops.random(out, low, high, generator);
}

Tensor between(const Ops& ops, int64_t low, int64_t high, SymIntList size, OPYARD_OPTIONS) {
  return between_with(ops, low, high, size, nullopt, dtype, layout, device, pinned);
}

Tensor below_with(const Ops& ops, int64_t high, SymIntList size, MaybeGenerator generator,
                  OPYARD_OPTIONS) {
  return between_with(ops, 0, high, size, generator, dtype, layout, device, pinned);
}

Tensor below(const Ops& ops, int64_t high, SymIntList size, OPYARD_OPTIONS) {
  return between(ops, 0, high, size, dtype, layout, device, pinned);
}

Tensor between_like_with(const Ops& ops, const Tensor& self, int64_t low, int64_t high,
                         MaybeGenerator generator, OPYARD_OPTIONS, Format format) {
  const Tensor out = ops.empty_like(self, dtype, layout, device, pinned, format);
  return ops.random(out, low, high, generator);
}

Tensor between_like(const Ops& ops, const Tensor& self, int64_t low, int64_t high, OPYARD_OPTIONS,
                    Format format) {
  return between_like_with(ops, self, low, high, nullopt, dtype, layout, device, pinned, format);
}

Tensor below_like_with(const Ops& ops, const Tensor& self, int64_t high, MaybeGenerator generator,
                       OPYARD_OPTIONS, Format format) {
  return between_like_with(ops, self, 0, high, generator, dtype, layout, device, pinned, format);
}

Tensor below_like(const Ops& ops, const Tensor& self, int64_t high, OPYARD_OPTIONS, Format format) {
  return between_like(ops, self, 0, high, dtype, layout, device, pinned, format);
}

Tensor below_tensor_with(const Ops& ops, const Tensor& self, const Tensor& high,
                         MaybeGenerator generator, OPYARD_OPTIONS, Format format) {
  const int64_t bound =
      has_data(high) || high.dim() != 0 ? ops.number_in("high", high).to<int64_t>() : 1;
  return ops.randint_like(self, bound, generator, dtype, layout, device, pinned, format);
}

Tensor below_tensor(const Ops& ops, const Tensor& self, const Tensor& high, OPYARD_OPTIONS,
                    Format format) {
  return below_tensor_with(ops, self, high, nullopt, dtype, layout, device, pinned, format);
}

Tensor permutation(const Ops& ops, SymInt n, OPYARD_OPTIONS) {
  return ops.randperm(n, nullopt, dtype, layout, device, pinned);
}

#undef OPYARD_OPTIONS

}  // namespace

void define_random_factories(const Definer& define) {
  define.composite("rand(SymInt[] size, *, TensorOptions)", standard<&Ops::uniform>,
                   kOut | kFactory | kSeeded);
  define.composite("rand.generator(SymInt[] size, *, Generator? generator, TensorOptions)",
                   standard_with<&Ops::uniform>, kImplicitOut | kFactory | kSeeded);
  define.composite("randn(SymInt[] size, *, TensorOptions)", standard<&Ops::normal>,
                   kImplicitOut | kFactory | kSeeded);
  define.composite("randn.generator(SymInt[] size, *, Generator? generator, TensorOptions)",
                   standard_with<&Ops::normal>, kImplicitOut | kFactory | kSeeded);
  define.composite(
      "randint(SymInt high, SymInt[] size, *, ScalarType? dtype=4, Layout? layout=None, "
      "Device? device=None, bool? pin_memory=None)",
      below, kOut | kFactory | kSeeded);
  define.composite(
      "randint.generator(SymInt high, SymInt[] size, *, Generator? generator, ScalarType? dtype=4, "
      "Layout? layout=None, Device? device=None, bool? pin_memory=None)",
      below_with, kOut | kFactory | kSeeded);
  define.composite(
      "randint.low(SymInt low, SymInt high, SymInt[] size, *, ScalarType? dtype=4, "
      "Layout? layout=None, Device? device=None, bool? pin_memory=None)",
      between, kOut | kFactory | kSeeded);
  define.composite(
      "randint.low_generator(SymInt low, SymInt high, SymInt[] size, *, Generator? generator, "
      "ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? pin_memory=None)",
      between_with, kOut | kFactory | kSeeded);
  define.composite(
      "randperm(SymInt n, *, ScalarType? dtype=4, Layout? layout=None, Device? device=None, "
      "bool? pin_memory=None)",
      permutation, kOut | kFactory | kSeeded);
  define.primitive(
      "randperm.generator(SymInt n, *, Generator? generator, ScalarType? dtype=4, "
      "Layout? layout=None, Device? device=None, bool? pin_memory=None)",
      kOut | kFactory | kSeeded);

  define.composite("rand_like(Tensor self, *, TensorOptions, MemoryFormat? memory_format=None)",
                   standard_like<&Ops::uniform>, kSeeded | kNoGradient);
  define.composite(
      "rand_like.generator(Tensor self, *, Generator? generator, TensorOptions, "
      "MemoryFormat? memory_format=None)",
      standard_like_with<&Ops::uniform>, kSeeded | kNoGradient);
  define.composite("randn_like(Tensor self, *, TensorOptions, MemoryFormat? memory_format=None)",
                   standard_like<&Ops::normal>, kSeeded | kNoGradient);
  define.composite(
      "randn_like.generator(Tensor self, *, Generator? generator, TensorOptions, "
      "MemoryFormat? memory_format=None)",
      standard_like_with<&Ops::normal>, kSeeded | kNoGradient);
  define.composite(
      "randint_like(Tensor self, SymInt high, *, TensorOptions, MemoryFormat? memory_format=None)",
      below_like, kSeeded | kNoGradient);
  define.composite(
      "randint_like.generator(Tensor self, SymInt high, *, Generator? generator, TensorOptions, "
      "MemoryFormat? memory_format=None)",
      below_like_with, kSeeded | kNoGradient);
  define.composite(
      "randint_like.low_dtype(Tensor self, SymInt low, SymInt high, *, TensorOptions, "
      "MemoryFormat? memory_format=None)",
      between_like, kSeeded | kNoGradient);
  define.composite(
      "randint_like.low_generator_dtype(Tensor self, SymInt low, SymInt high, *, "
      "Generator? generator, TensorOptions, MemoryFormat? memory_format=None)",
      between_like_with, kSeeded | kNoGradient);
  define.composite(
      "randint_like.Tensor(Tensor self, Tensor high, *, TensorOptions, "
      "MemoryFormat? memory_format=None)",
      below_tensor, kSeeded);
  define.composite(
      "randint_like.Tensor_generator(Tensor self, Tensor high, *, Generator? generator, "
      "TensorOptions, MemoryFormat? memory_format=None)",
      below_tensor_with, kSeeded);
}

}  // namespace opyard::aten
