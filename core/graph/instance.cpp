#include "core/graph/instance.hpp"

#include <algorithm>
#include <opyard/autograd.hpp>

#include "core/graph/inputs.hpp"
#include "core/graph/tensors.hpp"
#include "core/graph/weights.hpp"
#include "core/support/abi.hpp"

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

class Turn {
 public:
  // `running` is null where runs may overlap.
  Turn(TurnMutex* running, const std::string& program) : running_(running) {
    if (running == nullptr || running->try_lock()) return;
    fail(OY_CONFLICT,
         "this instance of {} is already running, and it writes to its buffers. Give each thread "
         "an instance of its own.",
         program);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (running_ != nullptr) running_->unlock();
  }

 private:
  TurnMutex* running_;
};

}  // namespace

Instance::Instance(std::shared_ptr<const Executable> executable)
    : executable_(std::move(executable)) {
  executable_->require_open();
  state_ = place_weights(executable_->initial_state, *executable_->runtime, executable_->device,
                         Access::Writable);
  replays_ = Replays::make_for(*executable_);
}

Tensor Instance::new_like(const Tensor& like, IntList strides) const {
  oy_tensor_spec spec = Tensor::describe(like.sizes(), like.dtype(), strides);
  spec.device = to_c(executable_->device);
  spec.runtime = executable_->runtime.get();
  return Tensor::create(&kHost, spec);
}

// On the program's device, and laid out as in the export.
Tensor Instance::staged(const Input& input, const Tensor& given) const {
  const Executable& executable = *executable_;
  const bool needs_data = executable.device != Device::meta();
  if (given.is_fake() || (needs_data && given.device() == Device::meta())) {
    fail(OY_INVALID_ARGUMENT, "{}: the input \"{}\" is a {} tensor, which has no data.",
         executable.program.name, input.name, given.is_fake() ? "fake" : "meta");
  }
  if (needs_data && executable.written[input.operand.value] && given.is_read_only()) {
    fail(OY_INVALID_ARGUMENT, "{} writes to its input \"{}\", which is read-only. Pass a copy.",
         executable.program.name, input.name);
  }
  const std::vector<int64_t> strides = exported_strides(input, given.sizes());
  if (given.device() == executable.device && has_strides(given, strides)) return given;
  const Tensor moved = new_like(given, strides);
  return needs_data ? executable.copy(moved, given) : moved;
}

// `written` are the buffers and inputs that outputs may have to be written to.
std::vector<Value> Instance::conclude(std::vector<Value> outputs,
                                      std::span<const Weight> written) const {
  const Executable& executable = *executable_;
  const Program& program = executable.program;
  // First, so that no write changes an answer, or what another write is to copy.
  for (Value& output : outputs) {
    if (output.get().tag != OY_TAG_TENSOR) continue;
    const Tensor tensor = Tensor::share(output.get().as_tensor);
    const auto is_shared = [&](const Weight& each) { return each.tensor.shares_storage(tensor); };
    if (executable.shared_storages.contains(tensor.get()->storage) ||
        std::ranges::any_of(written, is_shared)) {
      output = boxed(executable.copy(new_like(tensor, {}), tensor));
    }
  }
  std::vector<Value> answers;
  answers.reserve(executable.answer_count);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const std::optional<ValueId> target = program.outputs[i].written_to) {
      executable.copy(std::ranges::find(written, *target, &Weight::value)->tensor,
                      outputs[i].get());
    } else {
      answers.push_back(std::move(outputs[i]));
    }
  }
  return answers;
}

std::vector<Value> Instance::run(std::span<const oy_value> inputs, const RunOptions& options) {
  const Executable& executable = *executable_;
  const Program& program = executable.program;
  executable.require_open();
  const std::vector<oy_value> arranged = arrange_inputs(program, inputs, options.input_names);
  check_inputs(program, arranged);

  const Turn turn(state_.empty() ? nullptr : &running_, program.name);
  const NoGrad no_grad({&kHost, executable.runtime.get()});
  if (replays_ != nullptr && !options.hooks.call && !options.hooks.compare) {
    auto answers = replays_->run(
        arranged, [&](std::span<const oy_value> own) { return run_checked(own, {}, nullptr); });
    if (answers) return *std::move(answers);
  }
  // An arena that has seen a run fail is dropped, since what it learnt from that is wrong.
  std::unique_ptr<Arena> arena = take_arena();
  if (arena != nullptr) arena->begin(sizes_of(arranged));
  std::vector<Value> answers = run_checked(arranged, options.hooks, arena.get());
  if (arena != nullptr) {
    const Arena::Scope on_the_heap(nullptr);
    arena->finish();
    const std::lock_guard lock(mutex_);
    idle_arenas_.push_back(std::move(arena));
  }
  return answers;
}

std::unique_ptr<Arena> Instance::take_arena() {
  if (!executable_->plans_memory()) return nullptr;
  const std::lock_guard lock(mutex_);
  if (idle_arenas_.empty()) return std::make_unique<Arena>();
  std::unique_ptr<Arena> arena = std::move(idle_arenas_.back());
  idle_arenas_.pop_back();
  return arena;
}

std::optional<Instance::ArenaUse> Instance::arena_use() const {
  const std::lock_guard lock(mutex_);
  if (idle_arenas_.empty()) return std::nullopt;
  return ArenaUse{idle_arenas_.back()->bytes(), idle_arenas_.back()->unplanned_bytes()};
}

std::vector<Value> Instance::run_checked(std::span<const oy_value> arranged, const Hooks& hooks,
                                         Arena* arena) const {
  const Executable& executable = *executable_;
  const Program& program = executable.program;
  const Arena::Scope scope(arena);
  std::vector<Value> values(program.graph.values.size());
  for (const auto* weights : {&executable.shared_weights, &state_}) {
    for (const Weight& weight : *weights) values[weight.value] = boxed(weight.tensor);
  }
  std::vector<Weight> written = state_;
  std::vector<std::pair<Tensor, Tensor>> to_copy_back;
  for (size_t i = 0; i < arranged.size(); ++i) {
    const Input& input = program.inputs[i];
    if (input.operand.kind != Operand::Kind::Computed) continue;
    if (arranged[i].tag != OY_TAG_TENSOR) {
      values[input.operand.value] = Value::adopt(arranged[i]);
      continue;
    }
    const Tensor given = Tensor::share(arranged[i].as_tensor);
    const Tensor tensor = staged(input, given);
    values[input.operand.value] = boxed(tensor);
    if (!executable.written[input.operand.value]) continue;
    written.push_back({input.name, input.operand.value, tensor});
    if (tensor.get() != given.get() && executable.device != Device::meta()) {
      to_copy_back.emplace_back(given, tensor);
    }
  }

  try {
    std::vector<Value> outputs =
        interpret(executable.plan, std::move(values), executable.copy, hooks, arena);
    if (arena != nullptr) arena->enter(executable.plan.next_number);
    std::vector<Value> answers = conclude(std::move(outputs), written);
    for (const auto& [given, tensor] : to_copy_back) executable.copy(given, tensor);
    return answers;
  } catch (const Error& error) {
    fail(error.code(), "{}\n  while running {}", error.what(), program.name);
  }
}

}  // namespace opyard::core::graph
