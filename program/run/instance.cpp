#include "program/run/instance.hpp"

#include <algorithm>
#include <opyard/autograd.hpp>
#include <utility>

#include "core/device/planned_memory.hpp"
#include "core/support/abi.hpp"
#include "program/model/example_strides.hpp"
#include "program/model/tensors.hpp"
#include "program/run/inputs.hpp"
#include "program/run/staging.hpp"
#include "program/run/weights.hpp"

namespace opyard::core::graph {
namespace {

std::vector<int64_t> sizes_of(std::span<const oy_value> inputs) {
  std::vector<int64_t> sizes;
  for (const oy_value& input : inputs) {
    if (input.tag == OY_TAG_INT) sizes.push_back(input.as_int);
    if (input.tag != OY_TAG_TENSOR) continue;
    sizes.insert(sizes.end(), input.as_tensor->sizes,
                 input.as_tensor->sizes + input.as_tensor->ndim);
  }
  return sizes;
}

// In the same order of dimensions.
Tensor copy_of(const Executable& executable, const Tensor& tensor) {
  const Example layout{{tensor.sizes().begin(), tensor.sizes().end()},
                       {tensor.strides().begin(), tensor.strides().end()}};
  const std::vector<int64_t> strides = dense_strides_like(layout, tensor.sizes());
  return executable.copy(
      new_tensor_for(executable, executable.device, tensor.sizes(), tensor.dtype(), strides),
      tensor);
}

// By address, because several storages may wrap the same array.
bool may_overlap(const Tensor& a, const Tensor& b) {
  const auto start = [](const Tensor& each) {
    return reinterpret_cast<uintptr_t>(each.get()->storage->base);
  };
  return start(a) < start(b) + b.get()->storage->bytes &&
         start(b) < start(a) + a.get()->storage->bytes;
}

// Whether the target now holds something else than what was copied to it: that copy has converted
// or broadcast, or another write has reached the same memory.
bool differs_from_source(const Tensor& target, const Tensor& source,
                         std::span<const Weight> written) {
  const auto overlaps = [&](const Weight& each) { return may_overlap(each.tensor, target); };
  return source.dtype() != target.dtype() || !std::ranges::equal(source.sizes(), target.sizes()) ||
         std::ranges::count_if(written, overlaps) > 1;
}

class Turn {
 public:
  // `running` is null where runs may overlap.
  Turn(TurnMutex* running, bool& is_in_run, const std::string& program)
      : running_(running), is_in_run_(is_in_run) {
    if (running == nullptr) return;
    if (!running->try_lock()) {
      fail(OY_CONFLICT,
           "this instance of {} is already running, and it writes to its buffers. Give each thread "
           "an instance of its own.",
           program);
    }
    if (!std::exchange(is_in_run, true)) return;
    running->unlock();
    fail(OY_CONFLICT,
         "another thread was running this instance of {} when the process forked, so its buffers "
         "may be half written. Make a new instance, or fork between runs.",
         program);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (running_ == nullptr) return;
    is_in_run_ = false;
    running_->unlock();
  }

 private:
  TurnMutex* running_;
  bool& is_in_run_;
};

}  // namespace

Instance::Instance(std::shared_ptr<const Executable> executable)
    : executable_(std::move(executable)) {
  executable_->require_open();
  state_ = place_weights(executable_->initial_state, *executable_->runtime, executable_->device,
                         Access::Writable);
  replays_ = Replays::make_for(*executable_);
}

// `written` are the buffers and inputs that outputs may have to be written to.
std::vector<Value> Instance::conclude(std::vector<Value> outputs,
                                      std::span<const Weight> written) const {
  const Executable& executable = *executable_;
  const Program& program = executable.program;
  const auto detach_from = [&](std::span<const Weight> weights, Value& output) {
    if (output.get().tag != OY_TAG_TENSOR) return;
    const Tensor tensor = Tensor::share(output.get().as_tensor);
    const auto is_shared = [&](const Weight& each) { return each.tensor.shares_storage(tensor); };
    if (executable.shared_storages.contains(tensor.get()->storage) ||
        std::ranges::any_of(weights, is_shared)) {
      output = boxed(copy_of(executable, tensor));
    }
  };
  // First, so that no write changes what stands for an old value, or what another write is to copy.
  // An answer that shows another input or buffer in the same memory does follow the write.
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Operand& operand = program.graph.body.outputs[i];
    const bool is_old =
        operand.kind == Operand::Kind::Computed && executable.written[operand.value];
    if (is_old || program.outputs[i].written_to) detach_from(written, outputs[i]);
  }
  const auto target_of = [&](size_t write) -> const Tensor& {
    return std::ranges::find(written, program.outputs[write].written_to, &Weight::value)->tensor;
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (program.outputs[i].written_to) executable.copy(target_of(i), outputs[i].get());
  }
  // Decomposing drops a last copy_. An answer that is the value to be copied stands for its target,
  // as PyTorch's loaded program takes it.
  const std::vector<Operand>& operands = program.graph.body.outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (program.outputs[i].written_to || operands[i].kind != Operand::Kind::Computed) continue;
    for (size_t write = 0; write < outputs.size(); ++write) {
      if (!program.outputs[write].written_to || operands[write].value != operands[i].value)
        continue;
      if (differs_from_source(target_of(write), value_as<Tensor>(outputs[write].get()), written)) {
        outputs[i] = boxed(copy_of(executable, target_of(write)));
      }
    }
  }
  std::vector<Value> answers;
  answers.reserve(executable.answer_count);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (program.outputs[i].written_to) continue;
    detach_from(state_, outputs[i]);
    answers.push_back(std::move(outputs[i]));
  }
  return answers;
}

