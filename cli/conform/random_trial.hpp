// What can be checked of results that are drawn at random.
#pragma once

#include "cli/conform/staged_call.hpp"

namespace opyard::cli::conform {

// False if the reference gives the same results twice, which can then be compared as usual.
// Otherwise the kernel must draw anew in each call too, and from the same distribution if the
// sample is marked @uninitialised. Throws a Fault.
bool check_if_random(const StagedCall& tested, const StagedCall& reference, const Inputs& inputs,
                     const RuntimeRef& bundled);

}  // namespace opyard::cli::conform
