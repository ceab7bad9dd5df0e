// Barriers and fences.
#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"
#include "tests/plugins/cuda/stand_in/ptx/instructions/lanewise.hpp"

namespace opyard::ptx {
namespace {

// Several teams of one warp may be here at once, and each is put in order only within itself.
Action warp_barrier(Statement& statement) {
  const Operand members = statement.operand(0);
  statement.instruction.flow = Flow::Collective;
  statement.instruction.subject = members;
  return [=](Warp& warp, Lanes lanes) {
    while (lanes != 0) {
      const int lane = first_of(lanes);
      const Lanes team = warp.source<uint32_t>(members)[lane];
      if ((team & only(lane)) == 0) {
        fail(FaultKind::Divergence, warp.thread(lane), "its own lane is not in the mask");
      }
      warp.spaces().timeline().synchronize_warp(warp.thread(0) / kWarpSize, team);
      lanes &= ~team;
    }
  };
}

// The action runs once the whole block has arrived.
Action block_barrier(Statement& statement) {
  statement.instruction.flow = Flow::Barrier;
  const bool reduces = statement.take("red");
  if (statement.size() != (reduces ? 3 : 1)) unsupported("barriers for a part of a block");
  if (!reduces) return [](Warp& /*warp*/, Lanes /*lanes*/) {};
  statement.take_type();
  statement.instruction.subject = statement.operand(2);
  return [mode = statement.take_any({"popc", "and", "or"}), to = statement.operand(0)](
             Warp& warp, Lanes lanes) {
    const auto [threads, in_favour] = warp.tally();
    const bool holds = mode == "and" ? in_favour == threads : in_favour != 0;
    const uint32_t result = mode == "popc" ? in_favour : static_cast<uint32_t>(holds);
    assign(warp.destination<uint32_t>(to), lanes, [&](int /*lane*/) { return result; });
  };
}

}  // namespace

Action decode_synchronization(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "bar" || name == "barrier") {
    statement.drop_all({"sync", "aligned", "cta"});
    return statement.take("warp") ? warp_barrier(statement) : block_barrier(statement);
  }
  if (name != "membar" && name != "fence") return {};
  statement.take_any({"sc", "acq_rel"});
  const bool reaches_other_blocks = statement.take_any({"cta", "gl", "gpu", "sys"}) != "cta";
  return [=](Warp& warp, Lanes /*lanes*/) {
    if (reaches_other_blocks) warp.spaces().timeline().pass_fence();
  };
}

}  // namespace opyard::ptx
