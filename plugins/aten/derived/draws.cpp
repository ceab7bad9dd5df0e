// Random numbers in the shape of a tensor, as exports without mutation hold them.
#include <cmath>

#include "aten/derived/derived.hpp"
#include "common/random.hpp"

namespace opyard::aten::derived {
namespace {

using MaybeGenerator = const optional<Generator>&;

template <Operator Ops::* kDraw, class First, class Second>
Tensor drawn(const Ops& ops, const Tensor& self, First first, Second second,
             MaybeGenerator generator) {
  return (ops.*kDraw)(ops.empty_like(self), first, second, generator);
}

Tensor random_below(const Ops& ops, const Tensor& self, int64_t to, MaybeGenerator generator) {
  return ops.random(ops.empty_like(self), 0, to, generator);
}

Tensor exponential(const Ops& ops, const Tensor& self, double lambd, MaybeGenerator generator) {
  common::check_kind(self.dtype(), common::kFloats);
  if (!(lambd > 0)) fail(OY_INVALID_ARGUMENT, "'lambd' is {}, but must be positive", Scalar(lambd));
  const DType dtype = common::arithmetic_dtype(self.dtype());
  // Half a step above 0, so that the logarithm is finite.
  const double least = std::ldexp(0.5, -common::rules::precision(dtype));
  const Tensor chances = ops.uniform(ops.empty_like(self, dtype), least, 1.0, generator);
  return ops.as(ops.div(ops.log(chances), ops.number(-lambd)), self.dtype());
}

Tensor rrelu(const Ops& ops, const Tensor& self, const Scalar& lower, const Scalar& upper,
             bool training, MaybeGenerator generator) {
  const auto low = lower.to<double>();
  const auto high = upper.to<double>();
  if (low > high)
    fail(OY_INVALID_ARGUMENT, "'lower' is {}, which is above 'upper', {}", lower, upper);
  if (!training) return ops.leaky_relu(self, (low + high) / 2);
  const Tensor slopes = ops.uniform(ops.empty_like(self), low, high, generator);
  return ops.where(ops.gt(self, ops.number(0)), self, ops.mul(self, slopes));
}

}  // namespace

void define_draws(const Definers& define) {
  const Forms seeded{.flags = kSeeded};
  define.fixed(
      "uniform(Tensor self, float from=0., float to=1., *, Generator? generator=None) -> Tensor",
      drawn<&Ops::uniform, double, double>, seeded);
  define.fixed(
      "normal_functional(Tensor self, float mean=0., float std=1., *, Generator? generator=None) "
      "-> Tensor",
      drawn<&Ops::normal, double, double>, seeded);
  define.fixed(
      "random.from(Tensor self, int from, int? to, *, Generator? generator=None) -> Tensor",
      drawn<&Ops::random, int64_t, optional<int64_t>>, seeded);
  define.fixed("random.to(Tensor self, int to, *, Generator? generator=None) -> Tensor",
               random_below, {"random_.to", nullptr, kSeeded});
  define.fixed("exponential(Tensor self, float lambd=1., *, Generator? generator=None) -> Tensor",
               exponential, {"exponential_", nullptr, kSeeded});
  define.implicit(
      "rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.33333333333333331, bool "
      "training=False, Generator? generator=None) -> Tensor",
      rrelu, {"rrelu_", nullptr, kImplicitInPlace | kSeeded});
}

}  // namespace opyard::aten::derived
