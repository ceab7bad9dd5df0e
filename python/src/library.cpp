#include "python/src/library.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <opyard/custom_op.h>
#include <opyard/pattern.h>

#include <string>
#include <utility>
#include <vector>

#include "python/src/delegate.hpp"
#include "python/src/kernel.hpp"

namespace opyard::python {
namespace {

// Where a registration stands in the Python source.
struct Place {
  explicit Place(const nb::tuple& where)
      : file(nb::cast<nb::bytes>(where[0]).c_str()), line(nb::cast<uint32_t>(where[1])) {}

  std::string file;
  uint32_t line;
};

const char* c_text(const std::string& text) {
  if (text.find('\0') != std::string::npos) {
    raise(PyExc_ValueError, "a name or a schema cannot hold a NUL character.");
  }
  return text.c_str();
}

const char* if_given(const std::string& text) { return text.empty() ? nullptr : c_text(text); }

std::vector<const char*> c_texts(const std::vector<std::string>& texts) {
  std::vector<const char*> list;
  list.reserve(texts.size() + 1);
  for (const std::string& text : texts) list.push_back(c_text(text));
  list.push_back(nullptr);
  return list;
}

// Dropping it undoes nothing: only close() does.
class Registrar {
 public:
  explicit Registrar(Session& session)
      : Registrar(session, oy_runtime_library(session.runtime())) {}

  Registrar open(uint32_t kind, const std::string& ns, const std::string& key,
                 const nb::tuple& where) const {
    const Place place(where);
    const oy_library_spec spec{sizeof spec, place.file.c_str(), place.line,
                               kind,        if_given(ns),       if_given(key)};
    oy_library* opened = nullptr;
    edit([&](oy_library* library) { return host->library_open(library, &spec, &opened); });
    return {session_, opened};
  }

  void close() {
    if (!is_open()) return;
    redefine([&](oy_library* library) {
      library_ = nullptr;
      host->library_close(library);
      return nullptr;
    });
  }

  void release(oy_registration id) const {
    if (!is_open()) return;
    redefine([&](oy_library* library) {  // a pattern takes its definition along
      host->release(library, id);
      return nullptr;
    });
  }

  void define(const std::string& schema, const std::vector<std::string>& tags,
              const nb::tuple& where) const {
    const Place place(where);
    const std::vector<const char*> names = c_texts(tags);
    const oy_definition definition{sizeof definition, place.file.c_str(), place.line,
                                   c_text(schema), names.data()};
    redefine([&](oy_library* library) { return host->define(library, &definition, nullptr); });
  }

  // `how` names the host's function. A `function` of None stands for a fallthrough.
  oy_registration add_kernel(const std::string& how, const std::string& op, const std::string& key,
                             nb::object function, bool may_override, const nb::tuple& where) const {
    const Place place(where);
    const auto add = how == "implement"      ? host->implement
                     : how == "fallback"     ? host->fallback
                     : how == "impl"         ? host->custom_ops->impl
                     : how == "impl_factory" ? host->custom_ops->impl_factory
                                             : host->custom_ops->impl_abstract;
    oy_kernel kernel{sizeof kernel, place.file.c_str(), place.line, 0, if_given(op), if_given(key)};
    kernel.flags =
        function.is_none() ? OY_KERNEL_FALLTHROUGH : OY_KERNEL_SYMBOLIC | OY_KERNEL_REPORTS_READS;
    if (!may_override) kernel.flags |= OY_KERNEL_NO_OVERRIDE;
    kernel.function = run_kernel;
    using enum Callback::Kind;
    return attach(kernel, add, std::move(function),
                  how == "fallback" ? Fallback
                  : how == "impl"   ? CustomImpl
                                    : Plain);
  }

  oy_registration add_save(const std::string& op, nb::object function,
                           const nb::tuple& where) const {
    const Place place(where);
    const oy_save_for_backward save{sizeof save,          place.file.c_str(), place.line,
                                    OY_BACKWARD_SYMBOLIC, c_text(op),         run_save};
    return attach(save, host->custom_ops->impl_save_for_backward, std::move(function));
  }

  oy_registration add_backward(const std::string& op, nb::object function,
                               nb::handle differentiability, const nb::tuple& where) const {
    const Place place(where);
    oy_backward backward{sizeof backward,      place.file.c_str(), place.line,
                         OY_BACKWARD_SYMBOLIC, c_text(op),         run_backward};
    if (!differentiability.is_none()) {
      const auto flags = nb::cast<nb::bytes>(differentiability);
      backward.output_differentiability = static_cast<const uint8_t*>(flags.data());
      backward.output_count = flags.size();
    }
    return attach(backward, host->custom_ops->impl_backward, std::move(function));
  }

