// A tensor's version counts only operators' writes. Its fingerprint shows those through data(), or
// through another library's array over the same memory.
#pragma once

#include <opyard/plugin.h>

#include <cstdint>
#include <span>

namespace opyard::core {

// To hash a device's memory is to wait for it and copy it to the host.
enum class Hashing : uint8_t {
  OnCpu,
  WhereFilledByHand,  // also on a device, if it is wrapped or no operator has filled it
  Everywhere,
};

// A 64-bit hash of the elements, without the gaps between them. It is 0 for a tensor without data,
// and for one that `hashing` leaves out.
uint64_t fingerprint(const oy_tensor* tensor, Hashing hashing = Hashing::WhereFilledByHand);

// Of all the tensors in these values.
uint64_t fingerprint(std::span<const oy_value> values);

}  // namespace opyard::core
