// The C++ API over <opyard/delegate.h>, which has the rules.
//
//   class Acme : public opyard::Delegate {
//     std::string select(const opyard::Graph&, const opyard::Node& node) const override { ... }
//     std::unique_ptr<opyard::CompiledPart> compile(const opyard::Graph&) const override { ... }
//   };
//
//   OPYARD_PLUGIN(library, "acme", "1.0") { add_delegate(library, std::make_unique<Acme>()); }
#pragma once

#include <opyard/delegate.h>

#include <map>
#include <memory>
#include <mutex>
#include <opyard/plugin.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opyard {

// A view of an oy_node.
class Node {
 public:
  Node(const oy_node* node) noexcept : node_(node) {}

  std::string_view name() const noexcept { return node_->name; }
  std::string_view op() const noexcept { return node_->op->name; }  // "aten::add.Tensor"
  const oy_schema& schema() const noexcept { return *node_->schema; }
  std::span<const oy_value> arguments() const noexcept {
    return {node_->arguments, schema().argument_count};
  }
  std::span<const oy_value> results() const noexcept {
    return {node_->results, schema().result_count};
  }
  // Null if the operator has no argument of that name.
  const oy_value* find(std::string_view argument) const noexcept {
    for (uint32_t i = 0; i < schema().argument_count; ++i) {
      if (schema().arguments[i]->name == argument) return &node_->arguments[i];
    }
    return nullptr;
  }
  const oy_node* get() const noexcept { return node_; }

 private:
  const oy_node* node_;
};

// A view of an oy_graph. `for (const Node node : graph.nodes())` visits the nodes in order.
class Graph {
 public:
  using Variables = std::span<const oy_variable* const>;

  explicit Graph(const oy_graph* graph) noexcept : graph_(graph) {}

  std::string_view name() const noexcept { return graph_->name; }
  RuntimeRef runtime() const noexcept { return {graph_->host, graph_->runtime}; }
  Device device() const noexcept { return from_c(graph_->device); }
  std::span<const oy_node* const> nodes() const noexcept {
    return {graph_->nodes, graph_->node_count};
  }
  Variables variables() const noexcept { return {graph_->variables, graph_->variable_count}; }
  Variables inputs() const noexcept { return {graph_->inputs, graph_->input_count}; }
  Variables outputs() const noexcept { return {graph_->outputs, graph_->output_count}; }
  // Null unless the value is a tensor or a symbol.
  const oy_variable* variable_of(const oy_value& value) const noexcept {
    return graph_->variable_of(graph_, value);
  }
  const oy_graph* get() const noexcept { return graph_; }

 private:
  const oy_graph* graph_;
};

inline bool is_constant(const oy_variable& variable) noexcept {
  return (variable.flags & OY_VARIABLE_CONSTANT) != 0;
}

class CompiledPart {
 public:
  CompiledPart() = default;
  CompiledPart(const CompiledPart&) = delete;
  CompiledPart& operator=(const CompiledPart&) = delete;
  virtual ~CompiledPart() = default;

  // The inputs are call.arguments(). Gives one tensor for each of the graph's outputs.
  virtual OrDecline<std::vector<Tensor>> run(const Call& call) const = 0;
  // For a delegate with DelegateOptions::saves.
  virtual Tensor save() const { throw Error(OY_NOT_IMPLEMENTED, "the part has no save()."); }

 protected:
  // Uninitialised, contiguous outputs for run() to fill.
  static std::vector<Tensor> prepare_results(const Call& call) {
    std::vector<oy_value> made(call.get()->result_count);
    std::vector<Tensor> results(made.size());
    check(call.host()->prepare_results(call.get(), call.arguments().data(), made.data()));
    for (size_t i = 0; i < made.size(); ++i) results[i] = Tensor::adopt(made[i].as_tensor);
    return results;
  }
};

class Delegate {
 public:
  Delegate() = default;
  Delegate(const Delegate&) = delete;
  Delegate& operator=(const Delegate&) = delete;
  virtual ~Delegate() = default;

  // Gives why it does not take the node, or "" if it does. For a final refusal, it throws an Error
  // with the code OY_INVALID_ARGUMENT.
  virtual std::string select(const Graph& graph, const Node& node) const = 0;
  virtual std::unique_ptr<CompiledPart> compile(const Graph& part) const = 0;

  // For a delegate with DelegateOptions::saves.
  virtual std::string identity(Device /*device*/) const { return ""; }
  virtual std::unique_ptr<CompiledPart> load(const Graph& /*part*/, const Tensor& /*blob*/) const {
    throw Error(OY_NOT_IMPLEMENTED, "the delegate has no load().");
  }
};

