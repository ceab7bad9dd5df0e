#include "program/run/workload.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "program/passes/composite_tracer.hpp"
#include "program/passes/passes.hpp"
#include "program/run/inputs.hpp"
#include "program/run/instance.hpp"

namespace opyard::core::graph {
namespace {

class Survey {
 public:
  Survey(const Runtime& runtime, Device device) : runtime_(runtime), device_(device) {
    key_ = runtime.read([&](const Registry& all) { return backend_key(all, device).name; });
  }

  Coverage coverage(const std::string& op, const DTypes& dtypes) const {
    return runtime_.read([&](const Registry& registry) {
      return cover(registry, op, backend_key(registry, device_), dtypes);
    });
  }

  void count(const std::string& op, const Coverage& coverage, bool is_inner) {
    const std::string plugin = coverage.kernel != nullptr ? coverage.kernel->origin.plugin() : "";
    OperatorUse& use = uses_[{op, coverage.service, plugin, coverage.lack}];
    use = {
        op,           coverage.service, plugin, use.calls + 1, use.inner_calls + (is_inner ? 1 : 0),
        coverage.lack};
  }

  void note(DType dtype) { dtypes_.insert(dtype); }

  void note_call_on_numbers(const std::string& op) { calls_on_numbers_.insert(op); }

  Workload finish() const {
    Workload workload{.key = key_, .calls_on_numbers = calls_on_numbers_, .dtypes = dtypes_};
    for (const auto& [key, use] : uses_) workload.uses.push_back(use);
    std::ranges::stable_sort(workload.uses, std::greater(), &OperatorUse::calls);
    return workload;
  }

 private:
  const Runtime& runtime_;
  Device device_;
  std::string key_;
  std::map<std::tuple<std::string, Service, std::string, std::string>, OperatorUse> uses_;
  std::set<std::string> calls_on_numbers_;
  std::set<DType> dtypes_;
};

void count_inner_calls(Survey& survey, Runtime& runtime, Program program, Device device) {
  const std::vector<Value> examples = example_inputs(program);
  std::vector<oy_value> inputs;
  inputs.reserve(examples.size());
  for (const Value& example : examples) inputs.push_back(example.get());
  Instance instance(
      std::make_shared<Executable>(runtime, std::move(program), Device::meta(), Dialect::ATen));
  const auto listen = [&](const TracedCall& call) {
    for (const DTypeUse& use : call.dtypes) {
      if (call.is_on_numbers || use.kind != DTypeUse::Kind::Number) survey.note(use.dtype);
    }
    if (call.is_on_numbers) {
      survey.note_call_on_numbers(call.op);
    } else if (call.is_inner) {
      survey.count(call.op, survey.coverage(call.op, call.dtypes), true);
    }
  };
  CompositeTracer(runtime, device).trace([&] { instance.run(inputs); }, listen);
}

// A backend may serve an operator by its out-variant alone.
std::string operator_called(Catalog& catalog, const Graph& graph, Node call) {
  const Facts* facts = catalog.find(call.op);
  if (facts == nullptr || catalog.out_variant(*facts) == nullptr) return call.op;
  try {
    catalog.normalize(graph, call);
  } catch (const Error&) {
    return call.op;  // the run on meta says what is wrong with it
  }
  const Facts* out = own_out_variant(catalog, graph, call);
  return out != nullptr ? out->name() : call.op;
}

void count_nodes(Survey& survey, Runtime& runtime, const Graph& graph, Device device) {
  Catalog catalog(runtime, device);
  for_each_node(graph.body, [&](const Node& node) {
    if (node.kind != Node::Kind::Call) return;
    const DTypes dtypes =
        runtime.read([&](const Registry& all) { return dtypes_of(all, graph, node); });
    const std::string op = operator_called(catalog, graph, node);
    survey.count(op, survey.coverage(op, dtypes), false);
  });
}

}  // namespace

Workload survey_program(Runtime& runtime, Program program, Device device) {
  Survey survey(runtime, device);
  count_nodes(survey, runtime, program.graph, device);
  for (const ValueInfo& value : program.graph.values) {
    if (value.tag == OY_TAG_TENSOR) survey.note(value.dtype);
  }
  std::string name = program.name;
  std::string remark;
  try {
    count_inner_calls(survey, runtime, std::move(program), device);
  } catch (const Error& error) {
    const std::string_view reason = error.what();
    remark = fmt::format(
        "Not all that its composites call is counted, since it does not run to its end on meta: {}",
        reason.substr(0, std::min(reason.find(":\n"), reason.find('\n'))));
  }
  Workload workload = survey.finish();
  workload.name = std::move(name);
  workload.remark = std::move(remark);
  return workload;
}

Workload survey_operators(const Runtime& runtime, std::span<const std::string> operators,
                          Device device) {
  Survey survey(runtime, device);
  for (const std::string& op : operators) survey.count(op, survey.coverage(op, {}), false);
  return survey.finish();
}

std::vector<Finding> findings_of(const Workload& workload) {
  std::vector<Finding> findings;
  for (const OperatorUse& use : workload.uses) {
    if (use.service < Service::Fallback) continue;
    const bool is_missing = use.service == Service::Missing;
    findings.push_back(
        {.kind = is_missing ? FindingKind::WorkloadMissing : FindingKind::WorkloadFallback,
         .severity = is_missing ? Severity::Error : Severity::Warning,
         .op = use.op,
         .key = workload.key,
         .plugin = use.plugin,
         .source = workload.name,
         .message = fmt::format("{} {}, so {} would {}.", use.op, use.lack,
                                count_of(use.calls, "call"), is_missing ? "fail" : "fall back")});
  }
  return findings;
}

}  // namespace opyard::core::graph
