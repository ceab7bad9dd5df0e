// The checks of arguments that several families make.
#pragma once

#include "aten/ops.hpp"

namespace opyard::aten {

void check_same_dtype(const Tensor& a, const Tensor& b);
void check_rank(const char* name, const Tensor& tensor, int64_t least, int64_t most = INT64_MAX);
void check_shape(const char* name, const Tensor& tensor, SymIntList wanted);

// As wrap_dim(), but a 0-dimensional tensor has no dimension.
size_t indexed_dim(int64_t dim, const Tensor& self);

}  // namespace opyard::aten
