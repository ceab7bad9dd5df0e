// printable() and its kin, from text.hpp.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "core/support/text.hpp"

namespace opyard::core {
namespace {

// The joiners U+200C and U+200D are not among them, since several scripts are spelt with those.
constexpr std::array<std::pair<uint32_t, uint32_t>, 10> kHidden = {{
    {0x0000, 0x001F},  // the C0 controls
    {0x007F, 0x009F},  // delete, and the C1 controls
    {0x061C, 0x061C},  // the Arabic letter mark
    {0x200B, 0x200B},  // the space without width
    {0x200E, 0x200F},  // direction marks
    {0x2028, 0x202E},  // line and paragraph separators, embeddings and overrides
    {0x2060, 0x206F},  // invisible operators, and isolates
    {0xFEFF, 0xFEFF},  // the byte order mark
    {0xFFF9, 0xFFFB},  // annotations
    {0xFFFE, 0xFFFF},  // not characters, and forbidden in XML
}};

bool is_hidden(uint32_t code) {
  return std::ranges::any_of(
      kHidden, [code](const auto& range) { return range.first <= code && code <= range.second; });
}

struct Character {
  uint32_t code;
  size_t length;
};

// Nothing unless the text starts with well-formed UTF-8.
std::optional<Character> first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return Character{lead, 1};
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC0 || lead > 0xF4 || text.size() < length) return std::nullopt;
  uint32_t code = lead & (0x7FU >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0U) != 0x80) return std::nullopt;
    code = code << 6U | (byte & 0x3FU);
  }
  constexpr std::array<uint32_t, 3> kLowest = {0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kLowest.at(length - 2) || code > 0x10FFFF || is_surrogate) return std::nullopt;
  return Character{code, length};
}

std::string short_escape(uint32_t code) {
  return code <= 0xFF ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
}

std::string json_escape(uint32_t code) { return fmt::format("\\u{:04x}", code); }

std::string escape_hidden(std::string_view text, std::string_view kept,
                          std::string (*escape)(uint32_t)) {
  const auto is_plain = [kept](char c) {
    return (c >= ' ' && c <= '~') || kept.find(c) != std::string_view::npos;
  };
  std::string result;
  result.reserve(text.size());
  while (true) {
    const size_t plain = std::ranges::find_if_not(text, is_plain) - text.begin();
    result += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) return result;
    const std::optional<Character> next = first_character(text);
    if (!next) {
      result += escape(static_cast<unsigned char>(text.front()));
    } else if (is_hidden(next->code)) {
      result += escape(next->code);
    } else {
      result += text.substr(0, next->length);
    }
    text.remove_prefix(next ? next->length : 1);
  }
}

}  // namespace

std::string printable(std::string_view text) { return escape_hidden(text, "\n\t", short_escape); }

std::string printable_line(std::string_view text) { return escape_hidden(text, "", short_escape); }

std::string printable_json(std::string_view json) { return escape_hidden(json, "\n", json_escape); }

}  // namespace opyard::core
