#include "cpu/destination.hpp"

#include <string_view>

#include "common/destination.hpp"

namespace opyard::cpu {
namespace {

using common::Offer;
using common::OfferExtension;

const Offer** offer_slot() {
  thread_local const Offer* offer = nullptr;
  return &offer;
}

Tensor offered(const Call& call, DType dtype, IntList sizes, bool is_pointwise) {
  if (!common::has_offer(offer_slot(), call)) [[likely]] {
    return {};
  }
  return common::take_offer(offer_slot(), call, {Device::cpu(), dtype, sizes, is_pointwise});
}

}  // namespace

const void* find_extension(void* /*state*/, const char* name, uint32_t revision) {
  static constexpr OfferExtension kTable = {offer_slot};
  const bool is_known =
      std::string_view(name) == OfferExtension::kName && revision == OfferExtension::kRevision;
  return is_known ? &kTable : nullptr;
}

Tensor result_for(const Call& call, DType dtype, Sizes sizes, Sizes strides) {
  Tensor destination = offered(call, dtype, sizes, false);
  if (destination.defined() && common::has_strides(destination, strides)) return destination;
  return Tensor::create(call.host(), Tensor::describe(sizes, dtype, strides));
}

Tensor pointwise_destination(const Call& call, DType dtype, IntList sizes) {
  return offered(call, dtype, sizes, true);
}

}  // namespace opyard::cpu
