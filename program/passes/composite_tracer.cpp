#include "program/passes/composite_tracer.hpp"

#include <memory>
#include <utility>

#include "core/call/frame.hpp"
#include "core/support/abi.hpp"

namespace opyard::core::graph {
namespace {

constexpr const char* kLayer = "InnerCalls";

constinit TurnMutex tracing;

// The layer of the tracer that has the turn. A forked child may find one of a thread that it lacks.
struct LayerInUse {
  std::weak_ptr<Runtime> runtime;
  oy_library* library = nullptr;
  ThreadId thread = 0;
};
constinit LayerInUse layer_in_use;

bool is_on_meta(std::span<const oy_value> arguments) {
  bool found = false;
  for (const oy_value& argument : arguments) {
    found |= argument.tag == OY_TAG_DEVICE && argument.as_device.type == OY_DEVICE_META;
    for_each_tensor(argument,
                    [&](const oy_tensor* each) { found |= each->device.type == OY_DEVICE_META; });
  }
  return found;
}

}  // namespace

CompositeTracer::CompositeTracer(Runtime& runtime, Device device)
    : only_one_(tracing), runtime_(runtime), device_(device) {
  const ForkDelay registering;
  const LayerInUse left = std::exchange(layer_in_use, {});
  if (const auto owner = left.runtime.lock();
      owner != nullptr && !owner->is_closed() && left.thread != this_thread_id()) {
    kHost.library_close(left.library);
  }
  layer_.emplace(runtime, kLayer,
                 [this](const Call& call, oy_value* results) { return intercept(call, results); });
  layer_in_use = {runtime.weak_from_this(), layer_->library(), this_thread_id()};
}

CompositeTracer::~CompositeTracer() {
  const ForkDelay releasing;
  layer_in_use = {};
  layer_.reset();
}

bool CompositeTracer::trace(const std::function<void()>& body, const Listener& listener) {
  listener_ = &listener;
  has_decline_ = false;
  try {
    body();
  } catch (...) {
    listener_ = nullptr;
    throw;
  }
  listener_ = nullptr;
  return !has_decline_;
}

oy_error* CompositeTracer::intercept(const Call& call, oy_value* results) {
  const Table& table = Frame::from(call.get()).table;
  const oy_value* arguments = call.arguments().data();
  const TracedCall traced{table.op->full_name, dtype_uses(call.arguments()), depth_ > 0,
                          !is_on_meta(call.arguments())};
  if (listener_ != nullptr) (*listener_)(traced);
  if (listener_ != nullptr && !traced.is_on_numbers) {
    const Coverage coverage = runtime_.read([&](const Registry& registry) {
      return cover(registry, traced.op, backend_key(registry, device_), traced.dtypes);
    });
    if (coverage.service == Service::Composite) {
      ++depth_;
      oy_error* outcome =
          run_kernel(table, *coverage.kernel, bit(kMetaSlot), arguments, results, nullptr);
      --depth_;
      if (outcome == nullptr) return outcome;
      has_decline_ |= outcome == &declined;
      free_error(outcome);  // it needs data, and the Meta kernel may not
    }
  }
  const KeyGuard unseen = call.runtime().exclude(call.runtime().key(kLayer));
  return kHost.redispatch(call.get(), arguments, results);
}

}  // namespace opyard::core::graph
