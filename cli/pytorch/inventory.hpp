// An observation in the forms that the lock and the HTML report take.
#pragma once

#include "cli/pytorch/observation.hpp"
#include "core/audit/inventory.hpp"

namespace opyard::cli::pytorch {

// The kernel that runs at each key that has one. Of PyTorch's own operators it has only the
// packages' kernels, since the others depend on how PyTorch was built.
core::Inventory list_registrations(const Observation& seen);

// What serves each operator on each backend.
core::Inventory map_coverage(const Observation& seen);

}  // namespace opyard::cli::pytorch
