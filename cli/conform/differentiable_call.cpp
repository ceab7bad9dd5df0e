#include "cli/conform/differentiable_call.hpp"

#include <algorithm>
#include <opyard/autograd.hpp>

#include "cli/conform/fault.hpp"
#include "cli/conform/guarded_memory.hpp"
#include "core/support/abi.hpp"

namespace opyard::cli::conform {

using core::kHost;
using core::Value;

DifferentiableCall::DifferentiableCall(const Case& given, std::optional<DType> dtype)
    : case_(given),
      runtime_(&kHost, given.subject.target.op->runtime),
      copy_(given.bundled.op("aten::copy_")) {
  const Target& target = given.subject.target;
  originals_ = tensors_of_arguments(target.schema(), given.inputs.arguments);
  for (NamedTensor& argument : originals_) {
    Tensor& tensor = argument.tensor;
    const bool stays = given.inputs.staying_on_cpu.contains(tensor.get());
    devices_.push_back(stays ? Device::cpu() : target.device);
    if (is_floating(tensor.dtype()) && !tensor.is_wrapped_number()) {
      Numbers values;
      append_elements(tensor, values);
      if (dtype) tensor = tensor_of(values.data(), tensor, *dtype, false);
      if (!given.inputs.constants.contains(argument.parameter->name)) {
        variables_.push_back({argument, std::move(values)});
        variable_places_.push_back(placed_.size());
      }
    }
    placed_.push_back(place(placed_.size()));
  }
}

Tensor DifferentiableCall::place(size_t index) const {
  return placed(originals_[index].tensor, devices_[index], runtime_.get());
}

// On cpu, with the shape of `like`.
Tensor DifferentiableCall::tensor_of(const double* values, const Tensor& like, DType dtype,
                                     bool with_gaps) const {
  const Tensor wide = case_.bundled.empty(like.sizes(), DType::Float64);
  std::copy_n(values, wide.numel(), wide.mutable_values<double>().begin());
  if (!with_gaps) {
    return dtype == DType::Float64 ? wide
                                   : Tensor(copy_(wide.new_empty(like.sizes(), dtype), wide));
  }
  std::vector<int64_t> strides(wide.strides().begin(), wide.strides().end());
  for (int64_t& stride : strides) stride *= 2;
  const Tensor storage = case_.bundled.op("aten::zeros")(Sizes{(2 * wide.numel()) + 1}, dtype);
  return copy_(storage.as_strided(like.sizes(), strides, 1), wide);
}

void DifferentiableCall::append_elements(const Tensor& tensor, Numbers& into) const {
  const NoGrad here(runtime_);
  const NoGrad there(case_.bundled);
  Tensor wide = fetched(tensor);
  if (wide.dtype() != DType::Float64 || !wide.is_contiguous()) {
    wide = copy_(case_.bundled.empty(tensor.sizes(), DType::Float64), wide);
  }
  const std::span<const double> values = wide.values<double>();
  into.insert(into.end(), values.begin(), values.end());
}

std::vector<NamedTensor> DifferentiableCall::call(const std::vector<Tensor>& tensors) const {
  const Target& target = case_.subject.target;
  std::vector<Value> owned;
  std::vector<oy_value> lent;
  size_t next = 0;
  for (const Value& argument : case_.inputs.arguments) {
    owned.push_back(core::map_tensors(made_for(target.device, argument), [&](const oy_tensor*) {
      const size_t index = next++;
      Tensor tensor = tensors[index];
      // A leaf cannot be written to, and the next call needs the values as they were.
      if (originals_[index].parameter->is_written()) {
        tensor = tensor.requires_grad() ? Tensor(runtime_.op("aten::clone")(tensor))
                                        : placed(fetched(tensor), devices_[index], runtime_.get());
      }
      return tensor.release();
    }));
    lent.push_back(owned.back().get());
  }
  std::vector<oy_value> returned(target.schema().results.size());
  check(kHost.call(target.op, lent.data(), lent.size(), returned.data(), returned.size()));
  std::vector<Value> results(returned.size());
  std::ranges::transform(returned, results.begin(), Value::adopt);
  return tensors_of_results(target.schema(), results);
}

void DifferentiableCall::record(std::optional<size_t> only) {
  const bool is_first = leaves_.empty();
  std::vector<Tensor> tensors = placed_;
  leaves_.assign(variables_.size(), Tensor());
  for (size_t i = 0; i < variables_.size(); ++i) {
    if (only.value_or(i) != i) continue;
    tensors[variable_places_[i]] = leaves_[i] = require_grad(place(variable_places_[i]));
  }
  recorded_ = call(tensors);
  for (size_t i = 0; is_first && i < recorded_.size(); ++i) {
    if (!recorded_[i].tensor.requires_grad()) continue;
    outputs_.push_back(recorded_[i]);
    output_places_.push_back(i);
    append_elements(recorded_[i].tensor, results_);
  }
}

std::vector<std::optional<Numbers>> DifferentiableCall::gradients(const Numbers& weights,
                                                                  bool with_gaps) const {
  PassOptions options{.retain_graph = true, .allow_unused = true, .runtime = runtime_.get()};
  std::vector<Tensor> roots;
  std::vector<std::span<const double>> seeds;
  size_t first = 0;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const auto seed = std::span(weights).subspan(first, outputs_[i].tensor.numel());
    first += seed.size();
    const Tensor& root = recorded_.at(output_places_[i]).tensor;
    if (!root.requires_grad()) continue;
    roots.push_back(root);
    seeds.push_back(seed);
    const Tensor on_cpu = tensor_of(seed.data(), outputs_[i].tensor, root.dtype(), with_gaps);
    options.gradients.push_back(placed(on_cpu, root.device(), runtime_.get()));
  }
  std::vector<std::optional<Numbers>> all(leaves_.size());
  if (roots.empty()) return all;

