// The instructions, by family. A decoder gives an empty action for a name that is not its own.
#pragma once

#include "tests/plugins/cuda/stand_in/ptx/statement.hpp"

namespace opyard::ptx {

Action decode_bits(Statement& statement);
Action decode_collective(Statement& statement);
Action decode_comparison(Statement& statement);
Action decode_conversion(Statement& statement);
Action decode_float(Statement& statement);
Action decode_integer(Statement& statement);
Action decode_memory(Statement& statement);
Action decode_move(Statement& statement);
Action decode_synchronization(Statement& statement);
Action decode_tensor_core(Statement& statement);

// Tries them all, and throws if none understands the whole statement.
Instruction decode(Statement statement);

Action trap(std::string message);

}  // namespace opyard::ptx
