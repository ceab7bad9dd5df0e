// Holds a delegate's part against the CPU, and finds the first node in it that is wrong.
#pragma once

#include <optional>

#include "cli/run/differences.hpp"
#include "program/run/interpreter.hpp"

namespace opyard::cli {

struct PartComparison {
  size_t compared = 0;  // nodes; none if the delegate fails, since its fallback is then compared
  std::optional<Divergence> divergence;
};

// It leaves the call's arguments as they are.
PartComparison narrow_down(const Differences& differences, const core::graph::PartCall& call);

}  // namespace opyard::cli
