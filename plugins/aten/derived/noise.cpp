// The other kinds of dropout, and random numbers whose parameters are tensors.
#include <cmath>

#include "aten/derived/derived.hpp"
#include "common/random.hpp"

namespace opyard::aten::derived {
namespace {

using MaybeGenerator = const optional<Generator>&;

enum DropoutKind : unsigned {
  kChannels = 1,  // drops whole channels
  kAlpha = 2,     // drops to the lower limit of selu, and keeps the mean and the variance
};

template <unsigned kKind>
Tensor dropout(const Ops& ops, const Tensor& input, double p, bool train) {
  common::rules::check_probability(p);
  if (!train || p == 0 || p == 1 || known_equal(input.sym_numel(), 0)) {
    return ops.dropout(input, p, train);
  }
  common::check_kind(input.dtype(), common::kFloats);
  SymDims sizes(input.sym_sizes());
  if ((kKind & kChannels) != 0) {
    if (input.dim() < 2) {
      fail(OY_INVALID_ARGUMENT, "the shape is {}, but must begin with a batch and channels", sizes);
    }
    std::fill(sizes.begin() + 2, sizes.end(), 1);
  }
  const Tensor keeps = ops.bernoulli(ops.empty(sizes, DType::Bool, nullopt, input.device()), 1 - p);
  if ((kKind & kAlpha) == 0) return ops.div(ops.mul(input, keeps), ops.number(1 - p));
  constexpr double kLimit = -1.7580993408473766;
  const double deviation = std::sqrt((kLimit * kLimit * p + 1) * (1 - p));
  const Tensor dropped = ops.where(keeps, input, ops.number(kLimit));
  return ops.div(ops.sub(dropped, ops.number(kLimit * p)), ops.number(deviation));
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

Tensor below_with(const Ops& ops, const Tensor& self, const Tensor& high, MaybeGenerator generator,
                  optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                  optional<bool> pin_memory, optional<MemoryFormat> format) {
  const int64_t bound =
      has_data(high) || high.dim() != 0 ? ops.number_in("high", high).to<int64_t>() : 1;
  return ops.randint_like(self, bound, generator, dtype, layout, device, pin_memory, format);
}

Tensor below(const Ops& ops, const Tensor& self, const Tensor& high, optional<DType> dtype,
             optional<Layout> layout, optional<Device> device, optional<bool> pin_memory,
             optional<MemoryFormat> format) {
  return below_with(ops, self, high, nullopt, dtype, layout, device, pin_memory, format);
}

}  // namespace

void define_noise(const Definers& define, const Library& library) {
  const Forms seeded{.flags = kSeeded};
  const auto in_place = [](const char* name) {
    return Forms{name, {}, kImplicitInPlace | kSeeded};
  };
  define.implicit("feature_dropout(Tensor input, float p, bool train) -> Tensor",
                  dropout<kChannels>, in_place("feature_dropout_"));
  define.implicit("alpha_dropout(Tensor input, float p, bool train) -> Tensor", dropout<kAlpha>,
                  in_place("alpha_dropout_"));
  define.implicit("feature_alpha_dropout(Tensor input, float p, bool train) -> Tensor",
                  dropout < kChannels | kAlpha >, in_place("feature_alpha_dropout_"));

  define.fixed(
      "normal.Tensor_float(Tensor mean, float std=1., *, Generator? generator=None) -> Tensor",
      normal_around, seeded);
  define.fixed(
      "normal.float_Tensor(float mean, Tensor std, *, Generator? generator=None) -> Tensor",
      normal_spread, seeded);
  define.fixed(
      "normal.Tensor_Tensor(Tensor mean, Tensor std, *, Generator? generator=None) -> Tensor",
      normal_each, seeded);
  define.fixed(
      "normal.float_float(float mean, float std, SymInt[] size, *, Generator? generator=None, "
      "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> "
      "Tensor",
      normal, seeded);
  select_backend_by_device(library, "normal.float_float");
  define.fixed(
      "randint_like.Tensor(Tensor self, Tensor high, *, ScalarType? dtype=None, Layout? "
      "layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) "
      "-> Tensor",
      below, seeded);
  define.fixed(
      "randint_like.Tensor_generator(Tensor self, Tensor high, *, Generator? generator, "
      "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, "
      "MemoryFormat? memory_format=None) -> Tensor",
      below_with, seeded);
}

}  // namespace opyard::aten::derived
