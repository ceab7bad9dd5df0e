// Runs a generated program through a delegate, and holds that against the bundled cpu plugin.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "core/registry/delegate.hpp"
#include "core/registry/runtime.hpp"

namespace opyard::cli::conform {

struct GraphTrial {
  core::Runtime& deployment;
  core::Runtime& bundled;
  const core::Delegate& delegate;
  Device device;
  std::set<std::string> taken;  // the operators of which it takes any sample

  // Several runs of one instance, then from saved blobs, then on two threads. Throws a Fault.
  void run(uint64_t seed) const;
};

}  // namespace opyard::cli::conform
