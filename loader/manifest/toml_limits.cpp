#include "loader/manifest/toml_limits.hpp"

#include <algorithm>

#include "core/support/fail.hpp"

namespace opyard::loader {
namespace {

constexpr size_t kMaxKeyParts = 32;
constexpr size_t kMaxBrackets = 32;
constexpr size_t kMaxValues = 10'000'000;

// Where the string that opens at `start` has its last quotation mark.
size_t end_of_string(std::string_view text, size_t start) {
  const char quote = text[start];
  const bool is_multiline = text.substr(start, 3) == std::string(3, quote);
  for (size_t i = start + (is_multiline ? 3 : 1); i < text.size(); ++i) {
    if (text[i] == '\\' && quote == '"') {
      ++i;
    } else if (text[i] == quote) {
      if (!is_multiline) return i;
      const size_t after = std::min(text.find_first_not_of(quote, i), text.size());
      if (after - i >= 3) return after - 1;
    }
  }
  return text.size();
}

}  // namespace

void check_toml_limits(std::string_view text, std::string_view name) {
  size_t key_parts = 1;
  size_t brackets = 0;
  size_t values = 0;  // each follows a sign that is counted below
  for (size_t i = 0; i < text.size(); ++i) {
    const auto require = [&](size_t count, size_t limit, std::string_view what) {
      if (count <= limit) return;
      core::fail(OY_BAD_MANIFEST, "{}:{}: there are more than {} {}.", name,
                 1 + std::ranges::count(text.substr(0, i), '\n'), limit, what);
    };
    switch (text[i]) {
      case '"':
      case '\'':
        i = end_of_string(text, i);
        continue;
      case '#':
        i = std::min(text.find('\n', i), text.size());
        [[fallthrough]];
      case '\n':
        key_parts = 1;
        continue;
      case ']':
      case '}':
        brackets -= brackets > 0 ? 1 : 0;
        continue;
      case '.':
        require(++key_parts, kMaxKeyParts, "parts in this dotted key. Flatten it");
        break;
      case '[':
      case '{':
        require(++brackets, kMaxBrackets, "brackets open here. Close or flatten them");
        [[fallthrough]];
      case ',':
      case '=':
        key_parts = 1;
        break;
      default:
        continue;
    }
    require(++values, kMaxValues, "values up to here. Check that it is the right file");
  }
}

}  // namespace opyard::loader
