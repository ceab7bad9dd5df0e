/* Devices: what a vendor supplies (oy_device_driver), and what the host builds on that
 * (oy_device_api, at host->devices). The rules at the top of <opyard/plugin.h> hold here too.
 *
 * On a device, returning means enqueued. Work on one stream runs in order. The host keeps memory
 * from being reused or released until the streams that used it have finished with it. */
#ifndef OPYARD_DEVICE_H
#define OPYARD_DEVICE_H

#include <opyard/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- What a vendor supplies --------------------------------------------------------------- */

/* The caller sets `struct_size` and zeroes the rest; the callee fills in what it knows. */
typedef struct oy_device_info {
  size_t struct_size;
  char name[128];        /* such as "NVIDIA H100"; ends with a NUL */
  uint64_t memory_bytes; /* 0 if unknown */
} oy_device_info;

enum { OY_COPY_TO_DEVICE = 1, OY_COPY_TO_HOST = 2, OY_COPY_WITHIN_DEVICE = 3 };

/* A plain copy of at least one byte, between ranges that do not overlap. On the device's side the
 * pointer is a block as allocate() gave it; on the host's side, an address. The host keeps its
 * memory in place until it has synchronised the stream. */
typedef struct oy_copy {
  size_t struct_size;
  int32_t index;
  uint32_t kind;
  void* stream;
  void* to;
  size_t to_offset;
  const void* from;
  size_t from_offset;
  size_t bytes;
} oy_copy;

enum {
  /* Blocks are handles, not addresses. A tensor's `data` is then NULL, and a kernel uses
   * storage->base with storage_offset. */
  OY_DRIVER_OPAQUE_BLOCKS = 1
};

/* The host copies this table. Every function gets `self` first, and may run on several threads at
 * once, except start() and destroy(). None may call back into the same device through the host.
 * `index` is always that of a device which start() has reported. */
struct oy_device_driver {
  size_t struct_size;
  void* self;
  uint32_t flags;

  /* Required: these three. When memory is short, allocate() gives OY_OUT_OF_MEMORY, and the host
   * frees its cache and tries again. `bytes` is never 0. */
  oy_error* (*allocate)(void* self, int32_t index, size_t bytes, void** block);
  void (*release)(void* self, int32_t index, void* block);
  oy_error* (*copy)(void* self, const oy_copy* copy);

  /* Runs once, at the first use of the device type, and is the first to touch the hardware. Its
   * error is the reason that every use then gives. Default: one device. */
  oy_error* (*start)(void* self, int32_t* device_count);
  /* Default: the type's name, and no size. */
  oy_error* (*describe)(void* self, int32_t index, oy_device_info* info);
  /* Runs once, last of all, even if registering failed or start() never ran. */
  void (*destroy)(void* self);

  /* Waits for a stream's work, and reports any error that it met since the last time. Default:
   * all work is done by the time that its function returns. */
  oy_error* (*synchronize)(void* self, int32_t index, void* stream);

  /* All six or none; they need synchronize(). Without them each device has one queue, and every
   * `stream` is NULL. */
  oy_error* (*stream_new)(void* self, int32_t index, void** stream);
  void (*stream_free)(void* self, int32_t index, void* stream);
  /* Makes an event that is done once the stream's work so far is, or has failed. */
  oy_error* (*event_record)(void* self, int32_t index, void* stream, void** event);
  int (*event_is_done)(void* self, int32_t index, void* event); /* never waits */
  /* Holds the stream's later work back until the event is done, without waiting itself. */
  oy_error* (*stream_wait)(void* self, int32_t index, void* stream, void* event);
  void (*event_free)(void* self, int32_t index, void* event); /* it need not be done */

  /* Since 1.1. All four or none; they need streams. With them, the host captures a program's work
   * as a graph, and launches that in the place of later runs. It captures only this plugin's
   * kernels, which must then do nothing but enqueue work on the stream of their call, or else fail.
   *
   * graph_begin() makes a graph that will be launched on `stream`. Work that this thread enqueues
   * on `*capturing_stream` goes into the graph, and does not run. The host may go on allocating,
   * releasing and using the other streams meanwhile. */
  oy_error* (*graph_begin)(void* self, int32_t index, void* stream, void** graph,
                           void** capturing_stream);
  oy_error* (*graph_end)(void* self, int32_t index, void* graph);
  oy_error* (*graph_launch)(void* self, int32_t index, void* graph);
  /* The graph may never have been ended, and its launches need not be done. */
  void (*graph_free)(void* self, int32_t index, void* graph);

  /* Since 1.1. The DLDeviceType under which DLPack shares this memory. Default: kDLExtDev. */
  int64_t dlpack_type;
};

/* An arrangement of elements that only its owner can read, such as tiles or packed weights. The
 * owner's kernels get such a tensor as it is if they have OY_KERNEL_OWN_LAYOUTS. For all others the
 * host converts it: into a copy, or for good if the operator writes to it or returns a view of it.
 * The plugin keeps this struct valid until its close(). */
struct oy_layout {
  size_t struct_size;
  const char* name;
  const oy_library* owner; /* the plugin's root library */
  void* self;
  /* Fills `strided`, a new contiguous tensor of the same shape, dtype and device. */
  oy_error* (*to_strided)(void* self, const oy_tensor* tensor, oy_tensor* strided, void* stream);
};