std::vector<Value> Instance::run(std::span<const oy_value> inputs, const RunOptions& options) {
  const Executable& executable = *executable_;
  const Program& program = executable.program;
  executable.require_open();
  const std::vector<oy_value> arranged = arrange_inputs(program, inputs, options.input_names);
  const Bindings symbols = check_inputs(program, arranged);

  const Turn turn(state_.empty() ? nullptr : &running_, is_in_run_, program.name);
  const NoGrad no_grad({&kHost, executable.runtime.get()});
  if (replays_ != nullptr && !options.hooks.call && !options.hooks.compare) {
    auto answers = replays_->run(arranged, [&](std::span<const oy_value> own) {
      return run_checked(own, symbols, {}, nullptr);
    });
    if (answers) return *std::move(answers);
  }
  // An arena that has seen a run fail is dropped, since what it learnt from that is wrong.
  std::unique_ptr<Arena> arena = take_arena(arranged);
  std::vector<Value> answers = run_checked(arranged, symbols, options.hooks, arena.get());
  if (arena != nullptr) {
    arena->finish();
    const std::lock_guard lock(mutex_);
    idle_arenas_.push_back(std::move(arena));
  }
  return answers;
}

std::unique_ptr<Arena> Instance::take_arena(std::span<const oy_value> arranged) {
  if (!executable_->plans_memory()) return nullptr;
  std::optional<Arena::Home> home =
      arena_home_on(executable_->runtime.get(), to_c(executable_->device));
  if (!home) return nullptr;
  std::unique_ptr<Arena> arena;
  {
    const std::lock_guard lock(mutex_);
    if (idle_arenas_.empty()) idle_arenas_.push_back(std::make_unique<Arena>());
    arena = std::move(idle_arenas_.back());
    idle_arenas_.pop_back();
  }
  arena->begin(sizes_of(arranged), *std::move(home));
  return arena;
}

std::optional<Instance::ArenaUse> Instance::arena_use() const {
  const std::lock_guard lock(mutex_);
  if (idle_arenas_.empty()) return std::nullopt;
  return ArenaUse{idle_arenas_.back()->bytes(), idle_arenas_.back()->unplanned_bytes()};
}

std::vector<Value> Instance::run_checked(std::span<const oy_value> arranged,
                                         const Bindings& symbols, const Hooks& hooks,
                                         Arena* arena) const {
  const Executable& executable = *executable_;
  const Program& program = executable.program;
  const Arena::Scope scope(arena);
  std::vector<Value> values(program.graph.values.size());
  for (const auto* weights : {&executable.shared_weights, &state_}) {
    for (const Weight& weight : *weights) values[weight.value] = boxed(weight.tensor);
  }
  std::vector<Weight> written = state_;
  StagedInputs staged = stage_inputs(executable, arranged);
  for (size_t i = 0; i < arranged.size(); ++i) {
    const Input& input = program.inputs[i];
    if (input.operand.kind != Operand::Kind::Computed) continue;
    const Tensor tensor = std::move(staged.tensors[i]);
    values[input.operand.value] = tensor.defined() ? boxed(tensor) : Value::copy_of(arranged[i]);
    const InputNeeds& needs = executable.input_needs[i];
    if (needs.is_written && !needs.is_written_in_place) {
      written.push_back({input.name, input.operand.value, tensor});
    }
  }

  const PartCaller call_part = [&](const Node& node, std::span<const oy_value> arguments) {
    const PartCall call{node, executable.parts[node.part], arguments, symbols};
    if (hooks.part) return hooks.part(call);
    return executable.run_part(call, hooks);
  };
  try {
    std::vector<Value> outputs =
        interpret(executable.plan, std::move(values), executable.copy, hooks, arena, call_part);
    if (arena != nullptr) arena->enter(executable.plan.next_number);
    std::vector<Value> answers = conclude(std::move(outputs), written);
    for (const auto& [to, from] : staged.write_backs) executable.copy(to, from);
    return answers;
  } catch (const Error& error) {
    fail(error.code(), "{}\n  while running {}", error.what(), program.name);
  }
}

}  // namespace opyard::core::graph
