// The functions that give the version, and the numbers of PyTorch's enums.
#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "torch_stable/abi/functions.hpp"
#include "torch_stable/abi/registration.hpp"
#include "torch_stable/calls/enums.hpp"

namespace opyard::torch_stable {
namespace {

// In the order of their numbers, which for the formats are opyard's too.
constexpr std::array kLayouts = {"strided",    "sparse_coo", "sparse_csr", "_mkldnn",
                                 "sparse_csc", "sparse_bsr", "sparse_bsc", "jagged"};
constexpr std::array kMemoryFormats = {"contiguous_format", "preserve_format", "channels_last",
                                       "channels_last_3d"};

constexpr auto kNumberFunctions =
    []<int32_t... kNumber>(std::integer_sequence<int32_t, kNumber...>) {
      return std::array<int32_t (*)(), sizeof...(kNumber)>{[] { return kNumber; }...};
    }(std::make_integer_sequence<int32_t, kTorchDTypes.back().number + 1>());

uint64_t abi_version() { return uint64_t{2} << 56U | uint64_t{14} << 48U | uint64_t{1} << 40U; }

}  // namespace

void add_constants(Functions& functions) {
  const auto add = [&](const char* prefix, const char* name, size_t number) {
    functions.add_plain(std::string(prefix) + name, kNumberFunctions.at(number));
  };
  const auto add_in_order = [&](const char* prefix, const auto& names) {
    for (size_t number = 0; number < names.size(); ++number) add(prefix, names[number], number);
  };
  for (const TorchDType& each : kTorchDTypes) {
    add("aoti_torch_dtype_", each.name, each.number);
    add("torch_dtype_", each.name, each.number);  // as PyTorch 2.11 named the newest
  }
  for (const TorchDeviceType& each : kTorchDeviceTypes) {
    add("aoti_torch_device_type_", each.name, each.number);
  }
  add_in_order("aoti_torch_layout_", kLayouts);
  add_in_order("aoti_torch_memory_format_", kMemoryFormats);
  add_in_order("torch_tag_", kTags);
  functions.add_plain("aoti_torch_abi_version", abi_version);
  functions.add_plain(
      "aoti_torch_dtype_element_size",
      +[](int32_t dtype) { return element_size(dtype_from_torch(dtype)); });
}

}  // namespace opyard::torch_stable
