// PyTorch's numbers for dtypes and devices. A library asks for them by name, but older ones also
// take them from PyTorch's own enums.
#pragma once

#include <array>
#include <cstdint>
#include <opyard/cxx/types.hpp>

namespace opyard::torch_stable {

struct TorchDType {
  const char* name;
  int32_t number;
  oy_dtype dtype;
};

// Of float8 and float4, opyard knows only DLPack's codes.
inline constexpr auto kTorchDTypes = std::to_array<TorchDType>({
    {"uint8", 0, OY_UINT8},
    {"int8", 1, OY_INT8},
    {"int16", 2, OY_INT16},
    {"int32", 3, OY_INT32},
    {"int64", 4, OY_INT64},
    {"float16", 5, OY_FLOAT16},
    {"float32", 6, OY_FLOAT32},
    {"float64", 7, OY_FLOAT64},
    {"complex32", 8, {OY_DTYPE_COMPLEX, 32, 1}},
    {"complex64", 9, {OY_DTYPE_COMPLEX, 64, 1}},
    {"complex128", 10, {OY_DTYPE_COMPLEX, 128, 1}},
    {"bool", 11, OY_BOOL},
    {"bfloat16", 15, OY_BFLOAT16},
    {"float8_e5m2", 23, {12, 8, 1}},
    {"float8_e4m3fn", 24, {10, 8, 1}},
    {"float8_e5m2fnuz", 25, {13, 8, 1}},
    {"float8_e4m3fnuz", 26, {11, 8, 1}},
    {"uint16", 27, {OY_DTYPE_UINT, 16, 1}},
    {"uint32", 28, {OY_DTYPE_UINT, 32, 1}},
    {"uint64", 29, {OY_DTYPE_UINT, 64, 1}},
    {"float8_e8m0fnu", 44, {14, 8, 1}},
    {"float4_e2m1fn_x2", 45, {17, 4, 2}},
});

struct TorchDeviceType {
  const char* name;
  int32_t number;
};

// Any other of opyard's device types appears as the last.
inline constexpr auto kTorchDeviceTypes = std::to_array<TorchDeviceType>(
    {{"cpu", 0}, {"cuda", 1}, {"meta", 9}, {"xpu", 12}, {"mps", 13}, {"privateuse1", 20}});

struct TorchDevice {
  int32_t type;
  int32_t index;  // -1 on cpu and meta, and for the current device
};

// These throw for what the other side has no number for.
int32_t to_torch(DType dtype);
DType dtype_from_torch(int32_t number);
TorchDevice to_torch(Device device);
Device from_torch(TorchDevice device);

}  // namespace opyard::torch_stable
