// Operators of PyTorch's that are about the process and not about tensors' values, and that the
// aten plugin therefore lacks. The stable headers and torchvision call them.
#pragma once

#include <string_view>

#include "torch_stable/calls/stack.hpp"

namespace opyard::torch_stable {

// Gives false, and leaves the stack alone, if the operator is none of them.
bool call_missing_operator(std::string_view name, Slot* stack);

}  // namespace opyard::torch_stable
