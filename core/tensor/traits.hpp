// All that dispatch needs to know of a tensor, as sets of bits, so that a call combines its
// arguments with OR and asks whether a kernel takes them with AND.
#pragma once

#include <array>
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

// A fake tensor or a symbol has these. The first is also among the keys that a thread in a fake
// mode includes.
inline constexpr Traits kFake = bit(kKeySlots + 4);
inline constexpr Traits kSymbolic = bit(kKeySlots + 5);

// A thread includes this among its keys while autograd watches the kernel that it runs.
inline constexpr Traits kWatched = bit(kKeySlots + 6);

// The dtypes have a word of their own, since they would not fit beside the keys.
using DTypeBits = uint32_t;

// Those that have a bit each: the named ones, and then others by DLPack's codes.
inline constexpr auto kDTypesWithBits = [] {
  constexpr uint8_t kFirstFloat8 = 7;  // from e3m4 to e8m0fnu
  constexpr uint8_t kFloat8Kinds = 8;
  std::array<DType, kNamedDTypes.size() + 6 + kFloat8Kinds> all{};
  size_t next = 0;
  // From the end, where the commonest are.
  for (size_t i = kNamedDTypes.size(); i-- > 0;) all[next++] = kNamedDTypes[i];
  for (const uint8_t width : {16, 32, 64}) all[next++] = from_c({OY_DTYPE_UINT, width, 1});
  for (const uint8_t width : {32, 64, 128}) all[next++] = from_c({OY_DTYPE_COMPLEX, width, 1});
  for (uint8_t code = kFirstFloat8; next < all.size(); ++code) all[next++] = from_c({code, 8, 1});
  return all;
}();

// All other dtypes share this bit.
inline constexpr DTypeBits kOtherDType = DTypeBits{1} << kDTypesWithBits.size();

constexpr DTypeBits bit_of(DType dtype) {
  for (size_t i = 0; i < kDTypesWithBits.size(); ++i) {
    if (kDTypesWithBits[i] == dtype) return DTypeBits{1} << i;
  }
  return kOtherDType;
}

}  // namespace opyard::core
