// What lowering needs to know of a runtime. It copies that under the lock, so that the passes
// hold no lock and may call operators.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/registry/runtime.hpp"
#include "program/passes/composite_tracer.hpp"
#include "program/passes/coverage.hpp"

namespace opyard::core::graph {

struct Facts {
  const OperatorEntry* entry;
  Schema schema;
  std::vector<std::string> tags;
  bool is_decomposed;        // it has a CompositeImplicitAutograd kernel
  bool has_backend_kernels;  // for any device, even if they are excluded
  bool has_shape_rule;       // a Meta kernel
  const oy_schema* view = nullptr;

  const std::string& name() const { return entry->full_name; }
  bool has_tag(std::string_view tag) const;
  bool is_random() const;
};

// Who would take a call.
struct Server {
  Service service = Service::Missing;
  std::shared_ptr<const Owner> owner;  // null if it is missing
  const Route* route = nullptr;
  bool is_pattern = false;
  bool is_generic = false;  // a composite from whoever defined the operator
  bool states_dtypes = false;
  std::vector<std::string> needs;  // of a decomposition
  std::string lack;
  std::vector<DType> allowed;
  std::vector<DType> stated;  // by its kernel, for the arguments without a list of their own

  // Whether a backend would lose work of its own if the call were not made.
  bool is_particular() const {
    return service == Service::Native || (service == Service::Composite && !is_generic);
  }
};

// Who would do the work of a call in its server's place.
struct Taker {
  Taker(const Owner& owner, bool is_delegate = false) : owner(owner), is_delegate(is_delegate) {}

  const Owner& owner;
  bool is_delegate;
};

class Catalog {
 public:
  Catalog(Runtime& runtime, Device device) : runtime(runtime), device(device) {}

  // Throws if the operator is not defined.
  const Facts& facts(const std::string& op);
  // Null where there is none.
  const Facts* find(const std::string& op);
  const Facts* out_variant(const Facts& functional);
  const Facts* functional_form(const Facts& in_place);
  const Facts* in_place_form(const Facts& functional);
  // "aten::mul.Tensor" for "aten::mul.Scalar", where they differ only in the type of `other`.
  const Facts* tensor_form(const Facts& scalar_form);
  // The name under which a call meets a pattern, which is the same for those two.
  const std::string& matching_name(const std::string& op);

  Server server(const std::string& op, const DTypes& dtypes) const;
  // For `op` with the arguments of the node.
  Server server(const std::string& op, const Graph& graph, const Node& node) const;

  // These three are for programs on an added device.
  bool is_for_added_device() const { return !is_on_host(to_c(device)); }
  bool device_has(DType dtype) const;
  bool cpu_serves(const Graph& graph, const Node& call) const;
  // Tells of each call that a normalized call of a composite makes at the shapes of the export.
  // Gives false if a composite among them declines there. Throws what the operator does.
  bool trace(const Graph& graph, const Node& call, const CompositeTracer::Listener& listener);

  bool is_excluded(const Owner& plugin, const std::string& op) const;
  // Whether `taker` may do the work of an operator that `winner` serves.
  bool may_take(const Taker& taker, const std::string& op, const Server& winner) const;
  // The same for a normalized call, and all that it calls if it is a composite: why not, or
  // nothing.
  std::string objection(const Taker& taker, const Graph& graph, const Node& call);

  // Gives a call all its arguments, in the schema's order and types. Throws if they do not fit.
  void normalize(const Graph& graph, Node& call);

  // Runs a normalized call at the shapes of the export. Throws what the operator does.
  std::vector<Value> example_arguments(const Graph& graph, const Node& call);
  std::vector<Value> try_on_meta(const Node& call, std::span<const Value> arguments);

  Runtime& runtime;
  const Device device;

 private:
  const std::vector<std::string>& overloads(const std::string& ns, const std::string& base);
  bool has_rival(const Taker& taker);

  std::map<std::pair<const Owner*, bool>, bool> has_rival_;
  std::unique_ptr<CompositeTracer> tracer_;  // once one is needed
  std::map<std::string, Facts, std::less<>> facts_;
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> overloads_;
};

}  // namespace opyard::core::graph
