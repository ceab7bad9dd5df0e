#include "core/schema/scanner.hpp"

#include <algorithm>

#include "core/schema/hints.hpp"
#include "core/schema/spelling.hpp"
#include "core/support/fail.hpp"

namespace opyard::core {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr size_t kMaxBytes = size_t{1} << 20U;
constexpr size_t kExcerptReach = 100;  // characters shown on either side of the caret

size_t character_length(std::string_view text) {
  return std::max<size_t>(1, printable_length(text));
}

size_t count_characters(std::string_view text) {
  size_t count = 0;
  for (; !text.empty(); text.remove_prefix(character_length(text))) ++count;
  return count;
}

// The line and a caret under the character with this index. A very long line is cut.
std::string excerpt(std::string_view line, size_t index) {
  const size_t first = index > kExcerptReach ? index - kExcerptReach : 0;
  std::string shown = first > 0 ? "  ..." : "  ";
  const size_t indent = shown.size() + index - first;
  for (size_t i = 0; !line.empty() && i < index + kExcerptReach; ++i) {
    const size_t length = printable_length(line);
    if (i >= first) shown += length > 0 ? line.substr(0, length) : line[0] == '\t' ? " " : "?";
    line.remove_prefix(character_length(line));
  }
  return fmt::format("{}{}\n{}^", shown, line.empty() ? "" : "...", std::string(indent, ' '));
}

}  // namespace

Scanner::Scanner(std::string_view text) : text_(text) {
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
  if (text_.size() > kMaxBytes) {
    fail_at(0,
            fmt::format("this text has {} bytes, and the limit is {}.", text_.size(), kMaxBytes));
  }
  if (!starts_word(peek())) skip_space(true);
}

void Scanner::skip_space(bool line_breaks) {
  for (char c = peek();; c = peek()) {
    if (c == '#') {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (c == '\n' ? line_breaks : c == ' ' || (c >= '\t' && c <= '\r')) {
      ++position_;
    } else {
      return;
    }
  }
}

bool Scanner::only_space_left() const {
  Scanner ahead = *this;
  ahead.skip_space(true);
  return ahead.rest().empty();
}

void Scanner::fail_at(size_t position, std::string_view message) const {
  // Space at the end is no line of its own, and an error in it belongs right after the last token.
  const std::string_view text = text_.substr(0, text_.find_last_not_of(" \t\r\n") + 1);
  const std::string_view before = text.substr(0, position);
  const size_t line_start = before.rfind('\n') + 1;
  std::string_view line = text.substr(line_start, text.find('\n', line_start) - line_start);
  if (line.ends_with('\r')) line.remove_suffix(1);
  const size_t index = count_characters(line.substr(0, before.size() - line_start));
  std::string where = fmt::format("column {}", index + 1);
  if (text.find('\n') != std::string_view::npos) {
    where = fmt::format("line {}, {}", std::count(before.begin(), before.end(), '\n') + 1, where);
  }
  fail(OY_INVALID_ARGUMENT, "{}: {}\n{}", where, message, excerpt(line, index));
}

std::string Scanner::describe_token() const {
  if (at_end()) return "the end of the text";
  if (peek() == '\n') return "a line break";
  if (peek() == '"' || peek() == '\'') return "a quotation mark";
  const std::string_view text = rest();
  size_t length = 0;
  while (length < text.size() && (starts_word(text[length]) || is_digit(text[length]))) ++length;
  for (const std::string_view pair : {"->", "=>", "::"}) {
    if (text.starts_with(pair)) length = pair.size();
  }
  if (length == 0) length = printable_length(text);
  if (length == 0) return fmt::format("the byte {:#04x}", static_cast<unsigned char>(peek()));
  return fmt::format("\"{}\"", text.substr(0, length));
}

void Scanner::expected(std::string_view what, std::string_view hint) const {
  const std::string_view stray = at_end() ? "" : stray_character_hint(rest());
  if (!stray.empty()) hint = stray;
  fail_at(position_, fmt::format("expected {}, found {}.{}{}", what, describe_token(),
                                 hint.empty() ? "" : " ", hint));
}

}  // namespace opyard::core