  std::vector<Tensor> wanted = leaves_;
  std::erase_if(wanted, [](const Tensor& leaf) { return !leaf.defined(); });
  std::vector<Tensor> made;
  const auto require_intact_seeds = [&] {
    for (size_t i = 0; i < seeds.size(); ++i) {
      Numbers after;
      append_elements(options.gradients[i], after);
      if (std::ranges::equal(after, seeds[i])) continue;
      throw Fault("mutation",
                  "it wrote to the gradient that it was given, which others may share.");
    }
  };
  try {
    run_with_guarded_memory([&] {
      made = grad(roots, wanted, options);
      wait_for(case_.subject.target);
    });
  } catch (const Error& error) {
    if (error.code() == OY_GRADIENT_FAILED) require_intact_seeds();  // that may be why it failed
    throw;
  }
  require_intact_seeds();
  for (size_t i = 0, next = 0; i < leaves_.size(); ++i) {
    if (!leaves_[i].defined()) continue;
    const Tensor& gradient = made[next++];
    if (gradient.defined()) append_elements(gradient, all[i].emplace());
  }
  return all;
}

std::optional<Numbers> DifferentiableCall::results_with(size_t variable,
                                                        const Numbers& values) const {
  const size_t index = variable_places_[variable];
  const Tensor& like = originals_[index].tensor;
  std::vector<Tensor> tensors = placed_;
  Tensor& changed = tensors[index] = tensor_of(values.data(), like, like.dtype(), false);
  if (is_added(devices_[index])) changed = placed(changed, devices_[index], runtime_.get());
  std::vector<NamedTensor> results;
  try {
    results = call(tensors);
  } catch (const Error&) {
    return std::nullopt;  // the step may have left the operator's domain
  }
  if (results.size() != recorded_.size()) return std::nullopt;
  Numbers numbers;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor& result = results[output_places_[i]].tensor;
    if (!std::ranges::equal(result.sizes(), outputs_[i].tensor.sizes())) return std::nullopt;
    append_elements(result, numbers);
  }
  return numbers;
}

}  // namespace opyard::cli::conform
