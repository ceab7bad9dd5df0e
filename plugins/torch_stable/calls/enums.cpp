#include "torch_stable/calls/enums.hpp"

#include <algorithm>
#include <string_view>

#include "common/fail.hpp"
#include "torch_stable/calls/cuda_driver.hpp"
#include "torch_stable/calls/scope.hpp"

namespace opyard::torch_stable {
namespace {

// The device type that this thread last showed to a library as privateuse1.
thread_local int32_t private_use_type = OY_DEVICE_CPU;

}  // namespace

int32_t to_torch(DType dtype) {
  for (const TorchDType& each : kTorchDTypes) {
    if (from_c(each.dtype) == dtype) return each.number;
  }
  common::fail(OY_TYPE_MISMATCH, "PyTorch's stable ABI has no dtype {}.", dtype);
}

DType dtype_from_torch(int32_t number) {
  const auto* found = std::ranges::find(kTorchDTypes, number, &TorchDType::number);
  if (found != kTorchDTypes.end()) return from_c(found->dtype);
  common::fail(OY_TYPE_MISMATCH, "{} is not the number of a dtype that opyard has.", number);
}

TorchDevice to_torch(Device device) {
  if (device.type == OY_DEVICE_CPU) return {kTorchDeviceTypes[0].number, -1};
  const std::string_view name = host().device_type_name(device.type);
  const int32_t index = device.type == OY_DEVICE_META ? -1 : device.index;
  const auto* found = std::ranges::find(kTorchDeviceTypes, name, &TorchDeviceType::name);
  if (found != kTorchDeviceTypes.end()) return {found->number, index};
  private_use_type = device.type;
  return {kTorchDeviceTypes.back().number, index};
}

Device from_torch(TorchDevice device) {
  const auto* found = std::ranges::find(kTorchDeviceTypes, device.type, &TorchDeviceType::number);
  if (found == kTorchDeviceTypes.end()) {
    common::fail(OY_NOT_FOUND, "{} is not the number of a device type that opyard has.",
                 device.type);
  }
  if (found == kTorchDeviceTypes.begin()) return Device::cpu();
  const bool is_private = found == &kTorchDeviceTypes.back() && private_use_type != OY_DEVICE_CPU;
  const int32_t type = is_private ? private_use_type : Device::parse(&host(), found->name).type;
  if (type == OY_DEVICE_META) return Device::meta();
  if (device.index >= 0) return {type, device.index};
  return {type, type == OY_DEVICE_CUDA ? CurrentGpu::index() : 0};
}

}  // namespace opyard::torch_stable
