// Checks a tensor's description, and works out how much storage it reaches over.
#pragma once

#include <opyard/plugin.h>

#include <cstddef>
#include <cstdint>
#include <opyard/cxx/types.hpp>

namespace opyard::core {

struct Geometry {
  int64_t numel;
  size_t element_bytes;
  size_t reach;  // bytes from the start of the storage to the end of the last element; 0 if empty
  bool contiguous;
};

// Throws for negative sizes, strides or offsets, and for any that overflow.
Geometry measure(const oy_tensor_spec& spec);

// Errs only towards true, and only for strides that interleave.
bool may_overlap_itself(IntList sizes, IntList strides);

}  // namespace opyard::core
