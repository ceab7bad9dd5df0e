/* @NAME@: an opyard backend for a device whose memory is behind handles, and whose work goes
 * through one queue. The host runs every operator that has no kernel here on the CPU.
 *
 * A thread and malloc() stand in for the hardware: your own calls go at the places marked DRIVER.
 * <opyard/device.h> has what else a driver may supply: streams, events, graphs and layouts. */
#include <opyard/device.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEVICE "@NAME@"

/* ---- The stand-in for the hardware -------------------------------------------------------- */

/* What a handle points to. Only jobs look inside. */
typedef struct buffer {
  char* bytes;
} buffer;

/* It runs after the call that enqueued it has returned, so it must not point to a tensor. The host
 * keeps the blocks that it names from being reused until then. */
typedef struct job {
  const char* (*run)(const struct job* self); /* gives NULL, or why it failed */
  oy_copy data;                               /* what it reads and writes */
  struct job* next;
} job;

typedef struct chip {
  const oy_host* host;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  pthread_t thread;
  pid_t process; /* that started the thread */
  int is_running;
  job *first, *last;
  uint64_t enqueued, finished;
  const char* failure; /* the first since synchronize() */
} chip;

static void* serve_queue(void* self) {
  chip* device = self;
  pthread_mutex_lock(&device->lock);
  while (device->is_running || device->first) {
    job* next = device->first;
    if (!next) {
      pthread_cond_wait(&device->changed, &device->lock);
      continue;
    }
    device->first = next->next;
    pthread_mutex_unlock(&device->lock);
    const char* failure = next->run(next);
    free(next);
    pthread_mutex_lock(&device->lock);
    if (!device->failure) device->failure = failure;
    ++device->finished;
    pthread_cond_broadcast(&device->changed);
  }
  pthread_mutex_unlock(&device->lock);
  return NULL;
}

/* A forked child lacks the queue's thread, and would wait for it for ever. */
static oy_error* refuse_in_child(const chip* device) {
  if (device->process == getpid()) return NULL;
  return device->host->error_new(
      OY_PLUGIN_FAILED, DEVICE " was started before this process forked. Spawn it instead.");
}

/* DRIVER: submit a command to the device's queue. Several threads may do so at once. */
static oy_error* enqueue(chip* device, job wanted) {
  oy_error* refusal = refuse_in_child(device);
  if (refusal) return refusal;
  job* added = malloc(sizeof *added);
  if (!added) return device->host->error_new(OY_OUT_OF_MEMORY, "the queue is full");
  *added = wanted;
  pthread_mutex_lock(&device->lock);
  *(device->first ? &device->last->next : &device->first) = added;
  device->last = added;
  ++device->enqueued;
  pthread_cond_broadcast(&device->changed);
  pthread_mutex_unlock(&device->lock);
  return NULL;
}

static char* bytes_of(const void* handle) { return ((const buffer*)handle)->bytes; }

static const char* run_copy(const job* self) {
  const oy_copy* data = &self->data;
  char* to = data->kind == OY_COPY_TO_HOST ? data->to : bytes_of(data->to);
  const char* from = data->kind == OY_COPY_TO_DEVICE ? data->from : bytes_of(data->from);
  memcpy(to + data->to_offset, from + data->from_offset, data->bytes);
  return NULL;
}

static const char* run_relu(const job* self) {
  const oy_copy* data = &self->data;
  const float* in = (const float*)(bytes_of(data->from) + data->from_offset);
  float* out = (float*)(bytes_of(data->to) + data->to_offset);
  for (size_t i = 0; i < data->bytes / sizeof *in; ++i) out[i] = in[i] < 0 ? 0 : in[i];
  return NULL;
}

/* ---- The driver --------------------------------------------------------------------------- */

/* Runs at the device's first use, and is the first to touch the hardware. */
static oy_error* start(void* self, int32_t* device_count) {
  chip* device = self;
  device->is_running = 1;
  device->process = getpid();
  if (pthread_create(&device->thread, NULL, serve_queue, device) != 0) { /* DRIVER: open it */
    device->is_running = 0;
    return device->host->error_new(OY_NOT_FOUND, "cannot start the queue's thread");
  }
  *device_count = 1;
  return NULL;
}

/* Runs last of all, even if start() never did. */
static void destroy(void* self) {
  chip* device = self;
  pthread_mutex_lock(&device->lock);
  const int was_running = device->is_running;
  device->is_running = 0;
  pthread_cond_broadcast(&device->changed);
  pthread_mutex_unlock(&device->lock);
  if (was_running) pthread_join(device->thread, NULL); /* DRIVER: close the device */
  free(device);
}

/* The host caches blocks. After OY_OUT_OF_MEMORY it frees that cache and tries again. */
static oy_error* allocate(void* self, int32_t index, size_t bytes, void** block) {
  buffer* handle = malloc(sizeof *handle); /* DRIVER: allocate on device `index` */
  if (handle) handle->bytes = malloc(bytes);
  if (!handle || !handle->bytes) {
    free(handle);
    return oy_error_printf(((chip*)self)->host, OY_OUT_OF_MEMORY,
                           "device %d has no room for %zu bytes", index, bytes);
  }
  *block = handle;
  return NULL;
}

