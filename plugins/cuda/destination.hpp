// Computing the result of an in-place or out= variant where it is wanted: see common/offer.hpp.
#pragma once

#include "common/destination.hpp"

namespace opyard::cuda {

// The tensor on offer to this call, if it will do for common::take_offer(); else an undefined one.
Tensor offered(const Call& call, const common::Wanted& wanted);

}  // namespace opyard::cuda
