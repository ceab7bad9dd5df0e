#include "core/call/destination.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "core/call/call.hpp"
#include "core/call/frame.hpp"
#include "core/device/backend.hpp"
#include "core/device/memory.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/geometry.hpp"

namespace opyard::core {
namespace {

// A layer or autograd may keep a call's result, or read its arguments after the kernel has run.
constexpr Traits kOnlookers = bits(kAutogradSlot, 1 + kMaxLayers);

// The thread is in a call, so it has joined the runtime, and this cannot throw.
Offer* offer_to(const oy_operator* op, const oy_value* arguments) noexcept {
  Runtime& runtime = Runtime::from(op->runtime);
  ThreadState* home = runtime.threads.at_home();
  Offer* offer = (home != nullptr ? *home : runtime.this_thread()).offer;
  return offer != nullptr && offer->op == op && offer->arguments == arguments ? offer : nullptr;
}

bool has_onlookers(const Table& table, const Offer& offer) {
  Traits traits = offer.keys.included | table.always;
  for (const oy_value& argument : std::span(offer.arguments, table.argument_count)) {
    for_each_tensor(argument, [&](oy_tensor* each) { traits |= TensorObject::from(each).traits; });
  }
  return (traits & ~offer.keys.excluded & ((table.stops & kOnlookers) | kWatched | kFake)) != 0;
}

bool is_writable(const oy_tensor& tensor) {
  if ((tensor.flags & OY_TENSOR_READ_ONLY) != 0 || tensor.layout != nullptr ||
      tensor.fake_mode != nullptr || tensor.device.type == OY_DEVICE_META) {
    return false;
  }
  if ((tensor.flags & OY_TENSOR_CONTIGUOUS) != 0) return tensor.numel > 0;
  const auto rank = static_cast<size_t>(tensor.ndim);
  return !may_overlap_itself({tensor.sizes, rank}, {tensor.strides, rank});
}

bool is_as_wanted(const oy_tensor& tensor, const oy_tensor_spec& wanted, uint32_t flags) {
  if (from_c(tensor.device) != from_c(wanted.device) ||
      from_c(tensor.dtype) != from_c(wanted.dtype) || tensor.ndim != wanted.ndim ||
      !std::equal(tensor.sizes, tensor.sizes + tensor.ndim, wanted.sizes)) {
    return false;
  }
  if ((flags & OY_DESTINATION_ANY_STRIDES) != 0) return true;
  if (wanted.strides == nullptr) return (tensor.flags & OY_TENSOR_CONTIGUOUS) != 0;
  for (int32_t dim = 0; dim < tensor.ndim; ++dim) {
    if (tensor.sizes[dim] > 1 && tensor.strides[dim] != wanted.strides[dim]) return false;
  }
  return true;
}

// The bytes from a tensor's first element to its last. They go by address where there is one,
// because two storages may wrap the same foreign memory.
struct Extent {
  explicit Extent(const oy_tensor& tensor) {
    const Storage& storage = TensorObject::from(&tensor).shared_storage();
    const size_t element = element_size(from_c(tensor.dtype));
    int64_t last = 0;
    for (int32_t dim = 0; dim < tensor.ndim; ++dim) {
      last += (tensor.sizes[dim] - 1) * tensor.strides[dim];
    }
    block = storage.opaque ? storage.base : nullptr;
    begin =
        storage.opaque ? tensor.storage_offset * element : reinterpret_cast<uintptr_t>(tensor.data);
    end = begin + ((last + 1) * element);
  }

  const void* block;
  uintptr_t begin;
  uintptr_t end;
};

// Whether `input`, broadcast to the destination's shape, is read from the places that are written.
bool is_same_elements(const oy_tensor& destination, const oy_tensor& input) {
  const int32_t added = destination.ndim - input.ndim;
  if (added < 0 || input.numel != destination.numel ||
      from_c(input.dtype) != from_c(destination.dtype)) {
    return false;
  }
  for (int32_t dim = 0; dim < input.ndim; ++dim) {
    if (input.sizes[dim] != destination.sizes[added + dim]) return false;
    if (input.sizes[dim] > 1 && input.strides[dim] != destination.strides[added + dim])
      return false;
  }
  return true;
}

bool is_in_the_way(const oy_tensor& destination, std::span<const oy_value> arguments,
                   uint32_t flags) {
  const Extent written(destination);
  bool found = false;
  for (const oy_value& argument : arguments) {
    const bool may_be_same =
        (flags & OY_DESTINATION_POINTWISE) != 0 && argument.tag == OY_TAG_TENSOR;
    for_each_tensor(argument, [&](const oy_tensor* input) {
      if (input->numel == 0 || input->layout != nullptr) return;  // that has a storage of its own
      const Extent read(*input);
      if (read.block != written.block || read.end <= written.begin || written.end <= read.begin)
        return;
      found |=
          !may_be_same || read.begin != written.begin || !is_same_elements(destination, *input);
    });
  }
  return found;
}

// The kernel's stream is about to use a tensor that is none of its arguments.
bool joins_stream(const Table& table, const oy_tensor* destination) noexcept {
  const auto& slot = TensorObject::from(destination).shared_storage().device;
  if (slot == nullptr) return true;
  if (slot != table.layout->find_device(slot->type)) return false;
  oy_error* error = guarded([&] {
    if (slot->backend == nullptr) return;
    note_use(destination, current_stream(*slot, slot->backend->device(destination->device.index)));
  });
  free_error(error);  // the caller's copy meets it again
  return error == nullptr;
}

}  // namespace

oy_error* call_into(const oy_operator* op, const oy_value* arguments, size_t argument_count,
                    oy_tensor* destination, oy_value* result) {
  if (destination == nullptr) return call(op, arguments, argument_count, result, 1);
  ThreadState* thread = nullptr;
  if (oy_error* error = guarded([&] { thread = &Runtime::from(op->runtime).this_thread(); })) {
    return error;
  }
  Offer offer{op, arguments, destination, thread->keys};
  Offer* const outer = std::exchange(thread->offer, &offer);
  oy_error* outcome = call(op, arguments, argument_count, result, 1);
  thread->offer = outer;
  return outcome;
}

oy_tensor* take_destination(const oy_call* call, const oy_value* arguments,
                            const oy_tensor_spec* wanted, uint32_t flags) noexcept {
  Offer* offer = offer_to(call->op, arguments);
  if (offer == nullptr) [[likely]] {
    return nullptr;
  }
  // A kernel that makes several tensors must not get it twice.
  oy_tensor* destination = std::exchange(offer->destination, nullptr);
  const Table& table = Frame::from(call).table;
  if (destination == nullptr || has_onlookers(table, *offer) || !is_writable(*destination)) {
    return nullptr;
  }
  if (wanted != nullptr && (!is_as_wanted(*destination, *wanted, flags) ||
                            is_in_the_way(*destination, {arguments, table.argument_count}, flags) ||
                            !joins_stream(table, destination))) {
    return nullptr;
  }
  retain_tensor(destination);
  return destination;
}

ForwardedOffer::ForwardedOffer(const oy_operator* op, const oy_value* given,
                               const oy_value* replaced)
    : offer_(given != replaced ? offer_to(op, given) : nullptr), given_(given) {
  if (offer_ != nullptr) offer_->arguments = replaced;
}

}  // namespace opyard::core
