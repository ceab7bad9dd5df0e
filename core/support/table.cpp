#include "core/support/table.hpp"

#include <algorithm>

#include "core/support/text.hpp"

namespace opyard::core {
namespace {

// In characters: the bytes of UTF-8 that begin one.
size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string format_table(const std::vector<std::vector<std::string>>& rows,
                         std::string_view indent) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      widths[i] = std::max(widths[i], width_of(printable_line(row[i])));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      const std::string cell = printable_line(row[i]);
      line += cell + std::string(widths[i] - width_of(cell) + 2, ' ');
    }
    line += indent_rest(row.back(), std::string(width_of(line), ' '));
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

}  // namespace opyard::core
