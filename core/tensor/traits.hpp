// All that dispatch needs to know of a tensor, in one word, so that a call combines its arguments
// with OR and asks whether a kernel takes them with AND.
#pragma once

#include <cstdint>
#include <opyard/cxx/types.hpp>

namespace opyard::core {

using Traits = uint64_t;

// The low bits are the dispatch keys, lowest precedence first. A key's bit number is its slot.
inline constexpr int kMaxDeviceTypes = 32;
inline constexpr int kMaxLayers = 8;
inline constexpr int kCpuSlot = 0;
inline constexpr int kFirstDeviceSlot = 1;
inline constexpr int kMetaSlot = kFirstDeviceSlot + kMaxDeviceTypes;
inline constexpr int kBackendSlots = kMetaSlot + 1;
inline constexpr int kBackendSelectSlot = kBackendSlots;
inline constexpr int kAutogradSlot = kBackendSelectSlot + 1;  // with the highest backend present
inline constexpr int kFirstLayerSlot = kAutogradSlot + 1;
inline constexpr int kKeySlots = kFirstLayerSlot + kMaxLayers;

constexpr Traits bit(int slot) { return Traits{1} << slot; }
constexpr Traits bits(int first, int count) { return (bit(count) - 1) << first; }

inline constexpr Traits kAllKeys = bits(0, kKeySlots);
inline constexpr Traits kBackendKeys = bits(0, kBackendSlots);
inline constexpr Traits kDeviceKeys = bits(kFirstDeviceSlot, kMaxDeviceTypes);

// Set in every call, so that a candidate can refuse them all.
inline constexpr Traits kEveryCall = bit(kKeySlots);
// Set when a kernel passes its call on, whose writes have then been counted already.
inline constexpr Traits kRedispatched = bit(kKeySlots + 1);

// A tensor whose elements only their owner can read.
inline constexpr Traits kOwnLayout = bit(kKeySlots + 2);

// Unlike the tensor's key, this outlasts exclusion and redispatch.
inline constexpr Traits kOffCpu = bit(kKeySlots + 3);

// The high bits are the dtypes: one for each named one, and one for all others.
inline constexpr int kFirstDTypeBit = 48;
inline constexpr Traits kUnnamedDType = bit(kFirstDTypeBit + kNamedDTypes.size());
inline constexpr Traits kAllDTypes = bits(kFirstDTypeBit, kNamedDTypes.size() + 1);

// A fake tensor or a symbol has these. The first is also among the keys that a thread in a fake
// mode includes.
inline constexpr Traits kFake = bit(59);
inline constexpr Traits kSymbolic = bit(60);
static_assert(kAllDTypes < kFake);

// A thread includes this among its keys while autograd watches the kernel that it runs.
inline constexpr Traits kWatched = bit(61);

constexpr Traits dtype_trait(DType dtype) {
  // From the end, where the commonest are.
  for (size_t i = kNamedDTypes.size(); i-- > 0;) {
    if (kNamedDTypes[i] == dtype) return bit(kFirstDTypeBit + static_cast<int>(i));
  }
  return kUnnamedDType;
}

}  // namespace opyard::core
