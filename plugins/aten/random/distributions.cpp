// Drawing from a distribution, in place or in the shape of a tensor.
#include <cmath>

#include "aten/definer.hpp"
#include "common/random.hpp"

namespace opyard::aten {
namespace {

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
  const double least = std::ldexp(0.5, -rules::precision(dtype));
  const Tensor chances = ops.uniform(ops.empty_like(self, dtype), least, 1.0, generator);
  return ops.as(ops.div(ops.log(chances), ops.number(-lambd)), self.dtype());
}

Tensor normal_around(const Ops& ops, const Tensor& mean, double deviation,
                     MaybeGenerator generator) {
  const Tensor out = ops.empty(mean.sym_sizes(), mean.dtype(), nullopt, mean.device());
  return ops.add(ops.normal(out, 0.0, deviation, generator), mean);
}

Tensor normal_each(const Ops& ops, const Tensor& mean, const Tensor& deviation,
                   MaybeGenerator generator) {
  if (has_data(deviation) &&
      !ops.number_in("std", ops.all(ops.ge(deviation, ops.number(0)))).to<bool>()) {
    fail(OY_INVALID_ARGUMENT, "each element of 'std' must be 0 or more");
  }
  const DType dtype = (mean.is_wrapped_number() ? deviation : mean).dtype();
  const SymDims sizes = common::broadcast(mean.sym_sizes(), deviation.sym_sizes());
  const Tensor out = ops.empty(sizes, dtype, nullopt, deviation.device());
  return ops.as(ops.add(ops.mul(ops.normal(out, 0.0, 1.0, generator), deviation), mean), dtype);
}

Tensor normal_spread(const Ops& ops, double mean, const Tensor& deviation,
                     MaybeGenerator generator) {
  return normal_each(ops, ops.number(mean), deviation, generator);
}

Tensor normal(const Ops& ops, double mean, double deviation, SymIntList size,
              MaybeGenerator generator, optional<DType> dtype, optional<Layout> layout,
              optional<Device> device, optional<bool> pin_memory) {
  return ops.normal(ops.empty(size, dtype, layout, device, pin_memory), mean, deviation, generator);
}

Tensor contiguous_like(const Ops& ops, const Tensor& self) {
  return ops.empty(self.sym_sizes(), self.dtype(), nullopt, self.device());
}

Tensor bernoulli_each(const Ops& ops, const Tensor& self, MaybeGenerator generator) {
  return ops.bernoulli_each(contiguous_like(ops, self), self, generator);
}

Tensor bernoulli(const Ops& ops, const Tensor& self, double p, MaybeGenerator generator) {
  return ops.bernoulli(contiguous_like(ops, self), p, generator);
}

}  // namespace

void define_distributions(const Definer& define) {
  define.primitive(
      "uniform_(Tensor(a!) self, float from=0., float to=1., *, Generator? generator=None) "
      "-> Tensor(a!)",
      kSeeded);
  define.composite("uniform(Tensor self, float from=0., float to=1., *, Generator? generator=None)",
                   drawn<&Ops::uniform, double, double>, kSeeded);
  define.primitive(
      "random_.from(Tensor(a!) self, int from, int? to, *, Generator? generator=None) "
      "-> Tensor(a!)",
      kSeeded);
  define.composite("random.from(Tensor self, int from, int? to, *, Generator? generator=None)",
                   drawn<&Ops::random, int64_t, optional<int64_t>>, kSeeded);
  define.composite("random.to(Tensor self, int to, *, Generator? generator=None)", random_below,
                   kInPlace | kSeeded);
  define.composite("exponential(Tensor self, float lambd=1., *, Generator? generator=None)",
                   exponential, kInPlace | kSeeded);

  define.primitive(
      "normal_(Tensor(a!) self, float mean=0., float std=1., *, Generator? generator=None) "
      "-> Tensor(a!)",
      kSeeded);
  define.composite(
      "normal_functional(Tensor self, float mean=0., float std=1., *, Generator? generator=None)",
      drawn<&Ops::normal, double, double>, kSeeded);
  define.composite("normal.Tensor_float(Tensor mean, float std=1., *, Generator? generator=None)",
                   normal_around, kSeeded);
  define.composite("normal.float_Tensor(float mean, Tensor std, *, Generator? generator=None)",
                   normal_spread, kSeeded);
  define.composite("normal.Tensor_Tensor(Tensor mean, Tensor std, *, Generator? generator=None)",
                   normal_each, kSeeded);
  define.composite(
      "normal.float_float(float mean, float std, SymInt[] size, *, Generator? generator=None, "
      "TensorOptions)",
      normal, kFactory | kSeeded);

  define.primitive(
      "bernoulli_.float(Tensor(a!) self, float p=0.5, *, Generator? generator=None) -> Tensor(a!)",
      kSeeded);
  define.primitive(
      "bernoulli_.Tensor(Tensor(a!) self, Tensor p, *, Generator? generator=None) -> Tensor(a!)",
      kSeeded);
  define.composite("bernoulli(Tensor self, *, Generator? generator=None)", bernoulli_each,
                   kCastingOut | kSeeded);
  define.composite("bernoulli.p(Tensor self, float p, *, Generator? generator=None)", bernoulli,
                   kSeeded);
  define.primitive(
      "multinomial(Tensor self, SymInt num_samples, bool replacement=False, *, "
      "Generator? generator=None)",
      kOut | kSeeded);
}

}  // namespace opyard::aten
