#include "python/src/plugins.hpp"

#include <opyard/runtime.hpp>
#include <utility>

#include "python/src/session.hpp"

namespace opyard::python {
namespace {

thread_local PluginFinder* finder_of_thread = nullptr;

// Without the GIL, since a Python kernel on another thread may be asking for a change too.
template <class Change>
void change_plugins(Session& session, const Change& change) {
  oy_runtime* runtime = session.runtime();
  const InUse in_use(session);
  const PluginFinder finder(helper("opyard._runtime", "_find_plugin"));
  const Errand errand;
  oy_error* outcome = nullptr;
  {
    const WithoutGil released;
    outcome = change(runtime);
  }
  session.forget_names();  // before any warning's handler can look one up
  errand.finish(outcome);
}

void load_plugin(Session& session, const char* name, nb::handle path, nb::handle settings) {
  change_plugins(session, [name, file = text_or_null(path),
                           keys = text_or_null(settings)](oy_runtime* runtime) {
    return oy_runtime_load_plugin(runtime, name, file, keys);
  });
}

template <oy_error* (*kChange)(oy_runtime*, const char*)>
void change_by_name(Session& session, const char* name) {
  change_plugins(session, [name](oy_runtime* runtime) { return kChange(runtime, name); });
}

void reload(Session& session, nb::handle path, nb::handle text) {
  change_plugins(session,
                 [file = text_or_null(path), content = text_or_null(text)](oy_runtime* runtime) {
                   return oy_runtime_reload(runtime, file, content);
                 });
}

size_t collect(Session& session) {
  oy_runtime* runtime = session.runtime();
  const InUse in_use(session);
  size_t still_open = 0;
  run_released([&]() -> oy_error* {
    still_open = oy_runtime_collect(runtime);
    return nullptr;
  });
  return still_open;
}

nb::list list_plugins(const Session& session) {
  nb::list plugins;
  for (const PluginInfo& each : detail::plugins_of(session.runtime())) {
    const nb::object path = checked(PyUnicode_DecodeFSDefault(each.path.c_str()));
    plugins.append(nb::make_tuple(to_str(each.name), path, to_str(each.version),
                                  to_str(each.status), to_str(each.reason)));
  }
  return plugins;
}

}  // namespace

PluginFinder::PluginFinder(nb::object function)
    : function_(std::move(function)), outer_(std::exchange(finder_of_thread, this)) {}

PluginFinder::~PluginFinder() { finder_of_thread = outer_; }

const char* PluginFinder::find(void* /*context*/, const char* name) {
  PluginFinder* finder = finder_of_thread;
  if (finder == nullptr || finder->function_.is_none()) return nullptr;
  const WithGil gil;
  if (!gil) return nullptr;
  try {
    const nb::object argument = to_str(name);
    PyObject* const arguments[] = {argument.ptr()};
    finder->answer_ = call_python(finder->function_, arguments, 1);
  } catch (nb::python_error& error) {
    error.discard_as_unraisable(finder->function_);
    return nullptr;
  }
  return text_or_null(finder->answer_);
}

const char* text_or_null(nb::handle bytes) {
  return bytes.is_none() ? nullptr : nb::cast<nb::bytes>(bytes).c_str();
}

void bind_plugins(nb::module_& module) {
  module.def("load_plugin", load_plugin, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("unload_plugin", change_by_name<oy_runtime_unload_plugin>);
  module.def("reload_plugin", change_by_name<oy_runtime_reload_plugin>);
  module.def("reload", reload, nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("collect", collect);
  module.def("list_plugins", list_plugins);
}

}  // namespace opyard::python
