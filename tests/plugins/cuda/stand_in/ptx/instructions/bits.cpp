// Logic, shifts, and fields of bits.
#include <algorithm>
#include <limits>

#include "tests/plugins/cuda/stand_in/ptx/instructions/lanewise.hpp"

namespace opyard::ptx {
namespace {

template <class T>
constexpr uint32_t kBits = 8 * sizeof(T);

template <class T>
T lowest_bits(uint32_t count) {
  return count >= kBits<T> ? ~T{0} : (T{1} << count) - 1;
}

template <class T>
Action logic(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "not") return lanewise<T>(statement, [](T a) { return ~a; });
  if (statement.operand(1).is_negated || statement.operand(2).is_negated) statement.refuse();
  if (name == "and") return lanewise<T, T>(statement, [](T a, T b) { return a & b; });
  if (name == "or") return lanewise<T, T>(statement, [](T a, T b) { return a | b; });
  if (name == "xor") return lanewise<T, T>(statement, [](T a, T b) { return a ^ b; });
  return lanewise<T, uint32_t>(statement,
                               [](T a, uint32_t by) { return by < kBits<T> ? a << by : 0; });
}

template <class T>
T shift_right(T value, uint32_t by) {
  if (by >= kBits<T> && std::is_unsigned_v<T>) return 0;
  return static_cast<T>(value >> std::min(by, kBits<T> - 1));
}

Action funnel_shift(Statement& statement) {
  const bool is_left = statement.take_any({"l", "r"}) == "l";
  const bool wraps = statement.take_any({"wrap", "clamp"}) == "wrap";
  return lanewise<uint32_t, uint32_t, uint32_t>(
      statement, [=](uint32_t low, uint32_t high, uint32_t by) {
        const uint64_t both = uint64_t{high} << 32U | low;
        by = wraps ? by % 32 : std::min(by, 32U);
        return static_cast<uint32_t>(both >> (is_left ? 32 - by : by));
      });
}

template <class T>
T extract(T value, uint32_t first, uint32_t count, bool is_signed) {
  first &= 0xFFU;
  count &= 0xFFU;
  if (count == 0) return 0;
  const T mask = lowest_bits<T>(std::min(count, kBits<T> - std::min(first, kBits<T>)));
  const bool is_negative = is_signed && (value >> std::min(first + count - 1, kBits<T> - 1) & 1U);
  return (shift_right(value, first) & mask) | (is_negative ? ~mask : 0);
}

template <class T>
T insert(T field, T into, uint32_t first, uint32_t count) {
  first &= 0xFFU;
  if (first >= kBits<T>) return into;
  const T mask = lowest_bits<T>(count & 0xFFU) << first;
  return (into & ~mask) | (field << first & mask);
}

template <class T>
T reversed(T value) {
  T result = 0;
  for (uint32_t bit = 0; bit < kBits<T>; ++bit) result = result << 1U | (value >> bit & 1U);
  return result;
}

// The place of the highest bit that is not a sign.
template <class T>
Action find_bit(Statement& statement, bool is_signed) {
  const bool from_top = statement.take("shiftamt");
  return lanewise<T>(statement, [=](T a) -> uint32_t {
    if (is_signed && a >> (kBits<T> - 1) != 0) a = ~a;
    if (a == 0) return ~0U;
    return from_top ? std::countl_zero(a) : kBits<T> - 1 - std::countl_zero(a);
  });
}

template <class T>
Action field(Statement& statement, bool is_signed) {
  const std::string_view name = statement.name();
  if (name == "popc") return lanewise<T>(statement, [](T a) { return std::popcount(a); });
  if (name == "clz") return lanewise<T>(statement, [](T a) { return std::countl_zero(a); });
  if (name == "brev") return lanewise<T>(statement, reversed<T>);
  if (name == "bfind") return find_bit<T>(statement, is_signed);
  if (name == "bfi") return lanewise<T, T, uint32_t, uint32_t>(statement, insert<T>);
  return lanewise<T, uint32_t, uint32_t>(statement, [=](T a, uint32_t first, uint32_t count) {
    return extract(a, first, count, is_signed);
  });
}

// Each digit of `choice` picks a byte, or with its top bit set, that byte's sign.
uint32_t permute(uint32_t low, uint32_t high, uint32_t choice) {
  const uint64_t both = uint64_t{high} << 32U | low;
  uint32_t result = 0;
  for (uint32_t place = 0; place < 4; ++place, choice >>= 4U) {
    uint32_t byte = both >> 8 * (choice & 7U) & 0xFFU;
    if ((choice & 8U) != 0) byte = byte >= 0x80 ? 0xFF : 0;
    result |= byte << 8 * place;
  }
  return result;
}

uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t truth_table) {
  uint32_t result = 0;
  for (uint32_t row = 0; row < 8; ++row) {
    if ((truth_table >> row & 1U) == 0) continue;
    result |= ((row & 4U) != 0 ? a : ~a) & ((row & 2U) != 0 ? b : ~b) & ((row & 1U) != 0 ? c : ~c);
  }
  return result;
}

Action make_mask(Statement& statement) {
  const bool wraps = statement.take_any({"wrap", "clamp"}) == "wrap";
  return lanewise<uint32_t, uint32_t>(statement, [=](uint32_t first, uint32_t count) {
    if (wraps) return lowest_bits<uint32_t>(count % 32) << first % 32;
    return first < 32 ? lowest_bits<uint32_t>(count) << first : 0;
  });
}

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

Action decode_bits(Statement& statement) {
  const std::string_view name = statement.name();
  if (is_among(name, {"and", "or", "xor", "not", "shl"})) {
    return with_word(statement.take_type(), [&]<class T>(T) { return logic<T>(statement); });
  }
  if (name == "shr") {
    return with_integer(statement.take_type(), [&]<class T>(T) {
      return lanewise<T, uint32_t>(statement, [](T a, uint32_t by) { return shift_right(a, by); });
    });
  }
  if (is_among(name, {"popc", "clz", "brev", "bfind", "bfi", "bfe"})) {
    const Type type = statement.take_type();
    return with_word(type, [&]<class T>(T) { return field<T>(statement, type.is_signed()); });
  }
  if (!is_among(name, {"shf", "prmt", "lop3", "bmsk"}) || !statement.take("b32")) return {};
  if (name == "shf") return funnel_shift(statement);
  if (name == "bmsk") return make_mask(statement);
  if (name == "prmt") return lanewise<uint32_t, uint32_t, uint32_t>(statement, permute);
  return lanewise<uint32_t, uint32_t, uint32_t, uint32_t>(statement, look_up);
}

}  // namespace opyard::ptx
