// Chooses the overload that the command line's arguments fit, and binds them to it.
#pragma once

#include <string>
#include <vector>

#include "core/registry/runtime.hpp"
#include "core/tensor/value.hpp"

namespace opyard::cli {

struct BoundCall {
  const core::OperatorEntry* op;
  std::vector<core::Value> arguments;  // all of them, in the order of the schema
};

// The one overload that is named, or else all: the default one, and then the others by name.
std::vector<const core::OperatorEntry*> overloads_of(const core::Runtime& runtime,
                                                     const std::string& name);

// Takes the first of overloads_of() that the words fit.
BoundCall bind_call(const core::Runtime& runtime, const std::string& name,
                    const std::vector<std::string>& words);

}  // namespace opyard::cli
