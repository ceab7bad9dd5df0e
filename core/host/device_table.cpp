// The oy_device_api table. Each entry checks its pointers, and lets no exception out.
#include <opyard/device.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <vector>

#include "core/call/cpu_fallback.hpp"
#include "core/call/fallback_policy.hpp"
#include "core/device/backend.hpp"
#include "core/device/failures.hpp"
#include "core/device/memory.hpp"
#include "core/registry/look_up.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "core/tensor/device_names.hpp"

// On a device without streams, or on cpu, it has nothing to wait for but the device's one queue.
struct oy_event {
  std::shared_ptr<const opyard::core::DeviceSlot> slot;
  opyard::core::DeviceContext* device = nullptr;
  opyard::core::StreamSet stream = 0;
  void* native = nullptr;
};

namespace opyard::core {
namespace {

// A device as a caller names it. Both members are null for cpu and meta.
struct Named {
  Named(oy_runtime* runtime, oy_device device)
      : slot(find_device(required(runtime, "the runtime"), device)),
        context(slot != nullptr ? &backend_of(*slot).device(device.index) : nullptr) {}

  std::shared_ptr<const DeviceSlot> slot;
  DeviceContext* context;
};

// Fills as much of the caller's struct as both sides know.
template <class Struct>
void write_struct(Struct* theirs, Struct ours, std::string_view name) {
  read_struct(theirs, name);
  ours.struct_size = theirs->struct_size;
  std::memcpy(theirs, &ours, std::min(theirs->struct_size, sizeof ours));
}

int32_t count_devices(oy_runtime* runtime, int32_t type) {
  const auto slot = find_device(required(runtime, "the runtime"), {type, 0});
  return slot != nullptr && slot->backend != nullptr ? slot->backend->device_count() : 1;
}

oy_error* describe(oy_runtime* runtime, oy_device device, oy_device_info* out) {
  return guarded([&] {
    const auto slot = find_device(required(runtime, "the runtime"), device);
    oy_device_info info{};
    std::snprintf(info.name, sizeof info.name, "%s", device_type_name(device.type));
    if (slot != nullptr && slot->backend != nullptr) info = slot->backend->describe(device.index);
    write_struct(out, info, "oy_device_info");
  });
}

oy_device choose_device(oy_runtime* handle) {
  const Runtime& runtime = Runtime::from(required(handle, "the runtime"));
  const std::vector<std::string> wanted = runtime.read([](const Registry& registry) {
    std::vector<std::string> names = registry.deployment.devices;
    if (!names.empty()) return names;
    for (const auto& added : registry.layout().devices) {
      if (added->backend != nullptr) names.push_back(added->backend->name());
    }
    names.emplace_back("cpu");
    return names;
  });
  std::string reasons;
  for (const std::string& name : wanted) {
    try {
      const oy_device device = to_c(parse_device(name));
      const Named started(handle, device);
      return device;
    } catch (const Error& error) {
      runtime.log(OY_LOG_INFO, fmt::format("passing over the device {}: {}", name, error.what()));
      reasons += fmt::format("\n  {}: {}", name, indent_rest(error.what(), "  "));
    }
  }
  fail(OY_NOT_FOUND, "none of the manifest's devices starts. End its list with \"cpu\".{}",
       reasons);
}

oy_error* stream_select(oy_runtime* runtime, oy_device device, oy_stream* stream,
                        oy_stream** before) {
  return guarded([&] {
    const Named named(runtime, device);
    const Streams* all = named.context != nullptr ? &named.context->streams : nullptr;
    if (stream != nullptr && stream->all != all) {
      fail(OY_INVALID_ARGUMENT, "this is not a stream of {}.", to_string(&kHost, from_c(device)));
    }
    ThreadState& thread = Runtime::from(runtime).this_thread();
    thread.lane.close();
    std::vector<oy_stream*>& selected = thread.streams;
    const auto old = std::find_if(selected.begin(), selected.end(),
                                  [&](const oy_stream* each) { return each->all == all; });
    if (before != nullptr) *before = old != selected.end() ? *old : nullptr;
    if (old != selected.end()) selected.erase(old);
    if (stream != nullptr) selected.push_back(stream);
  });
}

// A driver may need device memory for a stream, and may not ask the host to make room.
oy_stream* new_stream(const Named& named) {
  if (named.context == nullptr) return nullptr;
  try {
    return &named.context->streams.take(named.slot);
  } catch (const Error& error) {
    if (error.code() != OY_OUT_OF_MEMORY) throw;
  }
  named.context->allocator.empty_cache();
  return &named.context->streams.take(named.slot);
}

void stream_free(oy_stream* stream) {
  if (stream == nullptr) return;
  const auto slot = std::static_pointer_cast<const DeviceSlot>(stream->all->give_back(*stream));
  // A thread that forgot to deselect it would otherwise keep a pointer that can dangle.
  free_error(guarded([&] {
    ThreadState& thread = Runtime::from(slot->runtime.get()).this_thread();
    thread.lane.close();
    std::erase(thread.streams, stream);
  }));
}

oy_event* record_event(const Named& named) {
  auto event = std::make_unique<oy_event>(oy_event{named.slot, named.context});
  if (named.context != nullptr) {
    const oy_stream& stream = current_stream(*named.slot, *named.context);
    event->stream = only(stream);
    event->native = named.context->driver.record_event(stream.native);
  }
  return event.release();
}

oy_error* event_wait(oy_runtime* runtime, oy_device device, const oy_event* event) {
  return guarded([&] {
    const Named named(runtime, device);
    if (required(event, "the event")->device == nullptr) return;
    if (event->device != named.context) {
      // Only the host can wait across devices.
      wait_for(*event->slot, event->device->streams, event->stream);
    } else if (named.context->driver.has_streams()) {
      named.context->driver.hold_back(current_stream(*named.slot, *named.context).native,
                                      event->native);
    }
  });
}

// It starts nothing, since a consumer asks every type in order to find one.
int32_t dlpack_type_of(const DeviceSlot* slot) {
  constexpr int32_t kDLCPU = 1;
  constexpr int32_t kDLExtDev = 12;
  if (slot == nullptr) return kDLCPU;
  const int32_t stated = backend_of(*slot).dlpack_type();
  return stated != 0 ? stated : kDLExtDev;
}

void* native_stream_of(const Named& named) {
  return named.context != nullptr ? current_stream(*named.slot, *named.context).native : nullptr;
}

void hand_over(const Named& named, void* native) {
  if (named.context == nullptr) return;
  const Driver& driver = named.context->driver;
  const oy_stream& own = current_stream(*named.slot, *named.context);
  if (!driver.has_streams()) return wait_for(*named.slot, named.context->streams, only(own));
  if (own.native == native) return;
  const auto free_event = [&](void* event) { driver.free_event(event); };
  const std::unique_ptr<void, decltype(free_event)> done(driver.record_event(own.native),
                                                         free_event);
  driver.hold_back(native, done.get());
}

oy_error* fallback_stats(oy_runtime* runtime, void (*visit)(void*, const oy_fallback_stats*),
                         void* context) {
  return guarded([&] {
    required(visit, "the visitor");
    const auto slots =
        Runtime::from(required(runtime, "the runtime")).read([](const Registry& all) {
          return all.layout().devices;
        });
    for (const auto& slot : slots) {
      if (slot->backend == nullptr) continue;
      for (const auto& [op, counts] : slot->backend->fallback_counts()) {
        const oy_fallback_stats stats{
            sizeof stats,    op.c_str(),           slot->backend->name().c_str(), counts.calls,
            counts.declines, counts.bytes_to_host, counts.bytes_to_device};
        visit(context, &stats);
      }
    }
  });
}

std::shared_ptr<const DeviceSlot> find_added_device(oy_runtime* runtime, oy_device device) {
  auto slot = find_device(required(runtime, "the runtime"), device);
  if (slot != nullptr) return slot;
  fail(OY_INVALID_ARGUMENT, "{} is not a device that a plugin has added.",
       to_string(&kHost, from_c(device)));
}

bool has_own_kernel(const oy_operator* op, oy_device device) {
  const auto slot = find_added_device(required(op, "the operator")->runtime, device);
  return Runtime::from(op->runtime).read([&](const Registry& registry) {
    const Table* table = registry.table_of(OperatorEntry::from(op));
    if (table == nullptr) return false;
    const Kernel* first = *table->candidates_at(slot_entry(slot->slot));
    return first->function != nullptr && !first->falls_back() && !first->only_calls();
  });
}

oy_error* count_fallback(oy_runtime* runtime, oy_device device, const oy_fallback_stats* given) {
  return guarded([&] {
    const oy_fallback_stats more = read_struct(given, "oy_fallback_stats");
    count_foreign_fallback(*find_added_device(runtime, device),
                           required(more.op, "oy_fallback_stats.op"),
                           {more.calls, more.declines, more.bytes_to_host, more.bytes_to_device});
  });
}

}  // namespace

constinit const oy_device_api kDeviceApi = {
    .struct_size = sizeof(oy_device_api),
    .count =
        [](oy_runtime* runtime, int32_t type, int32_t* out) {
          return produce(out, [&] { return count_devices(runtime, type); });
        },
    .describe = describe,
    .choose = [](oy_runtime* runtime,
                 oy_device* out) { return produce(out, [&] { return choose_device(runtime); }); },
    .synchronize =
        [](oy_runtime* runtime, oy_device device) {
          return guarded([&] {
            const Named named(runtime, device);
            if (named.context != nullptr)
              wait_for(*named.slot, named.context->streams, kAllStreams);
          });
        },

    .memory_stats =
        [](oy_runtime* runtime, oy_device device, oy_memory_stats* out) {
          return guarded([&] {
            const Named named(runtime, device);
            write_struct(
                out,
                named.context != nullptr ? named.context->allocator.stats() : oy_memory_stats{},
                "oy_memory_stats");
          });
        },
    .empty_cache =
        [](oy_runtime* runtime, oy_device device) {
          return guarded([&] {
            const Named named(runtime, device);
            if (named.context != nullptr) named.context->allocator.empty_cache();
          });
        },

    .copy_bytes =
        [](const oy_tensor* to, const oy_tensor* from) {
          return guarded(
              [&] { copy_bytes(required(to, "the target"), required(from, "the source")); });
        },

    .stream_new =
        [](oy_runtime* runtime, oy_device device, oy_stream** out) {
          return produce(out, [&] { return new_stream(Named(runtime, device)); });
        },
    .stream_free = stream_free,
    .stream_select = stream_select,
    .event_record =
        [](oy_runtime* runtime, oy_device device, oy_event** out) {
          return produce(out, [&] { return record_event(Named(runtime, device)); });
        },
    .event_wait = event_wait,
    .event_free =
        [](oy_event* event) {
          if (event != nullptr && event->device != nullptr) {
            event->device->driver.free_event(event->native);
          }
          delete event;
        },

    .cpu_fallback = cpu_fallback,
    .fallback_stats = fallback_stats,

    .dlpack_type =
        [](oy_runtime* runtime, oy_device device, int32_t* out) {
          return produce(out, [&] {
            return dlpack_type_of(find_device(required(runtime, "the runtime"), device).get());
          });
        },
    .stream_native =
        [](oy_runtime* runtime, oy_device device, void** out) {
          return produce(out, [&] { return native_stream_of(Named(runtime, device)); });
        },
    .stream_hand_over =
        [](oy_runtime* runtime, oy_device device, void* native) {
          return guarded([&] { hand_over(Named(runtime, device), native); });
        },

    .reset_peaks =
        [](oy_runtime* runtime, oy_device device) {
          return guarded([&] {
            const Named named(runtime, device);
            if (named.context != nullptr) named.context->allocator.reset_peaks();
          });
        },
    .has_own_kernel =
        [](const oy_operator* op, oy_device device, int* out) {
          return produce(out, [&] { return has_own_kernel(op, device) ? 1 : 0; });
        },
    .count_fallback = count_fallback,
};

}  // namespace opyard::core
