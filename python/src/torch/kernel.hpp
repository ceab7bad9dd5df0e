// The function that PyTorch's dispatcher calls for an operator that opyard has too.
#pragma once

#include "python/src/interpreter.hpp"

namespace opyard::python::torch {

void bind_kernel(nb::module_& module);

}  // namespace opyard::python::torch
