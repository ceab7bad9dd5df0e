// OpenVINO as a delegate, written as a vendor would: against the public headers alone.
#include <algorithm>
#include <mutex>
#include <openvino/core/version.hpp>
#include <openvino/runtime/core.hpp>
#include <opyard/delegate.hpp>

#include "compiled_model.hpp"
#include "final_objections.hpp"
#include "process.hpp"
#include "rules.hpp"
#include "translation.hpp"
#include "values.hpp"

namespace opyard::openvino {
namespace {

struct Options {
  std::string device;
  ov::AnyMap properties;
};

Options read_options(const Library& library) {
  Options options{library.option<std::string>("device").value_or("CPU"), {}};
  const std::string precision = library.option<std::string>("precision").value_or("model");
  if (precision != "model" && precision != "bfloat16" && precision != "float16") {
    throw Error(OY_INVALID_ARGUMENT, R"(the option "precision" is ")" + precision +
                                         R"(", but must be "model", "bfloat16" or "float16")");
  }
  // By default OpenVINO computes in bfloat16 where it can, and quantises some activations.
  options.properties.insert(ov::hint::execution_mode(ov::hint::ExecutionMode::ACCURACY));
  // Its generated kernels miscompute attention, as when it has as many tokens as heads.
  if (options.device == "CPU") options.properties["SNIPPETS_MODE"] = "DISABLE";
  // It would keep 5,000 kernels for the sizes that it has seen, with a megabyte or more for each.
  if (options.device == "CPU") options.properties["CPU_RUNTIME_CACHE_CAPACITY"] = "256";
  if (precision != "model") {
    const bool is_brain = precision == "bfloat16";
    options.properties.insert(
        ov::hint::inference_precision(is_brain ? ov::element::bf16 : ov::element::f16));
  }
  if (const std::optional<int64_t> threads = library.option<int64_t>("threads")) {
    if (*threads < 1 || *threads > 4096 || options.device != "CPU") {
      throw Error(
          OY_INVALID_ARGUMENT,
          R"(the option "threads" takes a number from 1 to 4096, and only for the device "CPU")");
    }
    options.properties.insert(ov::inference_num_threads(static_cast<int32_t>(*threads)));
  }
  return options;
}

bool is_float16(const oy_variable* variable) {
  return variable->value.tag == OY_TAG_TENSOR && tensor_of(*variable).dtype() == DType::Float16;
}

class OpenVino : public Delegate {
 public:
  explicit OpenVino(Options options) : options_(std::move(options)) {}

  std::string select(const Graph& graph, const Node& node) const override {
    if (const char* why = final_objection_to(graph, node)) throw Error(OY_INVALID_ARGUMENT, why);
    return objection_to(graph, node);
  }

  std::unique_ptr<CompiledPart> compile(const Graph& part) const override {
    ov::Core& engine = core();
    return std::make_unique<CompiledModel>(
        part, engine.compile_model(translate(part), options_.device, properties_for(part)));
  }

  std::unique_ptr<CompiledPart> load(const Graph& part, const Tensor& blob) const override {
    const ov::Tensor bytes(ov::element::u8, {static_cast<size_t>(blob.numel())}, blob.data());
    return std::make_unique<CompiledModel>(
        part, core().import_model(bytes, options_.device, properties_for(part)), blob);
  }

  // A blob holds the graph as it was transformed for what the device can do.
  std::string identity(Device /*device*/) const override {
    std::string text = ov::get_openvino_version().buildNumber;
    for (const std::string& each : core().get_property(options_.device, ov::device::capabilities)) {
      text += ' ' + each;
    }
    const auto supported = core().get_property(options_.device, ov::supported_properties);
    for (const std::string name : {ov::device::architecture.name(), ov::device::full_name.name()}) {
      if (std::ranges::count(supported, name) == 0) continue;
      text += ' ' + core().get_property(options_.device, name).as<std::string>();
    }
    return text;
  }

 private:
  ov::AnyMap properties_for(const Graph& part) const {
    ov::AnyMap properties = options_.properties;
    // Where the processor has float16, a value could otherwise overflow unwatched.
    if (std::ranges::any_of(part.variables(), is_float16)) {
      properties.insert(ov::hint::inference_precision(ov::element::f32));
    }
    return properties;
  }

  // It is made at the first need, so that opening the plugin and select() start nothing.
  ov::Core& core() const {
    claim_process();
    const std::lock_guard lock(mutex_);
    if (core_ == nullptr) core_.reset(new ov::Core);
    return *core_;
  }

  const Options options_;
  mutable std::mutex mutex_;
  mutable ProcessOwned<ov::Core> core_;
};

}  // namespace
}  // namespace opyard::openvino

OPYARD_PLUGIN(library, "openvino", OPYARD_VERSION, "device", "precision", "threads") {
  using namespace opyard::openvino;
  constexpr uint32_t kFlags =
      OY_DELEGATE_SYMBOLIC | OY_DELEGATE_UPDATES_IN_PLACE | OY_DELEGATE_STRIDED_CONSTANTS;
  add_delegate(library, std::make_unique<OpenVino>(read_options(library)),
               {.flags = kFlags, .saves = true});
}
