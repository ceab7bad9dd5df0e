#include "tests/plugins/cuda/stand_in/ptx/instructions/decoders.hpp"

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"
#include "tests/plugins/cuda/stand_in/ptx/warp.hpp"

namespace opyard::ptx {

Action trap(std::string message) {
  return [message = std::move(message)](Warp& warp, Lanes lanes) {
    fail(FaultKind::Trap, warp.thread(first_of(lanes)), "{}", message);
  };
}

Instruction decode(Statement statement) {
  if (statement.name() == "trap") return {.action = trap("it traps")};
  for (const auto decoder :
       {decode_move, decode_memory, decode_comparison, decode_conversion, decode_bits,
        decode_collective, decode_synchronization, decode_tensor_core,
        statement.has_float_type() ? decode_float : decode_integer}) {
    statement.instruction.action = decoder(statement);
    if (statement.instruction.action) break;
  }
  if (!statement.instruction.action || !statement.is_understood()) statement.refuse();
  return std::move(statement.instruction);
}

}  // namespace opyard::ptx
