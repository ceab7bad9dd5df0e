#include "program/run/replay.hpp"

#include <algorithm>
#include <bit>

#include "core/device/capture.hpp"
#include "core/device/memory.hpp"
#include "core/registry/look_up.hpp"
#include "core/support/cancellation.hpp"
#include "core/support/fail.hpp"
#include "program/model/example_strides.hpp"
#include "program/model/tensors.hpp"
#include "program/model/wide_ints.hpp"
#include "program/run/input_layout.hpp"

namespace opyard::core::graph {
namespace {

// Each graph keeps the memory of a whole run.
constexpr size_t kMostGraphs = 8;
constexpr size_t kMostEntries = 256;

// A custom operator may have effects that its schema does not show.
const Node* find_custom_call(const Block& block) {
  for (const Node& node : block.nodes) {
    if (node.kind == Node::Kind::Call && !node.op.starts_with("aten::")) return &node;
    const size_t first = node.kind == Node::Kind::Fused ? 1 : 0;  // what it replaced
    for (const Block& branch : std::span(node.branches).subspan(first)) {
      if (const Node* found = find_custom_call(branch)) return found;
    }
  }
  return nullptr;
}

void say_why_not(const Executable& executable, std::string_view reason) {
  executable.runtime->log(OY_LOG_WARNING, fmt::format("{} runs node by node, not as one graph: {}",
                                                      executable.program.name, reason));
}

// Nothing for inputs that the program will refuse, and for an int that no key can hold.
std::optional<std::vector<int64_t>> key_of(const oy_stream& stream,
                                           std::span<const oy_value> inputs) {
  std::vector<int64_t> key = {stream.number};
  for (const oy_value& input : inputs) {
    if (is_wide_int(input)) return std::nullopt;
    if (input.tag == OY_TAG_INT) key.push_back(input.as_int);
    if (input.tag == OY_TAG_BOOL) key.push_back(static_cast<int64_t>(value_as<bool>(input)));
    if (input.tag == OY_TAG_FLOAT) key.push_back(std::bit_cast<int64_t>(value_as<double>(input)));
    if (input.tag != OY_TAG_TENSOR) continue;
    const Tensor tensor = Tensor::share(input.as_tensor);
    if (tensor.is_fake() || tensor.device() == Device::meta()) return std::nullopt;
    key.insert(key.end(), tensor.sizes().begin(), tensor.sizes().end());
  }
  return key;
}

}  // namespace

class Replays::Captured {
 public:
  Captured(const Executable& executable, std::shared_ptr<const DeviceSlot> slot,
           std::span<const oy_value> given, const Run& node_by_node)
      : executable_(executable), slot_(std::move(slot)), graph_(slot_, executable.device.index) {
    std::vector<oy_value> own(given.begin(), given.end());
    inputs_.resize(own.size());
    for (size_t i = 0; i < own.size(); ++i) {
      if (own[i].tag != OY_TAG_TENSOR) continue;
      const Tensor like = Tensor::share(own[i].as_tensor);
      const auto strides = dense_strides_like(
          example_of(executable.program, executable.program.inputs[i]), like.sizes());
      oy_tensor_spec spec = Tensor::describe(like.sizes(), like.dtype(), strides);
      spec.device = to_c(executable.device);
      inputs_[i] = allocate_tensor(spec, slot_);
      own[i].as_tensor = inputs_[i].get();
    }
    const Cancellation none(nullptr, nullptr);  // a capture that fails is never tried again
    graph_.capture([&] { answers_ = node_by_node(own); });
    for (const Value& answer : answers_) {
      for_each_tensor(answer.get(), [&](const oy_tensor* tensor) {
        const auto shows = [&](const Tensor& input) {
          return input.defined() && input.get()->storage == tensor->storage;
        };
        if (std::ranges::any_of(inputs_, shows)) graph_.refuse("an output is a view of an input");
      });
    }
  }

