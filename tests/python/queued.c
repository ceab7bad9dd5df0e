/* A device whose streams do no work until someone waits for them, so that a missing wait shows.
 * NAME is its name, and its options are `dlpack_type`, `opaque` and `streams`. It is for one
 * thread.
 *
 * NAME::new_stream and NAME::read stand for another library that uses the same hardware. */
#include <opyard/device.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef NAME
#define NAME "chip"
#endif

enum { kMostQueues = 8, kMostJobs = 256, kPerThreadStream = 2 };

typedef struct mark {
  struct queue* queue;
  int position;
} mark;

typedef struct job {
  oy_copy copy;
  mark awaited; /* if it has a queue, the job is only that wait */
} job;

typedef struct queue {
  job jobs[kMostJobs];
  int enqueued, finished;
} queue;

typedef struct chip {
  const oy_host* host;
  int is_opaque, queue_count;
  queue queues[kMostQueues];
} chip;

/* As in CUDA, the numbers up to 2 stand for default streams. */
static queue* queue_of(chip* self, void* stream) {
  return (uintptr_t)stream <= kPerThreadStream ? &self->queues[(uintptr_t)stream] : stream;
}

static char* bytes_of(const chip* self, const void* block) {
  return self->is_opaque ? *(char* const*)block : (char*)block;
}

static void run_until(chip* self, mark end) {
  while (end.queue->finished < end.position) {
    const job* next = &end.queue->jobs[end.queue->finished++ % kMostJobs];
    const oy_copy* what = &next->copy;
    if (next->awaited.queue) {
      run_until(self, next->awaited);
      continue;
    }
    char* to = what->kind == OY_COPY_TO_HOST ? what->to : bytes_of(self, what->to);
    const char* from = what->kind == OY_COPY_TO_DEVICE ? what->from : bytes_of(self, what->from);
    memcpy(to + what->to_offset, from + what->from_offset, what->bytes);
  }
}

static oy_error* enqueue(chip* self, void* stream, job added) {
  queue* target = queue_of(self, stream);
  if (target->enqueued - target->finished == kMostJobs) abort();
  target->jobs[target->enqueued++ % kMostJobs] = added;
  return NULL;
}

static oy_error* allocate(void* self, int32_t index, size_t bytes, void** block) {
  (void)index;
  *block = calloc(bytes, 1);
  if (((chip*)self)->is_opaque) *block = memcpy(malloc(sizeof *block), block, sizeof *block);
  return NULL;
}

static void release(void* self, int32_t index, void* block) {
  (void)index;
  free(bytes_of(self, block));
  if (((chip*)self)->is_opaque) free(block);
}

static oy_error* copy(void* self, const oy_copy* what) {
  return enqueue(self, what->stream, (job){.copy = *what});
}

static oy_error* synchronize(void* self, int32_t index, void* stream) {
  (void)index;
  run_until(self, (mark){queue_of(self, stream), queue_of(self, stream)->enqueued});
  return NULL;
}

static oy_error* stream_new(void* self, int32_t index, void** stream) {
  (void)index;
  *stream = &((chip*)self)->queues[((chip*)self)->queue_count++];
  return NULL;
}

static void stream_free(void* self, int32_t index, void* stream) {
  (void)self, (void)index, (void)stream;
}

static oy_error* event_record(void* self, int32_t index, void* stream, void** event) {
  (void)index;
  const mark now = {queue_of(self, stream), queue_of(self, stream)->enqueued};
  *event = memcpy(malloc(sizeof now), &now, sizeof now);
  return NULL;
}

static int event_is_done(void* self, int32_t index, void* event) {
  (void)self, (void)index;
  return ((mark*)event)->queue->finished >= ((mark*)event)->position;
}

static oy_error* stream_wait(void* self, int32_t index, void* stream, void* event) {
  (void)index;
  return enqueue(self, stream, (job){.awaited = *(mark*)event});
}

static void event_free(void* self, int32_t index, void* event) {
  (void)self, (void)index;
  free(event);
}

static void* pointer_in(oy_value number) {
  return (void*)(uintptr_t)number.as_int; /* NOLINT(performance-no-int-to-ptr) */
}

static oy_error* new_stream(const oy_call* call, const oy_value* args, oy_value* results) {
  (void)args;
  void* stream = NULL;
  stream_new(call->state, 0, &stream);
  results[0] = oy_value_int((int64_t)(uintptr_t)stream);
  return NULL;
}

/* It waits for the given stream only. */
static oy_error* read_float(const oy_call* call, const oy_value* args, oy_value* results) {
  float value = 0;
  copy(call->state, &(oy_copy){.kind = OY_COPY_TO_HOST,
                               .stream = pointer_in(args[0]),
                               .to = &value,
                               .from = pointer_in(args[1]),
                               .from_offset = (size_t)args[2].as_int,
                               .bytes = sizeof value});
  synchronize(call->state, 0, pointer_in(args[0]));
  results[0] = oy_value_float(value);
  return NULL;
}

static oy_error* count_pending(const oy_call* call, const oy_value* args, oy_value* results) {
  (void)args;
  const chip* self = call->state;
  results[0] = oy_value_int(0);
  for (int i = 0; i < self->queue_count; ++i) {
    results[0].as_int += self->queues[i].enqueued - self->queues[i].finished;
  }
  return NULL;
}

static oy_error* add_operator(chip* self, oy_library* library, const char* op,
                              const char* signature, oy_kernel_fn function) {
  char schema[128];
  (void)snprintf(schema, sizeof schema, "%s%s", op, signature);
  const oy_kernel* kernel = OY_DESCRIBE(oy_kernel, .op = op, .key = "CompositeExplicitAutograd",
                                        .function = function, .state = self);
  oy_error* error = self->host->define(library, OY_DESCRIBE(oy_definition, .schema = schema), NULL);
  return error ? error : self->host->implement(library, kernel, NULL);
}

static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  chip* self = calloc(1, sizeof *self);
  self->host = host;
  self->is_opaque = (int)host->option(library, "opaque")->as_int;
  self->queue_count = kPerThreadStream + 1;
  oy_device_driver driver = {.struct_size = sizeof driver,
                             .self = self,
                             .flags = self->is_opaque ? OY_DRIVER_OPAQUE_BLOCKS : 0,
                             .allocate = allocate,
                             .release = release,
                             .copy = copy,
                             .destroy = free,
                             .synchronize = synchronize,
                             .dlpack_type = host->option(library, "dlpack_type")->as_int};
  if (host->option(library, "streams")->as_int) {
    driver.stream_new = stream_new;
    driver.stream_free = stream_free;
    driver.event_record = event_record;
    driver.event_is_done = event_is_done;
    driver.stream_wait = stream_wait;
    driver.event_free = event_free;
  }
  oy_error* error = host->add_device_type(
      library, OY_DESCRIBE(oy_device_type, .name = NAME, .driver = &driver), NULL);
  if (!error) error = add_operator(self, library, NAME "::new_stream", "() -> int", new_stream);
  if (!error) error = add_operator(self, library, NAME "::pending", "() -> int", count_pending);
  if (error) return error;
  return add_operator(self, library, NAME "::read", "(int stream, int block, int offset) -> float",
                      read_float);
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const char* const options[] = {"dlpack_type", "opaque", "streams", NULL};
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = NAME, .options = options,
                                   .open = open_plugin};
  return &plugin;
}
