// The oy_host table. No entry lets an exception out, and those that can fail check their pointers,
// but for the calls.
#include <algorithm>

#include "core/call/awareness.hpp"
#include "core/call/call.hpp"
#include "core/call/destination.hpp"
#include "core/call/frame.hpp"
#include "core/call/kernel_watch.hpp"
#include "core/device/allocation_hook.hpp"
#include "core/device/memory.hpp"
#include "core/registry/library.hpp"
#include "core/registry/look_up.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/device_names.hpp"
#include "core/tensor/fake_tensor.hpp"
#include "core/tensor/tensor.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {
namespace {

Runtime& runtime_at(oy_runtime* handle) { return Runtime::from(required(handle, "the runtime")); }

RandomState& given_or_own(oy_runtime* runtime, oy_generator* generator) {
  return generator != nullptr ? RandomState::from(generator) : runtime_at(runtime).generator;
}

template <class Descriptor>
oy_error* submit(oy_registration (Library::*how)(const Descriptor&), oy_library* library,
                 const Descriptor* descriptor, std::string_view name, oy_registration* id) {
  return guarded([&] {
    Library& target = Library::from(required(library, "the library"));
    const oy_registration made = (target.*how)(read_struct(descriptor, name));
    if (id != nullptr) *id = made;
  });
}

oy_error* thread_keys(oy_runtime* runtime, const oy_thread_keys* after, oy_thread_keys* before) {
  return guarded([&] {
    oy_thread_keys& keys = runtime_at(runtime).this_thread().keys;
    const oy_thread_keys old = {keys.included & kAllKeys, keys.excluded};
    if (after != nullptr) {
      keys = {(after->included & kAllKeys) | (keys.included & ~kAllKeys),
              after->excluded & kAllKeys};
    }
    if (before != nullptr) *before = old;
  });
}

const oy_value* option(const oy_library* library, const char* name) {
  const auto& options = Library::from(library).owner().settings.options;
  const auto found = options.find(text_or_empty(name));
  return found != options.end() ? &found->second.get() : nullptr;
}

void log(const oy_library* library, oy_log_level level, const char* message) {
  free_error(guarded([&] {
    const Owner& owner = Library::from(library).owner();
    const std::string& plugin = owner.settings.name;
    owner.log->write(
        std::clamp<oy_log_level>(level, OY_LOG_DEBUG, OY_LOG_ERROR),
        fmt::format("{}{}{}", plugin, plugin.empty() ? "" : ": ", text_or_empty(message)));
  }));
}

const void* extension(oy_runtime* runtime, const char* name, uint32_t revision) {
  const void* table = nullptr;
  free_error(guarded(
      [&] { table = find_extension(runtime_at(runtime), required(name, "the name"), revision); }));
  return table;
}

oy_tensor* make_tensor(const oy_tensor_spec& spec) {
  if (has_live_modes()) [[unlikely]] {
    if (oy_fake_mode* mode = mode_for(spec)) return new_fake_tensor(spec, mode).release();
  }
  if (const auto hook = allocation_hook.load(std::memory_order_relaxed)) [[unlikely]] {
    return hook(spec, find_device(spec.runtime, spec.device)).release();
  }
  if (is_on_host(spec.device) && spec.layout == nullptr) [[likely]] {
    return new_tensor(spec);
  }
  if (spec.layout == nullptr && spec.fake_mode == nullptr) {
    return new_device_tensor(spec, find_device(spec.runtime, spec.device));
  }
  return allocate_tensor(spec, find_device(spec.runtime, spec.device)).release();
}

oy_error* tensor_new(const oy_tensor_spec* theirs, oy_tensor** out) {
  return produce(out, [&] {
    Tensor tensor = Tensor::adopt(make_tensor(read_struct(theirs, "oy_tensor_spec")));
    note_new_tensor(tensor.get());
    return tensor.release();
  });
}

oy_error* tensor_wrap(const oy_tensor_spec* theirs, const oy_memory* given, oy_tensor** out) {
  return produce(out, [&] {
    const oy_tensor_spec spec = read_struct(theirs, "oy_tensor_spec");
    require_real(spec, "wrap memory");
    oy_memory memory = read_struct(given, "oy_memory");
    // Until nothing can fail, the memory stays the caller's.
    const auto release = std::exchange(memory.release, nullptr);
    Tensor tensor = wrap_memory(spec, memory, find_device(spec.runtime, spec.device));
    note_new_tensor(tensor.get());
    TensorObject::from(tensor.get()).shared_storage().release = release;
    return tensor.release();
  });
}

}  // namespace