  std::vector<Value> launch(std::span<const oy_value> given) const {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].defined()) executable_.copy(inputs_[i], given[i]);
    }
    graph_.launch();
    return copy_answers();
  }

 private:
  // The next launch overwrites the graph's own. Those that share a storage still do so.
  std::vector<Value> copy_answers() const {
    std::map<const oy_storage*, Tensor> copies;
    const auto copy_of = [&](const oy_tensor* tensor) {
      Tensor& copy = copies[tensor->storage];
      if (!copy.defined()) copy = copy_storage(tensor, tensor->device, slot_);
      return view_tensor(copy.get(), spec_of(tensor));
    };
    std::vector<Value> answers;
    answers.reserve(answers_.size());
    for (const Value& answer : answers_) answers.push_back(map_tensors(answer.get(), copy_of));
    return answers;
  }

  const Executable& executable_;
  std::shared_ptr<const DeviceSlot> slot_;
  DeviceGraph graph_;
  std::vector<Tensor> inputs_;  // undefined for those that are no tensors
  std::vector<Value> answers_;
};

std::unique_ptr<Replays> Replays::make_for(const Executable& executable) {
  const auto slot = find_device(executable.runtime.get(), to_c(executable.device));
  const Program& program = executable.program;
  if (slot == nullptr || program.dialect != Dialect::Execution ||
      !backend_of(*slot).device(executable.device.index).driver.has_graphs()) {
    return nullptr;
  }
  if (const Node* call = find_custom_call(program.graph.body)) {
    say_why_not(executable, fmt::format("it calls the custom operator {}.", call->op));
    return nullptr;
  }
  if (!program.parts.empty()) {
    say_why_not(executable, "a delegate runs parts of it.");
    return nullptr;
  }
  const std::vector<Node>& nodes = program.graph.body.nodes;
  if (const auto call = std::ranges::find_if(nodes, &Node::runs_on_host); call != nodes.end()) {
    say_why_not(executable, fmt::format("it calls {} on the CPU.", call->op));
    return nullptr;
  }
  for (const Input& input : program.inputs) {
    if (input.operand.kind == Operand::Kind::Computed && executable.written[input.operand.value]) {
      say_why_not(executable, fmt::format("it writes to its input \"{}\".", input.name));
      return nullptr;
    }
  }
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    if (executable.input_needs[i].reach < InputNeeds::Reach::Gaps) continue;
    say_why_not(executable, fmt::format("it reads the memory around its input \"{}\".",
                                        program.inputs[i].name));
    return nullptr;
  }
  return std::make_unique<Replays>(executable);
}

Replays::Replays(const Executable& executable) : executable_(executable) {}
Replays::~Replays() = default;

std::optional<std::vector<Value>> Replays::run(std::span<const oy_value> inputs,
                                               const Run& node_by_node) {
  Runtime& runtime = *executable_.runtime;
  const auto [version, always] = runtime.read([](const Registry& registry) {
    return std::pair(registry.table_version(), registry.layout().always);
  });
  // A layer must see each call, and a key that the thread has changed may choose other kernels.
  oy_thread_keys keys{};
  check(kHost.thread_keys(&runtime, nullptr, &keys));
  const Traits changed = keys.included | (keys.excluded & ~bit(kAutogradSlot));
  if (((always & bits(kFirstLayerSlot, kMaxLayers)) | changed) != 0) return std::nullopt;

  const auto slot = find_device(&runtime, to_c(executable_.device));
  const oy_stream& stream =
      current_stream(*slot, backend_of(*slot).device(executable_.device.index));
  std::optional<std::vector<int64_t>> key = key_of(stream, inputs);
  if (!key) return std::nullopt;

  const std::lock_guard lock(mutex_);
  if (std::exchange(table_version_, version) != version) {
    entries_.clear();
    captured_count_ = 0;
  }
  if (entries_.size() == kMostEntries) {
    std::erase_if(entries_, [](const auto& each) { return each.second.captured == nullptr; });
  }
  // The first run loads kernels and chooses algorithms. Sizes that never come again cost no more.
  const auto [place, is_first] = entries_.try_emplace(*std::move(key));
  Entry& entry = place->second;
  if (!is_first && captured_count_ < kMostGraphs && !std::exchange(entry.is_tried, true)) {
    try {
      entry.captured = std::make_unique<Captured>(executable_, slot, inputs, node_by_node);
      runtime.log(OY_LOG_INFO,
                  fmt::format("{} is captured as graph {} of at most {}.", executable_.program.name,
                              ++captured_count_, kMostGraphs));
    } catch (const Error& error) {
      say_why_not(executable_, error.what());
    }
  }
  if (entry.captured == nullptr) return std::nullopt;
  return entry.captured->launch(inputs);
}

}  // namespace opyard::core::graph
