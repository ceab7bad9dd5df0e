// Integer arithmetic, which wraps.
#include <algorithm>

#include "tests/plugins/cuda/stand_in/ptx/instructions/lanewise.hpp"

namespace opyard::ptx {
namespace {

__extension__ using Int128 = __int128;
__extension__ using UInt128 = unsigned __int128;

// All bits of the product, in an unsigned type of at least twice the width.
template <class T>
auto full_product(T a, T b) {
  if constexpr (sizeof(T) == 8) {
    return static_cast<UInt128>(a) * static_cast<UInt128>(b);
  } else {
    using Wider = std::conditional_t<sizeof(T) == 4, uint64_t, uint32_t>;
    return static_cast<Wider>(a) * static_cast<Wider>(b);
  }
}

template <class T>
Word<T> high_product(T a, T b) {
  return static_cast<Word<T>>(full_product(a, b) >> (8 * sizeof(T)));
}

// mul, or mad if there is an addend.
template <class T, class Product>
Action multiply_add(Statement& statement, Product product) {
  using Result = decltype(product(T{}, T{}));
  if (statement.name() == "mul") return lanewise<T, T>(statement, product);
  return lanewise<T, T, Result>(statement, [=](T a, T b, Result c) { return product(a, b) + c; });
}

Action multiply(Statement& statement, Type type) {
  if (statement.take("lo")) {
    return with_word(type, [&]<class T>(T) {
      return multiply_add<T>(statement, [](T a, T b) { return a * b; });
    });
  }
  return with_integer(type, [&]<class T>(T) -> Action {
    if constexpr (sizeof(T) < 8) {
      if (statement.take("wide")) {
        return multiply_add<T>(statement, [](T a, T b) { return full_product(a, b); });
      }
    }
    if (!statement.take("hi")) statement.refuse();
    return multiply_add<T>(statement, [](T a, T b) { return high_product(a, b); });
  });
}

// add, sub and mad, when they read or set the carry. For sub that is a borrow.
Action with_carry(Statement& statement, Type type, bool sets_carry) {
  const bool reads_carry = statement.name().ends_with('c');
  const bool subtracts = statement.name().starts_with("sub");
  const std::string_view half = statement.take_any({"lo", "hi"});
  const unsigned product_shift = half == "hi" ? type.bits : 0;
  const bool multiplies = !half.empty();
  const std::array operands = {statement.operand(0), statement.operand(1), statement.operand(2),
                               statement.operand(statement.size() - 1)};
  const auto low_bits = [=](UInt128 value) { return value & ((UInt128{1} << type.bits) - 1); };
  const auto widened = [=](uint64_t value) {
    const uint64_t whole = extended(value, type);
    return static_cast<UInt128>(type.is_signed() ? static_cast<int64_t>(whole) : Int128{whole});
  };
  return [=](Warp& warp, Lanes lanes) {
    Row<uint64_t> result = warp.read(operands[1]);
    const Row<uint64_t> factor = warp.read(operands[2]);
    const Row<uint64_t> last = warp.read(operands[3]);
    Row<uint32_t>& carry = warp.destination<uint32_t>(kCarry);
    for_each_lane(lanes, [&](int lane) {
      UInt128 first = result[lane];
      if (multiplies) first = widened(result[lane]) * widened(factor[lane]) >> product_shift;
      const UInt128 second = low_bits(last[lane]) + (reads_carry ? carry[lane] : 0);
      const UInt128 total = subtracts ? low_bits(first) - second : low_bits(first) + second;
      result[lane] = static_cast<uint64_t>(total);
      if (sets_carry) carry[lane] = static_cast<uint32_t>(total >> type.bits) & 1U;
    });
    warp.write(operands[0], lanes, result);
  };
}

// A GPU does not trap on these. It leaves the result of a division by zero open.
template <class T>
Action divide(Statement& statement) {
  const bool wants_remainder = statement.name() == "rem";
  return lanewise<T, T>(statement, [=](T a, T b) {
    if (b == 0) return static_cast<T>(-1);
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) {
      return static_cast<T>(wants_remainder ? 0 : 0 - to_word(a));
    }
    return static_cast<T>(wants_remainder ? a % b : a / b);
  });
}

template <class T>
Action signless(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "add") return lanewise<T, T>(statement, [](T a, T b) { return a + b; });
  if (name == "sub") return lanewise<T, T>(statement, [](T a, T b) { return a - b; });
  if (name == "neg") return lanewise<T>(statement, [](T a) { return 0 - a; });
  return {};
}

template <class T>
Action by_sign(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "div" || name == "rem") return divide<T>(statement);
  if (name == "min") return lanewise<T, T>(statement, [](T a, T b) { return a < b ? a : b; });
  if (name == "max") return lanewise<T, T>(statement, [](T a, T b) { return a < b ? b : a; });
  if constexpr (std::is_signed_v<T>) {
    if (name == "abs") {
      return lanewise<T>(statement, [](T a) { return a < 0 ? 0 - to_word(a) : to_word(a); });
    }
  }
  return {};
}

}  // namespace

Action decode_integer(Statement& statement) {
  const std::string_view name = statement.name();
  const Type type = statement.take_type();
  const bool sets_carry = statement.take("cc");
  if (sets_carry || name == "addc" || name == "subc" || name == "madc") {
    return with_carry(statement, type, sets_carry);
  }
  if (name == "mul" || name == "mad") return multiply(statement, type);
  if (Action action = with_word(type, [&]<class T>(T) { return signless<T>(statement); })) {
    return action;
  }
  return with_integer(type, [&]<class T>(T) { return by_sign<T>(statement); });
}

}  // namespace opyard::ptx
