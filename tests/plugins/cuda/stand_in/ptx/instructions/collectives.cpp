// Instructions by which the lanes of a warp exchange values.
#include <algorithm>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"
#include "tests/plugins/cuda/stand_in/ptx/instructions/lanewise.hpp"

namespace opyard::ptx {
namespace {

// A lane's value, and the optional predicate of `%r1|%p1`.
struct Answer {
  uint32_t value;
  bool holds = false;
};

// `answer(warp, lane, team)` may read any lane of the team, which is the lanes that the last
// operand names and that have not exited.
template <class Function>
Action collective(Statement& statement, Function answer) {
  statement.take("sync");
  const Operand members = statement.operand(statement.size() - 1);
  statement.instruction.flow = Flow::Collective;
  statement.instruction.subject = members;
  return [=, to = statement.argument(0).parts](Warp& warp, Lanes lanes) {
    Row<Answer> answers;
    for_each_lane(lanes, [&](int lane) {
      const Lanes team = warp.source<uint32_t>(members)[lane] & lanes;
      if ((team & only(lane)) == 0) {
        fail(FaultKind::Divergence, warp.thread(lane), "its own lane is not in the mask");
      }
      answers[lane] = answer(warp, lane, team);
    });
    assign(warp.destination<uint32_t>(to[0]), lanes, [&](int lane) { return answers[lane].value; });
    if (to.size() == 1) return;
    assign(warp.destination<uint32_t>(to[1]), lanes, [&](int lane) { return answers[lane].holds; });
  };
}

Action shuffle(Statement& statement) {
  statement.take("b32");
  const std::string_view mode = statement.take_any({"up", "down", "bfly", "idx"});
  if (mode.empty()) statement.refuse();
  const std::array from = {statement.operand(1), statement.operand(2), statement.operand(3)};
  return collective(statement, [from, kind = mode[0]](const Warp& warp, int lane, Lanes team) {
    const auto operand = static_cast<int>(warp.source<uint32_t>(from[1])[lane] % kWarpSize);
    const uint32_t bounds = warp.source<uint32_t>(from[2])[lane];
    const auto segment = static_cast<int>((bounds >> 8U) % kWarpSize);
    const int limit = (lane & segment) | (static_cast<int>(bounds % kWarpSize) & ~segment);
    int other = kind == 'u'   ? lane - operand
                : kind == 'd' ? lane + operand
                : kind == 'b' ? lane ^ operand
                              : (lane & segment) | (operand & ~segment);
    const bool is_in_range = kind == 'u' ? other >= limit : other <= limit;
    if (!is_in_range) other = lane;
    // The value of a lane that takes no part is undefined, so it is poison.
    const bool takes_part = (team & only(other)) != 0;
    return Answer{takes_part ? warp.source<uint32_t>(from[0])[other] : ~0U, is_in_range};
  });
}

Action vote(Statement& statement) {
  statement.take_type();
  const std::string_view mode = statement.take_any({"all", "any", "uni", "ballot"});
  return collective(
      statement,
      [mode, vote = statement.operand(1)](const Warp& warp, int /*lane*/, Lanes team) -> Answer {
        const Lanes in_favour = warp.where(vote) & team;
        if (mode == "ballot") return {in_favour};
        if (mode == "any") return {in_favour != 0};
        return {in_favour == team || (mode == "uni" && in_favour == 0)};
      });
}

Action match(Statement& statement) {
  statement.take_type();
  const bool wants_all = statement.take_any({"all", "any"}) == "all";
  return collective(
      statement, [wants_all, from = statement.operand(1)](const Warp& warp, int lane, Lanes team) {
        const Row<uint64_t> values = warp.read(from);
        Lanes equal = 0;
        for_each_lane(team,
                      [&](int other) { equal |= values[other] == values[lane] ? only(other) : 0; });
        return Answer{!wants_all || equal == team ? equal : 0, equal == team};
      });
}

using Combine = int64_t (*)(int64_t, int64_t);

Combine take_combination(Statement& statement) {
  if (statement.take("add")) return [](int64_t a, int64_t b) { return a + b; };
  if (statement.take("min")) return [](int64_t a, int64_t b) { return std::min(a, b); };
  if (statement.take("max")) return [](int64_t a, int64_t b) { return std::max(a, b); };
  if (statement.take("and")) return [](int64_t a, int64_t b) { return a & b; };
  if (statement.take("or")) return [](int64_t a, int64_t b) { return a | b; };
  if (statement.take("xor")) return [](int64_t a, int64_t b) { return a ^ b; };
  statement.refuse();
}

Action reduce(Statement& statement) {
  const Type type = statement.take_type();
  if (type.is_float()) statement.refuse();
  return collective(
      statement, [type, combine = take_combination(statement), from = statement.operand(1)](
                     const Warp& warp, int lane, Lanes team) {
        const auto value = [&](int of) {
          return static_cast<int64_t>(extended(warp.source<uint32_t>(from)[of], type));
        };
        int64_t total = value(lane);
        for_each_lane(team & ~only(lane), [&](int other) { total = combine(total, value(other)); });
        return Answer{static_cast<uint32_t>(total)};
      });
}

}  // namespace

Action decode_collective(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "shfl") return shuffle(statement);
  if (name == "vote") return vote(statement);
  if (name == "match") return match(statement);
  if (name == "redux") return reduce(statement);
  if (name != "activemask" || !statement.take("b32")) return {};
  return [to = statement.operand(0)](Warp& warp, Lanes lanes) {
    assign(warp.destination<uint32_t>(to), lanes, [&](int /*lane*/) { return lanes; });
  };
}

}  // namespace opyard::ptx
