// Gives a delegate its share of a program.
#pragma once

#include "core/registry/delegate.hpp"
#include "program/passes/constants.hpp"
#include "program/passes/layouts.hpp"

namespace opyard::core::graph {

// Replaces the nodes that it takes by parts. The constants have been folded.
void partition(Catalog& catalog, Program& program, const Constants& constants,
               const LayoutMarks& layouts, std::shared_ptr<const Delegate> delegate);

// Comes after the last delegate. Drops the constants that only parts need, which have their own.
void drop_unused_constants(Program& program);

}  // namespace opyard::core::graph
