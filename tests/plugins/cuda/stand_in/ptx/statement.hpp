// One instruction as it is written, with its names looked up.
#pragma once

#include <initializer_list>

#include "tests/plugins/cuda/stand_in/ptx/program.hpp"

namespace opyard::ptx {

struct Type {
  enum Kind : uint8_t { Bits, Unsigned, Signed, Float, BrainFloat };

  static std::optional<Type> named(std::string_view name);  // such as "f16x2" or "pred"

  bool is_float() const { return kind == Float || kind == BrainFloat; }
  bool is_signed() const { return kind == Signed; }
  unsigned bytes() const { return (is_pair ? 2 : 1) * bits / 8; }

  Kind kind = Bits;
  unsigned bits = 0;  // of each number in a pair
  bool is_pair = false;
};

struct Argument {
  std::vector<Operand> parts;  // several for `{%r1, %r2}` or `%r1|%p1`
  uint64_t offset = 0;         // as in `[%rd1+8]`
  bool is_call_parameter = false;
};

// A decoder takes the modifiers that it understands. One that is left over makes the instruction
// unknown, so that none is ever ignored by mistake.
class Statement {
 public:
  Statement(std::string_view opcode, std::vector<Argument> arguments);

  std::string_view name() const { return name_; }

  bool take(std::string_view modifier);
  std::string_view take_any(std::initializer_list<std::string_view> modifiers);  // or empty
  void drop_all(std::initializer_list<std::string_view> prefixes);
  Type take_type();
  Space take_space();
  bool has_float_type() const;
  bool is_understood() const { return modifiers_.empty(); }

  size_t size() const { return arguments_.size(); }
  const Argument& argument(size_t index) const;
  Operand operand(size_t index) const { return argument(index).parts.front(); }

  [[noreturn]] void refuse() const;

  Instruction instruction;  // decoders that need more than an action set its flow

 private:
  std::string_view opcode_;
  std::string_view name_;
  std::vector<std::string_view> modifiers_;
  std::vector<Argument> arguments_;
};

}  // namespace opyard::ptx