/* The host has waited for the work that used the block. */
static void release(void* self, int32_t index, void* block) {
  (void)self;
  (void)index;
  free(bytes_of(block)); /* DRIVER: free on device `index` */
  free(block);
}

/* Every copy takes its turn in the queue, or it would overtake the kernels before it. */
static oy_error* copy(void* self, const oy_copy* data) {
  return enqueue(self, (job){.run = run_copy, .data = *data});
}

static oy_error* synchronize(void* self, int32_t index, void* stream) {
  chip* device = self;
  (void)index;
  (void)stream;
  oy_error* refusal = refuse_in_child(device);
  if (refusal) return refusal;
  pthread_mutex_lock(&device->lock); /* DRIVER: wait for the work so far, and ask for its errors */
  const uint64_t so_far = device->enqueued;
  while (device->finished < so_far) pthread_cond_wait(&device->changed, &device->lock);
  const char* failure = device->failure;
  device->failure = NULL;
  pthread_mutex_unlock(&device->lock);
  return failure ? device->host->error_new(OY_KERNEL_FAILED, failure) : NULL;
}

/* ---- Kernels ------------------------------------------------------------------------------ */

/* The arguments are borrowed and already match the schema. The results go to the caller. Whatever
 * a kernel declines goes to the CPU fallback, so it need not handle every case. */
static oy_error* relu(const oy_call* call, const oy_value* arguments, oy_value* results) {
  const oy_tensor* self = arguments[0].as_tensor;
  if (!(self->flags & OY_TENSOR_CONTIGUOUS)) return call->host->declined;

  /* The host checks the arguments and allocates the result, by the operator's own rule. */
  oy_error* error = call->host->prepare_results(call, arguments, results);
  if (error || self->numel == 0) return error; /* an empty tensor may have no block */

  /* A tensor's `data` is NULL here. Its elements begin at `storage_offset` in its block. */
  const oy_tensor* result = results[0].as_tensor;
  const oy_copy data = {.to = result->storage->base,
                        .to_offset = (size_t)result->storage_offset * sizeof(float),
                        .from = self->storage->base,
                        .from_offset = (size_t)self->storage_offset * sizeof(float),
                        .bytes = (size_t)self->numel * sizeof(float)};
  return enqueue(call->state, (job){.run = run_relu, .data = data});
}

/* No kernel of the device gets a tensor of any other dtype. */
static const oy_dtype kDeviceDTypes[] = {OY_FLOAT32, OY_FLOAT16};
static const oy_dtype kFloat32[] = {OY_FLOAT32};

/* With its schema stated, a kernel is never called under a definition that has since changed. */
static const oy_kernel* const kKernels[] = {
    OY_DESCRIBE(oy_kernel, .op = "aten::relu", .key = DEVICE, .function = relu, .dtypes = kFloat32,
                .dtype_count = 1, .schema = "aten::relu(Tensor self) -> Tensor"),
    NULL,
};

/* ---- The plugin --------------------------------------------------------------------------- */

/* Only registers, so that any machine can audit the plugin. */
static oy_error* open_plugin(const oy_host* host, oy_library* library, void** state) {
  (void)state;
  chip* device = malloc(sizeof *device);
  if (!device) return host->error_new(OY_OUT_OF_MEMORY, "out of memory");
  *device =
      (chip){.host = host, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
  const oy_device_driver driver = {.struct_size = sizeof driver,
                                   .self = device,
                                   .flags = OY_DRIVER_OPAQUE_BLOCKS,
                                   .allocate = allocate,
                                   .release = release,
                                   .copy = copy,
                                   .start = start,
                                   .destroy = destroy,
                                   .synchronize = synchronize};
  const oy_device_type* type =
      OY_DESCRIBE(oy_device_type, .name = DEVICE, .driver = &driver, .dtypes = kDeviceDTypes,
                  .dtype_count = sizeof kDeviceDTypes / sizeof *kDeviceDTypes);
  const oy_kernel* fallback =
      OY_DESCRIBE(oy_kernel, .key = DEVICE, .function = host->devices->cpu_fallback);

  oy_error* error = host->add_device_type(library, type, NULL); /* the host now owns `device` */
  if (!error) error = host->fallback(library, fallback, NULL);
  for (size_t i = 0; !error && kKernels[i]; ++i) {
    oy_kernel kernel = *kKernels[i];
    kernel.state = device;
    error = host->implement(library, &kernel, NULL);
  }
  return error;
}

const oy_plugin* oy_plugin_query(uint32_t host_abi_major) {
  (void)host_abi_major;
  static const oy_plugin plugin = {OY_PLUGIN_HEADER, .name = "@NAME@", .version = "0.1",
                                   .open = open_plugin};
  return &plugin;
}
