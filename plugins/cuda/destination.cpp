#include "cuda/destination.hpp"

#include <atomic>

namespace opyard::cuda {

// The slot is kept once found, since the code of a plugin stays mapped. Without the cpu plugin, no
// offers are made.
Tensor offered(const Call& call, const common::Wanted& wanted) {
  using common::OfferExtension;
  static std::atomic<const OfferExtension*> known = nullptr;
  const OfferExtension* table = known.load(std::memory_order_relaxed);
  if (table == nullptr) {
    table = static_cast<const OfferExtension*>(call.host()->extension(
        call.runtime().get(), OfferExtension::kName, OfferExtension::kRevision));
    if (table == nullptr) return {};
    known.store(table, std::memory_order_relaxed);
  }
  const common::Offer** slot = table->slot();
  return common::has_offer(slot, call) ? common::take_offer(slot, call, wanted) : Tensor();
}

}  // namespace opyard::cuda
