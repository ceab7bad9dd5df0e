// A tensor's elements as bytes, and back, for opyard/_pickling.py.
#pragma once

#include "python/src/interpreter.hpp"

namespace opyard::python {

void bind_pickling(nb::module_& module);

}  // namespace opyard::python
