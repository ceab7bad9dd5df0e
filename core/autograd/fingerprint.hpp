// A tensor's version counts only operators' writes. Its fingerprint shows those through data(), or
// through another library's array over the same memory.
#pragma once

#include <opyard/plugin.h>

#include <cstdint>
#include <span>

namespace opyard::core {

// A 64-bit hash of the elements, without the gaps between them. It is 0 for a tensor without data,
// and for memory that the runtime allocated on a device, which only kernels can reach.
uint64_t fingerprint(const oy_tensor* tensor);

// Of all the tensors in these values.
uint64_t fingerprint(std::span<const oy_value> values);

}  // namespace opyard::core
