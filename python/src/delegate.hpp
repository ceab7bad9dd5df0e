// What opyard.Delegate is built on. The graph's classes are in opyard/_delegate.py.
#pragma once

#include <opyard/delegate.h>

#include "python/src/session.hpp"

namespace opyard::python {

// Fills in `self` and the functions, which call the methods of an opyard._delegate.Adapter.
void connect_delegate(oy_delegate& table, Session& session, nb::object adapter, bool saves);

void bind_delegate(nb::module_& module);

}  // namespace opyard::python
