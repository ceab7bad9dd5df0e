// Dialects, and the hook by which a Python function is traced to a pattern.
#pragma once

#include <string>

#include "python/src/call.hpp"

namespace opyard::python {

// On all threads together. The GIL guards it.
inline int open_traces = 0;

// Records the call of an object under `ops`. Gives null if this thread is tracing nothing.
nb::object trace_call(PyObject* op, const Given& given);

// The text of the operator's pattern, or None.
nb::object equivalent(Session& session, const std::string& path);

void bind_patterns(nb::module_& module);

}  // namespace opyard::python
