// Calls into Python: the functions that the runtime is given for kernels and backwards.
#pragma once

#include <opyard/autograd.h>

#include <functional>
#include <optional>

#include "python/src/session.hpp"

namespace opyard::python {

// A registration's state. It keeps its session alive, and is destroyed by discard().
struct Callback : HeldObject {
  enum class Kind {
    Plain,
    Fallback,    // its first argument is the operator
    CustomImpl,  // each of its results must have memory of its own
    Part,        // of a delegate; its schema does not last as long as the session
  };

  Callback(Session& owner, nb::object function, Kind kind);
  void release() override;

  // A function holds its module's globals, whose files would otherwise never be flushed at exit.
  static void drop_all_functions();

  // Shows the garbage collector what the session's callbacks refer to, the session among it.
  static int traverse(const Session& session, visitproc visit, void* arg);

  Session& session;
  Kind kind;
  const Signature* latest = nullptr;
  std::optional<Signature> own;  // of a Part
};

// The innermost Python function that the runtime has called on this thread.
class Frame {
 public:
  Frame(Session& owner, const oy_call* running, bool has_tracked_argument);
  Frame(const Frame&) = delete;
  ~Frame() { *place_ = outer_; }

  static const Frame* current();

  Session& session;
  const oy_call* const call;  // null unless it is a kernel
  const bool needs_gradient;  // it is a kernel, and one of its arguments requires grad
  const int depth;

 private:
  InUse use_;
  const Frame** place_;
  const Frame* outer_;
};

// Runs the body with the GIL, and gives what it throws as an error.
oy_error* call_back(Callback& callback, const std::function<void()>& body);

oy_error* run_kernel(const oy_call* call, const oy_value* arguments, oy_value* results);

// function(inputs, output) gives a list of tensors, and anything else to keep.
oy_error* run_save(const oy_autograd_call* call, const oy_value* arguments, const oy_value* results,
                   oy_saved* saved);

// function(needs_gradient, tensors, rest, gradients) gives a dict by argument name.
oy_error* run_backward(const oy_autograd_call* call, const oy_saved* saved,
                       const oy_value* gradients);

}  // namespace opyard::python
