#include "compiled_model.hpp"

#include <algorithm>
#include <cstring>
#include <openvino/runtime/infer_request.hpp>
#include <sstream>

#include "cache_writes.hpp"
#include "constants.hpp"
#include "values.hpp"

namespace opyard::openvino {
namespace {

constexpr const char* kAlarm =
    "an index is out of range, or a value has come about that OpenVINO does not treat as PyTorch "
    "does: an integer of over 24 bits, a NaN, an infinity, or a float so large that one may follow";

ov::Tensor over(const Tensor& tensor) {
  const ov::Shape shape(tensor.sizes().begin(), tensor.sizes().end());
  const ov::element::Type type = element_type_of(tensor.dtype());
  return tensor.numel() > 0 ? ov::Tensor(type, shape, tensor.data()) : ov::Tensor(type, shape);
}

}  // namespace

CompiledModel::CompiledModel(const Graph& part, ov::CompiledModel model, Tensor blob)
    : runtime_(part.runtime()),
      averages_(std::ranges::any_of(
          part.nodes(),
          [](const Node node) { return base_of(node) == "mean" || base_of(node) == "var"; })),
      has_alarm_(model.outputs().size() > part.outputs().size()),
      engine_(new Engine{std::move(blob), std::move(model), {}, {}}) {
  const std::span model_inputs(engine_->model.inputs());
  OPENVINO_ASSERT(model_inputs.size() >= part.inputs().size(), "an input has been lost");
  for (const auto& input : model_inputs.subspan(part.inputs().size())) {
    const Tensor constant = tensor_of(*part.variables()[std::stoul(input.get_any_name())]);
    fed_constants_.push_back(runtime_.op("aten::contiguous")(constant));
  }
  const std::vector<Demand> demands = find_demands(part);
  for (const oy_variable* input : part.inputs())
    inputs_.push_back({input->name, demands[input->index]});
  for (size_t i = 0; i < part.outputs().size(); ++i) {
    const oy_variable& output = *part.outputs()[i];
    if (!is_cache_write(part, output)) continue;
    const size_t input = std::ranges::find(part.inputs(), output.updates) - part.inputs().begin();
    writes_.push_back({input, i, scattered_dimension(output.producer)});
    // The model watches it after the write, when attention is about to read it anyway.
    if (inputs_[input].demand != Demand::SmallIntegers) inputs_[input].demand = Demand::Nothing;
  }
}

ov::InferRequest CompiledModel::take_request() const {
  const std::lock_guard lock(engine_->mutex);
  if (engine_->idle_requests.empty()) return engine_->model.create_infer_request();
  ov::InferRequest request = std::move(engine_->idle_requests.back());
  engine_->idle_requests.pop_back();
  return request;
}

// Memory that is never touched costs next to nothing, so the unused results of updates are no loss.
std::vector<Tensor> CompiledModel::make_results(const Call& call) const {
  std::vector<Tensor> results = prepare_results(call);
  for (const Write& write : writes_)
    results[write.output] = tensor_in(call.arguments()[write.input]);
  return results;
}

OrDecline<std::vector<Tensor>> CompiledModel::run(const Call& call) const {
  claim_process();
  std::vector<Tensor> inputs;
  inputs.reserve(inputs_.size());
  for (const oy_value& argument : call.arguments()) {
    const Input& input = inputs_[inputs.size()];
    inputs.push_back(argument.tag == OY_TAG_TENSOR
                         ? tensor_in(argument)
                         : wrap_number(runtime_.host(), Scalar(argument)));
    require(input.demand, inputs.back(), input.name);
    if (averages_ && inputs.back().numel() == 0) {
      throw Error(OY_NOT_IMPLEMENTED,
                  '"' + input.name + "\" is empty, and OpenVINO's mean of nothing is 0");
    }
  }
  inputs.insert(inputs.end(), fed_constants_.begin(), fed_constants_.end());
  std::vector<Tensor> results = make_results(call);

  // A request that has thrown is not used again.
  ov::InferRequest request = take_request();
  for (size_t i = 0; i < inputs.size(); ++i) request.set_input_tensor(i, over(inputs[i]));
  for (size_t i = 0; i < results.size(); ++i) request.set_output_tensor(i, over(results[i]));
  request.infer();
  const size_t first_undo = results.size();
  const bool is_alarmed =
      has_alarm_ && *request.get_output_tensor(first_undo + (2 * writes_.size())).data<bool>();
  for (size_t i = 0; is_alarmed && i < writes_.size(); ++i) {
    undo_write(runtime_, inputs[writes_[i].input], writes_[i].dim,
               request.get_output_tensor(first_undo + (2 * i)),
               request.get_output_tensor(first_undo + (2 * i) + 1));
  }
  {
    const std::lock_guard lock(engine_->mutex);
    engine_->idle_requests.push_back(std::move(request));
  }
  if (is_alarmed) throw Error(OY_NOT_IMPLEMENTED, kAlarm);
  return results;
}

Tensor CompiledModel::save() const {
  std::stringstream stream;
  engine_->model.export_model(stream);
  const std::string_view bytes = stream.view();
  Tensor blob = empty(runtime_.host(), {static_cast<int64_t>(bytes.size())}, DType::UInt8);
  std::memcpy(blob.data(), bytes.data(), bytes.size());
  return blob;
}

}  // namespace opyard::openvino
