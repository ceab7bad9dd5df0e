// Decides what each symbol of a library is bound to.
#pragma once

#include <span>

#include "torch_stable/linking/private_copy.hpp"
#include "torch_stable/linking/substitutes.hpp"

namespace opyard::torch_stable {

// `dependencies` are the private copies that it needs, directly or not. Throws OY_PLUGIN_FAILED,
// with their names, if it imports from libtorch what the plugin does not have.
void bind_symbols(PrivateCopy& copy, std::span<const Mapping* const> dependencies,
                  std::span<const CudaLibrary* const> absent);

}  // namespace opyard::torch_stable
