#include "cli/conform/sensitivity.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "cli/conform/numbers.hpp"

namespace opyard::cli::conform {
namespace {

constexpr int kShakes = 4;

// As near to the error as outlasts rounding to the narrowest input. A longer step would understate
// the effect on a result that levels off, as a softmax does.
double step_for(const Inputs& inputs, double input_error) {
  double step = input_error;
  for (const core::Value& argument : inputs.arguments) {
    core::for_each_tensor(argument.get(), [&](const oy_tensor* tensor) {
      const DType dtype = from_c(tensor->dtype);
      if (dtype == DType::Float32) step = std::max(step, 0x1p-19);
      if (dtype == DType::Float16) step = std::max(step, 0x1p-9);
      if (dtype == DType::BFloat16) step = std::max(step, 0x1p-7);
    });
  }
  return step;
}

Inputs shaken(const Inputs& inputs, double step, std::mt19937_64& random,
              const RuntimeRef& bundled) {
  Inputs changed;
  for (const core::Value& argument : inputs.arguments) {
    changed.arguments.push_back(core::map_tensors(argument.get(), [&](oy_tensor* original) {
      Tensor copy = placed(Tensor::share(original), Device::cpu(), nullptr);
      if (!is_floating(copy.dtype()) || copy.is_wrapped_number()) return copy.release();
      const Tensor wide = widened(bundled, whole_storage(copy));
      for (double& value : wide.mutable_values<double>()) {
        value *= 1 + (step * ((static_cast<double>(random() >> 11U) * 0x1p-51) - 2));
      }
      bundled.op("aten::copy_")(whole_storage(copy), wide);
      return copy.release();
    }));
  }
  return changed;
}

// An element may have moved little by chance.
void raise_to_median(std::vector<double>& changes) {
  std::vector<double> sorted = changes;
  std::erase(sorted, 0.0);
  if (sorted.empty()) return;
  const auto middle = sorted.begin() + (std::ssize(sorted) / 2);
  std::ranges::nth_element(sorted, middle);
  for (double& change : changes) change = std::max(change, *middle);
}

}  // namespace

std::span<const double> Sensitivity::of(const std::string& output, double input_error) {
  if (!by_output_) measure(step_for(inputs_, input_error));
  return (*by_output_)[output];
}

Tensor Sensitivity::in_float32(const std::string& output) const {
  Inputs changed;
  for (const core::Value& argument : inputs_.arguments) {
    changed.arguments.push_back(core::map_tensors(argument.get(), [&](oy_tensor* original) {
      Tensor tensor = Tensor::share(original);
      if (tensor.dtype() == DType::Float16) {
        tensor = bundled_.op("aten::to.dtype")(tensor, DType::Float32);
      }
      return tensor.release();
    }));
  }
  return outputs_for(changed)[output];
}

Sensitivity::Outputs Sensitivity::outputs_for(const Inputs& inputs) const {
  StagedCall call(reference_, inputs);
  call.run();
  Outputs outputs;
  for (const NamedTensor& output : call.output_tensors()) {
    if (call.error || !is_floating(output.tensor.dtype())) continue;
    outputs.emplace(output.name, widened(bundled_, fetched(output.tensor)));
  }
  return outputs;
}

void Sensitivity::measure(double step) {
  by_output_.emplace();
  const Outputs plain = outputs_for(inputs_);
  std::mt19937_64 random(inputs_.seed);
  for (int shake = 0; shake < kShakes; ++shake) {
    for (const auto& [name, moved] : outputs_for(shaken(inputs_, step, random, bundled_))) {
      if (!plain.contains(name) || plain.at(name).numel() != moved.numel()) continue;
      const std::span<const double> before = plain.at(name).values<double>();
      const std::span<const double> after = moved.values<double>();
      std::vector<double>& changes = (*by_output_)[name];
      changes.resize(before.size());
      for (size_t i = 0; i < changes.size(); ++i) {
        const double change = std::abs(after[i] - before[i]) / step;
        if (std::isfinite(change)) changes[i] = std::max(changes[i], change);
      }
    }
  }
  for (auto& [name, changes] : *by_output_) raise_to_median(changes);
}

}  // namespace opyard::cli::conform
