#pragma once

#include <opyard/delegate.h>

#include <string>

#include "core/registry/delegate.hpp"

namespace opyard::core::graph {

// All that a blob depends on, as two digests.
struct BlobKey {
  std::string delegate;  // its name
  std::string part;      // of the graph and its constants
  std::string setting;   // of the plugin's file, its options, its identity(), and opyard's version
};

// Throws what identity() gives.
BlobKey key_for(const Delegate& delegate, const oy_graph& part);

}  // namespace opyard::core::graph
