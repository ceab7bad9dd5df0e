// The operators that draw random numbers.
#pragma once

#include <optional>
#include <opyard/plugin.hpp>

#include "common/output.hpp"

namespace opyard::common::rules {

// How many binary digits a number of that dtype has, without its sign.
int precision(DType dtype);

void check_probability(double p);

using MaybeGenerator = const std::optional<Generator>&;

// The plans that derive from this one overwrite `self`, which is also their result.
struct Draw {
  const Tensor* self;
  const std::optional<Generator>* generator;
};

struct Uniform : Draw {
  double from;
  double to;
};

struct Normal : Draw {
  double mean;
  double std;
};

struct Integers : Draw {
  int64_t lowest;
  int64_t highest;
};

struct Coins : Draw {
  double chance;
  const Tensor* chances;  // if it is not null, it has the chance of each element instead
};

Uniform uniform(const Tensor& self, double from, double to, MaybeGenerator generator);
Normal normal(const Tensor& self, double mean, double std, MaybeGenerator generator);
Integers integers(const Tensor& self, int64_t from, std::optional<int64_t> to,
                  MaybeGenerator generator);
Coins bernoulli(const Tensor& self, double p, MaybeGenerator generator);
Coins bernoulli_each(const Tensor& self, const Tensor& p, MaybeGenerator generator);

struct Permutation {
  DType dtype;
  SymInt count;
  const std::optional<Generator>* generator;

  Output<SymInt> output() const { return {dtype, {count}, {}}; }
};

Permutation randperm(SymInt n, MaybeGenerator generator, std::optional<DType> dtype,
                     std::optional<Layout> layout, std::optional<Device> device,
                     std::optional<bool> pin_memory);

// Places in each row of `weights`, with chances in proportion to those.
struct Choices {
  const Tensor* weights;
  bool replaces;
  const std::optional<Generator>* generator;
  Dims<SymInt> sizes;

  Output<SymInt> output() const { return {DType::Int64, sizes, {}}; }
};

Choices multinomial(const Tensor& self, SymInt num_samples, bool replacement,
                    MaybeGenerator generator);

template <class Registrar>
void plan_random(const Registrar& kernels) {
  kernels.planned("uniform_", uniform);
  kernels.planned("normal_", normal);
  kernels.planned("random_.from", integers);
  kernels.planned("bernoulli_.float", bernoulli);
  kernels.planned("bernoulli_.Tensor", bernoulli_each);
  kernels.planned("randperm.generator", randperm);
  kernels.planned("multinomial", multinomial);
}

}  // namespace opyard::common::rules
