// A delegate for static shapes, which takes a random set of nodes and replays them as calls. It
// holds the host to what <opyard/delegate.h> promises, and its options make it fail in many ways.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <optional>
#include <opyard/delegate.hpp>

namespace {

using namespace opyard;

struct Options {
  int64_t seed;
  int64_t percent;      // of the nodes that it takes
  std::string refused;  // it never takes an operator whose name ends so
  std::string wrong;    // an operator whose results it negates
  // "compile", "run", "decline", "shape", "load", "lossy_load", "save", "slow_save" or "forgetful"
  std::string fault;
};

void require(bool holds, const std::string& promise) {
  if (!holds) throw Error(OY_INTERNAL, "the host has broken its promise that " + promise + '.');
}

// An argument or a result, which outlives its graph.
class Operand {
 public:
  Operand(const Graph& graph, const oy_value& value) : is_list_(value.tag == OY_TAG_LIST) {
    require(value.tag != OY_TAG_SYM_INT && value.tag != OY_TAG_SYM_INT_LIST, "sizes are numbers");
    if (const oy_variable* found = graph.variable_of(value)) {
      variable_ = found->index;
    } else if (is_list_) {
      for (const oy_value& item : std::span(value.as_list, value.count)) {
        items_.emplace_back(graph, item);
      }
    } else {
      const oy_host* host = graph.runtime().host();
      literal_ = std::shared_ptr<oy_value>(new oy_value{}, [host](oy_value* each) {
        host->value_release(each);
        delete each;
      });
      check(host->value_copy(&value, literal_.get()));
    }
  }

  oy_value read(const std::vector<Tensor>& tensors, std::vector<oy_value>& items) const {
    if (variable_) {
      require(tensors[*variable_].defined(), "a node comes after those whose results it reads");
      return oy_value_tensor(tensors[*variable_].get());
    }
    if (!is_list_) return *literal_;
    for (const Operand& item : items_) items.push_back(item.read(tensors, items));
    return oy_value_list(items.data(), static_cast<uint32_t>(items.size()));
  }

  void write(const oy_value& value, const std::function<void(uint32_t, Tensor)>& store) const {
    if (variable_ && value.tag == OY_TAG_TENSOR) store(*variable_, Tensor::share(value.as_tensor));
    for (size_t i = 0; i < items_.size(); ++i) items_[i].write(value.as_list[i], store);
  }

 private:
  bool is_list_;
  std::optional<uint32_t> variable_;
  std::vector<Operand> items_;
  std::shared_ptr<oy_value> literal_;
};

class Replay : public CompiledPart {
 public:
  Replay(const Graph& part, const Options& options, bool is_wrong = false)
      : runtime_(part.runtime()),
        options_(options),
        is_wrong_(is_wrong),
        constants_(part.variables().size()) {
    for (const oy_variable* variable : part.variables()) {
      const Tensor tensor = Tensor::share(variable->value.as_tensor);
      shapes_.emplace_back(tensor.sizes().begin(), tensor.sizes().end());
      if (!is_constant(*variable)) continue;
      require(!tensor.is_fake() && tensor.device() == Device::cpu(), "constants are on cpu");
      require(tensor.is_contiguous(), "constants are contiguous");
      constants_[variable->index] =
          tensor.is_wrapped_number() ? tensor : copy(tensor, part.device());
    }
    for (const Node node : part.nodes()) {
      Step& step = steps_.emplace_back(Step{node.get()->op, {}, {}});
      for (const oy_value& each : node.arguments()) step.arguments.emplace_back(part, each);
      for (const oy_value& each : node.results()) step.results.emplace_back(part, each);
    }
    for (const oy_variable* input : part.inputs()) inputs_.push_back(input->index);
    for (const oy_variable* output : part.outputs()) {
      require(output->producer != nullptr, "each output has a producer");
      const bool updates = output->updates != nullptr;
      outputs_.emplace_back(output->index, updates ? output->updates->index : output->index);
    }
  }

  OrDecline<std::vector<Tensor>> run(const Call& call) const override {
    if (options_.fault == "decline") return decline;
    if (options_.fault == "run") throw Error(OY_KERNEL_FAILED, "the chip is too hot.");
    if (is_wrong_ || (options_.fault == "forgetful" && runs_++ > 0)) return prepare_zeros(call);
    std::vector<Tensor> tensors = constants_;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Tensor input = Tensor::share(call.arguments()[i].as_tensor);
      require(input.is_contiguous(), "inputs are contiguous");
      require(std::ranges::equal(input.sizes(), shapes_[inputs_[i]]), "sizes are as compiled");
      tensors[inputs_[i]] = input;
    }
    for (const Step& step : steps_) perform(step, tensors);
    std::vector<Tensor> results;
    results.reserve(outputs_.size());
    for (const auto& [made, target] : outputs_) {
      results.push_back(made == target
                            ? tensors[made]
                            : runtime_.op("aten::copy_")(tensors[target], tensors[made]));
    }
    if (options_.fault == "shape") results[0] = runtime_.op("aten::unsqueeze")(results[0], 0);
    return results;
  }

