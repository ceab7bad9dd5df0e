#include "core/autograd/saved.hpp"

#include <string>

#include "core/autograd/fingerprint.hpp"
#include "core/autograd/node.hpp"
#include "core/dispatch/frame.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

Storage& storage_of(const oy_tensor* tensor) { return TensorObject::from(tensor).shared_storage(); }

const char* argument_name(const oy_schema& schema, const oy_value* arguments,
                          const oy_tensor* tensor) {
  const char* name = nullptr;
  for (size_t i = 0; i < schema.argument_count && name == nullptr; ++i) {
    for_each_tensor(arguments[i], [&](const oy_tensor* each) {
      if (each == tensor) name = schema.arguments[i]->name;
    });
  }
  return name;
}

}  // namespace

Saved::~Saved() {
  for (const Watched& each : watched_) --storage_of(each.tensor).hosts_views;
  release_value(&saved_.value);
  if (saved_.destroy_extra != nullptr) saved_.destroy_extra(saved_.extra);
}

void Saved::fill(AutogradCall call, const oy_value* arguments, const oy_value* results) {
  call.state = save_->state;
  oy_error* error = nullptr;
  try {
    error = save_->save(&call, arguments, results, &saved_);
  } catch (...) {
    error = escaped_exception();
  }
  if (error == &declined) error = new_error(OY_PLUGIN_FAILED, "only a kernel can decline.");
  if (error != nullptr) {
    add_context(error, fmt::format("in the save_for_backward of {}, from {}", call.op->name,
                                   save_->origin.describe())
                           .c_str());
  }
  check(error);

  // With its history, a saved result would hold the node that holds it.
  std::vector<Watched> watched;
  Value kept = map_tensors(saved_.value, [&](const oy_tensor* tensor) {
    Tensor view = detach(required(tensor, "a saved tensor"));
    static_cast<TensorObject*>(view.get())->is_saved = true;
    watched.push_back({view.get(), view.version(), fingerprint(view.get()),
                       argument_name(*call.schema, arguments, tensor)});
    return view.release();
  });
  release_value(&saved_.value);
  saved_.value = kept.release();
  watched_ = std::move(watched);
  for (const Watched& each : watched_) ++storage_of(each.tensor).hosts_views;
}

const oy_saved& Saved::checked(const oy_operator& op) const {
  for (const Watched& each : watched_) {
    const Storage& storage = storage_of(each.tensor);
    if (storage.check_lender != nullptr) check(storage.check_lender(storage.context));
    const uint64_t now = storage.version.load(std::memory_order_relaxed);
    if (now == each.version && fingerprint(each.tensor) == each.fingerprint) continue;
    const Shape shape(each.tensor);
    const std::string how =
        now != each.version
            ? fmt::format("its version is {}, and was {}.\n  Write to a clone", now, each.version)
            : "its memory was refilled, through an array or a pointer.\n  Pass a copy of the array";
    fail(OY_GRADIENT_FAILED,
         "the backward of {} needs {} ({} {}), which was changed in place after the call: {}, or "
         "run the backward pass first.",
         op.name,
         each.argument != nullptr ? fmt::format("argument \"{}\"", each.argument)
                                  : "a tensor that it saved",
         to_string(shape.dtype), to_string(shape.sizes), how);
  }
  return saved_;
}

}  // namespace opyard::core
