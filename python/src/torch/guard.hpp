// The `type_` method of the device guard that PyTorch lets Python code supply.
#pragma once

#include "python/src/interpreter.hpp"

namespace opyard::python::torch {

void bind_guard(nb::module_& module);

}  // namespace opyard::python::torch
