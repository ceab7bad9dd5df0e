#include "tests/plugins/aten/decompositions/probe.hpp"

#include <cstdlib>
#include <cstring>
#include <map>

namespace opyard::test {
namespace {

oy_device_driver driver_over_malloc() {
  oy_device_driver driver{};
  driver.allocate = [](void*, int32_t, size_t bytes, void** block) -> oy_error* {
    *block = std::memset(std::malloc(bytes), 0xFF, bytes);  // NaN, if a decomposition reads it
    return nullptr;
  };
  driver.release = [](void*, int32_t, void* block) { std::free(block); };
  driver.copy = [](void*, const oy_copy*) {
    return oy_host_table()->error_new(OY_INTERNAL, "a decomposition has had the driver copy");
  };
  return driver;
}

template <class Change>
Arguments with_tensors(const Arguments& arguments, const Change& change) {
  Arguments changed;
  for (const core::Value& argument : arguments) {
    changed.push_back(core::map_tensors(argument.get(), [&](oy_tensor* tensor) {
      return change(Tensor::share(tensor)).release();
    }));
  }
  return changed;
}

}  // namespace

std::vector<Tensor> call_with(const Operator& op, const Arguments& arguments) {
  std::vector<oy_value> given;
  for (const core::Value& argument : arguments) given.push_back(argument.get());
  std::vector<oy_value> results(op.schema().result_count);
  check(op.get()->host->call(op.get(), given.data(), given.size(), results.data(), results.size()));
  std::vector<Tensor> tensors;
  tensors.reserve(results.size());
  for (const oy_value& result : results) tensors.push_back(Tensor::adopt(result.as_tensor));
  return tensors;
}

std::set<DType> dtypes_on_device(std::string_view op, const Arguments& arguments) {
  static const std::map<std::string_view, size_t> kSelectors = {
      {"aten::where.self", 0}, {"aten::masked_fill.Scalar", 1}, {"aten::embedding", 1},
      {"aten::gather", 2},     {"aten::index_select", 2},       {"aten::index.Tensor", 1}};
  std::set<DType> dtypes;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (kSelectors.contains(op) && kSelectors.at(op) == i) continue;
    core::for_each_tensor(arguments[i].get(), [&](const oy_tensor* tensor) {
      if (tensor->device.type != OY_DEVICE_CPU) dtypes.insert(from_c(tensor->dtype));
    });
  }
  return dtypes;
}

Probe::Probe(const Runtime& runtime, const std::set<std::string>& operators)
    : runtime_(runtime), library_(runtime.library()) {
  // The device comes last, so that its decompositions are chosen only once.
  for (const std::string& name : operators) {
    library_.impl(name, "probe",
                  [this](const Call& call, oy_value* results) { return forward(call, results); },
                  {.flags = OY_KERNEL_HOST_SCALARS});
  }
  library_.add_device_type("probe", driver_over_malloc());
  device_ = runtime.device("probe");
}

Arguments Probe::upload(const Arguments& arguments) const {
  return with_tensors(arguments, [&](const Tensor& tensor) {
    return tensor.is_wrapped_number() ? tensor : upload(tensor);
  });
}

Tensor Probe::upload(const Tensor& tensor) const {
  const oy_storage& storage = *tensor.get()->storage;
  const auto room = static_cast<int64_t>(storage.bytes / element_size(tensor.dtype()));
  const Tensor whole = runtime_.empty({room}, tensor.dtype(), device_);
  if (room > 0) std::memcpy(whole.data(), storage.base, storage.bytes);
  return whole.as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset());
}

Tensor Probe::seen_on_cpu(const Tensor& tensor) {
  if (tensor.device() == Device::cpu()) return tensor;
  oy_tensor_spec spec = Tensor::describe(tensor.sizes(), tensor.dtype(), tensor.strides());
  if (tensor.numel() == 0) return Tensor::create(tensor.host(), spec);
  spec.storage_offset = tensor.storage_offset();
  const oy_storage& storage = *tensor.get()->storage;
  const oy_memory memory{sizeof memory, storage.base, storage.bytes};
  oy_tensor* wrapped = nullptr;
  check(tensor.host()->tensor_wrap(&spec, &memory, &wrapped));
  return Tensor::adopt(wrapped);
}

oy_error* Probe::forward(const Call& call, oy_value* results) {
  const std::string name(call.op().name());
  Arguments given;
  for (const oy_value& argument : call.arguments()) {
    const bool is_device = argument.tag == OY_TAG_DEVICE;
    given.push_back(core::Value::copy_of(is_device ? oy_value_device({}) : argument));
  }
  const std::vector<Tensor> made = call_with(call.op(), with_tensors(given, seen_on_cpu));
  std::set<DType> dtypes = dtypes_on_device(name, given);
  if (dtypes.empty()) dtypes.insert(made[0].dtype());
  for (const DType dtype : dtypes) calls.emplace(name, dtype);
  const bool is_in_place = (call.schema().arguments[0]->flags & OY_PARAMETER_WRITTEN) != 0;
  for (size_t i = 0; i < made.size(); ++i) {
    Tensor result = is_in_place ? value_as<Tensor>(call.arguments()[0]) : upload(made[i]);
    results[i] = oy_value_tensor(result.release());
  }
  return nullptr;
}

}  // namespace opyard::test
