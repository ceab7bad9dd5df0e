// Without data nothing is drawn, so the generator stays where it is.
#include "common/random.hpp"

#include "meta/meta.hpp"

namespace opyard::meta {
namespace {

namespace rules = common::rules;
using MaybeGenerator = const std::optional<Generator>&;

Tensor uniform(const Stateless& /*state*/, const Tensor& self, double from, double to,
               MaybeGenerator /*generator*/) {
  rules::check_uniform(self, from, to);
  return self;
}

Tensor normal(const Stateless& /*state*/, const Tensor& self, double /*mean*/, double std,
              MaybeGenerator /*generator*/) {
  rules::check_normal(self, std);
  return self;
}

Tensor integers(const Stateless& /*state*/, const Tensor& self, int64_t from,
                std::optional<int64_t> to, MaybeGenerator /*generator*/) {
  rules::highest_random(self, from, to);
  return self;
}

template <class Chance>
Tensor bernoulli(const Stateless& /*state*/, const Call& call, const Tensor& self, Chance p,
                 MaybeGenerator /*generator*/) {
  check_devices(call);
  rules::check_bernoulli(self, p);
  return self;
}

Tensor randperm(const Stateless& /*state*/, const Call& call, SymInt n,
                MaybeGenerator /*generator*/, std::optional<DType> dtype,
                std::optional<Layout> layout, std::optional<Device> /*device*/,
                std::optional<bool> pin_memory) {
  return common::allocate(call.host(), rules::randperm(n, dtype, layout, pin_memory),
                          Device::meta());
}

Tensor multinomial(const Stateless& /*state*/, const Tensor& self, SymInt num_samples,
                   bool replacement, MaybeGenerator /*generator*/) {
  return common::allocate(self.host(), rules::multinomial(self, num_samples, replacement),
                          Device::meta());
}

}  // namespace

void register_random(const Registrar& kernels) {
  kernels.kernel("uniform_", uniform);
  kernels.kernel("normal_", normal);
  kernels.kernel("random_.from", integers);
  kernels.kernel("bernoulli_.float", bernoulli<double>);
  kernels.kernel("bernoulli_.Tensor", bernoulli<const Tensor&>);
  kernels.kernel("randperm.generator", randperm);
  kernels.kernel("multinomial", multinomial);
}

}  // namespace opyard::meta
