// The part of a .npy file that comes before the elements.
#pragma once

#include <cstdint>
#include <optional>
#include <opyard/cxx/types.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "loader/system/input_stream.hpp"

namespace opyard::loader {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  DType dtype = DType::Float32;
  bool swapped = false;  // its byte order is not this machine's
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// Leaves the file at the first element.
NpyHeader read_npy_header(InputStream& file);

// For elements in C order and this machine's byte order. Nothing if NumPy lacks the dtype.
std::optional<std::string> format_npy_header(DType dtype, IntList shape);

}  // namespace opyard::loader
