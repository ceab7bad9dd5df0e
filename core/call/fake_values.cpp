#include "core/call/fake_values.hpp"

#include <utility>

#include "core/abstract/twins.hpp"
#include "core/call/device_call.hpp"
#include "core/support/fail.hpp"

namespace opyard::core {
namespace {

oy_device device_of_results(Arguments arguments) {
  for (const oy_value& argument : arguments) {
    if (argument.tag == OY_TAG_DEVICE) return argument.as_device;
  }
  return device_of_tensors(arguments);
}

bool has_data(const oy_tensor* tensor) {
  return tensor->fake_mode == nullptr && tensor->device.type != OY_DEVICE_META;
}

bool is_view_of_any(const oy_tensor* result, Arguments arguments) {
  bool found = false;
  for (const oy_value& argument : arguments) {
    for_each_tensor(argument,
                    [&](const oy_tensor* tensor) { found |= tensor->storage == result->storage; });
  }
  return found;
}

}  // namespace

oy_device device_of_tensors(Arguments arguments) {
  oy_device device{OY_DEVICE_CPU, 0};
  for (const oy_value& argument : arguments) {
    for_each_tensor(argument, [&](const oy_tensor* tensor) {
      if (device.type == OY_DEVICE_CPU) device = tensor->device;
    });
  }
  return device;
}

std::vector<Value> without_data(const Table& table, Arguments arguments, oy_fake_mode* mode) {
  Twins twins(mode);
  std::vector<Value> values;
  values.reserve(arguments.size());
  for (const Parameter& parameter : table.definition->schema.arguments) {
    values.push_back(map_tensors(arguments[values.size()], [&](oy_tensor* tensor) {
      if (has_data(tensor) && parameter.is_written()) {
        fail(OY_INVALID_ARGUMENT,
             "cannot call {} in a fake mode: it writes to argument \"{}\", a real tensor, and has "
             "no data to write.\n  Make that tensor a fake one of the mode too.",
             table.op->name, parameter.name);
      }
      const bool stays = !has_data(tensor) || (is_host_scalar(tensor) && parameter.alias.empty());
      return (stays ? Tensor::share(tensor) : twins.of(tensor, tensor->device)).release();
    }));
  }
  return values;
}

void make_results_fake(std::vector<Value>& results, const Kernel& kernel, Arguments arguments,
                       oy_fake_mode* mode) {
  const oy_device of_call = device_of_results(arguments);
  const std::vector<Value> made = std::exchange(results, {});
  Twins twins(mode);
  for (const Value& value : made) {
    results.push_back(map_tensors(value.get(), [&](oy_tensor* result) {
      const bool keeps_device = kernel.is_composite || is_view_of_any(result, arguments) ||
                                (!has_data(result) && result->device.type != OY_DEVICE_META);
      const oy_device device = keeps_device ? result->device : of_call;
      const bool stays = !has_data(result) && device.type == result->device.type;
      return (stays ? Tensor::share(result) : twins.of(result, device)).release();
    }));
  }
}

}  // namespace opyard::core
