#include "common/random.hpp"

#include <cmath>

#include "common/dtypes.hpp"
#include "common/factory/copy.hpp"
#include "common/factory/range.hpp"

namespace opyard::common::rules {
namespace {

void check_target(const Tensor& self, Kinds kinds) {
  check_kind(self.dtype(), kinds);
  check_writable_elements<SymTensor>("self", self);
}

// Up to here, the dtype holds every integer.
int64_t highest_exact(DType dtype) {
  const uint64_t power = uint64_t{1} << static_cast<unsigned>(precision(dtype));
  return static_cast<int64_t>(is_floating(dtype) ? power : power - 1);
}

}  // namespace

int precision(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::Bool: return 1;
    case DType::UInt8: case DType::BFloat16: return 8;
    case DType::Float16: return 11;
    case DType::Float32: return 24;
    case DType::Float64: return 53;
    default: return std::clamp(to_c(dtype).bits - 1, 1, 63);
  }
  // clang-format on
}

void check_probability(double p) {
  if (std::isnan(p) || p < 0 || p > 1) {
    fail(OY_INVALID_ARGUMENT, "a probability is {}, but must be from 0 to 1", Scalar(p));
  }
}

Uniform uniform(const Tensor& self, double from, double to, MaybeGenerator generator) {
  check_target(self, kFloats);
  if (from > to || !std::isfinite(to - from)) {
    fail(OY_INVALID_ARGUMENT, "cannot draw from {} up to {}: the range must be finite and in order",
         Scalar(from), Scalar(to));
  }
  check_fits("from", from, self.dtype());
  check_fits("to", to, self.dtype());
  check_fits("to - from", to - from, self.dtype());
  return {{&self, &generator}, from, to};
}

Normal normal(const Tensor& self, double mean, double std, MaybeGenerator generator) {
  check_target(self, kFloats);
  if (std::isnan(std) || std < 0) {
    fail(OY_INVALID_ARGUMENT, "'std' is {}, but must be at least 0", Scalar(std));
  }
  return {{&self, &generator}, mean, std};
}

Coins bernoulli(const Tensor& self, double p, MaybeGenerator generator) {
  check_target(self, kAllKinds);
  check_probability(p);
  return {{&self, &generator}, p, nullptr};
}

Coins bernoulli_each(const Tensor& self, const Tensor& p, MaybeGenerator generator) {
  check_target(self, kAllKinds);
  check_kind(p.dtype(), kFloats);
  if (!broadcasts_to(p.sym_sizes(), self.sym_sizes())) {
    fail(OY_INVALID_ARGUMENT, "'p' has shape {}, which does not broadcast to the {} of 'self'",
         p.sym_sizes(), self.sym_sizes());
  }
  return {{&self, &generator}, 0, &p};
}

Integers integers(const Tensor& self, int64_t from, std::optional<int64_t> to,
                  MaybeGenerator generator) {
  check_target(self, kAllKinds);
  const DType dtype = self.dtype();
  const int64_t limit = highest_exact(dtype);
  if (to ? from >= *to : from > limit) {
    fail(OY_INVALID_ARGUMENT, "there is no integer from {} up to {}", from, to.value_or(limit));
  }
  const int64_t highest = to ? *to - 1 : limit;
  const bool is_signed = dtype != DType::Bool && dtype != DType::UInt8;
  const int64_t lowest = !is_signed ? 0 : is_floating(dtype) ? -limit : -limit - 1;
  if (from < lowest || highest > limit) {
    fail(OY_INVALID_ARGUMENT, "cannot draw from {} to {}: {} holds the integers from {} to {}",
         from, highest, dtype, lowest, limit);
  }
  return {{&self, &generator}, from, highest};
}

Permutation randperm(SymInt n, MaybeGenerator generator, std::optional<DType> dtype,
                     std::optional<Layout> layout, std::optional<Device> /*device*/,
                     std::optional<bool> pin_memory) {
  check_options(layout, pin_memory);
  const DType result = dtype.value_or(DType::Int64);
  check_kind(result, kNumbers);
  if (n < 0) fail(OY_INVALID_ARGUMENT, "'n' is {}, but cannot be negative", n);
  if (known_less(highest_exact(result), n - 1)) {
    fail(OY_INVALID_ARGUMENT, "'n' is {}, but {} holds the integers only up to {}", n, result,
         highest_exact(result));
  }
  return {result, n, &generator};
}

Choices multinomial(const Tensor& self, SymInt num_samples, bool replacement,
                    MaybeGenerator generator) {
  if (self.dim() != 1 && self.dim() != 2) {
    fail(OY_INVALID_ARGUMENT, "the shape is {}, but must be that of a vector or a matrix",
         self.sym_sizes());
  }
  check_kind(self.dtype(), kFloats);
  const SymInt choices = self.sym_size(-1);
  if (num_samples <= 0 || known_equal(choices, 0) || (!replacement && num_samples > choices)) {
    fail(OY_INVALID_ARGUMENT, "cannot draw {} samples from {} choices {} replacement", num_samples,
         choices, replacement ? "with" : "without");
  }
  Dims<SymInt> sizes(self.sym_sizes());
  sizes.back() = num_samples;
  return {&self, replacement, &generator, sizes};
}

}  // namespace opyard::common::rules
