// setp, set and testp.
#include "tests/plugins/cuda/stand_in/ptx/instructions/rounding.hpp"

namespace opyard::ptx {
namespace {

// A comparison is the set of relations for which it holds.
enum Relation : uint32_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

uint32_t take_relations(Statement& statement) {
  static constexpr std::pair<std::string_view, uint32_t> kComparisons[] = {
      {"eq", kEqual},
      {"ne", kLess | kGreater},
      {"lt", kLess},
      {"le", kLess | kEqual},
      {"gt", kGreater},
      {"ge", kGreater | kEqual},
      {"lo", kLess},
      {"ls", kLess | kEqual},
      {"hi", kGreater},
      {"hs", kGreater | kEqual},
      {"equ", kUnordered | kEqual},
      {"neu", kUnordered | kLess | kGreater},
      {"ltu", kUnordered | kLess},
      {"leu", kUnordered | kLess | kEqual},
      {"gtu", kUnordered | kGreater},
      {"geu", kUnordered | kGreater | kEqual},
      {"num", kLess | kEqual | kGreater},
      {"nan", kUnordered}};
  for (const auto& [name, relations] : kComparisons) {
    if (statement.take(name)) return relations;
  }
  statement.refuse();
}

// Gives 1 or 0 for each lane. `shift` chooses a half of a pair.
using Test = std::function<Row<uint32_t>(const Warp&, unsigned shift)>;

template <class T, class Value>
Test comparing(const Statement& statement, uint32_t relations, Value value) {
  const Operand left = operand_for<T>(statement, 1);
  const Operand right = operand_for<T>(statement, 2);
  return [=](const Warp& warp, unsigned shift) {
    const auto& lefts = warp.source<Word<T>>(left);
    const auto& rights = warp.source<Word<T>>(right);
    Row<uint32_t> holds;
    assign(holds, kAllLanes, [&](int lane) {
      const auto a = value(from_word<T>(lefts[lane]), shift);
      const auto b = value(from_word<T>(rights[lane]), shift);
      const uint32_t order =
          (a < b ? kLess : 0U) | (a == b ? kEqual : 0U) | (a > b ? kGreater : 0U);
      return ((order == 0 ? kUnordered : order) & relations) != 0 ? 1U : 0U;
    });
    return holds;
  };
}

Test take_test(Statement& statement, Type type) {
  const uint32_t relations = take_relations(statement);
  const auto as_it_is = [&]<class T>(T) {
    return comparing<T>(statement, relations, [](T a, unsigned /*shift*/) { return a; });
  };
  if (!type.is_float()) return with_integer(type, as_it_is);
  if (type.bits == 64) return as_it_is(double{});
  const float limit = take_flush_limit(statement, type);
  if (type.bits == 32) {
    return comparing<float>(statement, relations,
                            [=](float a, unsigned /*shift*/) { return flushed(a, limit); });
  }
  return comparing<uint32_t>(statement, relations, [=](uint32_t word, unsigned shift) {
    return flushed(widen(word >> shift, type), limit);
  });
}

// Joins a result with the optional last operand, as in `setp.lt.and.s32 %p1, %r1, %r2, %p3`.
class Joiner {
 public:
  explicit Joiner(Statement& statement) : operation_(statement.take_any({"and", "or", "xor"})) {
    if (!operation_.empty()) other_ = statement.operand(3);
  }

  void apply(const Warp& warp, Row<uint32_t>& row) const {
    if (operation_.empty()) return;
    const Lanes others = warp.where(other_);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const uint32_t other = (others & only(lane)) != 0 ? 1 : 0;
      row[lane] = operation_ == "and"  ? row[lane] & other
                  : operation_ == "or" ? row[lane] | other
                                       : row[lane] ^ other;
    }
  }

 private:
  std::string_view operation_;
  Operand other_;
};

// A second destination gets the opposite, or for a pair, the result of the high half.
Action set_predicate(Statement& statement) {
  const Type type = statement.take_type();
  return [type, test = take_test(statement, type), joiner = Joiner(statement),
          to = statement.argument(0).parts](Warp& warp, Lanes lanes) {
    const auto set = [&](Operand predicate, const Row<uint32_t>& row) {
      assign(warp.destination<uint32_t>(predicate), lanes, [&](int lane) { return row[lane]; });
    };
    Row<uint32_t> first = test(warp, 0);
    if (to.size() == 1) {
      joiner.apply(warp, first);
      return set(to[0], first);
    }
    Row<uint32_t> second = test(warp, 16);
    if (!type.is_pair) assign(second, kAllLanes, [&](int lane) { return first[lane] ^ 1U; });
    joiner.apply(warp, first);
    joiner.apply(warp, second);
    set(to[0], first);
    set(to[1], second);
  };
}

// True is 1.0 in a floating-point type, and all ones in an integer.
Action set_number(Statement& statement) {
  const Type result = statement.take_type();
  const Type type = statement.take_type();
  uint32_t truth = type.is_pair ? 0xFFFF : ~0U;
  if (result.is_float()) truth = result.bits == 16 ? shorten(1.0F, result) : to_word(1.0F);
  return [type, truth, test = take_test(statement, type), joiner = Joiner(statement),
          to = operand_for<uint32_t>(statement, 0)](Warp& warp, Lanes lanes) {
    Row<uint32_t> low = test(warp, 0);
    Row<uint32_t> high = test(warp, 16);
    joiner.apply(warp, low);
    joiner.apply(warp, high);
    assign(warp.destination<uint32_t>(to), lanes, [&](int lane) {
      return low[lane] * truth | (type.is_pair ? high[lane] * truth << 16U : 0);
    });
  };
}

Action test_property(Statement& statement) {
  const std::string_view property =
      statement.take_any({"finite", "infinite", "number", "notanumber"});
  const auto has_property = [=](auto a) {
    if (property.ends_with("finite"))
      return property == "finite" ? std::isfinite(a) : std::isinf(a);
    return std::isnan(a) == (property == "notanumber");
  };
  return statement.take_type().bits == 64 ? lanewise<double>(statement, has_property)
                                          : lanewise<float>(statement, has_property);
}

}  // namespace

Action decode_comparison(Statement& statement) {
  if (statement.name() == "setp") return set_predicate(statement);
  if (statement.name() == "set") return set_number(statement);
  if (statement.name() == "testp") return test_property(statement);
  return {};
}

}  // namespace opyard::ptx
