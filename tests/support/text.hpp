// Long inputs, for the tests of limits.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace opyard::test {

inline std::string repeat(std::string_view text, size_t count) {
  std::string all(count > 0 ? text : "");
  const size_t size = text.size() * count;
  while (all.size() < size) all.append(all, 0, size - all.size());
  return all;
}

// Each time with the next number in place of the "{}".
inline std::string numbered(fmt::format_string<size_t&> format, size_t count) {
  std::string all;
  for (size_t number = 0; number < count; ++number) all += fmt::format(format, number);
  return all;
}

}  // namespace opyard::test
