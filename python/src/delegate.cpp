#include "python/src/delegate.hpp"

#include <cstring>
#include <set>
#include <span>
#include <string>

#include "python/src/constants.hpp"
#include "python/src/kernel.hpp"
#include "python/src/tensor.hpp"
#include "python/src/values.hpp"

namespace opyard::python {
namespace {

// Gives Python a graph piece by piece, since select() is asked about each node of a large one.
// `variable` turns an index into the object that stands for that variable.
class GraphReader {
 public:
  GraphReader(Session& session, const oy_graph* graph, const oy_node* asked)
      : session_(session), graph_(graph), asked_(asked) {}

  void expire() { graph_ = nullptr; }

  nb::tuple outline() const {
    const oy_graph& all = graph();
    return nb::make_tuple(to_str(all.name), constant_to_python(oy_value_device(all.device)),
                          all.node_count, all.variable_count);
  }

  nb::list border(bool of_inputs) const {
    const oy_graph& all = graph();
    nb::list indices;
    for (const oy_variable* each : of_inputs ? std::span(all.inputs, all.input_count)
                                             : std::span(all.outputs, all.output_count)) {
      indices.append(each->index);
    }
    return indices;
  }

  nb::tuple variable(uint32_t index) const {
    const oy_variable& each = variable_at(index);
    return nb::make_tuple(to_str(each.name), to_python(each.value, nullptr, &session_),
                          (each.flags & OY_VARIABLE_CONSTANT) != 0, each.use_count,
                          each.updates != nullptr ? nb::cast(each.updates->index) : nb::none());
  }

  nb::object node(uint32_t index, nb::handle variable) const {
    if (index >= graph().node_count) raise(PyExc_IndexError, "there is no such node.");
    return describe(graph().nodes[index], variable);
  }
  nb::object producer(uint32_t index, nb::handle variable) const {
    return describe(variable_at(index).producer, variable);
  }
  nb::object asked(nb::handle variable) const { return describe(asked_, variable); }

 private:
  const oy_graph& graph() const {
    if (graph_ != nullptr) return *graph_;
    raise(PyExc_RuntimeError,
          "the graph that select() is given can be read only until it returns.");
  }

  const oy_variable& variable_at(uint32_t index) const {
    if (index >= graph().variable_count) raise(PyExc_IndexError, "there is no such variable.");
    return *graph().variables[index];
  }

  nb::object convert(const oy_value& value, nb::handle variable) const {
    if (const oy_variable* found = graph().variable_of(graph_, value)) {
      return variable(found->index);
    }
    if (value.tag != OY_TAG_LIST && value.tag != OY_TAG_SYM_INT_LIST) {
      return to_python(value, nullptr, &session_);
    }
    nb::list items;
    for (uint32_t i = 0; i < value.count; ++i) {
      const bool is_size = value.tag == OY_TAG_SYM_INT_LIST;
      items.append(
          convert(is_size ? oy_value_sym_int(value.as_ints[i]) : value.as_list[i], variable));
    }
    return items;
  }

  // It begins with a number that tells the node from the others.
  nb::object describe(const oy_node* node, nb::handle variable) const {
    graph();
    if (node == nullptr) return nb::none();
    const nb::dict arguments;
    nb::list results;
    for (uint32_t i = 0; i < node->schema->argument_count; ++i) {
      arguments[node->schema->arguments[i]->name] = convert(node->arguments[i], variable);
    }
    for (const oy_value& result : std::span(node->results, node->schema->result_count)) {
      results.append(convert(result, variable));
    }
    return nb::make_tuple(reinterpret_cast<uintptr_t>(node), to_str(node->name),
                          to_str(node->op->name), arguments, nb::tuple(results));
  }

  Session& session_;
  const oy_graph* graph_;
  const oy_node* asked_;
};

struct DelegateCallback : Callback {
  using Callback::Callback;

