#include "tests/plugins/cuda/stand_in/ptx/tokens.hpp"

#include <algorithm>
#include <charconv>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"

namespace opyard::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '.' ||
         c == '$' || c == '%';
}

size_t word_length(std::string_view text) {
  size_t length = 0;
  while (length < text.size()) {
    if (is_in_word(text[length])) {
      ++length;
    } else if (text.substr(length, 2) == "::") {
      length += 2;
    } else {
      break;
    }
  }
  return length;
}

}  // namespace

void Tokens::skip_blanks() {
  while (!rest_.empty()) {
    if (rest_[0] <= ' ') {
      rest_.remove_prefix(1);
    } else if (rest_.starts_with("//")) {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    } else {
      break;
    }
  }
}

std::string_view Tokens::next() {
  const std::string_view taken = token_;
  skip_blanks();
  token_ = rest_.substr(0, std::max<size_t>(word_length(rest_), 1));
  rest_.remove_prefix(token_.size());
  return taken;
}

bool Tokens::take(std::string_view token) {
  if (token_ != token) return false;
  next();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!take(token)) unsupported(fmt::format("`{}` in the place of `{}`", token_, token));
}

void Tokens::skip_past(std::string_view token) {
  while (!token_.empty() && token_ != token) next();
  expect(token);
}

bool Tokens::is_at_number() const {
  return token_ == "-" || (!token_.empty() && is_digit(token_[0]));
}

uint64_t Tokens::number() {
  if (take("-")) return 0 - number();
  const std::string_view word = next();
  std::string_view digits = word.ends_with('U') ? word.substr(0, word.size() - 1) : word;
  const bool is_hex = digits.size() > 2 && digits[0] == '0' &&
                      std::string_view("xXfFdD").find(digits[1]) != std::string_view::npos;
  if (is_hex) digits.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, is_hex ? 16 : 10);
  if (error != std::errc{} || end != digits.end()) unsupported(fmt::format("the number {}", word));
  return value;
}

}  // namespace opyard::ptx
