// Random factories and dropout, which allocate and then let the backend draw in place.
#include "common/random.hpp"

#include <tuple>

#include "aten/movement/movement.hpp"
#include "common/dtypes.hpp"

namespace opyard::aten::movement {
namespace {

using Draw = Operator Operators::*;
using MaybeGenerator = const optional<Generator>&;
using Format = optional<MemoryFormat>;

// What all factories take after their own arguments.
#define OPYARD_OPTIONS \
  optional<DType> dtype, optional<Layout> layout, optional<Device> device, optional<bool> pinned

template <Draw kDraw>
Tensor standard_with(const Operators& ops, SymIntList size, MaybeGenerator generator,
                     OPYARD_OPTIONS) {
  return (ops.*kDraw)(ops.empty(size, dtype, layout, device, pinned), 0.0, 1.0, generator);
}

template <Draw kDraw>
Tensor standard(const Operators& ops, SymIntList size, OPYARD_OPTIONS) {
  return standard_with<kDraw>(ops, size, nullopt, dtype, layout, device, pinned);
}

template <Draw kDraw>
Tensor standard_like_with(const Operators& ops, const Tensor& self, MaybeGenerator generator,
                          OPYARD_OPTIONS, Format format) {
  const Tensor out = ops.empty_like(self, dtype, layout, device, pinned, format);
  return (ops.*kDraw)(out, 0.0, 1.0, generator);
}

template <Draw kDraw>
Tensor standard_like(const Operators& ops, const Tensor& self, OPYARD_OPTIONS, Format format) {
  return standard_like_with<kDraw>(ops, self, nullopt, dtype, layout, device, pinned, format);
}

Tensor between_with(const Operators& ops, int64_t low, int64_t high, SymIntList size,
                    MaybeGenerator generator, OPYARD_OPTIONS) {
  const Tensor out = ops.empty(size, dtype.value_or(DType::Int64), layout, device, pinned);
  return ops.random(out, low, high, generator);
}

Tensor between(const Operators& ops, int64_t low, int64_t high, SymIntList size, OPYARD_OPTIONS) {
  return between_with(ops, low, high, size, nullopt, dtype, layout, device, pinned);
}

Tensor below_with(const Operators& ops, int64_t high, SymIntList size, MaybeGenerator generator,
                  OPYARD_OPTIONS) {
  return between_with(ops, 0, high, size, generator, dtype, layout, device, pinned);
}

Tensor below(const Operators& ops, int64_t high, SymIntList size, OPYARD_OPTIONS) {
  return between(ops, 0, high, size, dtype, layout, device, pinned);
}

Tensor between_like_with(const Operators& ops, const Tensor& self, int64_t low, int64_t high,
                         MaybeGenerator generator, OPYARD_OPTIONS, Format format) {
  const Tensor out = ops.empty_like(self, dtype, layout, device, pinned, format);
  return ops.random(out, low, high, generator);
}

Tensor between_like(const Operators& ops, const Tensor& self, int64_t low, int64_t high,
                    OPYARD_OPTIONS, Format format) {
  return between_like_with(ops, self, low, high, nullopt, dtype, layout, device, pinned, format);
}

Tensor below_like_with(const Operators& ops, const Tensor& self, int64_t high,
                       MaybeGenerator generator, OPYARD_OPTIONS, Format format) {
  return between_like_with(ops, self, 0, high, generator, dtype, layout, device, pinned, format);
}

Tensor below_like(const Operators& ops, const Tensor& self, int64_t high, OPYARD_OPTIONS,
                  Format format) {
  return between_like(ops, self, 0, high, dtype, layout, device, pinned, format);
}

Tensor permutation(const Operators& ops, SymInt n, OPYARD_OPTIONS) {
  return ops.randperm(n, nullopt, dtype, layout, device, pinned);
}

#undef OPYARD_OPTIONS

Tensor contiguous_like(const Operators& ops, const Tensor& self) {
  return ops.empty(self.sym_sizes(), self.dtype(), nullopt, self.device());
}

Tensor bernoulli_each(const Operators& ops, const Tensor& self, MaybeGenerator generator) {
  return ops.bernoulli_each(contiguous_like(ops, self), self, generator);
}

Tensor bernoulli(const Operators& ops, const Tensor& self, double p, MaybeGenerator generator) {
  return ops.bernoulli(contiguous_like(ops, self), p, generator);
}

std::tuple<Tensor, Tensor> native_dropout(const Operators& ops, const Tensor& input, double p,
                                          optional<bool> train) {
  const Tensor mask = ops.empty_like(input, DType::Bool);
  if (!train.value_or(true)) return {ops.clone(input), ops.fill(mask, true)};
  common::rules::check_probability(p);
  common::check_kind(input.dtype(), common::kFloats);
  const Tensor kept = ops.mul(input, ops.bernoulli(mask, 1 - p));
  return {ops.mul(kept, wrap_number(input.host(), p == 1 ? 0 : 1 / (1 - p))), mask};
}

Tensor dropout(const Operators& ops, const Tensor& input, double p, bool train) {
  common::rules::check_probability(p);
  if (!train || p == 0 || known_equal(input.sym_numel(), 0)) return input;
  if (p == 1) return ops.mul(input, ops.zeros(IntList(), input.dtype(), nullopt, input.device()));
  return std::get<0>(ops.native_dropout.call<std::tuple<Tensor, Tensor>>(input, p, true));
}

}  // namespace

void register_random(const Registrars& registrars) {
  constexpr Draw kUniform = &Operators::uniform;
  constexpr Draw kNormal = &Operators::normal;
  const auto& kernels = registrars.explicit_autograd;
  const auto factory = [&](const char* name, auto function, Source source) {
    kernels.kernel(name, function, source);
    select_backend_by_device(registrars.library, name, source);
  };
  factory("rand", standard<kUniform>, Source());
  factory("rand.generator", standard_with<kUniform>, Source());
  factory("randn", standard<kNormal>, Source());
  factory("randn.generator", standard_with<kNormal>, Source());
  factory("randint", below, Source());
  factory("randint.generator", below_with, Source());
  factory("randint.low", between, Source());
  factory("randint.low_generator", between_with, Source());
  factory("randperm", permutation, Source());
  select_backend_by_device(registrars.library, "randperm.generator");
  kernels.kernel("rand_like", standard_like<kUniform>);
  kernels.kernel("rand_like.generator", standard_like_with<kUniform>);
  kernels.kernel("randn_like", standard_like<kNormal>);
  kernels.kernel("randn_like.generator", standard_like_with<kNormal>);
  kernels.kernel("randint_like", below_like);
  kernels.kernel("randint_like.generator", below_like_with);
  kernels.kernel("randint_like.low_dtype", between_like);
  kernels.kernel("randint_like.low_generator_dtype", between_like_with);
  kernels.kernel("bernoulli", bernoulli_each);
  kernels.kernel("bernoulli.p", bernoulli);
  registrars.differentiable("native_dropout", native_dropout);
  registrars.implicit_autograd.kernel("dropout", dropout);
}

}  // namespace opyard::aten::movement