  std::set<std::string> identities;  // the host may hold their texts
};

DelegateCallback& delegate_in(void* self) {
  return static_cast<DelegateCallback&>(*static_cast<Litter*>(self));
}

nb::object call_method(const Callback& delegate, const char* name, nb::handle first,
                       nb::handle second = nb::none()) {
  PyObject* const arguments[] = {first.ptr(), second.ptr()};
  return call_python(nb::getattr(delegate.object, name), arguments, second.is_none() ? 1 : 2);
}

nb::object call_with_graph(const Callback& delegate, const char* name, const oy_graph* graph,
                           const oy_node* asked, nb::handle more = nb::none()) {
  const nb::object reader = nb::cast(GraphReader(delegate.session, graph, asked));
  const std::unique_ptr<GraphReader, void (*)(GraphReader*)> lent(
      nb::inst_ptr<GraphReader>(reader), [](GraphReader* each) { each->expire(); });
  return call_method(delegate, name, reader, more);
}

oy_error* select_node(void* self, const oy_graph* graph, const oy_node* node) {
  DelegateCallback& delegate = delegate_in(self);
  std::string why_not;
  oy_error* raised = call_back(
      delegate, [&] { why_not = to_text(call_with_graph(delegate, "select", graph, node)); });
  if (raised == nullptr) {
    return why_not.empty() ? nullptr : host->error_new(OY_NOT_IMPLEMENTED, why_not.c_str());
  }
  // An exception is a mistake and not a reason, so it ends the load and is raised again.
  oy_error* ending = host->error_new(OY_CANCELLED, raised->message);
  host->error_free(raised);
  return ending;
}

oy_error* load_part(void* self, const oy_graph* part, oy_tensor* blob, void** compiled) {
  DelegateCallback& delegate = delegate_in(self);
  return call_back(delegate, [&] {
    nb::object function =
        blob == nullptr ? call_with_graph(delegate, "compile", part, nullptr)
                        : call_with_graph(delegate, "load", part, nullptr,
                                          nb::bytes(blob->data, static_cast<size_t>(blob->numel)));
    *compiled = static_cast<Litter*>(
        new Callback(delegate.session, std::move(function), Callback::Kind::Part));
  });
}

oy_error* save_part(void* self, void* compiled, oy_tensor** blob) {
  DelegateCallback& delegate = delegate_in(self);
  return call_back(delegate, [&] {
    const auto& part = static_cast<const Callback&>(*static_cast<Litter*>(compiled));
    const auto bytes = nb::cast<nb::bytes>(call_method(delegate, "save", part.object));
    Tensor copy = empty(host, {static_cast<int64_t>(bytes.size())}, DType::UInt8);
    if (bytes.size() > 0) std::memcpy(copy.data(), bytes.data(), bytes.size());
    *blob = copy.release();
  });
}

oy_error* identify(void* self, oy_device device, const char** text) {
  DelegateCallback& delegate = delegate_in(self);
  return call_back(delegate, [&] {
    const nb::object given =
        call_method(delegate, "identity", constant_to_python(oy_value_device(device)));
    *text = delegate.identities.insert(to_text(given)).first->c_str();
  });
}

}  // namespace

void connect_delegate(oy_delegate& table, Session& session, nb::object adapter, bool saves) {
  table.self = static_cast<Litter*>(
      new DelegateCallback(session, std::move(adapter), Callback::Kind::Plain));
  table.destroy = discard;
  table.select = select_node;
  table.compile = [](void* self, const oy_graph* part, void** compiled) {
    return load_part(self, part, nullptr, compiled);
  };
  table.run = run_kernel;
  table.release = [](void* /*self*/, void* compiled) { discard(compiled); };
  if (!saves) return;
  table.identity = identify;
  table.save = save_part;
  table.load = load_part;
}

void bind_delegate(nb::module_& module) {
  nb::class_<GraphReader>(module, "GraphReader")
      .def("outline", &GraphReader::outline)
      .def("border", &GraphReader::border)
      .def("variable", &GraphReader::variable)
      .def("node", &GraphReader::node)
      .def("producer", &GraphReader::producer)
      .def("asked", &GraphReader::asked);
}

}  // namespace opyard::python
