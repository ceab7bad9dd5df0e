// How a result comes to be computed where it is wanted, without a kernel for each variant.
//
// An in-place or out= variant calls its functional operator through the dispatcher, so whichever
// kernel wins that runs. Beside the call it leaves an offer: the tensor that the result is to end
// up in. A cpu or cuda kernel for which that tensor will do computes into it and returns it. Any
// other returns a new tensor, which the variant copies.
#pragma once

#include <opyard/cxx/kernel.hpp>

namespace opyard::common {

struct Offer {
  // They tell the call from those that its kernel makes.
  const oy_operator* op;
  const oy_value* arguments;

  oy_tensor* destination;
  bool may_overwrite_inputs;

  bool is_for(const Call& call) const {
    return op == call.get()->op && arguments == call.arguments().data();
  }
};

// The cpu plugin's extension, which cuda reads too.
struct OfferExtension {
  static constexpr const char* kName = "opyard.cpu.offer";
  static constexpr uint32_t kRevision = 1;

  // The place of the calling thread's offer, which is null while there is none.
  const Offer** (*slot)();
};

}  // namespace opyard::common
