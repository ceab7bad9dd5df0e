#include "aten/offers.hpp"

#include <utility>

namespace opyard::aten {
namespace {

using common::Offer;
using common::OfferExtension;

oy_error* call_plainly(const Operator& op, std::span<const oy_value> arguments, oy_value* result) {
  return op.get()->host->call(op.get(), arguments.data(), arguments.size(), result, 1);
}

oy_error* call_offering(const Offer** slot, oy_tensor* destination, bool may_overwrite_inputs,
                        const Operator& op, std::span<const oy_value> arguments, oy_value* result) {
  const Offer offer{op.get(), arguments.data(), destination, may_overwrite_inputs};
  const Offer* before = std::exchange(*slot, &offer);
  oy_error* outcome = call_plainly(op, arguments, result);
  *slot = before;
  return outcome;
}

}  // namespace

oy_error* Offers::call_into(const Tensor& destination, const Operator& op,
                            std::span<const oy_value> arguments, oy_value* result) const {
  const auto type = destination.device().type;
  if ((type != OY_DEVICE_CPU && type != OY_DEVICE_CUDA) || destination.is_fake()) {
    return call_plainly(op, arguments, result);
  }
  const oy_host* host = op.get()->host;
  Slot slot = slot_.load(std::memory_order_relaxed);
  if (slot == nullptr) {
    const auto* table = static_cast<const OfferExtension*>(
        host->extension(op.get()->runtime, OfferExtension::kName, OfferExtension::kRevision));
    if (table == nullptr) return call_plainly(op, arguments, result);
    slot_.store(slot = table->slot, std::memory_order_relaxed);
  }
  // A layer that the thread has included may read a functional call's arguments after it.
  oy_thread_keys keys{};
  check(host->thread_keys(op.get()->runtime, nullptr, &keys));
  return call_offering(slot(), destination.get(), keys.included == 0, op, arguments, result);
}

oy_error* Offers::call_in_place_of(const Call& call, const Operator& op,
                                   std::span<const oy_value> arguments, oy_value* result) const {
  const Slot slot = slot_.load(std::memory_order_relaxed);
  const Offer* offer = slot != nullptr ? *slot() : nullptr;
  if (offer == nullptr || !offer->is_for(call)) return call_plainly(op, arguments, result);
  return call_offering(slot(), offer->destination, offer->may_overwrite_inputs, op, arguments,
                       result);
}

}  // namespace opyard::aten