  oy_registration bind_pattern(const std::string& op, const std::string& text,
                               const std::string& replacement,
                               const std::vector<std::string>& constants,
                               const nb::tuple& where) const {
    const Place place(where);
    const std::vector<const char*> names = c_texts(constants);
    const oy_pattern pattern{sizeof pattern, place.file.c_str(),    place.line,  c_text(op),
                             c_text(text),   if_given(replacement), names.data()};
    oy_registration id = 0;
    redefine([&](oy_library* library) {
      return host->patterns->bind_pattern_to_op(library, &pattern, &id);
    });
    return id;
  }

  oy_registration add_delegate(const std::string& name, const std::string& device, uint32_t flags,
                               bool saves, nb::object adapter, const nb::tuple& where) const {
    const Place place(where);
    oy_delegate table{sizeof table, place.file.c_str(), place.line,
                      flags,        c_text(name),       c_text(device)};
    oy_registration id = 0;
    edit([&](oy_library* library) {
      connect_delegate(table, session_, std::move(adapter), saves);
      return host->add_delegate(library, &table, &id);
    });
    return id;
  }

  // These two give the operator's path.
  std::string define_custom(const std::string& name, const std::string& schema,
                            const std::vector<std::string>& tags, const nb::tuple& where) const {
    const Place place(where);
    const std::vector<const char*> names = c_texts(tags);
    const oy_custom_op custom{sizeof custom, place.file.c_str(), place.line,
                              c_text(name),  c_text(schema),     nullptr,
                              names.data()};
    const oy_operator* op = nullptr;
    redefine([&](oy_library* library) { return host->custom_ops->define(library, &custom, &op); });
    return path_of(op);
  }

  std::string look_up(const std::string& name, bool only_custom) const {
    const auto find = only_custom ? host->custom_ops->find : host->custom_ops->wrap;
    const oy_operator* op = nullptr;
    edit([&](oy_library* library) { return find(library, c_text(name), &op); });
    return path_of(op);
  }

  void destroy(const std::string& name) const {
    redefine([&](oy_library* library) { return host->custom_ops->destroy(library, c_text(name)); });
  }

 private:
  Registrar(Session& session, oy_library* library)
      : owner_(nb::borrow(session.object)), session_(session), library_(library) {}

  bool is_open() const { return library_ != nullptr && session_.is_open(); }

  // The GIL stays held, so no other thread closes the library meanwhile.
  template <class Change>
  void edit(const Change& change) const {
    const InUse use(session_);
    session_.runtime();
    if (library_ == nullptr) raise(PyExc_RuntimeError, "this opyard.Library is closed.");
    const Errand errand;
    errand.finish(change(library_));
  }

  template <class Change>
  void redefine(const Change& change) const {
    edit([&](oy_library* library) {
      session_.forget_names();
      return change(library);
    });
  }

  template <class Descriptor>
  oy_registration attach(Descriptor descriptor,
                         oy_error* (*add)(oy_library*, const Descriptor*, oy_registration*),
                         nb::object function, Callback::Kind kind = Callback::Kind::Plain) const {
    oy_registration id = 0;
    try {
      edit([&](oy_library* library) {
        descriptor.state = static_cast<Litter*>(new Callback(session_, std::move(function), kind));
        descriptor.destroy_state = discard;
        return add(library, &descriptor, &id);
      });
    } catch (...) {
      if (id != 0) release(id);  // a warning that the filters made an error
      throw;
    }
    return id;
  }

  nb::object owner_;
  Session& session_;
  oy_library* library_;
};

}  // namespace

void bind_library(nb::module_& module) {
  const nb::arg any;
  nb::class_<Registrar>(module, "Registrar")
      .def(nb::init<Session&>())
      .def("open", &Registrar::open)
      .def("close", &Registrar::close)
      .def("release", &Registrar::release)
      .def("define", &Registrar::define)
      .def("add_kernel", &Registrar::add_kernel, any, any, any, nb::arg().none(), any, any)
      .def("add_save", &Registrar::add_save)
      .def("add_backward", &Registrar::add_backward, any, any, nb::arg().none(), any)
      .def("bind_pattern", &Registrar::bind_pattern)
      .def("add_delegate", &Registrar::add_delegate)
      .def("define_custom", &Registrar::define_custom)
      .def("look_up", &Registrar::look_up)
      .def("destroy", &Registrar::destroy);
}

}  // namespace opyard::python
