#include "program/run/rehearsal.hpp"

#include <algorithm>
#include <opyard/cxx/library.hpp>

#include "core/call/frame.hpp"
#include "core/device/backend.hpp"
#include "core/registry/library.hpp"
#include "core/registry/look_up.hpp"
#include "core/support/abi.hpp"
#include "program/model/tensors.hpp"
#include "program/passes/lower.hpp"
#include "program/run/inputs.hpp"
#include "program/run/instance.hpp"
#include "program/run/stand_ins.hpp"

namespace opyard::core::graph {
namespace {

uint64_t total(const CopyCounts& copies) { return copies.to_host + copies.to_device; }

std::string first_line(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

class Rehearsal {
 public:
  Rehearsal(Runtime& runtime, Device device, const DeviceSlot& slot)
      : runtime_(runtime),
        device_(device),
        backend_(*slot.backend),
        key_(bit(slot.slot)),
        kernels_(runtime, std::bind_front(&Rehearsal::on_kernel, this)) {
    backend_.stand_in(hollow_driver());
    backend_.listen(std::bind_front(&Rehearsal::on_fallback, this));
  }
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal() { backend_.listen({}); }

  // Throws if the program does not load.
  Workload run(Program program) {
    hollow_out_weights(program);
    Instance instance(std::make_shared<Executable>(runtime_, std::move(program), device_,
                                                   Dialect::Execution, Purpose::Audit));
    const Executable& executable = instance.executable();
    graph_ = &executable.program.graph;
    Workload workload{.name = executable.program.name};
    const auto [key, has_fallback] = runtime_.read([&](const Registry& registry) {
      const Key& own = backend_key(registry, device_);
      return std::pair(own.name, own.fallback != nullptr);
    });
    workload.key = key;
    note_partition(executable.program, workload);

    // Without a fallback the run would end at the first operator that is missing.
    lacks_fallback_ = !has_fallback;
    const opyard::Library library(&runtime_.program_library());
    const oy_registration fallback = has_fallback ? 0 : library.cpu_fallback(key);
    const CopyCounts before = copies_of_this_thread();
    try {
      const uint64_t expected = run_once(instance);
      const uint64_t made = total(copies_of_this_thread().since(before)) - fallback_copies_;
      workload.other_copies = made - std::min(made, expected);
    } catch (const Error& error) {
      give_up(error);
    }
    library.release(fallback);
    workload.copies = copies_of_this_thread().since(before);
    workload.uses = counter_.uses();
    workload.remark = remark_;
    return workload;
  }

 private:
  // Gives the number of copies that its inputs and outputs account for.
  uint64_t run_once(Instance& instance) {
    const Executable& executable = instance.executable();
    std::vector<Value> examples = example_inputs(executable.program);
    std::vector<oy_value> inputs;
    uint64_t expected = 0;
    for (size_t i = 0; i < examples.size(); ++i) {
      if (examples[i].get().tag == OY_TAG_TENSOR) {
        const ValueInfo& info = graph_->values[executable.program.inputs[i].operand.value];
        examples[i] = example_of(info, Device::cpu());
        const bool is_copied = !info.is_on_host && examples[i].get().as_tensor->numel > 0;
        if (is_copied) expected += executable.input_needs[i].is_written ? 2 : 1;
      }
      inputs.push_back(examples[i].get());
    }
    const Hooks hooks{.call = std::bind_front(&Rehearsal::on_step, this),
                      .part = std::bind_front(&Rehearsal::on_part, this),
                      .runs_both_branches = true};
    const Operator to_copy(&find_operator(runtime_, "aten::_to_copy"));
    for (const Value& answer : instance.run(inputs, {.hooks = hooks})) {
      if (answer.get().tag != OY_TAG_TENSOR) continue;
      if (to_copy(answer.get(), std::nullopt, std::nullopt, Device::cpu()).numel() > 0) ++expected;
    }
    return expected;
  }

  Value example_of(const ValueInfo& info, Device device) const {
    if (info.example) return boxed(hollow_tensor(runtime_, device, info.dtype, *info.example));
    if (info.tag == OY_TAG_TENSOR) fail(OY_DATA_DEPENDENT, "{} has no known shape.", info.name);
    return Value::adopt(info.tag == OY_TAG_FLOAT ? oy_value_float(1)
                                                 : oy_value_tagged(info.tag, info.example_number));
  }

  Value recorded(const Operand& result) const {
    if (result.kind == Operand::Kind::Constant) return {};
    if (result.kind == Operand::Kind::Computed) {
      const ValueInfo& info = graph_->values[result.value];
      return example_of(info, info.is_on_host ? Device::cpu() : device_);
    }
    std::vector<Value> items;
    items.reserve(result.items.size());
    for (const Operand& item : result.items) {
      items.push_back(item.kind == Operand::Kind::Constant ? Value::adopt(oy_value_none())
                                                           : recorded(item));
    }
    return Value::list_of(std::move(items));
  }

  void give_up(const Error& error) {
    if (!remark_.empty()) return;
    const std::string where = node_ != nullptr ? describe(*node_) : "it";
    remark_ =
        fmt::format("Not all that a run does is counted, since {} cannot run without data: {}",
                    where, first_line(error.what()));
  }

  void on_step(const Step& step, std::span<const oy_value> arguments, std::span<oy_value> results) {
    const Node& node = *step.node;
    node_ = &node;
    is_accounted_for_ = node.runs_on_host || node.op.starts_with("aten::_assert");
    if (node.runs_on_host) count_on_host(step, arguments);
    const uint64_t before = total(copies_of_this_thread());
    has_fallen_back_ = false;
    bool has_failed = false;
    try {
      call_step(step, arguments, results);
    } catch (const Error& error) {
      // A fusion that is declined gives way to the nodes that it replaced.
      if (error.code() == OY_NOT_IMPLEMENTED && is_fused_call(node)) throw;
      if (!is_accounted_for_) give_up(error);
      has_failed = true;
    }
    if (has_fallen_back_) fallback_copies_ += total(copies_of_this_thread()) - before;
    node_ = nullptr;
    // Where data decides, the run goes on with what the export recorded.
    const bool reads_data = node.op == "aten::item" || node.op == "aten::_local_scalar_dense";
    for (size_t i = 0; (has_failed || reads_data) && i < node.results.size(); ++i) {
      results[i] = recorded(node.results[i]).release();
    }
  }

  std::vector<Value> on_part(const PartCall& call) {
    counter_.count(call.runner.part());
    std::vector<Value> results;
    results.reserve(call.node.results.size());
    for (const Operand& result : call.node.results) results.push_back(recorded(result));
    return results;
  }

  bool is_fused_call(const Node& call) const {
    bool found = false;
    for_each_node(graph_->body, [&](const Node& node) {
      if (node.kind != Node::Kind::Fused) return;
      for (const Node& own : node.branches[0].nodes) found |= &own == &call;
    });
    return found;
  }

  void count_on_host(const Step& step, std::span<const oy_value> arguments) {
    Coverage coverage = runtime_.read([&](const Registry& registry) {
      return cover(registry, step.node->op, backend_key(registry, Device::cpu()),
                   dtype_uses(arguments));
    });
    coverage.service = Service::Host;
    counter_.count(step.node->op, coverage, false);
  }

  bool is_inner(std::string_view op) const {
    return depth_ > 0 || node_ == nullptr || (op != node_->op && op != node_->out_variant);
  }

  oy_error* on_kernel(const Kernel& kernel, const oy_call& call,
                      const std::function<oy_error*()>& run) {
    const bool is_on_device = next_stop(Frame::from(&call).table, call.keys).key == key_;
    const bool is_counted = is_on_device && (kernel.flags & OY_KERNEL_ON_HOST) == 0 &&
                            (node_ != nullptr || (graph_ != nullptr && kernel.is_fallback()));
    ++depth_;
    oy_error* outcome = run();
    --depth_;
    if (!is_counted || outcome == &declined) return outcome;
    const std::string lack = kernel.is_fallback() ? "has no " + kernel.key->name + " kernel" : "";
    const bool inner = is_inner(call.op->name);
    counter_.count(call.op->name, {service_of(kernel), &kernel, lack}, inner);
    is_accounted_for_ |= !inner && !kernel.only_calls();
    return outcome;
  }

  void on_fallback(const std::string& op, std::span<const oy_value> arguments) {
    if (graph_ == nullptr) return;
    const Coverage coverage = runtime_.read([&](const Registry& registry) {
      return cover_by_fallback(registry, op, backend_key(registry, device_), dtype_uses(arguments));
    });
    const bool is_missing =
        lacks_fallback_ && coverage.kernel != nullptr && coverage.kernel->is_fallback();
    counter_.count(op, is_missing ? Coverage{.lack = coverage.lack} : coverage, is_inner(op));
    is_accounted_for_ |= is_missing || coverage.service == Service::Missing;
    has_fallen_back_ = true;
  }

  Runtime& runtime_;
  const Device device_;
  Backend& backend_;
  const Traits key_;
  const HollowKernels kernels_;
  const Graph* graph_ = nullptr;  // once it is loaded
  bool lacks_fallback_ = false;

  UseCounter counter_;
  uint64_t fallback_copies_ = 0;
  std::string remark_;

  // Of the step at hand.
  const Node* node_ = nullptr;
  int depth_ = 0;
  bool has_fallen_back_ = false;
  bool is_accounted_for_ = false;  // even if it fails
};

// Gives it as it is lowered.
Program require_loadable(Runtime& runtime, Program program, Device device) {
  Catalog catalog(runtime, device);
  lower(catalog, program, device == Device::meta() ? Dialect::ATen : Dialect::Execution);
  runtime.read([&](const Registry& registry) {
    for (const Block* block : {&program.constants, &program.graph.body}) {
      require_operators(registry, program.graph, *block, device);
      make_plan(registry, program.graph, *block, device);
    }
  });
  return program;
}

}  // namespace

Workload audit_program(Runtime& runtime, const Program& program, Device device) {
  const auto [slot, layers] = runtime.read([&](const Registry& registry) {
    backend_key(registry, device);
    return std::pair(registry.layout().find_device(device.type),
                     registry.layout().always & bits(kFirstLayerSlot, kMaxLayers));
  });
  std::string load_failure;
  Program lowered;
  try {
    const KeyGuard unseen(&kHost, &runtime, {.excluded = layers});
    if (slot != nullptr && slot->backend != nullptr) {
      return Rehearsal(runtime, device, *slot).run(program);
    }
    lowered = require_loadable(runtime, program, device);
  } catch (const Error& error) {
    load_failure = fmt::format("it would not load: {}", error.what());
  }
  Workload workload = survey_program(runtime, program, device, lowered.parts);
  note_partition(lowered, workload);
  workload.load_failure = std::move(load_failure);
  return workload;
}

}  // namespace opyard::core::graph
