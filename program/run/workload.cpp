#include "program/run/workload.hpp"

#include <algorithm>

#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "program/passes/composite_tracer.hpp"
#include "program/passes/passes.hpp"
#include "program/run/inputs.hpp"
#include "program/run/instance.hpp"

namespace opyard::core::graph {
namespace {

class Survey : public UseCounter {
 public:
  Survey(const Runtime& runtime, Device device) : runtime_(runtime), device_(device) {
    key_ = runtime.read([&](const Registry& all) { return backend_key(all, device).name; });
  }

  Coverage coverage(const std::string& op, const DTypes& dtypes) const {
    return runtime_.read([&](const Registry& registry) {
      return cover(registry, op, backend_key(registry, device_), dtypes);
    });
  }

  void delegate(const Part& part) {
    count(part);
    for (const Node& node : part.program.graph.body.nodes) {
      for_each_result(node, [&](ValueId value) { delegated_.insert(part.sources[value]); });
    }
  }

  bool is_delegated(const Node& node) const {
    bool found = false;
    for_each_result(node, [&](ValueId value) { found |= delegated_.contains(value); });
    return found;
  }

  void note(DType dtype) { dtypes_.insert(dtype); }

  void note_call_on_numbers(const std::string& op) { calls_on_numbers_.insert(op); }

  Workload finish() const {
    return {.key = key_, .uses = uses(), .calls_on_numbers = calls_on_numbers_, .dtypes = dtypes_};
  }

 private:
  const Runtime& runtime_;
  Device device_;
  std::string key_;
  std::set<std::string> calls_on_numbers_;
  std::set<DType> dtypes_;
  std::set<ValueId> delegated_;
};

void count_inner_calls(Survey& survey, Runtime& runtime, Program program, Device device) {
  const std::vector<Value> examples = example_inputs(program);
  std::vector<oy_value> inputs;
  inputs.reserve(examples.size());
  for (const Value& example : examples) inputs.push_back(example.get());
  Instance instance(
      std::make_shared<Executable>(runtime, std::move(program), Device::meta(), Dialect::ATen));
  bool is_delegated = false;
  const Hooks hooks{[&](const Step& step, auto arguments, auto results) {
    is_delegated = survey.is_delegated(*step.node);
    call_step(step, arguments, results);
  }};
  const auto listen = [&](const TracedCall& call) {
    if (is_delegated) return;
    for (const DTypeUse& use : call.dtypes) {
      if (call.is_on_numbers || use.kind != DTypeUse::Kind::Number) survey.note(use.dtype);
    }
    if (call.is_on_numbers) {
      survey.note_call_on_numbers(call.op);
    } else if (call.is_inner) {
      survey.count(call.op, survey.coverage(call.op, call.dtypes), true);
    }
  };
  CompositeTracer(runtime, device).trace([&] { instance.run(inputs, {.hooks = hooks}); }, listen);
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
    if (node.kind != Node::Kind::Call || survey.is_delegated(node)) return;
    const DTypes dtypes =
        runtime.read([&](const Registry& all) { return dtypes_of(all, graph, node); });
    const std::string op = operator_called(catalog, graph, node);
    survey.count(op, survey.coverage(op, dtypes), false);
  });
}

std::string describe_copies(const Workload& workload, const std::set<std::string>& on_host) {
  const std::string copies =
      fmt::format("each run makes {} {} beyond those of its inputs and outputs",
                  workload.other_copies, workload.other_copies == 1 ? "copy" : "copies");
  if (on_host.empty()) return copies + ", to read values on the host.";
  return fmt::format("index or mask arithmetic stays on the CPU, so {}: {}.", copies,
                     list_in_words(std::vector(on_host.begin(), on_host.end())));
}

// One for each operator and reason, and none for a node that another delegate has taken.
std::vector<Finding> findings_of_refusals(const Workload& workload) {
  std::set<std::string_view> delegated;
  for (const PartSummary& part : workload.parts)
    delegated.insert(part.nodes.begin(), part.nodes.end());
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<std::string>> refusals;
  for (const LeftOut& each : workload.left_out) {
    if (!each.is_refused || delegated.contains(each.node)) continue;
    refusals[{each.plugin, each.op, each.reason}].push_back(each.node);
  }
  std::vector<Finding> findings;
  for (const auto& [refusal, nodes] : refusals) {
    const auto& [plugin, op, reason] = refusal;
    const std::string others =
        nodes.size() > 1 ? fmt::format(" and {}", count_of(nodes.size() - 1, "other node")) : "";
    findings.push_back({.kind = FindingKind::WorkloadUndelegated,
                        .severity = Severity::Warning,
                        .op = op,
                        .key = workload.key,
                        .plugin = plugin,
                        .source = workload.name,
                        .message = fmt::format("the delegate does not get {} at \"{}\"{}: {}.", op,
                                               nodes.front(), others, reason)});
  }
  return findings;
}

}  // namespace

void UseCounter::count(const std::string& op, const Coverage& coverage, bool is_inner) {
  const std::string plugin = coverage.kernel != nullptr ? coverage.kernel->origin.plugin() : "";
  OperatorUse& use = uses_[{op, coverage.service, plugin, coverage.lack}];
  use = {
      op,           coverage.service, plugin, use.calls + 1, use.inner_calls + (is_inner ? 1 : 0),
      coverage.lack};
}

void UseCounter::count(const Part& part) {
  const Graph& graph = part.program.graph;
  const std::string& plugin = part.delegate->name;
  for (const Node& node : graph.body.nodes) {
    if (!makes_tensors(graph, node)) continue;
    OperatorUse& use = uses_[{node.op, Service::Delegated, plugin, ""}];
    use = {node.op, Service::Delegated, plugin, use.calls + 1};
  }
}

std::vector<OperatorUse> UseCounter::uses() const {
  std::vector<OperatorUse> uses;
  uses.reserve(uses_.size());
  for (const auto& [key, use] : uses_) uses.push_back(use);
  std::ranges::stable_sort(uses, std::greater(), &OperatorUse::calls);
  return uses;
}

Workload survey_program(Runtime& runtime, Program program, Device device,
                        std::span<const std::shared_ptr<Part>> parts) {
  Survey survey(runtime, device);
  for (const std::shared_ptr<Part>& part : parts) survey.delegate(*part);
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

void note_partition(const Program& lowered, Workload& workload) {
  workload.parts = summaries_of(lowered);
  workload.left_out = lowered.left_out;
}

std::vector<Finding> findings_of(const Workload& workload) {
  std::vector<Finding> findings;
  std::set<std::string> on_host;
  bool lacks_operators = false;
  for (const OperatorUse& use : workload.uses) {
    if (use.service == Service::Host) on_host.insert(use.op);
    lacks_operators |= use.service == Service::Missing;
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
  std::ranges::move(findings_of_refusals(workload), std::back_inserter(findings));
  const auto add = [&](FindingKind kind, Severity severity, std::string message) {
    findings.push_back({.kind = kind,
                        .severity = severity,
                        .key = workload.key,
                        .source = workload.name,
                        .message = std::move(message)});
  };
  if (workload.other_copies > 0) {
    add(FindingKind::WorkloadCopies, Severity::Warning, describe_copies(workload, on_host));
  }
  if (!workload.load_failure.empty() && !lacks_operators) {
    add(FindingKind::WorkloadUnaudited, Severity::Error, workload.load_failure);
  }
  if (workload.copies && !workload.remark.empty()) {
    add(FindingKind::WorkloadUnaudited, Severity::Warning, workload.remark);
  }
  return findings;
}

}  // namespace opyard::core::graph