/* ---- What the host offers ----------------------------------------------------------------- */

/* Whoever makes one frees it. Threads may share both. */
typedef struct oy_stream oy_stream;
typedef struct oy_event oy_event;

typedef struct oy_memory_stats {
  size_t struct_size;    /* set by the caller */
  uint64_t used_bytes;   /* in blocks that tensors hold */
  uint64_t cached_bytes; /* in blocks that are kept for reuse */
  uint64_t peak_used_bytes;
  uint64_t allocations;        /* asked of the host */
  uint64_t driver_allocations; /* of those, not served from the cache */
  uint64_t retries;            /* times that the cache was freed to make room */
  uint64_t peak_held_bytes;    /* since 1.1: the most that was used and cached together */
} oy_memory_stats;

/* What the CPU fallback has done for one operator on one device type. */
typedef struct oy_fallback_stats {
  size_t struct_size;
  const char* op;
  const char* device_type;
  uint64_t calls;
  uint64_t declines; /* those of the calls that a kernel declined first */
  uint64_t bytes_to_host;
  uint64_t bytes_to_device;
} oy_fallback_stats;

/* Each function that takes a device starts its type if need be. cpu and meta count as devices that
 * have no cache and finish their work at once. */
struct oy_device_api {
  size_t struct_size;

  /* How many devices a type has. The error is the reason that it cannot start. */
  oy_error* (*count)(oy_runtime* runtime, int32_t type, int32_t* out);
  oy_error* (*describe)(oy_runtime* runtime, oy_device device, oy_device_info* info);
  /* The device "auto": the first of the manifest's `devices` that starts. */
  oy_error* (*choose)(oy_runtime* runtime, oy_device* out);
  /* Waits for all of the device's streams. An error of earlier work surfaces here, or at the next
   * copy to or from the host. */
  oy_error* (*synchronize)(oy_runtime* runtime, oy_device device);

  oy_error* (*memory_stats)(oy_runtime* runtime, oy_device device, oy_memory_stats* stats);
  /* Gives the blocks that no tensor holds back to the driver. */
  oy_error* (*empty_cache)(oy_runtime* runtime, oy_device device);

  /* Copies between two contiguous tensors of as many bytes, on any two devices but meta. It returns
   * when it is done, unless both are on one added device. Since 1.1, `to` may have any strides on
   * an added device, if `from` is on cpu with the same dtype, sizes and strides. Gaps are kept. */
  oy_error* (*copy_bytes)(const oy_tensor* to, const oy_tensor* from);

  /* A device has a default stream, and up to 63 others at a time. */
  oy_error* (*stream_new)(oy_runtime* runtime, oy_device device, oy_stream** out);
  void (*stream_free)(oy_stream* stream); /* no thread may still have it selected; takes NULL */
  /* Sends this thread's calls on `device` to the stream, or with NULL to the default one. Ordering
   * one stream's work after another's is up to the caller. `before` may be NULL. */
  oy_error* (*stream_select)(oy_runtime* runtime, oy_device device, oy_stream* stream,
                             oy_stream** before);
  /* Both act on this thread's stream. An event may be of any device. */
  oy_error* (*event_record)(oy_runtime* runtime, oy_device device, oy_event** out);
  oy_error* (*event_wait)(oy_runtime* runtime, oy_device device, const oy_event* event);
  void (*event_free)(oy_event* event); /* takes NULL */

  /* A fallback for an added device type's key: it runs the operator on the CPU, over copies, and
   * writes back what the schema marks `!`. The manifest's `cpu_fallback` for the plugin that added
   * the type says whether it may. */
  oy_kernel_fn cpu_fallback;
  /* Calls `visit` for each operator that has fallen back. What it is given is borrowed. */
  oy_error* (*fallback_stats)(oy_runtime* runtime,
                              void (*visit)(void* context, const oy_fallback_stats* stats),
                              void* context);

  /* Since 1.1. These three are for sharing a device's tensors with other libraries. */
  oy_error* (*dlpack_type)(oy_runtime* runtime, oy_device device, int32_t* out);
  /* This thread's stream, as the driver's stream_new() made it; NULL if the driver has none. */
  oy_error* (*stream_native)(oy_runtime* runtime, oy_device device, void** out);
  /* Holds the later work of `native`, another library's stream, back until the work so far on this
   * thread's stream is done. If the driver has no streams, it waits for that work itself. */
  oy_error* (*stream_hand_over)(oy_runtime* runtime, oy_device device, void* native);

  /* Since 1.1. Starts both peaks of memory_stats() anew, from what is held now. */
  oy_error* (*reset_peaks)(oy_runtime* runtime, oy_device device);

  /* Since 1.1. These two are for a framework that has CPU kernels of its own, such as PyTorch.
   *
   * Whether a plugin computes the operator on an added device itself, for some calls at least. A
   * composite, a decomposition and a fallback do not count. */
  oy_error* (*has_own_kernel)(const oy_operator* op, oy_device device, int* out);
  /* Adds to what fallback_stats() reports for `more->op`, which need not be defined here. Unless
   * `more->calls` is 0, it first applies the manifest's `cpu_fallback`, so call it before the work.
   * `more->device_type` is not read. */
  oy_error* (*count_fallback)(oy_runtime* runtime, oy_device device, const oy_fallback_stats* more);
};

#ifdef __cplusplus
}
#endif

#endif
