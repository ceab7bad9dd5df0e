#include "cli/conform/staged_call.hpp"

#include <algorithm>
#include <cstring>
#include <opyard/cxx/devices.hpp>

#include "cli/conform/fault.hpp"
#include "core/call/single_kernel.hpp"
#include "core/registry/definition.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::cli::conform {
namespace {

using core::kHost;
using core::Value;

uint32_t references_to(const Tensor& tensor) {
  return core::TensorObject::from(tensor.get()).references.load();
}

// It uses only the driver's plain copy, so a plugin's own copy_ cannot hide or cause a fault.
Tensor copy_to(Device device, const Tensor& storage, oy_runtime* runtime) {
  Tensor copy = empty(&kHost, storage.sizes(), storage.dtype(), device, runtime);
  if (device == Device::meta() || copy.numel() == 0) return copy;
  if (is_added(device) || is_added(storage.device())) {
    check(kHost.devices->copy_bytes(copy.get(), storage.get()));
  } else {
    std::memcpy(copy.data(), storage.data(), copy.numel() * element_size(copy.dtype()));
  }
  return copy;
}

void collect(const oy_value& value, const std::string& name, const core::Parameter& parameter,
             std::vector<NamedTensor>& into) {
  if (value.tag == OY_TAG_TENSOR) into.push_back({name, &parameter, value_as<Tensor>(value)});
  for (size_t i = 0; value.tag == OY_TAG_LIST && i < value.count; ++i) {
    collect(value.as_list[i], fmt::format("item {} of {}", i, name), parameter, into);
  }
}

void mark_elements(const Tensor& view, int64_t dim, int64_t at, std::vector<bool>& marks) {
  if (dim == view.dim()) {
    if (at < std::ssize(marks)) marks[at] = true;
    return;
  }
  for (int64_t i = 0; i < view.size(dim); ++i) {
    mark_elements(view, dim + 1, at + (i * view.stride(dim)), marks);
  }
}

// The places, in elements, at which a storage differs from what was put there.
std::vector<size_t> changed_places(const Tensor& storage, const Tensor& original) {
  std::vector<size_t> places;
  if (storage.device() == Device::meta() || storage.numel() == 0) return places;
  const Tensor now = fetched(storage);
  const size_t width = element_size(now.dtype());
  const auto* after = static_cast<const char*>(now.data());
  const auto* before = static_cast<const char*>(original.get()->storage->base);
  if (std::memcmp(after, before, now.numel() * width) == 0) return places;
  for (size_t i = 0; i < static_cast<size_t>(now.numel()); ++i) {
    if (std::memcmp(after + (i * width), before + (i * width), width) != 0) places.push_back(i);
  }
  return places;
}

bool same_geometry(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(a.sizes(), b.sizes()) && std::ranges::equal(a.strides(), b.strides()) &&
         a.storage_offset() == b.storage_offset();
}

}  // namespace

const core::Schema& Target::schema() const { return op->definition->schema; }

std::string name_of_result(const core::Schema& schema, size_t index) {
  return schema.results.size() == 1 ? "the result" : fmt::format("result {}", index);
}

std::vector<NamedTensor> tensors_of_arguments(const core::Schema& schema,
                                              const std::vector<Value>& arguments) {
  std::vector<NamedTensor> tensors;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const core::Parameter& parameter = schema.arguments[i];
    collect(arguments[i].get(), fmt::format("'{}'", parameter.name), parameter, tensors);
  }
  return tensors;
}

std::vector<NamedTensor> tensors_of_results(const core::Schema& schema,
                                            const std::vector<Value>& results) {
  std::vector<NamedTensor> tensors;
  for (size_t i = 0; i < results.size(); ++i) {
    collect(results[i].get(), name_of_result(schema, i), schema.results[i], tensors);
  }
  return tensors;
}

std::vector<NamedTensor> tensors_of_outputs(const core::Schema& schema,
                                            const std::vector<Value>& arguments,
                                            const std::vector<Value>& results) {
  std::vector<NamedTensor> tensors = tensors_of_results(schema, results);
  for (const NamedTensor& argument : tensors_of_arguments(schema, arguments)) {
    if (argument.parameter->is_written()) tensors.push_back(argument);
  }
  return tensors;
}

