// The checks that take more than one call: of ordering, of lifetimes and of threads.
#pragma once

#include "cli/conform/plan.hpp"

namespace opyard::cli::conform {

// A sample that a kernel has passed by itself.
struct Piece {
  const Subject* subject;
  Sample sample;
  int64_t elements;
  bool has_host_tensors;
};

struct Repertoire {
  RuntimeRef bundled;
  uint64_t seed;
  bool is_quick;
  std::vector<Piece> pieces{};   // of one kernel
  std::optional<Piece> large{};  // a driver may give copies of its size to another engine
};

std::vector<Exercise> exercises_for_kernel(Repertoire repertoire);

// These call no kernel. They are grouped by the name of their row in the report.
std::map<std::string, std::vector<Exercise>> exercises_for_driver(const RuntimeRef& runtime,
                                                                  Device device);

}  // namespace opyard::cli::conform
