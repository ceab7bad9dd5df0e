#include "python/src/ops.hpp"

#include <nanobind/stl/string.h>
#include <structmember.h>

#include <array>
#include <cstddef>

#include "python/src/call.hpp"
#include "python/src/kernel.hpp"
#include "python/src/patterns.hpp"

namespace opyard::python {
namespace {

// References lead down the tree and to the session, whose kernels may lead back.
struct Node {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  Session* session;  // owned; this and `name` are null in opyard.ops until it is first used
  Name* name;
  PyObject* children;  // those that have been asked for, by attribute
};

std::array<PyTypeObject*, 3> types{};  // by level

Node& as_node(PyObject* object) { return *reinterpret_cast<Node*>(object); }

PyObject* call_node(PyObject* self, PyObject* const* values, size_t count, PyObject* keywords) {
  const Node& node = as_node(self);
  const Given given{values, static_cast<size_t>(PyVectorcall_NARGS(count)), keywords};
  return or_null([&] {
    if (open_traces != 0) [[unlikely]] {
      if (nb::object traced = trace_call(self, given); traced.is_valid()) return traced;
    }
    return call(*node.session, *node.name, given);
  });
}

nb::object new_node(Name::Level level) {
  nb::object object = checked(PyType_GenericAlloc(types.at(static_cast<size_t>(level)), 0));
  as_node(object.ptr()).vectorcall = call_node;
  as_node(object.ptr()).children = checked(PyDict_New()).release().ptr();
  return object;
}

void attach(Node& node, Session& session, Name& name) {
  Py_INCREF(session.object);
  node.session = &session;
  node.name = &name;
  if (name.node == nullptr) name.node = &node.ob_base;
}

Node& attached(PyObject* self) {
  Node& node = as_node(self);
  if (node.session == nullptr) {
    Session& session = Session::standard();
    Name& root = session.name("");
    if (node.session == nullptr) attach(node, session, root);  // unless another thread was first
  }
  return node;
}

void destroy_node(PyObject* self) {
  const Node& node = as_node(self);
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  if (node.name != nullptr && node.name->node == self) node.name->node = nullptr;
  Py_XDECREF(node.children);
  if (node.session != nullptr) Py_DECREF(node.session->object);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

int traverse_node(PyObject* self, visitproc visit, void* arg) {
  const Node& node = as_node(self);
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(node.children);
  if (node.session != nullptr) Py_VISIT(node.session->object);
  return 0;
}

nb::object find_child(PyObject* self, PyObject* attribute) {
  const std::string word = to_text(attribute);
  if (PyObject* own = PyObject_GenericGetAttr(self, attribute)) return nb::steal(own);
  // Tools probe for dunder names, which must load nothing; but aten::__and__ is an operator.
  const Name* name = as_node(self).name;
  const bool is_root = name == nullptr || name->path.empty();
  if (PyErr_ExceptionMatches(PyExc_AttributeError) == 0 || (is_root && word.starts_with("__"))) {
    nb::raise_python_error();
  }
  PyErr_Clear();
  const Node& node = attached(self);
  const char* separator = is_root ? "" : node.name->level == Name::Level::Group ? "." : "::";
  nb::object child = PyUnicode_IsIdentifier(attribute) == 1
                         ? node_for(*node.session, node.name->path + separator + word)
                         : nb::none();
  if (child.is_none()) {
    const nb::object why_absent = helper("opyard._names", "why_absent");
    raise(PyExc_AttributeError, to_text(why_absent(nb::handle(self), word)));
  }
  if (PyDict_SetItem(node.children, attribute, child.ptr()) != 0) nb::raise_python_error();
  return child;
}

PyObject* get_attribute(PyObject* self, PyObject* attribute) {
  const Node& node = as_node(self);
  if (PyObject* child = PyDict_GetItemWithError(node.children, attribute)) [[likely]] {
    const Name& name = *as_node(child).name;
    if (node.session->is_current(name) && name.exists) return Py_NewRef(child);
  }
  return or_null([&] { return find_child(self, attribute); });
}

const oy_schema& schema_of(PyObject* self) {
  const Node& node = as_node(self);
  const oy_operator* op = nullptr;
  const oy_schema* schema = nullptr;
  check(host->operator_find(node.session->runtime(), node.name->path.c_str(), &op));
  check(host->operator_schema(op, nullptr, &schema));
  return *schema;
}

nb::tuple describe_all(const oy_parameter* const* parameters, uint32_t count) {
  nb::list all;
  for (uint32_t i = 0; i < count; ++i) {
    const oy_parameter& each = *parameters[i];
    all.append(nb::make_tuple(each.name, each.type, (each.flags & OY_PARAMETER_KEYWORD_ONLY) != 0,
                              each.default_value != nullptr));
  }
  return nb::tuple(all);
}

PyObject* get_parameters(PyObject* self, void* /*unused*/) {
  return or_null([&] {
    const InUse use(*as_node(self).session);
    const oy_schema& schema = schema_of(self);
    return nb::make_tuple(describe_all(schema.arguments, schema.argument_count),
                          describe_all(schema.results, schema.result_count));
  });
}

PyObject* get_tags(PyObject* self, void* /*unused*/) {
  return or_null([&] {
    const InUse use(*as_node(self).session);
    nb::list tags;
    const char* const* tag = schema_of(self).tags;
    for (; tag != nullptr && *tag != nullptr; ++tag) tags.append(to_str(*tag));
    return nb::tuple(tags);
  });
}

PyObject* get_path(PyObject* self, void* /*unused*/) {
  const Name* name = as_node(self).name;
  return PyUnicode_FromString(name != nullptr ? name->path.c_str() : "");
}

PyObject* get_session(PyObject* self, void* /*unused*/) {
  return or_null([&] { return nb::borrow(attached(self).session->object); });
}

PyObject* redispatch_node(PyObject* self, PyObject* const* values, Py_ssize_t count,
                          PyObject* keywords) {
  return or_null([&] {
    const Node& node = as_node(self);
    const Frame* frame = Frame::current();
    if (frame == nullptr || frame->call == nullptr || &frame->session != node.session ||
        path_of(frame->call->op) != node.name->path) {
      raise(PyExc_RuntimeError,
            "only a running kernel of " + node.name->path + " can redispatch it.");
    }
    return redispatch(*node.session, *frame->call, {values, static_cast<size_t>(count), keywords});
  });
}

// These have names that no operator is likely to have.
PyGetSetDef tree_fields[] = {{"_opyard_path", get_path}, {"_opyard_session", get_session}, {}};

PyGetSetDef operator_fields[] = {
    tree_fields[0],
    tree_fields[1],
    {"schema",
     [](PyObject* self, void*) { return or_null([&] { return to_str(schema_of(self).text); }); }},
    {"tags", get_tags},
    {"equivalent",
     [](PyObject* self, void*) {
       return or_null([&] { return equivalent(*as_node(self).session, as_node(self).name->path); });
     }},
    {"_parameters", get_parameters},
    {}};

PyMethodDef operator_methods[] = {
    {"redispatch", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(redispatch_node)),
     METH_FASTCALL | METH_KEYWORDS,
     "From a kernel of this operator: goes on to the next dispatch key."},
    {}};

PyMemberDef node_members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(Node, vectorcall), READONLY}, {}};

}  // namespace

