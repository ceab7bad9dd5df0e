// Audits a program by running it without its hardware and without data.
//
// Lowering, composites, decompositions, staging and the fallback all run as they really would. Only
// the driver and the kernels that compute are stood in for, so what is counted is what a run does.
#pragma once

#include "program/run/workload.hpp"

namespace opyard::core::graph {

// Only for a runtime that no other thread uses, and whose device nobody will use afterwards. Where
// there is no driver to stand in for, or the program does not load, it is as survey_program().
Workload audit_program(Runtime& runtime, const Program& program, Device device);

}  // namespace opyard::core::graph