bool call_once(const Target& target, std::span<const oy_value> arguments,
               std::vector<Value>& results, core::Offer* offer) {
  std::vector<oy_value> returned(target.schema().results.size());
  results.clear();
  oy_error* outcome =
      target.kernel != nullptr
          ? core::call_only(*target.op, *target.kernel, arguments, returned.data(), offer)
          : kHost.call(target.op, arguments.data(), arguments.size(), returned.data(),
                       returned.size());
  if (outcome == kHost.declined) return false;
  check(outcome);
  for (const oy_value& result : returned) results.push_back(Value::adopt(result));
  return true;
}

oy_value made_for(Device device, const Value& argument) {
  const oy_value& given = argument.get();
  const bool is_here = given.tag == OY_TAG_DEVICE && from_c(given.as_device) == kHere;
  return is_here ? oy_value_device(to_c(device)) : given;
}

void wait_for(const Target& target) {
  if (!is_added(target.device) || target.is_fake) return;
  DeviceRef(RuntimeRef(&kHost, target.op->runtime), target.device).synchronize();
}

Tensor whole_storage(const Tensor& tensor) {
  const auto length = tensor.get()->storage->bytes / element_size(tensor.dtype());
  return tensor.as_strided({static_cast<int64_t>(length)}, {}, 0);
}

Tensor viewed_like(const Tensor& like, const Tensor& storage) {
  oy_tensor_spec spec = Tensor::describe(like.sizes(), like.dtype(), like.strides());
  spec.storage_offset = like.storage_offset();
  spec.flags = like.get()->flags & OY_TENSOR_WRAPPED_NUMBER;
  oy_tensor* view = nullptr;
  check(kHost.tensor_view(storage.get(), &spec, &view));
  return Tensor::adopt(view);
}

Tensor placed(const Tensor& original, Device device, oy_runtime* runtime) {
  return viewed_like(original, copy_to(device, whole_storage(original), runtime));
}

Tensor Placer::storage_of(const Tensor& original, Device device) {
  Tensor& storage = storages_[original.get()->storage];
  if (!storage.defined()) storage = copy_to(device, whole_storage(original), runtime_);
  return storage;
}

Tensor fetched(const Tensor& tensor) {
  if (tensor.get()->layout != nullptr && is_added(tensor.device())) {
    const RuntimeRef runtime(&kHost, tensor.get()->runtime);
    return runtime.op("aten::_to_copy")(tensor, std::nullopt, std::nullopt, Device::cpu());
  }
  if (!is_added(tensor.device())) return tensor;
  return viewed_like(tensor, copy_to(Device::cpu(), whole_storage(tensor), nullptr));
}

StagedCall::StagedCall(const Target& target, const Inputs& inputs)
    : target_(target), placer_(target.op->runtime) {
  if (target.is_fake) mode_.emplace(RuntimeRef(&kHost, target.op->runtime));
  for (const int64_t size : target.symbolic_sizes) {
    symbols_.emplace(size, mode_->symbol(fmt::format("s{}", symbols_.size()), 2));
  }
  for (const Value& given : inputs.arguments) {
    arguments_.push_back(
        core::map_tensors(made_for(target.device, given), [&](oy_tensor* original) {
          const bool stays = inputs.staying_on_cpu.contains(original);
          return place(Tensor::share(original), stays ? Device::cpu() : target.device).release();
        }));
    lent_.push_back(arguments_.back().get());
  }
  tensors_ = tensors_of_arguments(target.schema(), arguments_);
  for (size_t i = 0; i < tensors_.size(); ++i) {
    snapshots_[i].references = references_to(tensors_[i].tensor);
  }
}

StagedCall::~StagedCall() { settle_references(); }

Tensor StagedCall::place(const Tensor& original, Device device) {
  if (mode_ && !original.is_wrapped_number()) {
    snapshots_.push_back({original, {}});
    return fake(original, device);
  }
  const Tensor storage = placer_.storage_of(original, device);
  snapshots_.push_back({original, storage});
  return viewed_like(original, storage);
}

Tensor StagedCall::fake(const Tensor& original, Device device) const {
  if (symbols_.empty()) {
    return viewed_like(original,
                       mode_->empty(whole_storage(original).sizes(), original.dtype(), device));
  }
  std::vector<SymInt> sizes;
  for (const int64_t size : original.sizes()) {
    sizes.push_back(symbols_.contains(size) ? symbols_.at(size) : size);
  }
  return mode_->empty(sizes, original.dtype(), device);
}

