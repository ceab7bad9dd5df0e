#include "core/support/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace opyard::core {
namespace {

// Comparing two names takes the product of their lengths.
constexpr size_t kLongestMisspelt = 256;

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
char upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Edits between two names, where letter case is free and swapping neighbours counts as one.
// Anything above `limit` is reported as limit + 1.
size_t edit_distance(std::string_view a, std::string_view b, size_t limit) {
  if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) > limit) return limit + 1;
  while (!a.empty() && !b.empty() && lower(a.front()) == lower(b.front())) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  const size_t width = b.size() + 1;
  std::vector<size_t> rows(3 * width);
  const auto row = [&](size_t i) { return rows.data() + (i % 3 * width); };
  std::iota(row(0), row(0) + width, size_t{0});
  for (size_t i = 1; i <= a.size(); ++i) {
    size_t* current = row(i);
    const size_t* above = row(i - 1);
    current[0] = i;
    for (size_t j = 1; j < width; ++j) {
      const size_t change = lower(a[i - 1]) == lower(b[j - 1]) ? 0 : 1;
      current[j] = std::min({above[j] + 1, current[j - 1] + 1, above[j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        current[j] = std::min(current[j], row(i - 2)[j - 2] + 1);
      }
    }
    if (*std::min_element(current, current + width) > limit) return limit + 1;
  }
  return row(a.size())[b.size()];
}

}  // namespace

std::string to_lower(std::string_view text) {
  std::string result(text);
  std::transform(result.begin(), result.end(), result.begin(), lower);
  return result;
}

std::string to_upper(std::string_view text) {
  std::string result(text);
  std::transform(result.begin(), result.end(), result.begin(), upper);
  return result;
}

bool is_identifier(std::string_view text) {
  const auto allowed = [](char c) { return lower(c) != upper(c) || is_digit(c) || c == '_'; };
  return !text.empty() && !is_digit(text.front()) && std::all_of(text.begin(), text.end(), allowed);
}

std::string list_in_words(std::span<const std::string> items, std::string_view last) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += i + 1 < items.size() ? ", " : fmt::format(" {} ", last);
    text += items[i];
  }
  return text;
}

std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shell_quoted(std::string_view text) {
  const bool is_printable = printable_line(text) == text;
  std::string quoted = is_printable ? "'" : "$'";
  for (const char c : text) {
    if (is_printable) {
      quoted += c == '\'' ? "'\\''" : std::string(1, c);
    } else {
      quoted += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return quoted + '\'';
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view kSafe =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@";
  const bool is_safe = !text.empty() && text.find_first_not_of(kSafe) == std::string_view::npos;
  return is_safe ? std::string(text) : shell_quoted(text);
}

std::string indent_rest(std::string_view text, std::string_view prefix) {
  std::string result;
  for (const char c : text) {
    result += c;
    if (c == '\n') result += prefix;
  }
  return result;
}

NearestName::NearestName(std::string_view misspelt) : misspelt_(misspelt) {
  // A namespace is shared by all the candidates that matter, so it buys no extra edits.
  const size_t separator = misspelt.rfind("::");
  const size_t length = misspelt.size() - (separator == std::string_view::npos ? 0 : separator + 2);
  best_distance_ = std::clamp<size_t>((length + 2) / 3, 1, 4);
}

void NearestName::consider(std::string_view candidate) {
  if (misspelt_.size() > kLongestMisspelt) return;
  const size_t distance = edit_distance(misspelt_, candidate, best_distance_);
  const bool first_among_equals = best_.empty() || candidate < best_;
  if (distance < best_distance_ || (distance == best_distance_ && first_among_equals)) {
    best_ = candidate;
    best_distance_ = distance;
  }
}

std::string did_you_mean(std::string_view name) {
  return name.empty() ? "" : fmt::format(" Did you mean \"{}\"?", name);
}

}  // namespace opyard::core