nb::object node_for(Session& session, const std::string& path) {
  Name& name = session.name(path);
  if (!name.exists) return nb::none();
  if (name.node != nullptr) return nb::borrow(name.node);
  nb::object node = new_node(name.level);
  attach(as_node(node.ptr()), session, name);
  return node;
}

void bind_ops(nb::module_& module) {
  const PyType_Slot destroy = slot(Py_tp_dealloc, destroy_node);
  const PyType_Slot traverse = slot(Py_tp_traverse, traverse_node);
  const PyType_Slot children = slot(Py_tp_getattro, get_attribute);
  const PyType_Slot fields = slot(Py_tp_getset, tree_fields);
  const PyType_Slot callable = slot(Py_tp_call, PyVectorcall_Call);
  const PyType_Slot members = slot(Py_tp_members, node_members);
  PyType_Slot space[] = {doc_slot("Holds namespaces or operators, as attributes."),
                         destroy,
                         traverse,
                         children,
                         fields,
                         {}};
  PyType_Slot group[] = {doc_slot("An operator's overloads. A call chooses one by its arguments."),
                         destroy,
                         traverse,
                         children,
                         fields,
                         callable,
                         members,
                         {}};
  PyType_Slot single[] = {doc_slot("One overload of an operator."),
                          destroy,
                          traverse,
                          callable,
                          members,
                          slot(Py_tp_getset, operator_fields),
                          slot(Py_tp_methods, operator_methods),
                          {}};
  constexpr unsigned kCallable = Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL;
  types = {add_type(module, "opyard.Namespace", sizeof(Node), Py_TPFLAGS_HAVE_GC, space),
           add_type(module, "opyard.OperatorGroup", sizeof(Node), kCallable, group),
           add_type(module, "opyard.Operator", sizeof(Node), kCallable, single)};
  module.attr("ops") = new_node(Name::Level::Namespace);
  module.def("node_for", node_for);
}

}  // namespace opyard::python