void StagedCall::run(int64_t times) {
  try {
    std::optional<FakeMode::Scope> scope;
    if (mode_) scope.emplace(*mode_);
    for (int64_t i = 0; i < times; ++i) {
      declined = !call_once(target_, lent_, results, offer_);
      if (declined) break;
    }
    wait_for(target_);
  } catch (const Error& thrown) {
    error = thrown;
  }
}

bool StagedCall::run_into(const Tensor& destination) {
  core::Offer offer{target_.op, lent_.data(), destination.get(), {.excluded = core::kAllKeys}};
  offer_ = &offer;
  run();
  offer_ = nullptr;
  return offer.destination == nullptr;
}

void StagedCall::run_into_copy_of(const Tensor& original) {
  const Tensor storage = copy_to(target_.device, whole_storage(original), target_.op->runtime);
  const core::Parameter written{.alias = "!"};
  const NamedTensor destination{"the destination", &written, viewed_like(original, storage)};
  run_into(destination.tensor);
  check_mutation(destination, {original, storage});
}

std::vector<NamedTensor> StagedCall::result_tensors() const {
  return tensors_of_results(target_.schema(), results);
}

std::vector<NamedTensor> StagedCall::output_tensors() const {
  return tensors_of_outputs(target_.schema(), arguments_, results);
}

void StagedCall::check_round_trip() const {
  for (const Snapshot& snapshot : snapshots_) {
    const std::vector<size_t> places = changed_places(snapshot.storage, snapshot.original);
    if (places.empty()) continue;
    throw Fault("copy",
                "of {} copied to the device and straight back, {} changed, the first at index {}. "
                "Look at the driver's copy().",
                core::count_of(snapshot.storage.numel(), "element"), places.size(), places.front());
  }
}

void StagedCall::check_mutation() const {
  for (size_t i = 0; i < tensors_.size(); ++i) check_mutation(tensors_[i], snapshots_[i]);
}

void StagedCall::check_mutation(const NamedTensor& argument, const Snapshot& before) const {
  const Tensor& tensor = argument.tensor;
  const bool may_write = argument.parameter->is_written() && !declined;
  const char* rule = declined ? "and then declined. A kernel must decline before any side effect"
                              : "which the schema does not mark with `!`";
  if (!may_write && !same_geometry(tensor, before.original)) {
    throw Fault("mutation", "it changed the shape or strides of {}, {}.", argument.name, rule);
  }
  const std::vector<size_t> places = changed_places(before.storage, before.original);
  if (places.empty()) return;
  std::vector<bool> is_element(before.storage.numel());
  const Tensor& view = tensor.shares_storage(before.storage) ? tensor : before.original;
  mark_elements(view, 0, view.storage_offset(), is_element);
  for (const size_t place : places) {
    if (!is_element[place]) {
      throw Fault(
          "mutation",
          "it wrote outside the elements of {}, at index {} of its storage. That tensor has "
          "shape {}, strides {} and storage offset {}.",
          argument.name, place, to_string(view.sizes()), to_string(view.strides()),
          view.storage_offset());
    }
    if (!may_write) throw Fault("mutation", "it wrote to {}, {}.", argument.name, rule);
  }
}

void StagedCall::check_references() {
  if (const auto problem = settle_references()) throw Fault("leak", "{}", *problem);
}

// Puts back any reference that the kernel took away, so that the arguments can be freed safely.
std::optional<std::string> StagedCall::settle_references() {
  results.clear();
  std::optional<std::string> problem;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const NamedTensor& argument = tensors_[i];
    if (references_to(argument.tensor) > snapshots_[i].references) {
      problem = fmt::format("it kept a reference to {}. Each tensor_retain() needs its release.",
                            argument.name);
    }
    while (references_to(argument.tensor) < snapshots_[i].references) {
      core::retain_tensor(argument.tensor.get());
      problem = fmt::format(
          "it gave up a reference to {} that it did not own. Arguments are borrowed: retain one "
          "before returning it.",
          argument.name);
    }
  }
  return problem;
}

}  // namespace opyard::cli::conform
