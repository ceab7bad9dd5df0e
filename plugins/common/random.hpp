// The checks of the operators that draw random numbers.
#pragma once

#include <optional>

#include "common/output.hpp"

namespace opyard::common::rules {

// How many binary digits a number of that dtype has, without its sign.
int precision(DType dtype);

void check_probability(double p);

void check_uniform(const Tensor& self, double from, double to);
void check_normal(const Tensor& self, double std);
void check_bernoulli(const Tensor& self, double p);
void check_bernoulli(const Tensor& self, const Tensor& p);

// The highest integer that random_.from may draw.
int64_t highest_random(const Tensor& self, int64_t from, std::optional<int64_t> to);

Output<SymInt> randperm(SymInt n, std::optional<DType> dtype, std::optional<Layout> layout,
                        std::optional<bool> pin_memory);
Output<SymInt> multinomial(const Tensor& self, SymInt num_samples, bool replacement);

}  // namespace opyard::common::rules
