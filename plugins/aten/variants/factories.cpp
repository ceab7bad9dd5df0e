// The out= variants of the factories and the random operators.
#include <array>

#include "aten/variants/variants.hpp"

namespace opyard::aten {
namespace {

constexpr unsigned kRandom = kFactory | kSeeded;

constexpr auto kFactories = std::to_array<VariantNames>({
    {"arange", "Scalar end", nullptr, "arange.out", kFactory},
    {"arange.start_step", "Scalar start, Scalar end, Scalar step=1", nullptr, "arange.start_out",
     kFactory},
    {"eye", "SymInt n", nullptr, "eye.out", kFactory},
    {"eye.m", "SymInt n, SymInt m", nullptr, "eye.m_out", kFactory},
    {"full", "SymInt[] size, Scalar fill_value", nullptr, "full.out", kFactory},
    {"linspace", "Scalar start, Scalar end, int steps", nullptr, "linspace.out", kFactory},
    {"ones", "SymInt[] size", nullptr, "ones.out", kFactory},
    {"zeros", "SymInt[] size", nullptr, "zeros.out", kFactory},

    {"rand", "SymInt[] size", nullptr, "rand.out", kRandom},
    {"rand.generator", "SymInt[] size, *, Generator? generator", nullptr, "rand.generator_out",
     kRandom | kImplicitOut},
    {"randint", "SymInt high, SymInt[] size", nullptr, "randint.out", kRandom},
    {"randint.generator", "SymInt high, SymInt[] size, *, Generator? generator", nullptr,
     "randint.generator_out", kRandom},
    {"randint.low", "SymInt low, SymInt high, SymInt[] size", nullptr, "randint.low_out", kRandom},
    {"randint.low_generator", "SymInt low, SymInt high, SymInt[] size, *, Generator? generator",
     nullptr, "randint.low_generator_out", kRandom},
    {"randn", "SymInt[] size", nullptr, "randn.out", kRandom | kImplicitOut},
    {"randn.generator", "SymInt[] size, *, Generator? generator", nullptr, "randn.generator_out",
     kRandom | kImplicitOut},
    {"randperm", "SymInt n", nullptr, "randperm.out", kRandom},
    {"randperm.generator", "SymInt n, *, Generator? generator", nullptr, "randperm.generator_out",
     kRandom},

    {"bernoulli", "Tensor self, *, Generator? generator=None", nullptr, "bernoulli.out",
     kSeeded | kCastsToOut},
    {"multinomial",
     "Tensor self, SymInt num_samples, bool replacement=False, *, Generator? generator=None",
     nullptr, "multinomial.out", kSeeded},
});

}  // namespace

void register_factory_variants(const Variants& variants) {
  for (const VariantNames& names : kFactories) variants.add(names);
}

}  // namespace opyard::aten