struct DelegateOptions {
  std::string device{};  // default: "cpu"
  uint32_t flags = 0;    // OY_DELEGATE_*
  bool saves = false;    // it overrides load(), and its parts override save()
  std::string name{};    // default: the plugin's
};

namespace detail {

// The `self` of an oy_delegate.
class DelegateAdapter {
 public:
  DelegateAdapter(const oy_host* host, std::unique_ptr<Delegate> delegate) noexcept
      : host_(host), delegate_(std::move(delegate)) {}

  static void destroy(void* self) { delete &from(self); }
  static void release(void* /*self*/, void* compiled) {
    delete static_cast<CompiledPart*>(compiled);
  }

  static oy_error* select(void* self, const oy_graph* graph, const oy_node* node) {
    return from(self).guarded([&](const Delegate& delegate) {
      const std::string why_not = delegate.select(Graph(graph), node);
      return why_not.empty() ? nullptr
                             : graph->host->error_new(OY_NOT_IMPLEMENTED, why_not.c_str());
    });
  }

  static oy_error* compile(void* self, const oy_graph* part, void** compiled) {
    return from(self).guarded(
        [&](const Delegate& delegate) { return give(delegate.compile(Graph(part)), compiled); });
  }

  static oy_error* load(void* self, const oy_graph* part, oy_tensor* blob, void** compiled) {
    return from(self).guarded([&](const Delegate& delegate) {
      return give(delegate.load(Graph(part), Tensor::share(blob)), compiled);
    });
  }

  static oy_error* save(void* self, void* compiled, oy_tensor** blob) {
    return from(self).guarded([&](const Delegate&) -> oy_error* {
      *blob = static_cast<const CompiledPart*>(compiled)->save().release();
      return nullptr;
    });
  }

  static oy_error* identity(void* self, oy_device device, const char** text) {
    return from(self).guarded([&](const Delegate& delegate) -> oy_error* {
      std::string identity = delegate.identity(from_c(device));
      const std::lock_guard lock(from(self).mutex_);
      *text = from(self).identities_.try_emplace(device.index, identity).first->second.c_str();
      return nullptr;
    });
  }

  static oy_error* run(const oy_call* call, const oy_value* arguments, oy_value* results) {
    try {
      auto made = static_cast<const CompiledPart*>(call->state)->run(Call(call, arguments));
      if (!made.result) return call->host->declined;
      if (made.result->size() != call->result_count) {
        throw Error(OY_PLUGIN_FAILED, "run() gave " + std::to_string(made.result->size()) +
                                          " results for " + std::to_string(call->result_count) +
                                          " outputs.");
      }
      for (Tensor& each : *made.result) *results++ = oy_value_tensor(each.release());
      return nullptr;
    } catch (...) {
      return caught_error(call->host, OY_KERNEL_FAILED);
    }
  }

 private:
  static DelegateAdapter& from(void* self) { return *static_cast<DelegateAdapter*>(self); }

  static oy_error* give(std::unique_ptr<CompiledPart> part, void** compiled) {
    if (part == nullptr) throw Error(OY_PLUGIN_FAILED, "it gave a null CompiledPart.");
    *compiled = part.release();
    return nullptr;
  }

  template <class Body>
  oy_error* guarded(const Body& body) const noexcept {
    try {
      return body(*delegate_);
    } catch (...) {
      return caught_error(host_, OY_PLUGIN_FAILED);
    }
  }

  const oy_host* host_;
  std::unique_ptr<const Delegate> delegate_;
  std::mutex mutex_;
  std::map<int32_t, std::string> identities_;  // by the device's index
};

}  // namespace detail

inline oy_registration add_delegate(const Library& library, std::unique_ptr<Delegate> delegate,
                                    const DelegateOptions& options = {}, Source source = Source()) {
  using detail::DelegateAdapter;
  if (library.host()->abi_minor < 1) throw Error(OY_NOT_IMPLEMENTED, "delegates need ABI 1.1.");
  auto table = detail::describe<oy_delegate>(source);
  table.flags = options.flags;
  table.name = options.name.c_str();
  table.device = options.device.c_str();
  table.self = new DelegateAdapter(library.host(), std::move(delegate));
  table.destroy = DelegateAdapter::destroy;
  table.select = DelegateAdapter::select;
  table.compile = DelegateAdapter::compile;
  table.run = DelegateAdapter::run;
  table.release = DelegateAdapter::release;
  if (options.saves) {
    table.identity = DelegateAdapter::identity;
    table.save = DelegateAdapter::save;
    table.load = DelegateAdapter::load;
  }
  return detail::submit(library.host()->add_delegate, library.get(), table);
}

}  // namespace opyard
