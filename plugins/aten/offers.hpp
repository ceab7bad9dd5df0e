// The caller's side of common/offer.hpp.
#pragma once

#include <atomic>
#include <opyard/plugin.hpp>
#include <span>

#include "common/offer.hpp"

namespace opyard::aten {

class Offers {
 public:
  // Calls `op`, and offers `destination` for its only result.
  oy_error* call_into(const Tensor& destination, const Operator& op,
                      std::span<const oy_value> arguments, oy_value* result) const;

  // For a kernel whose whole work is this call, which so inherits any offer that was made to it.
  oy_error* call_in_place_of(const Call& call, const Operator& op,
                             std::span<const oy_value> arguments, oy_value* result) const;

 private:
  using Slot = decltype(common::OfferExtension::slot);

  // Kept once found: the code of a plugin stays mapped, and an offer that nobody reads is harmless.
  mutable std::atomic<Slot> slot_ = nullptr;
};

}  // namespace opyard::aten