  Tensor save() const override {
    if (options_.fault == "save") throw Error(OY_PLUGIN_FAILED, "it has no words for this part.");
    const int64_t bytes = options_.fault == "slow_save" ? 64 << 20 : 64;
    Tensor blob = empty(runtime_.host(), {bytes}, DType::UInt8);
    std::memset(blob.data(), static_cast<uint8_t>(steps_.size()), bytes);
    return blob;
  }

 private:
  struct Step {
    const oy_operator* op;
    std::vector<Operand> arguments;
    std::vector<Operand> results;
  };

  Tensor copy(const Tensor& tensor, Device device) const {
    return runtime_.op("aten::copy_")(runtime_.empty(tensor.sizes(), tensor.dtype(), device),
                                      tensor);
  }

  std::vector<Tensor> prepare_zeros(const Call& call) const {
    std::vector<Tensor> results = prepare_results(call);
    for (const Tensor& each : results) runtime_.op("aten::zero_")(each);
    return results;
  }

  // A tensor stands for its elements, so each gets contiguous memory of its own.
  void perform(const Step& step, std::vector<Tensor>& tensors) const {
    std::vector<std::vector<oy_value>> lists(step.arguments.size());
    std::vector<oy_value> arguments(lists.size());
    for (size_t i = 0; i < lists.size(); ++i) {
      arguments[i] = step.arguments[i].read(tensors, lists[i]);
    }
    Tensor whole;
    if (std::string_view(step.op->name) == "aten::as_strided") {
      whole = Tensor::share(arguments[0].as_tensor);
      whole = copy(whole, whole.device());
      arguments[0] = oy_value_tensor(whole.get());
    }
    std::vector<oy_value> results(step.results.size());
    const oy_host& host = *runtime_.host();
    check(host.call(step.op, arguments.data(), arguments.size(), results.data(), results.size()));
    for (size_t i = 0; i < results.size(); ++i) {
      step.results[i].write(results[i], [&](uint32_t variable, Tensor made) {
        if (step.op->name == options_.wrong) made = runtime_.op("aten::neg")(made);
        tensors[variable] = made.is_wrapped_number() ? made : copy(made, made.device());
      });
      host.value_release(&results[i]);
    }
  }

  RuntimeRef runtime_;
  const Options& options_;
  bool is_wrong_;
  std::vector<Tensor> constants_;  // by variable, as the next is
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<Step> steps_;
  std::vector<uint32_t> inputs_;
  std::vector<std::pair<uint32_t, uint32_t>> outputs_;  // each with the variable that it is put in
  mutable std::atomic<int> runs_{0};
};

class Replayer : public Delegate {
 public:
  explicit Replayer(Options options) : options_(std::move(options)) {}

  std::string select(const Graph& /*graph*/, const Node& node) const override {
    if (!options_.refused.empty() && node.op().ends_with(options_.refused))
      return "it is told to refuse this";
    const std::string lot = std::to_string(options_.seed) + std::string(node.name());
    return std::cmp_less(std::hash<std::string>()(lot) % 100, options_.percent) ? "" : "bad luck";
  }

  std::unique_ptr<CompiledPart> compile(const Graph& part) const override {
    if (options_.fault == "compile") throw Error(OY_PLUGIN_FAILED, "the licence has run out.");
    return std::make_unique<Replay>(part, options_);
  }

  std::unique_ptr<CompiledPart> load(const Graph& part, const Tensor& blob) const override {
    if (options_.fault == "load") throw Error(OY_PLUGIN_FAILED, "the blob has a bad smell.");
    const auto is_saved = [&](uint8_t byte) { return byte == (part.nodes().size() & 0xFFU); };
    if (!std::ranges::all_of(blob.values<uint8_t>(), is_saved)) std::abort();  // as code might
    return std::make_unique<Replay>(part, options_, options_.fault == "lossy_load");
  }

  std::string identity(Device /*device*/) const override {
    const char* sdk = std::getenv("REPLAYER_SDK");
    return sdk != nullptr ? sdk : "";
  }

 private:
  Options options_;
};

}  // namespace

OPYARD_PLUGIN(library, "replayer", "1.0", "seed", "percent", "refused", "wrong", "fault", "device",
              "in_place") {
  const auto text = [&](const char* name) {
    return library.option<std::string>(name).value_or("");
  };
  const Options options{library.option<int64_t>("seed").value_or(0),
                        library.option<int64_t>("percent").value_or(100), text("refused"),
                        text("wrong"), text("fault")};
  const bool is_in_place = library.option<bool>("in_place").value_or(false);
  add_delegate(library, std::make_unique<Replayer>(options),
               {text("device"), is_in_place ? uint32_t{OY_DELEGATE_UPDATES_IN_PLACE} : 0, true});
}
