// Memory, copies, streams and events. A block is a cl_mem, and an event a cl_event.
#include "opencl.hpp"

namespace opyard::opencl {
namespace {

struct Driver {
  const oy_host* host;
  std::vector<std::unique_ptr<ComputeDevice>> devices;
};

// Makes an entry of the table from a function that takes the Driver first, and may throw.
template <auto kFunction, class... Args>
oy_error* entry(void* self, Args... args) noexcept {
  Driver& driver = *static_cast<Driver*>(self);
  try {
    refuse_in_forked_child();
    kFunction(driver, args...);
    return nullptr;
  } catch (const Error& error) {
    return driver.host->error_new(error.code(), error.what());
  } catch (const std::exception& error) {
    return driver.host->error_new(OY_PLUGIN_FAILED, error.what());
  }
}

void start(Driver& driver, int32_t* device_count) {
  watch_for_forks();
  driver.devices = find_devices();
  *device_count = static_cast<int32_t>(driver.devices.size());
}

void describe(const Driver& driver, int32_t index, oy_device_info* info) {
  const ComputeDevice& device = *driver.devices[index];
  device.name().copy(info->name, sizeof info->name - 1);
  info->memory_bytes = device.memory_bytes();
}

void allocate(const Driver& driver, int32_t index, size_t bytes, void** block) {
  *block = driver.devices[index]->allocate(bytes).release();
}

void copy_bytes(const Driver& /*driver*/, const oy_copy* copy) {
  const Queue& queue = Queue::of(copy->stream);
  auto* const to = static_cast<cl_mem>(copy->to);
  auto* const from = static_cast<cl_mem>(const_cast<void*>(copy->from));
  if (copy->kind == OY_COPY_TO_DEVICE) {
    const char* address = static_cast<const char*>(copy->from) + copy->from_offset;
    queue.enqueue("clEnqueueWriteBuffer", [&](cl_event* event) {
      return clEnqueueWriteBuffer(queue.get(), to, CL_FALSE, copy->to_offset, copy->bytes, address,
                                  0, nullptr, event);
    });
  } else if (copy->kind == OY_COPY_TO_HOST) {
    char* address = static_cast<char*>(copy->to) + copy->to_offset;
    queue.enqueue("clEnqueueReadBuffer", [&](cl_event* event) {
      return clEnqueueReadBuffer(queue.get(), from, CL_FALSE, copy->from_offset, copy->bytes,
                                 address, 0, nullptr, event);
    });
  } else {
    queue.enqueue("clEnqueueCopyBuffer", [&](cl_event* event) {
      return clEnqueueCopyBuffer(queue.get(), from, to, copy->from_offset, copy->to_offset,
                                 copy->bytes, 0, nullptr, event);
    });
  }
  queue.flush();
}

void synchronize(const Driver& /*driver*/, int32_t /*index*/, void* stream) {
  Queue::of(stream).finish();
}

void stream_new(const Driver& driver, int32_t index, void** stream) {
  *stream = new Queue(*driver.devices[index]);
}

void event_record(const Driver& /*driver*/, int32_t /*index*/, void* stream, void** event) {
  const Queue& queue = Queue::of(stream);
  cl_event marker = nullptr;
  check_status(clEnqueueMarkerWithWaitList(queue.get(), 0, nullptr, &marker),
               "clEnqueueMarkerWithWaitList");
  Owned<cl_event> owned(marker, clReleaseEvent);
  queue.flush();
  *event = owned.release();
}

// Work that has failed counts as done.
int event_is_done(void* /*self*/, int32_t /*index*/, void* event) {
  return static_cast<int>(is_forked_child() ||
                          state_of(static_cast<cl_event>(event)) <= CL_COMPLETE);
}

void stream_wait(const Driver& /*driver*/, int32_t /*index*/, void* stream, void* event) {
  auto* const marker = static_cast<cl_event>(event);
  const Queue& queue = Queue::of(stream);
  queue.enqueue("clEnqueueBarrierWithWaitList", [&](cl_event* barrier) {
    return clEnqueueBarrierWithWaitList(queue.get(), 1, &marker, barrier);
  });
}

void release_block(void* /*self*/, int32_t /*index*/, void* block) {
  if (!is_forked_child()) clReleaseMemObject(static_cast<cl_mem>(block));
}

void stream_free(void* /*self*/, int32_t /*index*/, void* stream) {
  if (!is_forked_child()) delete &Queue::of(stream);
}

void event_free(void* /*self*/, int32_t /*index*/, void* event) {
  if (!is_forked_child()) clReleaseEvent(static_cast<cl_event>(event));
}

void destroy_driver(void* self) {
  if (!is_forked_child()) delete static_cast<Driver*>(self);
}

}  // namespace

oy_device_driver make_driver(const oy_host* host) {
  return {
      .struct_size = sizeof(oy_device_driver),
      .self = new Driver{host, {}},
      .flags = OY_DRIVER_OPAQUE_BLOCKS,
      .allocate = entry<allocate>,
      .release = release_block,
      .copy = entry<copy_bytes>,
      .start = entry<start>,
      .describe = entry<describe>,
      .destroy = destroy_driver,
      .synchronize = entry<synchronize>,
      .stream_new = entry<stream_new>,
      .stream_free = stream_free,
      .event_record = entry<event_record>,
      .event_is_done = event_is_done,
      .stream_wait = entry<stream_wait>,
      .event_free = event_free,
      .dlpack_type = 4,  // kDLOpenCL
  };
}

}  // namespace opyard::opencl
