// Makes an instruction out of a function of one thread's values.
#pragma once

#include <utility>

#include "tests/plugins/cuda/stand_in/ptx/instructions/decoders.hpp"
#include "tests/plugins/cuda/stand_in/ptx/warp.hpp"

namespace opyard::ptx {

template <class T>
T from_word(Word<T> word) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(word);
  } else {
    return static_cast<T>(word);
  }
}

template <class T>
Word<T> to_word(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Word<T>>(value);
  } else {
    return static_cast<Word<T>>(value);
  }
}

// The low bits of `value` as the integer type has them, extended to 64 bits.
inline uint64_t extended(uint64_t value, Type type) {
  const uint64_t top = uint64_t{1} << (8 * type.bytes() - 1);
  const uint64_t sign = type.is_signed() ? top : 0;
  return ((value & (top | (top - 1))) ^ sign) - sign;
}

template <class T>
Operand operand_for(const Statement& statement, size_t index) {
  const Operand operand = statement.operand(index);
  const Operand::Kind wanted = sizeof(T) == 8 ? Operand::Wide : Operand::Narrow;
  if (operand.kind != wanted && (operand.kind != Operand::Constant || index == 0)) {
    statement.refuse();
  }
  return operand;
}

template <class... Sources, class Function, size_t... kIndex>
Action lanewise(const Statement& statement, Function function, std::index_sequence<kIndex...>) {
  using Result = std::invoke_result_t<Function, Sources...>;
  if (statement.size() != 1 + sizeof...(Sources)) statement.refuse();
  const Operand to = operand_for<Result>(statement, 0);
  const std::array from = {operand_for<Sources>(statement, 1 + kIndex)...};
  return [=](Warp& warp, Lanes lanes) {
    const Function own = function;  // a copy, which no write to a register can change
    const auto apply = [&](const Row<Word<Sources>>&... rows) {
      assign(warp.destination<Word<Result>>(to), lanes,
             [&](int lane) { return to_word(own(from_word<Sources>(rows[lane])...)); });
    };
    apply(warp.source<Word<Sources>>(from[kIndex])...);
  };
}

// The first operand becomes `function` of the others, which are read as `Sources`.
template <class... Sources, class Function>
Action lanewise(const Statement& statement, Function function) {
  return lanewise<Sources...>(statement, function, std::index_sequence_for<Sources...>());
}

// Calls `make(T{})` with uint32_t or uint64_t. That is enough where high bits cannot affect low.
template <class Make>
auto with_word(Type type, Make make) {
  return type.bits == 64 ? make(uint64_t{}) : make(uint32_t{});
}

// Calls `make(T{})` with the integer type of that width and sign.
template <class Make>
auto with_integer(Type type, Make make) {
  if (type.bits == 64) return type.is_signed() ? make(int64_t{}) : make(uint64_t{});
  if (type.bits == 32) return type.is_signed() ? make(int32_t{}) : make(uint32_t{});
  return type.is_signed() ? make(int16_t{}) : make(uint16_t{});
}

// The addresses that an argument such as `[%rd1+8]` gives.
inline Row<uint64_t> addresses(const Warp& warp, const Argument& argument) {
  Row<uint64_t> row = warp.read(argument.parts.front());
  for (uint64_t& address : row) address += argument.offset;
  return row;
}

}  // namespace opyard::ptx
