// The kernel's side of common/offer.hpp.
#pragma once

#include "common/offer.hpp"

namespace opyard::common {

// The result that a kernel is about to compute.
struct Wanted {
  Device device;
  DType dtype;
  IntList sizes;
  // Whether the kernel reads of each input only the element whose result it is about to write.
  bool is_pointwise;
};

// Takes the offer out of its slot. It gives the tensor on offer, which may have any strides, if
// that can hold the result and is not in the way of the call's arguments. Else it gives an
// undefined one.
Tensor take_offer(const Offer** slot, const Call& call, const Wanted& wanted);

inline bool has_offer(const Offer* const* slot, const Call& call) {
  return *slot != nullptr && (*slot)->is_for(call);
}

// No strides stand for contiguous ones.
bool has_strides(const Tensor& tensor, IntList strides);

// By address, because two storages may wrap the same foreign memory. Neither is empty.
bool spans_meet(const Tensor& a, const Tensor& b);

// Whether `from`, which broadcasts to `to`, is read from the very places that are written.
bool are_same_elements(const Tensor& to, const Tensor& from);

}  // namespace opyard::common
