// Where something stands in one of the generator's inputs.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>

#include "core/support/fail.hpp"

namespace opyard::cli::gen {

struct Place {
  std::string file;
  uint32_t line = 0;  // from 1, as is the column; 0 where there is none
  uint32_t column = 0;
};

inline std::string to_string(const Place& place) {
  if (place.line == 0) return place.file;
  return fmt::format("{}:{}:{}", place.file, place.line, place.column);
}

// Says that an input is invalid there.
template <class... Args>
[[noreturn]] void refuse(const Place& place, fmt::format_string<Args...> format, Args&&... args) {
  core::fail(OY_IO_ERROR, "{}: {}", to_string(place),
             fmt::vformat(format, fmt::make_format_args(args...)));
}

}  // namespace opyard::cli::gen
