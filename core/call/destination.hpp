// A caller offers the tensor in which it wants a result, and the kernel may compute into it.
//
// The offer waits in the thread's state, so that calls without one pay nothing for it. Its operator
// and the address of its arguments tell the call from those that the kernel makes in turn.
#pragma once

#include <opyard/plugin.h>

namespace opyard::core {

struct Offer {
  const oy_operator* op;
  const oy_value* arguments;
  oy_tensor* destination;  // null once a kernel has asked for it
  oy_thread_keys keys;     // the thread's, when it made the call
};

// The entries of oy_host of the same names.
oy_error* call_into(const oy_operator* op, const oy_value* arguments, size_t argument_count,
                    oy_tensor* destination, oy_value* result);
oy_tensor* take_destination(const oy_call* call, const oy_value* arguments,
                            const oy_tensor_spec* wanted, uint32_t flags) noexcept;

// While it lives, an offer to a call follows the arguments that the host has put in their place.
class ForwardedOffer {
 public:
  ForwardedOffer(const oy_operator* op, const oy_value* given, const oy_value* replaced);
  ForwardedOffer(const ForwardedOffer&) = delete;
  ForwardedOffer& operator=(const ForwardedOffer&) = delete;
  ~ForwardedOffer() {
    if (offer_ != nullptr) offer_->arguments = given_;
  }

 private:
  Offer* offer_;
  const oy_value* given_;
};

}  // namespace opyard::core
