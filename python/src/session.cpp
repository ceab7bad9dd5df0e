#include "python/src/session.hpp"

#include <nanobind/stl/string.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <set>
#include <span>
#include <utility>

#include "python/src/kernel.hpp"
#include "python/src/plugins.hpp"
#include "python/src/values.hpp"

namespace opyard::python {
namespace {

// Never destroyed, as sessions may outlive the static objects.
auto& open_sessions = *new std::set<Session*>;
const pid_t first_process = getpid();

nb::object open_session(nb::handle path, nb::handle text, nb::object find) {
  const PluginFinder finder(std::move(find));
  const oy_runtime_options options{.struct_size = sizeof options,
                                   .manifest_path = text_or_null(path),
                                   .manifest_text = text_or_null(text),
                                   .log = queue_message,
                                   .find_plugin = PluginFinder::find};
  std::unique_ptr<oy_runtime, void (*)(oy_runtime*)> runtime(nullptr, oy_runtime_free);
  run_released([&] {
    oy_runtime* made = nullptr;
    oy_error* outcome = oy_runtime_new(&options, &made);
    runtime.reset(made);
    return outcome;
  });
  auto* session = new Session(runtime.release());
  nb::object object = nb::cast(session, nb::rv_policy::take_ownership);
  session->object = object.ptr();
  return object;
}

nb::list list_operators(const Session& session, const std::string& prefix) {
  nb::list paths;
  for (const oy_operator* op : session.operators(prefix)) paths.append(path_of(op));
  return paths;
}

nb::list audit(const Session& session) {
  const oy_audit* made = nullptr;
  check(oy_runtime_audit(session.runtime(), &made));
  const std::unique_ptr<const oy_audit, void (*)(const oy_audit*)> report(made, oy_audit_free);
  nb::list findings;
  for (const oy_finding* each : std::span(report->findings, report->finding_count)) {
    nb::list fields;
    for (const char* field : {each->kind, each->severity, each->op, each->key, each->plugin,
                              each->source, each->message, each->suggestion}) {
      fields.append(to_str(field));
    }
    findings.append(fields);
  }
  return findings;
}

nb::str explain(const Session& session, const char* op) {
  Values text(1);
  check(oy_runtime_explain(session.runtime(), op, text.data()));
  return to_str({text[0].as_string, text[0].count});
}

// A session that nothing but its own Python kernels refer to is garbage.
int traverse_session(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  return nb::inst_ready(self) ? Callback::traverse(*nb::inst_ptr<Session>(self), visit, arg) : 0;
}

int clear_session(PyObject* self) {
  return or_else(-1, [&] {
    if (nb::inst_ready(self)) nb::inst_ptr<Session>(self)->close();
    return 0;
  });
}

}  // namespace

std::string path_of(const oy_operator* op) {
  std::string path = op->name;
  if (path.find('.') == std::string::npos) path += ".default";
  return path;
}

Session::Session(oy_runtime* runtime) : runtime_(runtime) { open_sessions.insert(this); }

Session::~Session() {
  users_.clear();  // only a thread that a fork left behind could still be among them
  close();
}

Session& Session::standard() {
  static Session* session = nullptr;
  if (session == nullptr) {
    nb::object owner =
        surviving_exit([] { return helper("opyard._runtime", "default_session")(); });
    session = nb::cast<Session*>(owner.release());
  }
  return *session;
}

oy_runtime* Session::runtime() const {
  if (runtime_ == nullptr) raise(PyExc_RuntimeError, "this opyard.Runtime is closed.");
  return runtime_;
}

void Session::close() {
  if (runtime_ == nullptr) return;
  if (!users_.empty()) {
    raise(PyExc_RuntimeError, "cannot close the runtime while a call on it is running.");
  }
  open_sessions.erase(this);
  forget_names();
  {
    oy_runtime* closing = std::exchange(runtime_, nullptr);
    const WithoutGil released;
    oy_runtime_free(closing);
  }
  sweep();
}

// Lets plugins flush what they hold. A forked child lacks the threads that they might wait for.
void Session::close_all_at_exit() {
  if (getpid() != first_process) return;
  for (Session* session : open_sessions) {
    if (session->users_.empty()) oy_runtime_free(std::exchange(session->runtime_, nullptr));
  }
}

void Session::forget_other_threads() {
  for (Session* session : open_sessions) {
    std::erase_if(session->users_,
                  [](const void* thread) { return thread != __builtin_thread_pointer(); });
  }
}

Name& Session::name(const std::string& path) {
  const auto [place, is_new] = names_.try_emplace(path);
  Name& name = place->second;
  if (is_new) {
    name.path = path;
    if (path.find("::") != std::string::npos) {
      name.level = path.find('.') == std::string::npos ? Name::Level::Group : Name::Level::Operator;
    }
  }
  // A plugin can define operators at any time, so an absence is never taken as final.
  if (!is_current(name) || !name.exists) refresh(name);
  return name;
}

void Session::refresh(Name& name) {
  std::vector<Overload> overloads;
  if (name.level == Name::Level::Namespace) {
    name.exists = !operators(name.path + "::").empty() || name.path.empty();
  } else {
    const std::string group = name.path.substr(0, name.path.find('.'));
    for (const oy_operator* op : operators(group)) {
      const std::string path = path_of(op);
      if (name.level == Name::Level::Group ? !path.starts_with(group + '.') : path != name.path) {
        continue;
      }
      const oy_schema* schema = nullptr;
      check(host->operator_schema(op, nullptr, &schema));
      overloads.push_back({op, &signature_of(*schema)});
    }
    // A Scalar takes what an int or a float would, so those come first.
    std::ranges::stable_sort(overloads, {},
                             [](const Overload& each) { return each.signature->scalar_count; });
    name.exists = !overloads.empty();
  }
  name.overloads = std::move(overloads);
  name.generation = generation_;
}

std::vector<const oy_operator*> Session::operators(const std::string& prefix) const {
  std::vector<const oy_operator*> found;
  const auto add = [](void* list, const oy_operator* op) {
    static_cast<decltype(found)*>(list)->push_back(op);
  };
  check(oy_runtime_operators(runtime(), prefix.c_str(), add, &found));
  return found;
}

const Signature& Session::signature_of(const oy_schema& schema) {
  if (const auto known = signatures_.find(&schema); known != signatures_.end()) {
    return known->second;
  }
  // Making it can run Python code, and so let another thread change the map.
  Signature made(schema);
  return signatures_.emplace(&schema, std::move(made)).first->second;
}

void bind_session(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse_session)},
                                      {Py_tp_clear, reinterpret_cast<void*>(clear_session)},
                                      {0, nullptr}};
  nb::class_<Session>(module, "Session", nb::type_slots(slots))
      .def_prop_ro("is_open", &Session::is_open)
      .def_prop_ro("generation", &Session::generation)
      .def("close",
           [](Session& session) {
             const Errand errand;
             session.close();
             errand.finish(nullptr);
           })
      .def("seed",
           [](const Session& session, uint64_t seed) {
             check(host->generator_seed(session.runtime(), nullptr, seed));
           })
      .def("operators", list_operators)
      .def("audit", audit)
      .def("explain", explain);
  module.def("forget_other_threads", Session::forget_other_threads);
  module.def("open_sessions", [] {
    nb::list objects;
    for (const Session* session : open_sessions) objects.append(nb::handle(session->object));
    return objects;
  });
  module.def("open_session", open_session, nb::arg("path").none(), nb::arg("text").none(),
             nb::arg("find").none());
}

}  // namespace opyard::python
