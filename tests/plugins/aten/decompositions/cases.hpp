// The calls on which each decomposition is compared with cpu. Some of them are errors.
#pragma once

#include "tests/plugins/aten/decompositions/probe.hpp"

namespace opyard::test {

// `name` is without its namespace. Empty for an operator that has none.
std::vector<Arguments> pointwise_cases(const Runtime& runtime, const std::string& name,
                                       DType dtype);
std::vector<Arguments> other_cases(const Runtime& runtime, const std::string& name, DType dtype);

}  // namespace opyard::test
