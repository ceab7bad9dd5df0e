#include "python/src/patterns.hpp"

#include <nanobind/stl/string.h>
#include <opyard/pattern.h>

#include "python/src/values.hpp"

namespace opyard::python {

nb::object trace_call(PyObject* op, const Given& given) {
  const nb::object record = helper("opyard._tracing", "recorder_for")(nb::handle(op));
  if (record.is_none()) return {};
  return checked(
      PyObject_Vectorcall(record.ptr(), given.values, given.positional_count, given.keyword_names));
}

nb::object equivalent(Session& session, const std::string& path) {
  const oy_operator* op = nullptr;
  check(host->operator_find(session.runtime(), path.c_str(), &op));
  const Values text(1);
  check(host->patterns->equivalent(op, text.data()));
  return to_python(text[0], nullptr, &session);
}

void bind_patterns(nb::module_& module) {
  module.def("count_traces", [](int change) { open_traces += change; });
  module.def("require_in_dialect",
             [](Session& session, oy_dialect dialect, const std::string& path) {
               const oy_operator* op = nullptr;
               check(host->patterns->dialect_find(session.runtime(), dialect, path.c_str(), &op));
             });
}

}  // namespace opyard::python
