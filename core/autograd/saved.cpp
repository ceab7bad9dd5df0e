#include "core/autograd/saved.hpp"

#include <string>

#include "core/autograd/fingerprint.hpp"
#include "core/autograd/node.hpp"
#include "core/call/frame.hpp"
#include "core/device/memory.hpp"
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

// What the backward gets. Where no hash could show a write by hand, that is a copy on the device,
// which needs no wait.
Tensor kept_form(const Tensor& view, bool is_hashed) {
  const Storage& storage = storage_of(view.get());
  if (is_hashed || storage.lease == nullptr || view.is_fake() || view.numel() == 0) return view;
  const Tensor span = view_span(view.get());
  const Tensor copy = allocate_bytes(span.numel(), view.get()->device, storage.device);
  copy_bytes(copy.get(), span.get());
  oy_tensor_spec spec = spec_of(view.get());
  spec.storage_offset = 0;
  return Tensor::adopt(view_tensor(copy.get(), spec));
}

}  // namespace

Saved::~Saved() {
  for (const Watched& each : watched_) --storage_of(each.view.get()).hosts_views;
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
    const Tensor view = detach(required(tensor, "a saved tensor"));
    const uint64_t hash = fingerprint(view.get());
    watched.push_back({view, view.version(), hash, argument_name(*call.schema, arguments, tensor)});
    Tensor form = kept_form(view, hash != 0);
    static_cast<TensorObject*>(form.get())->is_saved = true;
    return form.release();
  });
  release_value(&saved_.value);
  saved_.value = kept.release();
  watched_ = std::move(watched);
  for (const Watched& each : watched_) ++storage_of(each.view.get()).hosts_views;
}

const oy_saved& Saved::checked(const oy_operator& op) const {
  for (const Watched& each : watched_) {
    const Storage& storage = storage_of(each.view.get());
    if (storage.check_lender != nullptr) check(storage.check_lender(storage.context));
    const uint64_t now = storage.version.value();
    if (now == each.version && fingerprint(each.view.get()) == each.fingerprint) continue;
    const Shape shape(each.view.get());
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
