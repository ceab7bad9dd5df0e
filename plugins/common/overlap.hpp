// Whether two tensors share memory.
#pragma once

#include <opyard/cxx/tensor.hpp>

namespace opyard::common {

// By address, because two storages may wrap the same foreign memory. Neither is empty.
bool spans_meet(const Tensor& a, const Tensor& b);

// Whether `from`, which broadcasts to `to`, is read from the very places that are written.
bool are_same_elements(const Tensor& to, const Tensor& from);

}  // namespace opyard::common
