// The spellings that the parser and the printer share.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "core/schema/schema.hpp"

namespace opyard::core {

struct TypeName {
  std::string_view name;
  TypeKind kind;
};

// The first name of a kind is the canonical one.
inline constexpr auto kTypeNames = std::to_array<TypeName>({
    {"Tensor", TypeKind::Tensor},
    {"int", TypeKind::Int},
    {"SymInt", TypeKind::SymInt},
    {"float", TypeKind::Float},
    {"bool", TypeKind::Bool},
    {"Scalar", TypeKind::Scalar},
    {"str", TypeKind::String},
    {"ScalarType", TypeKind::ScalarType},
    {"Layout", TypeKind::Layout},
    {"Device", TypeKind::Device},
    {"MemoryFormat", TypeKind::MemoryFormat},
    {"Generator", TypeKind::Generator},
    {"complex", TypeKind::Complex},
    {"SymBool", TypeKind::SymBool},
    {"QScheme", TypeKind::QScheme},
    {"Storage", TypeKind::Storage},
    {"Stream", TypeKind::Stream},
    {"NoneType", TypeKind::None},
    {"None", TypeKind::None},
    {"DeviceIndex", TypeKind::Int},
    {"ConstQuantizerPtr", TypeKind::Int},
});

// In a string, a backslash and kEscapeLetters[i] stand for kEscapedCharacters[i].
inline constexpr std::string_view kEscapeLetters = "\\'\"abfnrtv";
inline constexpr std::string_view kEscapedCharacters = "\\'\"\a\b\f\n\r\t\v";

// The bytes in the printable character that `text` starts with; 0 for a control character or for
// broken UTF-8.
inline size_t printable_length(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || text.size() < length) return 0;
  unsigned code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte(i) & 0x3fU);
  }
  const unsigned least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least && code <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace opyard::core
