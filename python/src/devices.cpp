#include "python/src/devices.hpp"

#include <opyard/device.h>

#include <optional>
#include <opyard/cxx/types.hpp>
#include <string>
#include <utility>
#include <vector>

#include "python/src/constants.hpp"
#include "python/src/values.hpp"

namespace opyard::python {
namespace {

// The array API's values for `stream`. CUDA's runtime has the same numbers for its default streams.
constexpr int64_t kNoSynchronisation = -1;
constexpr int64_t kCudaLegacyStream = 1;
constexpr int64_t kCudaPerThreadStream = 2;
constexpr int64_t kRocmDefaultStream = 0;

bool is_cuda(int32_t type) { return type == dlpack::kCuda || type == dlpack::kCudaManaged; }

// The consumer's stream as the driver knows streams, or nothing if only waiting is safe.
std::optional<int64_t> consumers_stream(int32_t type, std::optional<int64_t> given) {
  if (type == dlpack::kCudaManaged && !given) return std::nullopt;  // NumPy reads it on the host
  if (is_cuda(type)) {
    if (given == 0) {
      raise(PyExc_ValueError,
            "stream=0 is ambiguous on CUDA. Pass 1 for the legacy default stream, or 2 for the "
            "per-thread one.");
    }
    return given.value_or(kCudaLegacyStream);
  }
  if (type == dlpack::kRocm) {
    if (given == kCudaLegacyStream || given == kCudaPerThreadStream) {
      raise(PyExc_ValueError, "ROCm has no streams 1 and 2. Pass 0 for the default stream.");
    }
    return given.value_or(kRocmDefaultStream);
  }
  // Libraries have no convention for OpenCL's queues, nor for default streams elsewhere.
  return type != dlpack::kOpenCl && given > kCudaPerThreadStream ? given : std::nullopt;
}

std::optional<int32_t> dlpack_type_in(const Session& session, int32_t device_type) {
  int32_t found = 0;
  oy_error* absent = host->devices->dlpack_type(session.runtime(), {device_type, 0}, &found);
  if (absent == nullptr) return found;
  host->error_free(absent);
  return std::nullopt;
}

template <class Act>
void on_device(Session& session, nb::handle device, const Act& act) {
  const InUse use(session);
  oy_runtime* runtime = session.runtime();
  const oy_device chosen = to_device(session, device);
  run_released([&] { return act(runtime, chosen); });
}

nb::dict memory_stats(Session& session, nb::handle device) {
  oy_memory_stats stats{.struct_size = sizeof stats};
  on_device(session, device, [&](oy_runtime* runtime, oy_device chosen) {
    return host->devices->memory_stats(runtime, chosen, &stats);
  });
  nb::dict fields;
  fields["used_bytes"] = stats.used_bytes;
  fields["cached_bytes"] = stats.cached_bytes;
  fields["peak_used_bytes"] = stats.peak_used_bytes;
  fields["peak_held_bytes"] = stats.peak_held_bytes;
  fields["allocations"] = stats.allocations;
  fields["driver_allocations"] = stats.driver_allocations;
  fields["retries"] = stats.retries;
  return fields;
}

// Throws what keeps the device from starting.
nb::tuple describe_device(Session& session, nb::handle device) {
  oy_device_info info{.struct_size = sizeof info};
  oy_device found{};
  on_device(session, device, [&](oy_runtime* runtime, oy_device chosen) {
    found = chosen;
    return host->devices->describe(runtime, chosen, &info);
  });
  return nb::make_tuple(constant_to_python(oy_value_device(found)), to_str(info.name),
                        info.memory_bytes);
}

nb::dict fallback_stats(const Session& session, nb::handle device) {
  struct Found {
    std::string device_type;
    std::vector<std::pair<std::string, oy_fallback_stats>> operators;
  } found{host->device_type_name(to_device(session, device).type)};
  const auto add = [](void* context, const oy_fallback_stats* stats) {
    Found& list = *static_cast<Found*>(context);
    if (list.device_type == stats->device_type) list.operators.emplace_back(stats->op, *stats);
  };
  check(host->devices->fallback_stats(session.runtime(), add, &found));
  nb::dict operators;
  for (const auto& [name, stats] : found.operators) {
    nb::dict fields;
    fields["calls"] = stats.calls;
    fields["declines"] = stats.declines;
    fields["bytes_to_host"] = stats.bytes_to_host;
    fields["bytes_to_device"] = stats.bytes_to_device;
    operators[to_str(name)] = fields;
  }
  return operators;
}

void count_fallback(Session& session, nb::handle device, const char* op, uint64_t calls,
                    uint64_t bytes_to_host, uint64_t bytes_to_device) {
  const oy_fallback_stats more{sizeof more, op, nullptr, calls, 0, bytes_to_host, bytes_to_device};
  on_device(session, device, [&](oy_runtime* runtime, oy_device chosen) {
    return host->devices->count_fallback(runtime, chosen, &more);
  });
}

bool has_own_kernel(const Session& session, nb::handle device, const char* name) {
  const oy_operator* op = nullptr;
  check(host->operator_find(session.runtime(), name, &op));
  int has_one = 0;
  check(host->devices->has_own_kernel(op, to_device(session, device), &has_one));
  return has_one != 0;
}

}  // namespace

oy_device to_device(const Session& session, nb::handle device) {
  oy_value named{};
  if (to_text(device) == "auto") {
    oy_runtime* runtime = session.runtime();
    run_released([&] { return host->devices->choose(runtime, &named.as_device); });
  } else if (!to_constant(device.ptr(), OY_TAG_DEVICE, true, named)) {
    raise(PyExc_TypeError, "expected a device, but got " + describe_type(device.ptr()) + '.');
  }
  return named.as_device;
}

dlpack::Device dlpack_device_of(const oy_tensor& tensor) {
  if (tensor.device.type == OY_DEVICE_CPU) return {dlpack::kCpu, 0};
  int32_t type = 0;
  check(host->devices->dlpack_type(tensor.runtime, tensor.device, &type));
  return {type, tensor.device.index};
}

void hand_over(const oy_tensor& tensor, nb::handle stream) {
  std::optional<int64_t> given;
  if (!stream.is_none()) {
    if (!PyLong_Check(stream.ptr())) {
      raise(PyExc_TypeError,
            "`stream` is an int or None, not " + describe_type(stream.ptr()) + '.');
    }
    if (!nb::try_cast(stream, given.emplace()) || given < kNoSynchronisation) {
      raise(PyExc_ValueError, to_text(stream) + " is no stream. Pass a handle, -1 or None.");
    }
  }
  if (given == kNoSynchronisation) return;
  const std::optional<int64_t> theirs =
      consumers_stream(dlpack_device_of(tensor).device_type, given);
  run_released([&] {
    if (!theirs) return host->devices->synchronize(tensor.runtime, tensor.device);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the protocol passes a pointer as an int
    void* native = reinterpret_cast<void*>(*theirs);
    return host->devices->stream_hand_over(tensor.runtime, tensor.device, native);
  });
}

oy_device find_dlpack_device(const Session& session, dlpack::Device wanted, nb::handle named) {
  const std::string where = "the array is on device " + std::to_string(wanted.device_id) +
                            " of DLPack's type " + std::to_string(wanted.device_type);
  if (!named.is_none()) {
    const oy_device device = to_device(session, named);
    if (device.index == wanted.device_id &&
        dlpack_type_in(session, device.type) == wanted.device_type) {
      return device;
    }
    raise(PyExc_BufferError, where + ", which is not " + to_string(host, from_c(device)) +
                                 ". Import it where it is, and call .to() then.");
  }
  std::vector<oy_device> found;
  std::string names;
  for (int32_t type = 0; const char* name = host->device_type_name(type); ++type) {
    if (dlpack_type_in(session, type) != wanted.device_type) continue;
    found.push_back({type, wanted.device_id});
    names.append(names.empty() ? "" : " or ") += name;
  }
  // Every device without a type of its own has kDLExtDev, so that says nothing of whose memory it
  // is.
  if (found.size() == 1 && wanted.device_type != dlpack::kExtension) return found.front();
  raise(PyExc_BufferError,
        where + (found.empty() ? ", and no plugin of this runtime adds such a device. Load one, "
                                 "or copy the array to the CPU first."
                               : ", which may be " + names + ". Say which with device=."));
}

nb::object stream_for_producer(const Session& session, oy_device device, int32_t dlpack_type) {
  oy_runtime* runtime = session.runtime();
  void* native = nullptr;
  run_released([&] { return host->devices->stream_native(runtime, device, &native); });
  if (native == nullptr || dlpack_type == dlpack::kOpenCl) return nb::none();
  return nb::int_(reinterpret_cast<uintptr_t>(native));
}

void bind_devices(nb::module_& module) {
  module.def("synchronize", [](Session& session, nb::handle device) {
    on_device(session, device, host->devices->synchronize);
  });
  module.def("empty_cache", [](Session& session, nb::handle device) {
    on_device(session, device, host->devices->empty_cache);
  });
  module.def("memory_stats", memory_stats);
  module.def("reset_memory_peaks", [](Session& session, nb::handle device) {
    on_device(session, device, host->devices->reset_peaks);
  });
  module.def("describe_device", describe_device);
  module.def("fallback_stats", fallback_stats);
  module.def("count_fallback", count_fallback);
  module.def("has_own_kernel", has_own_kernel);
}

}  // namespace opyard::python
