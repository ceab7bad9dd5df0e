// mov, selp, and the conversions of addresses.
#include "tests/plugins/cuda/stand_in/ptx/instructions/lanewise.hpp"

namespace opyard::ptx {
namespace {

// As in `mov.b64 %rd1, {%r1, %r2}`.
Action pack(Operand to, const std::vector<Operand>& parts, unsigned bits) {
  return [=](Warp& warp, Lanes lanes) {
    Row<uint64_t> whole{};
    for (size_t i = 0; i < parts.size(); ++i) {
      const Row<uint64_t> part = warp.read(parts[i]);
      assign(whole, kAllLanes, [&](int lane) {
        return whole[lane] | (part[lane] & ((uint64_t{1} << bits) - 1)) << (i * bits);
      });
    }
    warp.write(to, lanes, whole);
  };
}

Action unpack(const std::vector<Operand>& parts, Operand from, unsigned bits) {
  return [=](Warp& warp, Lanes lanes) {
    Row<uint64_t> rest = warp.read(from);
    for (const Operand part : parts) {
      warp.write(part, lanes, rest);
      for (uint64_t& value : rest) value >>= bits;
    }
  };
}

Action move(Statement& statement) {
  const Type type = statement.take_type();
  const std::vector<Operand>& to = statement.argument(0).parts;
  const std::vector<Operand>& from = statement.argument(1).parts;
  if (from.size() > 1) return pack(to.front(), from, type.bits / from.size());
  if (to.size() > 1) return unpack(to, from.front(), type.bits / to.size());
  return with_word(type, [&]<class T>(T) { return lanewise<T>(statement, [](T a) { return a; }); });
}

Action select(Statement& statement) {
  const uint32_t chosen = statement.operand(3).is_negated ? 0 : 1;
  return with_word(statement.take_type(), [&]<class T>(T) {
    return lanewise<T, T, uint32_t>(statement, [=](T a, T b, uint32_t predicate) {
      return (predicate & 1U) == chosen ? a : b;
    });
  });
}

Action convert_address(Statement& statement) {
  const uint64_t window = window_of(statement.take_space());
  const uint64_t shift = statement.take("to") ? 0 - window : window;
  statement.take("u64");
  return lanewise<uint64_t>(statement, [=](uint64_t address) { return address + shift; });
}

}  // namespace

Action decode_move(Statement& statement) {
  if (statement.name() == "mov") return move(statement);
  if (statement.name() == "selp") return select(statement);
  if (statement.name() == "cvta") return convert_address(statement);
  return {};
}

}  // namespace opyard::ptx