constinit const oy_host kHost = {
    .struct_size = sizeof(oy_host),
    .abi_major = OY_ABI_MAJOR,
    .abi_minor = OY_ABI_MINOR,

    .call = call,
    .call_named = call_named,
    .redispatch = redispatch,
    .redispatch_to = redispatch_to,
    .prepare_results = prepare_results,

    .operator_find =
        [](oy_runtime* runtime, const char* name, const oy_operator** out) {
          return produce(
              out, [&] { return &find_operator(runtime_at(runtime), required(name, "the name")); });
        },
    .operator_handle =
        [](oy_runtime* runtime, const char* name, const oy_operator** out) {
          return produce(out, [&] {
            return &operator_handle(runtime_at(runtime), required(name, "the name"));
          });
        },
    .operator_schema =
        [](const oy_operator* op, const oy_call* call, const oy_schema** out) {
          return produce(out, [&] {
            return &schema_of(OperatorEntry::from(required(op, "the operator")),
                              call != nullptr ? Frame::from(call).table.definition : nullptr);
          });
        },

    .key_find =
        [](oy_runtime* runtime, const char* name, oy_key_set* out) {
          return produce(out,
                         [&] { return find_key(runtime_at(runtime), required(name, "the name")); });
        },
    .thread_keys = thread_keys,

    .define =
        [](oy_library* library, const oy_definition* definition, oy_registration* id) {
          return submit(&Library::define, library, definition, "oy_definition", id);
        },
    .implement =
        [](oy_library* library, const oy_kernel* kernel, oy_registration* id) {
          return submit<oy_kernel>(&Library::implement, library, kernel, "oy_kernel", id);
        },
    .fallback =
        [](oy_library* library, const oy_kernel* kernel, oy_registration* id) {
          return submit(&Library::fallback, library, kernel, "oy_kernel", id);
        },
    .add_device_type =
        [](oy_library* library, const oy_device_type* type, oy_registration* id) {
          return submit(&Library::add_device_type, library, type, "oy_device_type", id);
        },
    .add_layer =
        [](oy_library* library, const oy_layer* layer, oy_registration* id) {
          return submit(&Library::add_layer, library, layer, "oy_layer", id);
        },
    .release = [](oy_library* library,
                  oy_registration id) noexcept { Library::from(library).release(id); },
    .library_open =
        [](oy_library* parent, const oy_library_spec* spec, oy_library** out) {
          return produce(out, [&] {
            Library& outer = Library::from(required(parent, "the parent library"));
            return &outer.open(read_struct(spec, "oy_library_spec"));
          });
        },
    .library_close =
        [](oy_library* library) noexcept {
          if (library != nullptr) Library::from(library).close();
        },

    .option = option,
    .log = log,
    .extension = extension,

    .tensor_new = tensor_new,
    .tensor_wrap = tensor_wrap,
    .tensor_view =
        [](const oy_tensor* base, const oy_tensor_spec* spec, oy_tensor** out) {
          return produce(out, [&] {
            return view_tensor(required(base, "the base"), read_struct(spec, "oy_tensor_spec"));
          });
        },
    .tensor_resize =
        [](oy_tensor* tensor, const oy_tensor_spec* spec) {
          return guarded([&] {
            resize_tensor(required(tensor, "the tensor"), read_struct(spec, "oy_tensor_spec"));
          });
        },
    .tensor_retain = retain_tensor,
    .tensor_release = release_tensor,
    .tensor_version =
        [](const oy_tensor* tensor) {
          const Storage& storage = TensorObject::from(tensor).shared_storage();
          return storage.version.value();
        },

    .device_parse =
        [](const char* text, oy_device* out) {
          return produce(out, [&] { return to_c(parse_device(required(text, "the device"))); });
        },
    .device_type_name = device_type_name,

    .devices = &kDeviceApi,
    .abstract = &kAbstractApi,
    .autograd = &kAutogradApi,
    .custom_ops = &kCustomOpApi,
    .patterns = &kPatternApi,

    .value_copy =
        [](const oy_value* value, oy_value* out) {
          return produce(out,
                         [&] { return Value::copy_of(*required(value, "the value")).release(); });
        },
    .value_release = release_value,

    .error_new = new_error,
    .error_add_context = add_context,
    .error_free = free_error,
    .declined = &declined,

    .generator_new =
        [](uint64_t seed, oy_value* out) {
          return produce(out, [&] {
            oy_value value = oy_value_tagged(OY_TAG_GENERATOR, 0);
            value.as_generator = new RandomState(seed);
            return value;
          });
        },
    .generator_seed =
        [](oy_runtime* runtime, oy_generator* generator, uint64_t seed) {
          return guarded([&] { given_or_own(runtime, generator).reseed(seed); });
        },
    .generator_take =
        [](oy_runtime* runtime, oy_generator* generator, uint64_t count, oy_random_place* out) {
          return produce(out, [&] { return given_or_own(runtime, generator).take(count); });
        },

    .call_into = call_into,
    .take_destination = take_destination,
    .prepare_results_into = prepare_results_into,

    .add_delegate =
        [](oy_library* library, const oy_delegate* delegate, oy_registration* id) {
          return submit(&Library::add_delegate, library, delegate, "oy_delegate", id);
        },
};

}  // namespace opyard::core
