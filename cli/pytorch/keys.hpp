// What PyTorch's dispatch keys mean, as far as their names tell.
#pragma once

#include <string_view>

#include "cli/pytorch/observation.hpp"

namespace opyard::cli::pytorch {

inline constexpr std::string_view kImplicitKey = "CompositeImplicitAutograd";

// "CUDA" for CUDA, SparseCUDA and the like. Empty for Meta, and for a key that is not a backend's.
std::string_view device_of(std::string_view key);

// Whether a kernel at this key computes results from data, below autograd.
bool computes(std::string_view key);

// The kernel that runs at exactly this key, or null.
const Kernel* kernel_at(const Operator& op, std::string_view key);

// The one that serves a backend which has no kernel of its own, or null.
const Kernel* composite_of(const Operator& op);

// What gives the results' shapes for fake tensors, or null.
const Kernel* fake_kernel_of(const Operator& op);

}  // namespace opyard::cli::pytorch
