#include "core/graph/composite_tracer.hpp"

#include "core/dispatch/frame.hpp"

namespace opyard::core::graph {
namespace {

constexpr const char* kLayer = "InnerCalls";

std::mutex tracing;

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
    : only_one_(tracing),
      runtime_(runtime),
      device_(device),
      layer_(runtime, kLayer,
             [this](const Call& call, oy_value* results) { return intercept(call, results); }) {}

void CompositeTracer::trace(const std::function<void()>& body, const Listener& listener) {
  listener_ = &listener;
  try {
    body();
  } catch (...) {
    listener_ = nullptr;
    throw;
  }
  listener_ = nullptr;
}

oy_error* CompositeTracer::intercept(const Call& call, oy_value* results) {
  const Table& table = Frame::from(call.get()).table;
  const oy_value* arguments = call.arguments().data();
  const TracedCall traced{table.op->full_name, dtypes_of(call.arguments()), depth_ > 0,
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
      free_error(outcome);  // it needs data, and the Meta kernel may not
    }
  }
  const KeyGuard unseen = call.runtime().exclude(call.runtime().key(kLayer));
  return kHost.redispatch(call.get(), arguments, results);
}

}  // namespace opyard::core::graph
