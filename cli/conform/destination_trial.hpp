// A kernel that asks for its caller's destination must give the same result there.
#pragma once

#include "cli/conform/staged_call.hpp"

namespace opyard::cli::conform {

// `passed` is a call of the kernel that gave the right result in a new tensor. Throws a Fault.
void check_destinations(const StagedCall& passed, const Inputs& inputs, const RuntimeRef& bundled);

}  // namespace opyard::cli::conform
